"""The UDF route: any source that Spark reads, decoded by the vectorized UDF and staged in one write."""

from pyspark import Accumulator, AccumulatorParam
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from decant.jobs.routes.notes import noted, without_notes
from decant.jobs.routes.staging import Job, Staged, StagedFile, counted, write_frame
from decant.jobs.rows.frames import DecodedFrame
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target, clean_schema
from decant.jobs.run_ids import started_at
from decant.jobs.sources.files import read_files
from decant.jobs.sources.source import FILE_NAME, Source
from decant.jobs.sources.table import without_empty_values
from decant.jobs.store import Store

_VERDICT = "decant_verdict"


class _TallySum(AccumulatorParam[Tally]):
    def zero(self, value: Tally) -> Tally:
        return Tally()

    def addInPlace(self, value1: Tally, value2: Tally) -> Tally:
        return value1.add(value2)


def tally_accumulator(spark: SparkSession) -> Accumulator[Tally]:
    """Spark counts each task of a job's last stage once, however often it ran; the UDF must stay in that stage."""
    return spark.sparkContext.accumulator(Tally(), _TallySum())


def stage(spark: SparkSession, store: Store, job: Job) -> Staged:
    total = tally_accumulator(spark)
    frame = without_empty_values(job.source.frame, set(job.partition_columns) - set(job.source.partition_columns))
    decoded = DecodedFrame(frame, job.schema, job.targets, report=total.add)
    columns = decoded.clean_columns(lambda column: noted(column, job.targets, job.source.is_raw_log))
    verdict = F.when(decoded.rejected, "rejected").otherwise("clean").alias(_VERDICT)
    root = f"{job.clean_staging}/rows"
    rows = decoded.frame.select(*columns, verdict)
    written = write_frame(store, rows, root, job.clean_format, [_VERDICT, *job.partition_columns])

    clean, rejected = (
        [StagedFile(path, folder.partition("/")[2]) for path, folder in written if folder.split("/")[0] == name]
        for name in (f"{_VERDICT}=clean", f"{_VERDICT}=rejected")
    )
    folders = job.source.folders if job.partition_columns == job.source.partition_columns else []
    folders = folders or [file.folder for file in clean + rejected]
    quarantine_root = f"{job.quarantine_staging}/quarantine"
    explained = (
        _explain(spark, store, job, f"{root}/{_VERDICT}=rejected", rejected, quarantine_root) if rejected else []
    )
    return Staged(
        total.value,
        counted(spark, f"{root}/{_VERDICT}=clean", clean, job.clean_format, folders),
        counted(spark, quarantine_root, explained, job.quarantine_format, folders),
    )


def tally(spark: SparkSession, source: Source, targets: list[Target], sample: int | None) -> Tally:
    total, frame = tally_accumulator(spark), source.frame
    if sample:
        frame = frame.sample(fraction=min(1.0, sample / max(frame.count(), 1)), seed=0)
    decoded = DecodedFrame(frame, source.schema, targets, report=total.add, surveying=True)
    decoded.frame.select(decoded.rejected).write.format("noop").mode("overwrite").save()
    return total.value


def _explain(
    spark: SparkSession, store: Store, job: Job, root: str, rejected: list[StagedFile], destination: str
) -> list[StagedFile]:
    """Decode the few rejected rows again, to say what is wrong with each."""
    staged_schema = clean_schema(job.schema, job.targets)
    staged = read_files(spark, job.clean_format, root, [file.path for file in rejected], staged_schema)
    originals = without_notes(staged, job.schema, job.targets, job.source.is_raw_log)
    decoded = DecodedFrame(originals, job.schema, job.targets, explaining=True)
    moment = F.lit(started_at(job.run_id).isoformat()).cast("timestamp")
    rows = decoded.frame.select(*decoded.quarantine_columns(F.lit(job.run_id), F.col(FILE_NAME), moment))
    return write_frame(store, rows, destination, job.quarantine_format, job.partition_columns)
