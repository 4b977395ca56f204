"""What a run needs of its output and its quarantine, whether they are published as files or by a commit."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from decant.jobs.publishing import records
from decant.jobs.publishing.plan import Move, Plan
from decant.jobs.publishing.records import RecordBook, RunRecord
from decant.jobs.routes.staging import StagedFiles, Staging
from decant.jobs.sources.source import Part
from decant.jobs.storage.catalog import Table
from decant.jobs.storage.frames import FileFormat
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.store import Store

# Every reader skips a folder whose name starts with a dot. Impala reads one that starts with an underscore.
STATE_FOLDER = ".decant"
OLD_STATE_FOLDER = "_decant"  # That of format version 1, and still the default for tables, outside their folders.


class Existing(NamedTuple):
    """Rows that a destination holds: a file, or a partition of a Delta or Iceberg table."""

    partition: Partition
    label: str
    record: RunRecord | None = None  # Of the run that wrote them, if Decant did.
    runs: frozenset[str] = frozenset()  # The runs whose rows are all still here.
    file: DataFile | None = None
    is_only_copy: bool = False  # Quarantined by an in-place run.
    is_altered: bool = False  # Someone has since added or removed rows.


class Replacement(NamedTuple):
    """What becomes of all that a destination holds in a run's scope."""

    old: list[Existing]
    kept: list[Existing]
    partitions: Sequence[Partition] = ()  # Those that the new rows stand for, even if they have none.
    is_complete: bool = False  # Whether the new rows are all that those partitions are to hold.
    access_like: Sequence[DataFile] = ()  # Whose owner and mode the new files take, if not that of the existing ones.


class Change(NamedTuple):
    record: RunRecord
    staged: StagedFiles
    staging: Staging
    replacement: Replacement


class Destination(ABC):
    table: Table | None = None

    def __init__(self, store: Store, name: str, states: Sequence[str]) -> None:
        self._store, self.name = store, name  # A qualified path, or `table:NAME`.
        self.states = list(dict.fromkeys(states))  # The folders for claims and records, the current one first.
        self.workspace = states[0]  # Where rows are staged.
        self.records = RecordBook(store, self.states)
        self.places = {name}  # Where the data lies, as far as it has been listed.

    def key(self, partition: Partition) -> Partition:
        """The partition as this destination spells it."""
        return partition.typed(self.table.facts.types) if self.table and self.table.is_present else partition

    @abstractmethod
    def file_format(self, record: RunRecord, source_format: str) -> FileFormat:
        """How to stage rows for this destination."""

    @abstractmethod
    def existing(self, scope: Partition) -> list[Existing]: ...

    def unlisted(self, partitions: Iterable[Partition]) -> list[Existing]:
        """Files that no reader sees now, and that would become part of these partitions."""
        return []

    @abstractmethod
    def read(self, existing: Sequence[Existing], record: RunRecord) -> tuple[str, list[Part]]:
        """The format and the rows."""

    @abstractmethod
    def plan(self, plan: Plan, change: Change) -> None: ...

    def _plan_record(self, plan: Plan, record: RunRecord, staging: Staging) -> None:
        staged = f"{staging.folder}/record-{record.run_id}.json"
        self._store.write(staged, records.encode(record))
        plan.moves.append(Move(staged, self.records.paths(record.run_id)[0]))

    def _plan_forgetting(self, plan: Plan, change: Change) -> None:
        """Delete the records of runs that have nothing left."""
        old, kept = ({one.record.run_id: one.record for one in side if one.record} for side in change.replacement[:2])
        scope = Partition.of(change.record.partition)
        for run_id, record in old.items():
            if run_id not in kept and scope.contains(Partition.of(record.partition)):
                plan.deletes += filter(None, map(self._store.entry, self.records.paths(run_id)))
