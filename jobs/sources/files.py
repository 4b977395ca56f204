"""Read an exact list of files, so that one that lands later is neither read nor replaced."""

import re
from collections.abc import Iterable, Sequence

from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import types as T

from decant.jobs.session import session_settings

# A cluster that skips bad files would lose their rows without a word.
STRICT = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}


def load_files(spark: SparkSession, reader: DataFrameReader, paths: Iterable[str]) -> DataFrame:
    literal = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path) for path in paths]  # Spark takes each for a pattern.
    # Past 32 paths Spark would launch a task to look at each, which is slower until there are very many.
    with session_settings(spark, {"spark.sql.sources.parallelPartitionDiscovery.parallelism": "8"}):
        return reader.options(**STRICT).load(literal)


def read_files(
    spark: SparkSession, file_format: str, root: str, paths: Iterable[str], schema: T.StructType
) -> DataFrame:
    """`schema` includes the partition columns: left to infer them, Spark would turn `dt=007` into 7."""
    return load_files(spark, spark.read.format(file_format).schema(schema).option("basePath", root), paths)


def with_partitions(schema: T.StructType, partition_columns: Sequence[str]) -> T.StructType:
    """Add the partition columns as strings. As in Spark, a folder's value wins over a column of the same name."""
    hidden = {name.lower() for name in partition_columns}
    partitions = [T.StructField(name, T.StringType()) for name in partition_columns]
    return T.StructType([field for field in schema if field.name.lower() not in hidden] + partitions)
