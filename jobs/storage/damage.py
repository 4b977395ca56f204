"""Find the damaged file when Spark 3.5 fails on ORC or text without naming it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyspark.sql import SparkSession

from decant.jobs.errors import UsageError, is_bad_data, root_cause
from decant.jobs.storage.frames import load_files
from decant.jobs.storage.listing import DataFile


@contextmanager
def naming_damaged_file(spark: SparkSession, file_format: str, files: Sequence[DataFile]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not files or not is_bad_data(error) or "/" in root_cause(error):
            raise
        paths = [file.path for file in files]
        while len(paths) > 1:
            first_half, second_half = paths[: len(paths) // 2], paths[len(paths) // 2 :]
            paths = first_half if _has_damage(spark, file_format, first_half) else second_half
        if not _has_damage(spark, file_format, paths):
            raise
        raise UsageError(f"Cannot read {paths[0]}: {root_cause(error)}. Repair or remove that file.") from error


def _has_damage(spark: SparkSession, file_format: str, paths: Sequence[str]) -> bool:
    try:
        load_files(spark.read.format(file_format), paths).write.format("noop").mode("overwrite").save()
    except Exception as error:
        return is_bad_data(error)
    return False
