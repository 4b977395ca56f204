"""Staged rows: what either route hands over for publishing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from decant.jobs.errors import DecantError
from decant.jobs.partitions import as_spark_reads, folder_within
from decant.jobs.rows.expressions import quoted
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.session import session_settings
from decant.jobs.sources.files import load_files
from decant.jobs.sources.source import Source
from decant.jobs.store import Store

_WRITE_SETTINGS = {
    # Spark's default, INT96, is deprecated, and other readers misread its early and late years.
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    # Otherwise Spark sorts every row by its folder first.
    "spark.sql.maxConcurrentOutputFileWriters": "16",
}


class StagedFile(NamedTuple):
    path: str
    folder: str  # The partition folder it is published to.


@dataclass
class StagedFiles:
    root: str
    files: list[StagedFile]
    rows: int  # Counted from the files themselves.
    source_folders: list[str]  # The input's partition folders, with rows here or not.


@dataclass
class Staged:
    tally: Tally
    clean: StagedFiles
    quarantine: StagedFiles

    def check_counts(self) -> None:
        found = (self.clean.rows, self.quarantine.rows)
        if found != (self.tally.rows - self.tally.rejected, self.tally.rejected):
            raise DecantError(
                f"Read {self.tally.rows} rows and rejected {self.tally.rejected}, but staging holds {found[0]} clean "
                f"and {found[1]} quarantined. Nothing was published."
            )


@dataclass
class Job:
    """What a route is asked to stage."""

    run_id: str
    source: Source
    schema: T.StructType
    targets: list[Target]
    partition_columns: list[str]
    clean_format: str
    quarantine_format: str
    clean_staging: str
    quarantine_staging: str


def write_frame(
    store: Store, frame: DataFrame, root: str, file_format: str, partition_columns: Sequence[str]
) -> list[StagedFile]:
    names = [quoted(name) if "." in name else name for name in partition_columns]
    with session_settings(frame.sparkSession, _WRITE_SETTINGS):
        frame.write.format(file_format).partitionBy(*names).save(root)
    return [StagedFile(file.path, folder_within(root, file.path)) for file in store.walk(root)]


def counted(
    spark: SparkSession, root: str, files: Iterable[StagedFile], file_format: str, source_folders: Iterable[str]
) -> StagedFiles:
    """Count the rows that Spark wrote, and give their folders the input's spelling, which Spark may have changed."""
    spellings = {as_spark_reads(folder): folder for folder in source_folders}
    respelt = [StagedFile(path, spellings.get(as_spark_reads(folder), folder)) for path, folder in files]
    reader = spark.read.format(file_format).schema("_decant_none int").option("recursiveFileLookup", True)
    rows = load_files(spark, reader, [root]).count() if respelt else 0
    return StagedFiles(root, respelt, rows, sorted(spellings.values()))
