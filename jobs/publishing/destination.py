"""What a run needs of its output and its quarantine, whether folders or tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from decant.jobs.partitions import Scope, contains
from decant.jobs.publishing import records
from decant.jobs.publishing.plan import Move, Plan
from decant.jobs.publishing.records import RunRecord
from decant.jobs.routes.staging import StagedFiles
from decant.jobs.rows.targets import Target
from decant.jobs.store import Entry, Store

STATE_FOLDER = "_decant"


class Holding(NamedTuple):
    """A file of a folder, or a partition of a table."""

    folder: str  # In its canonical spelling.
    label: str
    run_id: str | None  # The run that wrote it, if Decant did.
    file: Entry | None = None
    is_only_copy: bool = False  # Quarantined by an in-place run.
    is_altered: bool = False  # Someone has since added or removed rows.


class Change(NamedTuple):
    """New rows for a destination."""

    record: RunRecord
    staged: StagedFiles
    schema: T.StructType
    staging: str


class Destination(ABC):
    name: str  # A qualified path, or `table:NAME`.
    location: str  # Where the data lies, if that is known.
    state: str  # The folder for run records and staging.

    def __init__(self, spark: SparkSession, store: Store) -> None:
        self._spark, self._store = spark, store
        self._records: dict[str, RunRecord | None] = {}

    @property
    def places(self) -> list[str]:
        return [self.name, self.location]

    def with_limits(self, schema: T.StructType, targets: list[Target]) -> list[Target]:
        """The targets, held to what this destination can store."""
        return targets

    @abstractmethod
    def holdings(self, scope: Scope) -> list[Holding]:
        """What a run on this scope would replace."""

    @abstractmethod
    def read(self, holdings: Sequence[Holding], record: RunRecord, schema: T.StructType) -> DataFrame: ...

    @abstractmethod
    def staging_format(self, record: RunRecord) -> str: ...

    @abstractmethod
    def add(self, plan: Plan, change: Change, kept: Sequence[Holding]) -> None:
        """Plan to add rows beside what is there."""

    @abstractmethod
    def replace(
        self, plan: Plan, change: Change, old: Sequence[Holding], kept: Sequence[Holding], *, whole_scope: bool
    ) -> None:
        """Plan to put rows in place of `old`."""

    def record(self, run_id: str | None) -> RunRecord | None:
        if run_id and not self._records.get(run_id):
            path = self._record_path(run_id)
            exists = self._store.exists(path)
            self._records[run_id] = records.decode(self._store.read(path), RunRecord, path) if exists else None
        return self._records[run_id] if run_id else None

    def is_known(self) -> bool:
        """Whether any run has published here."""
        return bool(self._store.entries(f"{self.state}/runs"))

    def runs_behind(self, holding: Holding) -> set[str]:
        """The runs whose clean rows a holding has."""
        record = self.record(holding.run_id)
        return set(filter(None, [holding.run_id, *(record.carries.get(holding.folder, []) if record else [])]))

    def forget(self, plan: Plan, old: Sequence[Holding], scope: Scope) -> None:
        """Plan to delete the records of runs that have nothing left once `old`, all there is in scope, is gone."""
        for run_id in {holding.run_id for holding in old}:
            record = self.record(run_id)
            if record and contains(scope, record.partition):
                plan.deletes += filter(None, [self._store.entry(self._record_path(record.run_id))])

    def _add_record(self, plan: Plan, record: RunRecord, staging: str) -> None:
        staged = f"{staging}/record-{record.run_id}.json"
        self._store.write(staged, records.encode(record))
        plan.moves.append(Move(staged, self._record_path(record.run_id)))

    def _record_path(self, run_id: str) -> str:
        return f"{self.state}/runs/{run_id}.json"
