"""A Delta or Iceberg table as its own library sees it, which answers without a Spark job and can commit whole files.

Each format takes only the tables that it fully understands. Spark's SQL serves the others.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.storage.field_ids import PARTITION_TYPES
from decant.jobs.storage.footers import StoredTypes
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import column_types, named, only
from decant.jobs.storage.store import Entry, Store

# What a call raises where the library is missing, is another version or a vendor's fork, or refuses.
JVM_FAILURES = (Py4JError, PySparkException, TypeError, LookupError)
RUN_PROPERTY = "decant-run-id"
FILES_AT_ONCE = 16  # For the driver to read or move. An object store is slow to answer each request.
# A commit's id, its note, its operation, and whether it only added rows.
Change = tuple[int, str | None, str, bool | None]


class NewFile(msgspec.Struct):
    """A Parquet file that a table can take as it is."""

    path: str  # In the table's folder.
    partition: str
    statistics: str = ""  # Delta's JSON. Iceberg reads its own from the footer.


class TableLog(ABC):
    """The table at the moment when this was made."""

    provider: str
    version: int | None  # Delta's version, or Iceberg's snapshot id.
    location: str
    data_folder: str
    schema: T.StructType
    partition_columns: list[str]
    properties: dict[str, str]
    definition: str  # All that decides which files the table can take.

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    @property
    @abstractmethod
    def takes_files(self) -> bool:
        """Whether the format's own writer would do nothing but write plain Parquet."""

    @abstractmethod
    def history(self, store: Store) -> list[Change] | None:
        """The newest first, or None if Spark would read it faster."""

    @abstractmethod
    def files(self, store: Store, partitions: Sequence[Partition]) -> list[DataFile] | None:
        """The files with rows in these partitions, or None unless all are Parquet without deleted rows."""

    def means_what_it_holds(self, types: StoredTypes) -> bool:
        """Whether matching such a file's columns by name gives the table's rows."""
        return True

    @abstractmethod
    def swap(
        self, files: Sequence[tuple[NewFile, Entry]], partitions: Sequence[Partition], seen: int | None, run_id: str
    ) -> None:
        """Make these files all that the partitions hold, or fail if those have changed since this version."""

    def selects_whole_files(self, partitions: Sequence[Partition]) -> bool:
        """A run's record may name partitions from before the table was partitioned differently."""
        columns = set(map(str.lower, self.partition_columns))
        return self.has_plain_partitions and all(partition.keys() <= columns for partition in partitions)

    @property
    def types(self) -> dict[str, str]:
        return column_types(self.schema)

    @property
    def has_plain_partitions(self) -> bool:
        return all(one.dataType.simpleString() in PARTITION_TYPES for one in only(self.schema, self.partition_columns))

    def _java(self, name: str) -> Any:
        return getattr(self._spark._jvm, name)  # In one call, where dots would take one for each package.


def data_files(store: Store, found: Sequence[tuple[str, int, int, Partition]]) -> list[DataFile]:
    """From paths in any of Hadoop's spellings, with their sizes, times and partitions."""
    qualified: Callable[[str], str] = cache(store.qualified)
    return [
        DataFile(Entry(f"{qualified(folder)}/{name}", False, size, modified), partition)
        for path, size, modified, partition in sorted(found, key=lambda one: one[0])
        for folder, _, name in [path.rpartition("/")]
    ]


def within(schema: T.StructType, partitions: Sequence[Partition]) -> Column:
    """The rows in any of the partitions. Typed comparisons let the catalog prune."""
    if len(partitions) > 1:  # Halving keeps the expression shallow.
        return within(schema, partitions[::2]) | within(schema, partitions[1::2])
    condition = F.lit(True)
    for field in (field for field in schema if field.name in partitions[0]):
        value, column = partitions[0].value(field.name), named(field.name)
        condition &= column.isNull() if value is None else column == F.lit(value).cast(field.dataType)
    return condition


def has_only_comments(kind: T.DataType) -> bool:
    """A field's other metadata stands for a rule: a length, a default, a generated value, a collation."""
    if isinstance(kind, T.StructType):
        return all(field.metadata.keys() <= {"comment"} and has_only_comments(field.dataType) for field in kind)
    if isinstance(kind, T.MapType):
        return has_only_comments(kind.keyType) and has_only_comments(kind.valueType)
    return has_only_comments(kind.elementType) if isinstance(kind, T.ArrayType) else True
