"""What every kind of input offers to a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from decant.jobs.rows.policy import Columns, Policy
from decant.jobs.rows.targets import Target, Treatment, find_extractions, find_targets, with_other_leaves
from decant.jobs.sources.text.parts import LogFiles
from decant.jobs.storage.footers import StoredTypes
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import without
from decant.jobs.storage.surveys import Cohort

COLUMNAR = ("parquet", "orc")


@dataclass
class Part:
    """Rows that are read together: files that are stored alike, or else a frame."""

    schema: T.StructType
    files: Sequence[DataFile] = ()  # If they are known, their folders give the partition columns.
    cohort: Cohort | None = None
    frame: DataFrame | None = None  # Also has FILE_NAME.
    log: LogFiles | None = None

    @property
    def types(self) -> StoredTypes | None:
        return self.cohort.types if self.cohort else None


@dataclass
class Source:
    name: str  # A qualified path, or `table:NAME`.
    format: str
    schema: T.StructType
    partition_columns: list[str]
    parts: list[Part]
    partitions: list[Partition]  # Those that hold data.
    # Partition columns that the files have too. `schema` then has the files' column, whose values may be others.
    shadowed: list[str] = field(default_factory=list)
    empty_files: list[DataFile] = field(default_factory=list)
    places: set[str] = field(default_factory=set)  # Where else than under `name` the data lies.
    is_table: bool = False
    is_raw_log: bool = False
    has_log: bool = False  # A Delta or Iceberg table, read by its files.

    @property
    def files(self) -> list[DataFile]:
        return [file for part in self.parts for file in part.files]

    @property
    def file_charset(self) -> str:
        """The one that all files of a raw log favour, if they agree."""
        charsets = {part.log.favoured_charset if part.log else "" for part in self.parts}
        return charsets.pop() if len(charsets) == 1 else ""

    def targets(self, columns: Columns) -> list[Target]:
        targets = find_targets(self.schema, columns.policies(), self.partition_columns)
        if self.is_raw_log:  # Every field is bytes, and would come out garbled if it were not given a charset.
            leaves = with_other_leaves(self.schema, targets, Policy.of(**columns.shared), Treatment.TRANSCODE)
            targets = [target for target in leaves if target.column not in self.partition_columns]
        return targets + find_extractions(self.schema, columns, targets, self.partition_columns)


def stored_schema(schema: T.StructType, partition_columns: Iterable[str], shadowed: Iterable[str]) -> T.StructType:
    """The columns that files hold."""
    return without(schema, set(map(str.lower, partition_columns)) - set(map(str.lower, shadowed)))


def partitions_of(files: Iterable[DataFile]) -> list[Partition]:
    return list(dict.fromkeys(file.partition for file in files))
