"""Stage any source that Spark reads, decoding each part with the vectorized UDF."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import Accumulator, AccumulatorParam
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.routes.staging import Job, Staged, StagedFiles, targets_in
from decant.jobs.routes.udf.keys import PartitionKeys
from decant.jobs.routes.udf.notes import noted, without_notes
from decant.jobs.routes.udf.raw_logs import log_rows
from decant.jobs.routes.udf.writer import FrameWriter
from decant.jobs.rows import targets as schemas
from decant.jobs.rows.expressions import flattened, leaves_of
from decant.jobs.rows.frames import DecodedFrame, Wanted
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Part, Source
from decant.jobs.storage.frames import FILE_NAME, load_files, read_files, with_folder_values
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.run_ids import started_at
from decant.jobs.storage.schemas import LeafPath, leaf_types, named, only, quoted, retyped, storable, without
from decant.jobs.storage.session import session_settings
from decant.jobs.storage.store import Store
from decant.jobs.storage.watchdog import watched

_REJECTED = "_decant_rejected"
_BATCH_ROWS_SETTING = "spark.sql.execution.arrow.maxRecordsPerBatch"
_BATCH_BYTES, _FEW_ROWS = 32 << 20, 64


class _TallySum(AccumulatorParam[Tally]):
    def zero(self, value: Tally) -> Tally:
        return Tally()

    def addInPlace(self, value1: Tally, value2: Tally) -> Tally:
        return value1.add(value2)


def stage(store: Store, job: Job) -> Staged:
    # Spark counts each task of a job's last stage once, however often it ran. So the UDF must stay in that stage.
    total = store.spark.sparkContext.accumulator(Tally(), _TallySum())
    parts = [_PartStager(store, job, part, total) for part in job.source.parts]
    clean, quarantine = StagedFiles(parts[0].clean.empty_file), StagedFiles(parts[0].quarantine.empty_file)
    for part in parts:
        passed, rejected = part.count() if job.is_dry else part.stage()
        clean.files += passed
        quarantine.files += rejected
    for staged, staging in ((clean, job.clean), (quarantine, job.quarantine)):
        reader = store.spark.read.format(staging.format.name).schema("_decant_none int")
        staged.rows = load_files(reader, [file.path for file in staged.files]).count() if staged.files else 0
    foreseen = [one for part in parts for one in part.partitions_of_log()] if job.is_dry else []
    return Staged(total.value, clean, quarantine, foreseen)


def tally(spark: SparkSession, source: Source, targets: list[Target], sample: int | None) -> Tally:
    total = spark.sparkContext.accumulator(Tally(), _TallySum())
    schema = storable(only(source.schema, [target.column for target in targets]))
    if source.is_raw_log:
        lines = sum(part.cohort.rows for part in source.parts if part.cohort)
        for part in source.parts:
            own = targets_in(part, targets)
            _drain(
                log_rows(
                    spark, part, own, T.StructType(), total.add, surveying=True, share=(sample or lines) / max(lines, 1)
                )
            )
        return total.value
    frames = [_rows_of(spark, source, part, schema) for part in source.parts]
    share = min(1.0, sample / max(sum(frame.count() for frame in frames), 1)) if sample else 1.0
    for part, frame in zip(source.parts, frames, strict=True):
        keys = PartitionKeys(source, part, source.partition_columns)
        rows = keys.added_to(frame.sample(fraction=share, seed=0) if sample else frame)
        decoded = DecodedFrame(
            rows, schema, targets_in(part, targets), Wanted.NOTHING, total.add, partial(watched, spark), keys.folders()
        )
        with _bounded_batches(part, frame, targets):
            _drain(decoded.frame.select(decoded.rejected))
    return total.value


class _PartStager:
    def __init__(self, store: Store, job: Job, part: Part, total: Accumulator[Tally]) -> None:
        self._spark, self._job, self._part, self._total = store.spark, job, part, total
        self._keys, self._targets = (
            PartitionKeys(job.source, part, job.partition_columns, job.keeps_layout),
            job.targets_in(part),
        )
        self.clean, self.quarantine = (FrameWriter(store, job, part, side) for side in (job.clean, job.quarantine))

    def stage(self) -> tuple[list[DataFile], list[DataFile]]:
        if self._part.cohort and not self._part.cohort.rows:
            return [], []
        clean, explained = self._from_log() if self._part.log else self._from_frame()
        sides = self.clean.restore_types(clean), self.quarantine.restore_types(explained)
        passed, failed = ([DataFile(f.entry, self._keys.partition_of(f.partition)) for f in files] for files in sides)
        return passed, failed

    def _from_frame(self) -> tuple[list[DataFile], list[DataFile]]:
        rows = self._rows(self.clean.carried)
        with _bounded_batches(self._part, rows, self._targets):
            is_alike = self.clean.carried == self.quarantine.carried and not self._job.is_replay
            clean, rejected = self._in_one_pass(rows) if is_alike else self._in_two_passes(rows)
            return clean, self.quarantine.write(rejected, self._keys.names) if rejected is not None else []

    def _from_log(self) -> tuple[list[DataFile], list[DataFile]]:
        """The lines are read a second time if any are rejected."""
        keys, before = self._keys.names, self._total.value.rejected

        def written(writer: FrameWriter, rows: DataFrame) -> list[DataFile]:
            return writer.write(rows.select(*map(quoted, [*writer.stored.names, *keys])), keys)

        clean = written(self.clean, self._log_rows(report=self._total.add))
        return clean, written(self.quarantine, self._rejected_log_rows()) if self._total.value.rejected > before else []

    def _log_rows(self, shape: Callable[..., T.StructType] = schemas.clean_schema, **options: Any) -> DataFrame:
        schema = shape(without(self._job.schema, self._job.source.partition_columns), self._targets)
        return self._keys.added_to(log_rows(self._spark, self._part, self._targets, schema, **options))

    def _rejected_log_rows(self) -> DataFrame:
        run_id = self._job.run_id
        stamps = {schemas.RUN_ID: pa.scalar(run_id), schemas.QUARANTINED_AT: pa.scalar(started_at(run_id))}
        return self._log_rows(lambda own, targets: schemas.quarantine_schema(own, targets, True), stamps=stamps)

    def _in_one_pass(self, rows: DataFrame) -> tuple[list[DataFile], DataFrame | None]:
        """Write all rows at once, split by their verdict. The few rejected ones are then read again."""
        schema, targets, keys = self.clean.carried, self._targets, self._keys.names
        decoded = self._decoded(rows, schema, Wanted.TEXT)
        columns = decoded.clean_columns(lambda column: noted(column, targets))
        written = self.clean.write(
            decoded.frame.select(*columns, decoded.rejected.alias(_REJECTED), *keys), [_REJECTED, *keys]
        )
        clean, rejected = (
            [file for file in written if file.partition[_REJECTED] == word] for word in ("false", "true")
        )
        if not rejected:
            return clean, None
        stored = schemas.clean_schema(schema, targets)
        staged = read_files(self._spark, self._job.clean.format.name, [file.path for file in rejected], stored, stored)
        staged = with_folder_values(
            staged, {file: {key: file.partition.value(key) for key in keys} for file in rejected}
        )
        return clean, self._explained(without_notes(staged, schema, targets, keys))

    def count(self) -> tuple[list[DataFile], list[DataFile]]:
        if self._part.log:
            _drain(log_rows(self._spark, self._part, self._targets, T.StructType(), self._total.add))
            return [], []
        schema = storable(only(self._job.schema, [target.column for target in self._targets]))
        rows = self._rows(schema)
        decoded = self._decoded(rows.where(self._is_current()), schema, Wanted.TEXT)
        _drain(decoded.frame.select(decoded.rejected))
        if self._job.is_replay:
            self._superseded(rows)
        return [], []

    def partitions_of_log(self) -> set[Partition]:
        """Its tasks count by folder, so a partition that one of the fields names takes another pass to find."""
        if not self._part.log or self._job.keeps_layout:
            return set()
        keys = self._log_rows().select(self._keys.names).union(self._rejected_log_rows().select(self._keys.names))
        return {self._keys.partition_of(Partition.of(row.asDict())) for row in keys.distinct().collect()}

    def _in_two_passes(self, rows: DataFrame) -> tuple[list[DataFile], DataFrame]:
        decoded, keys = self._decoded(rows.where(self._is_current()), self.clean.carried, Wanted.TEXT), self._keys.names
        clean = self.clean.write(decoded.frame.where(~decoded.rejected).select(*decoded.clean_columns(), *keys), keys)
        rows = self._rows(self.quarantine.carried)
        rejected = self._explained(rows.where(self._is_current()))
        if self._job.is_replay:
            rejected = rejected.unionByName(self._superseded(rows).select(*map(named, rejected.columns)))
        return clean, rejected

    def _is_current(self) -> Column:
        runs = self._job.current_runs
        return F.lit(True) if runs is None else self._keys.matches(F.col(schemas.RUN_ID), runs)

    def _superseded(self, rows: DataFrame) -> DataFrame:
        superseded = rows.where(~self._is_current())
        self._total.add(Tally(superseded=superseded.count()))
        return superseded

    def _rows(self, schema: T.StructType) -> DataFrame:
        job = self._job
        if job.is_replay:
            schema = schemas.quarantine_schema(schema, job.targets, job.source.is_raw_log)
        # A column that only the output is partitioned by is read too, but not one that only the input is.
        read = [field for field in job.source.schema if field.name in job.partition_columns and not job.keeps_layout]
        from_folders = [] if job.keeps_layout else job.source.partition_columns
        rows = _rows_of(self._spark, job.source, self._part, without(T.StructType(schema.fields + read), from_folders))
        if job.is_replay and job.source.is_raw_log:  # A line that could not be split stays so.
            problem = F.when(F.col(schemas.RAW_RECORD).isNotNull(), F.get(schemas.ERRORS, 0).getField("detail"))
            rows = rows.withColumn(schemas.RECORD_PROBLEM, problem)
        return self._keys.added_to(rows)

    def _explained(self, rows: DataFrame) -> DataFrame:
        """The rejected rows, each with what is wrong with it."""
        run_id = self._job.run_id
        origin: list[Column] = [
            F.lit(run_id),
            F.col(FILE_NAME),
            F.lit(started_at(run_id).isoformat()).cast("timestamp"),
        ]
        if self._job.is_replay:
            origin = [F.col(name) for name in (schemas.RUN_ID, schemas.SOURCE_FILE, schemas.QUARANTINED_AT)]
        decoded = self._decoded(rows, self.quarantine.carried, Wanted.ERRORS)
        return decoded.frame.where(decoded.rejected).select(*decoded.quarantine_columns(*origin), *self._keys.names)

    def _decoded(self, rows: DataFrame, schema: T.StructType, wanted: Wanted) -> DecodedFrame:
        report = self._total.add if wanted is Wanted.TEXT else None
        return DecodedFrame(
            rows,
            schema,
            self._targets,
            wanted,
            report,
            partial(watched, self._spark),
            self._keys.folders() if report else None,
        )


def _drain(rows: DataFrame) -> None:
    rows.write.format("noop").mode("overwrite").save()


def _rows_of(spark: SparkSession, source: Source, part: Part, wanted: T.StructType) -> DataFrame:
    if part.frame is not None:
        return part.frame
    leaves, carried = part.types.leaves if part.types else {}, leaf_types(wanted)

    def readable(path: LeafPath, kind: T.DataType) -> T.DataType:
        is_time = path in leaves and leaves[path].annotation == "TIMESTAMP"
        return (
            T.LongType()
            if is_time and (leaves[path].value_type.unit == "ns" or carried.get(path) == T.LongType())
            else kind
        )

    return read_files(spark, source.format, [file.path for file in part.files], retyped(part.schema, readable), wanted)


@contextmanager
def _bounded_batches(part: Part, rows: DataFrame, targets: Sequence[Target]) -> Iterator[None]:
    """Spark 3.5 limits a batch only by its rows, and a small file can repeat one long value in each of them."""
    spark, settings = rows.sparkSession, {}
    if spark.version < "4" and part.cohort and part.cohort.rows > _FEW_ROWS:
        lengths = [flattened(leaves_of(named(t.column), t.steps, F.octet_length), t.depth) for t in targets]
        sums = [
            F.aggregate(one, F.lit(0).cast("long"), lambda total, n: total + F.coalesce(n, F.lit(0))) for one in lengths
        ]
        longest = sum(value or 0 for value in rows.agg(*map(F.max, sums)).collect()[0])
        most_rows = min(int(str(spark.conf.get(_BATCH_ROWS_SETTING))), _BATCH_BYTES // max(longest, 1))
        settings = {_BATCH_ROWS_SETTING: str(max(most_rows, 1))}
    with session_settings(spark, settings, force=True):
        yield
