"""INT96 and ORC timestamps can hold nanoseconds, which Spark would cut off without a word."""

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.expressions import flattened, leaves_of
from decant.jobs.rows.targets import text_leaves
from decant.jobs.sources.source import Part, Source
from decant.jobs.storage.frames import FILE_NAME, read_files
from decant.jobs.storage.schemas import leaf_types, named, retyped
from decant.jobs.storage.session import session_settings


def refuse_nanoseconds(spark: SparkSession, source: Source) -> None:
    for part in source.parts:
        if part.cohort and part.cohort.rows and not part.cohort.is_from_spark:
            _look_in(spark, source.format, part)


def _look_in(spark: SparkSession, file_format: str, part: Part) -> None:
    """Read the timestamps as something else: ORC gives their text, and Parquet their twelve bytes."""
    times = {path for path, kind in leaf_types(part.schema).items() if isinstance(kind, T.TimestampType)}
    if part.types:
        times &= {path for path, leaf in part.types.leaves.items() if leaf.physical == "INT96"}
    raw = T.BinaryType() if part.types else T.StringType()
    schema = retyped(part.schema, lambda path, kind: raw if path in times else kind)
    for leaf in (leaf for leaf in text_leaves(schema) if leaf.path in times):
        verdicts = leaves_of(named(leaf.column), leaf.steps, _int96_has_them if part.types else _text_has_them)
        rows = read_files(spark, file_format, [file.path for file in part.files], schema, schema)
        with session_settings(spark, {"spark.sql.parquet.enableVectorizedReader": "false"}, force=True):
            found = rows.select(FILE_NAME, F.array_contains(flattened(verdicts, leaf.depth), True).alias("found"))
            for row in found.where("found").take(1):
                raise UsageError(
                    f"Column {leaf.name!r} of {row[0]} has nanoseconds, which Spark would cut off. "
                    "Only the Arrow route keeps them, from Parquet to Parquet files."
                )


def _text_has_them(value: Column) -> Column:
    return value.rlike(r"\.\d{6}0*[1-9]")


def _int96_has_them(value: Column) -> Column:
    big_endian = F.concat(*(F.substring(value, position, 1) for position in range(8, 0, -1)))
    return F.conv(F.hex(big_endian), 16, -10).cast("long") % 1000 != 0
