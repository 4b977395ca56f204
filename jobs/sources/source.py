"""What every kind of input offers to a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from decant.jobs.partitions import folder_within
from decant.jobs.rows.targets import RAW_RECORD, RECORD_PROBLEM
from decant.jobs.store import Entry

FILE_NAME = "_decant_file"
TEXT_FORMATS = ("csv", "tsv", "jsonl")


@dataclass
class Source:
    name: str  # A qualified path, or `table:NAME`.
    format: str
    partition_columns: list[str]
    read: Callable[[], DataFrame]  # The rows, plus FILE_NAME and, from raw logs, RAW_RECORD and RECORD_PROBLEM.
    root: str = ""  # The folder above the partition folders.
    files: Sequence[Entry] = ()  # Known for paths and plain Parquet tables.
    declared_schema: T.StructType | None = None  # A table's, which its files need not match.

    @cached_property
    def frame(self) -> DataFrame:
        return self.read()

    @property
    def schema(self) -> T.StructType:
        return T.StructType([f for f in self.frame.schema if f.name not in (FILE_NAME, RAW_RECORD, RECORD_PROBLEM)])

    @property
    def is_raw_log(self) -> bool:
        return self.format in TEXT_FORMATS and self.declared_schema is None

    @property
    def folders(self) -> list[str]:
        return sorted({folder_within(self.root, file.path) for file in self.files})
