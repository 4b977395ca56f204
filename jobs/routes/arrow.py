"""The Arrow route: Spark schedules tasks that read and write Parquet with pyarrow, so no row enters the JVM."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from decant.jobs.errors import root_cause
from decant.jobs.partitions import folder_within
from decant.jobs.routes.arrow_stores import UnsuitableError, arrow_store
from decant.jobs.routes.arrow_task import Piece, Reading, convert, profile
from decant.jobs.routes.arrow_writer import Writing
from decant.jobs.routes.footers import (
    SPARK_SCHEMA,
    SPARK_VERSION,
    alike,
    read_footers,
    shared_notes,
    stored_type,
    unreachable,
)
from decant.jobs.routes.staging import Job, Staged, StagedFiles
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target, clean_schema, quarantine_schema
from decant.jobs.sources.files import load_files, with_partitions
from decant.jobs.sources.source import Source
from decant.jobs.store import Store

_PROBE = "probe"
_TASK_BYTES = 512 << 20  # Uncompressed, which makes files of a usual size.
_SMALLEST_TASK_BYTES = 8 << 20
_FILE_COST_BYTES = 256 << 10  # Opening a file takes as long as converting this much.
# With any of these, Spark reads or writes something other than what pyarrow would.
_DISTORTING_SETTINGS = {
    "spark.sql.parquet.datetimeRebaseModeInRead": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInRead": "LEGACY",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
    "spark.sql.parquet.outputTimestampType": "INT96",
    "spark.sql.parquet.int96TimestampConversion": "TRUE",
    "spark.sql.parquet.binaryAsString": "TRUE",
    "spark.sql.parquet.writeLegacyFormat": "TRUE",
}
_CODECS = {"uncompressed": "none", "none": "none", "snappy": "snappy", "gzip": "gzip", "zstd": "zstd", "lz4_raw": "lz4"}
Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass
class Survey:
    """A source that the Arrow route can read, cut into tasks."""

    schema: T.StructType
    data_schema: T.StructType  # Without the partition columns.
    reading: Reading
    tasks: list[list[Piece]]
    rows: int


def survey(spark: SparkSession, store: Store, source: Source) -> Survey:
    """Look at every footer, or raise UnsuitableError."""
    if source.format != "parquet" or not source.files:
        raise UnsuitableError("the input is not plain Parquet files")
    for key, value in _DISTORTING_SETTINGS.items():
        if _setting(spark, key) == value:
            raise UnsuitableError(f"{key} is {value}")
    if store.configuration.get("parquet.crypto.factory.class"):
        raise UnsuitableError("Parquet encryption is set up")
    reader, paths = arrow_store(store, source.root), [file.path for file in source.files]
    cores = spark.sparkContext.defaultParallelism
    step = max(16, -(-len(paths) // cores))
    shares = [paths[start : start + step] for start in range(0, len(paths), step)]
    footers = _run(spark, partial(read_footers, reader), shares)
    for share in footers:
        if share.obstacle:
            raise UnsuitableError(share.obstacle)
    read = footers[0].schemas[0]
    if not all(alike(read, other) for share in footers for other in share.schemas):
        raise UnsuitableError("the files' schemas differ")

    try:
        seen = load_files(spark, spark.read.format("parquet"), paths[:1]).schema
    except (PySparkException, Py4JJavaError) as error:
        raise UnsuitableError(f"Spark cannot read the files ({root_cause(error)})") from None
    schema = source.declared_schema or with_partitions(seen, source.partition_columns)
    data_schema = T.StructType([field for field in schema if field.name not in source.partition_columns])
    if data_schema.simpleString() != seen.simpleString():
        raise UnsuitableError("the files' columns are not exactly the table's")
    if "parquet.field.id" in schema.json() and _setting(spark, "spark.sql.parquet.fieldId.read.enabled") == "TRUE":
        raise UnsuitableError("Spark matches these columns by field id")
    stored = pa.schema(stored_type(pa.struct(list(read)), seen), shared_notes([share.notes[0] for share in footers]))
    row_groups = [groups for share in footers for groups in share.row_groups]
    rows = sum(count for groups in row_groups for count, _ in groups)
    return Survey(schema, data_schema, Reading(reader, stored), _tasks(source, row_groups, cores), rows)


def stage(spark: SparkSession, store: Store, job: Job, surveyed: Survey) -> Staged:
    """Stage the rows, or raise UnsuitableError before writing any."""
    if {job.clean_format, job.quarantine_format} != {"parquet"}:
        raise UnsuitableError("the output is not Parquet")
    if job.partition_columns != job.source.partition_columns:
        raise UnsuitableError("the output is partitioned differently from the input")
    if (codec := str(spark.conf.get("spark.sql.parquet.compression.codec")).lower()) not in _CODECS:
        raise UnsuitableError(f"pyarrow does not write {codec} as Spark does")
    # An executor's own disk would take the files without complaint, so make sure that it sees the driver's folders.
    stagings = [job.clean_staging, job.quarantine_staging]
    for folder in stagings:
        store.write(f"{folder}/{_PROBE}")
    probes = [(arrow_store(store, folder), f"{folder}/{_PROBE}") for folder in stagings]
    is_one_machine = str(spark.sparkContext.master).startswith("local") and all(
        path.startswith("file:") for path in stagings
    )
    for obstacle in filter(None, _run(spark, unreachable, [] if is_one_machine else [probes])):
        raise UnsuitableError(obstacle)

    def writing(root: str, schema: T.StructType, inherited: dict[bytes, bytes]) -> Writing:
        # Spark takes its schema from this note, and its version tells it that dates need no rebasing.
        footer = inherited | {SPARK_SCHEMA: schema.json().encode(), SPARK_VERSION: spark.version.encode()}
        return Writing(
            arrow_store(store, root), root, footer, _CODECS[codec], {target.column for target in job.targets}
        )

    inherited = surveyed.reading.schema.metadata or {}
    clean = writing(f"{job.clean_staging}/clean", clean_schema(surveyed.data_schema, job.targets), inherited)
    quarantine = writing(
        f"{job.quarantine_staging}/quarantine", quarantine_schema(surveyed.data_schema, job.targets), {}
    )
    results = _run(
        spark, partial(convert, surveyed.reading, job.targets, job.run_id, clean, quarantine), surveyed.tasks
    )

    # Only what a successful attempt reported counts; the files of failed ones go with the staging folder.
    staged = Staged(Tally(), *(StagedFiles(side.root, [], 0, job.source.folders) for side in (clean, quarantine)))
    for tally, *sides in results:
        staged.tally.add(tally)
        for files, written in zip((staged.clean, staged.quarantine), sides, strict=True):
            files.files += written
            files.rows += sum(written.values())
    return staged


def tally(spark: SparkSession, surveyed: Survey, targets: list[Target], sample: int | None) -> Tally:
    total, reading = Tally(), surveyed.reading._replace(share=sample / max(surveyed.rows, 1) if sample else 1.0)
    for result in _run(spark, partial(profile, reading, targets), surveyed.tasks):
        total.add(result)
    return total


def _setting(spark: SparkSession, key: str) -> str:
    return (spark.conf.get(key, None) or "").upper()


def _run(spark: SparkSession, work: Callable[[Task], Result], tasks: list[Task]) -> list[Result]:
    return spark.sparkContext.parallelize(tasks, len(tasks)).map(work).collect() if tasks else []


def _tasks(source: Source, row_groups: list[list[tuple[int, int]]], cores: int) -> list[list[Piece]]:
    """Cut large files at row groups and join small ones, into a whole number of tasks for each core."""
    costs = [[size + _FILE_COST_BYTES * (index == 0) for index, (_, size) in enumerate(file)] for file in row_groups]
    total = sum(map(sum, costs))
    rounds = 1 + total // (_TASK_BYTES * cores)
    task_bytes = max(_SMALLEST_TASK_BYTES, total / (rounds * cores))
    tasks: dict[int, list[Piece]] = {}
    position = 0
    for file, groups, file_costs in zip(source.files, row_groups, costs, strict=True):
        for index, ((rows, _), cost) in enumerate(zip(groups, file_costs, strict=True)):
            pieces = tasks.setdefault(int((position + cost / 2) // task_bytes), [])
            position += cost
            if not pieces or pieces[-1].path != file.path:
                pieces.append(Piece(file.path, folder_within(source.root, file.path), []))
            pieces[-1].row_groups.extend([index] if rows else [])
    return list(tasks.values())
