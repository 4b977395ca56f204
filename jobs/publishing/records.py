"""What a run leaves beside its rows, so that later runs know whose they are and how they were decoded."""

import json
from typing import Any, Literal, TypeVar

import msgspec
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.policy import Policy
from decant.jobs.rows.targets import Target, Work, clean_schema, quarantine_schema, text_leaves

FORMAT_VERSION = 1
Stored = TypeVar("Stored")


class ColumnRecord(msgspec.Struct):
    path: list[str]
    work: Work
    options: dict[str, Any]


class Decoding(msgspec.Struct):
    """All that replay needs to treat a quarantined row as its run did."""

    requested: list[str]
    columns: list[ColumnRecord]
    schema: str  # The input's, as Spark's JSON.
    partition_columns: list[str]
    raw_records: bool

    @property
    def input_schema(self) -> T.StructType:
        return T.StructType.fromJson(json.loads(self.schema))

    @property
    def clean_schema(self) -> T.StructType:
        return clean_schema(self.input_schema, self.targets())

    @property
    def quarantine_schema(self) -> T.StructType:
        return quarantine_schema(self.input_schema, self.targets(), self.raw_records)

    def targets(self) -> list[Target]:
        leaves = {leaf.names: leaf for leaf in text_leaves(self.input_schema)}
        return [
            Target(leaf.column, leaf.steps, leaf.is_text, Policy.of(**column.options), column.work)
            for column in self.columns
            for leaf in [leaves[tuple(column.path)]]
        ]


def column_records(targets: list[Target]) -> list[ColumnRecord]:
    return [ColumnRecord(list(target.names), target.work, target.policy.keywords()) for target in targets]


class RunRecord(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    run_id: str
    decant_version: str
    role: Literal["output", "quarantine"] = "output"
    input: str
    output: str
    partition: dict[str, str]
    format: str
    decoding: Decoding
    # By folder: earlier runs whose rows this run's rows include, which keeps their quarantined rows replayable.
    carries: dict[str, list[str]] = {}
    rows: dict[str, int] = {}  # By folder, for tables: a table has no file names to tell whose rows it holds.
    consumed: list[str] = []  # The files that an in-place run replaced.

    @property
    def in_place(self) -> bool:
        return self.input == self.output

    def for_quarantine(self) -> "RunRecord":
        return msgspec.structs.replace(self, role="quarantine", carries={}, rows={}, consumed=[])


class _Versioned(msgspec.Struct):
    format_version: int


def encode(stored: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(stored)) + b"\n"


def decode(content: bytes, kind: type[Stored], path: str) -> Stored:
    try:
        if (version := msgspec.json.decode(content, type=_Versioned).format_version) > FORMAT_VERSION:
            raise UsageError(f"{path} has format version {version}, which needs a newer Decant.")
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is damaged: {error}.") from None
