"""What a run leaves beside its rows, so that later runs know whose they are and how they were decoded."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import msgspec
from pyspark.sql import types as T

from decant import __version__
from decant.jobs.errors import UsageError
from decant.jobs.rows.corrections import Corrections
from decant.jobs.rows.policy import Columns, Policy
from decant.jobs.rows.targets import Target, Treatment, clean_schema, quarantine_schema, text_leaves
from decant.jobs.sources.options import Input
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.store import Entry, Store
from decant.udfs.arrays import packed

FORMAT_VERSION = 2
Stored = TypeVar("Stored")


class Side(str, Enum):
    OUTPUT = "output"
    QUARANTINE = "quarantine"


class ColumnRecord(msgspec.Struct):
    path: list[str]
    treatment: Treatment = msgspec.field(name="work")
    options: dict[str, Any] = {}
    into: str = ""


class Decoding(msgspec.Struct):
    """All that replay needs to treat a quarantined row as its run did."""

    requested: list[str]
    columns: list[ColumnRecord]
    schema: str  # The input's, as Spark's JSON.
    partition_columns: list[str]
    raw_records: bool
    shadowed: list[str] = []
    file_charset: str = ""  # The one that all files of a raw log showed.

    @property
    def input_schema(self) -> T.StructType:
        return T.StructType.fromJson(json.loads(self.schema))

    def targets(self) -> list[Target]:
        leaves = {leaf.names: leaf for leaf in text_leaves(self.input_schema)}
        leaves = {names: replace(leaf, file_charset=self.file_charset) for names, leaf in leaves.items()}
        return [
            replace(leaf, policy=Policy.of(**column.options), treatment=column.treatment, into=column.into)
            for column in self.columns
            for leaf in [leaves[tuple(column.path)]]
        ]


def column_records(targets: Sequence[Target]) -> list[ColumnRecord]:
    return [ColumnRecord(list(one.names), one.treatment, one.policy.keywords(), one.into) for one in targets]


def settings_digest(places: object, given: Input, columns: Columns, corrections: Corrections | None) -> str:
    """Of all that decides what a run makes of its files, however the user has spelt it."""
    policies = {name.lower(): policy.keywords() for name, policy in columns.policies().items()}
    added = [(extraction, columns.policy_of(extraction).keywords()) for extraction in columns.extractions]
    described = places, given.format, given.text, Policy.of(**columns.shared).keywords(), policies, added
    digest = hashlib.sha256(json.dumps(msgspec.to_builtins(described), sort_keys=True).encode())
    for offsets, data in map(
        packed, [corrections.values, corrections.texts] if corrections and len(corrections.texts) else []
    ):
        digest.update(offsets.tobytes() + data.tobytes())
    return digest.hexdigest()[:32]


class InputFile(NamedTuple):
    name: str
    size: int
    modified: int

    @staticmethod
    def of(entry: Entry) -> "InputFile":
        return InputFile(entry.name, entry.size, entry.modified)


class RunRecord(msgspec.Struct, kw_only=True, dict=True):
    format_version: int = FORMAT_VERSION
    run_id: str
    decant_version: str = __version__
    role: Side = Side.OUTPUT
    input: str
    output: str
    partition: dict[str, str]
    ranges: dict[str, str] = {}  # Within that partition, as FIRST..LAST.
    settings: str = ""  # See `settings_digest`.
    format: str  # Of the files in folders.
    decoding: Decoding
    inputs: dict[str, list[InputFile]] = {}  # The input's partitions, with their files where those are known.
    # By partition: earlier runs whose rows this run's rows include, which keeps their quarantined rows replayable.
    earlier_runs: dict[str, list[str]] = msgspec.field(default_factory=dict, name="carries")
    replaced_files: list[str] = msgspec.field(default_factory=list, name="consumed")  # By an in-place run.
    checksums: dict[str, str] = {}  # By partition, for Delta and Iceberg, whose history may be expired.
    row_counts: dict[str, int] = msgspec.field(default_factory=dict, name="rows")  # In format version 1, for tables.

    @property
    def holds_only_copy(self) -> bool:
        return self.input == self.output and self.role is Side.QUARANTINE

    @property
    def schema(self) -> T.StructType:
        """Of the rows that this record stands beside."""
        schema, targets = self.decoding.input_schema, self.decoding.targets()
        if self.role is Side.OUTPUT:
            return clean_schema(schema, targets)
        return quarantine_schema(schema, targets, self.decoding.raw_records)

    def runs_in(self, partition: Partition) -> frozenset[str]:
        return frozenset([self.run_id, *self._earlier_runs.get(partition, [])])

    @cached_property
    def _earlier_runs(self) -> dict[Partition, list[str]]:
        return {Partition(folder): runs for folder, runs in self.earlier_runs.items()}

    def for_quarantine(self) -> "RunRecord":
        return msgspec.structs.replace(self, role=Side.QUARANTINE, inputs={}, earlier_runs={}, replaced_files=[])


class RecordBook:
    """The records of one output or quarantine. New ones go into the first of the state folders."""

    def __init__(self, store: Store, states: Sequence[str]) -> None:
        self._store, self._folders = store, [f"{state}/runs" for state in states]
        self._known: dict[str, RunRecord] = {}

    def paths(self, run_id: str) -> list[str]:
        return [f"{folder}/{run_id}.json" for folder in self._folders]

    def get(self, run_id: str) -> RunRecord | None:
        for path in self.paths(run_id):
            if run_id not in self._known and self._store.exists(path):
                self._known[run_id] = decode(self._store.read(path), RunRecord, path)
        return self._known.get(run_id)

    def run_ids(self) -> list[str]:
        """The oldest first."""
        names = (entry.name for folder in self._folders for entry in self._store.entries(folder))
        return sorted({name.removesuffix(".json") for name in names if name.endswith(".json")})

    def all(self) -> list[RunRecord]:
        return list(filter(None, map(self.get, self.run_ids())))


class Versioned(msgspec.Struct):
    format_version: int


def encode(stored: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(stored)) + b"\n"


def decode(content: bytes, kind: type[Stored], path: str) -> Stored:
    try:
        if (version := msgspec.json.decode(content, type=Versioned).format_version) > FORMAT_VERSION:
            raise UsageError(f"{path} has format version {version}, from a newer Decant. Upgrade this one.")
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is damaged: {error}. Restore it from a backup.") from None
