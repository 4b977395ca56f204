"""Read and write exact lists of files with Spark.

Spark's own partition discovery is never used. It turns `dt=007` into 7, misreads escapes, refuses some folders, and
lets a folder's name replace a column of the files.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.storage.field_ids import Layout
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.schemas import conformed, named, storable, without
from decant.jobs.storage.store import file_uri, parent_of

# The columns that Decant adds while it works all start like this.
RESERVED = "_decant_"
FILE_NAME = "_decant_file"
_KEY = "_decant_key"
# Spark passes a Parquet schema through Hadoop's settings as JSON, and Hadoop expands `${...}` in it. So a `$` in a name
# becomes this variable, which expands to JSON's escape for it.
_DOLLAR = {"decant.dollar": r"\u0024"}


class Purpose(Enum):
    """Where staged files go, which decides how they store their types."""

    FOLDER = auto()  # As the input does.
    TABLE = auto()  # As Spark would for this table, unless the input is a table too.
    REWRITE = (
        auto()
    )  # In any way that Spark can read, since it writes the rows once more unless the table can take them.


@dataclass(frozen=True)
class FileFormat:
    name: str
    purpose: Purpose = Purpose.FOLDER
    options: Mapping[str, str] = field(default_factory=dict)  # For the writer, such as a table's compression.
    layout: Layout | None = None  # A route that ignores it only makes Spark write the rows once more.


def load_files(reader: DataFrameReader, paths: Iterable[str]) -> DataFrame:
    """The rows of the files, plus FILE_NAME."""
    literal = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path) for path in paths]  # Spark takes each for a pattern.
    return reader.option("recursiveFileLookup", True).load(literal).withColumn(FILE_NAME, F.input_file_name())


def read_files(
    spark: SparkSession, file_format: str, paths: Iterable[str], stored: T.StructType, wanted: T.StructType
) -> DataFrame:
    schema, reader = storable(stored), spark.read.format(file_format).options(**_DOLLAR)
    if "${" not in schema.simpleString():
        frame = load_files(reader.schema(schema), paths)
    elif file_format == "parquet":
        frame = load_files(reader.schema(_escaped_for_hadoop(schema)), paths)
        frame = _renamed(frame, T.StructType([*schema, frame.schema[FILE_NAME]]))
    else:  # ORC's schema has no escapes, but Hadoop stops at the first variable that it does not know.
        unknown = T.StructField("${decant.unknown}", T.IntegerType())
        frame = load_files(reader.schema(T.StructType([unknown, *schema])), paths)
        frame = frame.where(named(unknown.name).isNull()).drop(named(unknown.name))
    return frame if schema == wanted else conformed(frame, stored, wanted)


def write_files(frame: DataFrame, root: str, file_format: FileFormat, keys: Sequence[str]) -> None:
    if file_format.name == "parquet" and "${" in frame.schema.simpleString():
        frame = _renamed(frame, _escaped_for_hadoop(frame.schema))
    frame.write.format(file_format.name).options(**file_format.options, **_DOLLAR).partitionBy(*keys).save(root)


def with_folder_values(frame: DataFrame, values: Mapping[DataFile, Mapping[str, str | None]]) -> DataFrame:
    """Add string columns whose values depend on the folder of each row's file."""
    name = F.col(FILE_NAME)
    folder = F.substr(
        name.cast("binary"), F.lit(1), F.octet_length(name) - F.octet_length(F.substring_index(name, "/", -1))
    )
    by_folder = {parent_of(file.path): row for file, row in values.items()}
    return with_looked_up(frame, folder.cast("string"), {f"{file_uri(path)}/": row for path, row in by_folder.items()})


def with_looked_up(frame: DataFrame, key: Column, rows: Mapping[str, Mapping[str, str | None]]) -> DataFrame:
    """Add the string columns that `rows` has for each key."""
    first = next(iter(rows.values()))
    if all(row == first for row in rows.values()):
        return frame.select("*", *(F.lit(value).cast("string").alias(name) for name, value in first.items()))
    # As one JSON literal, since a frame made of Python's lists would wait for Python workers.
    table = F.from_json(
        F.lit(json.dumps([[text, *row.values()] for text, row in rows.items()])), "array<array<string>>"
    )
    lookup = frame.sparkSession.range(0, 1, 1, 1).select(F.explode(table).alias(_KEY))
    lookup = lookup.select(*(F.col(_KEY)[index].alias(name) for index, name in enumerate([f"{_KEY}_found", *first])))
    found = F.col(f"{_KEY}_found")
    joined = frame.withColumn(_KEY, key).join(F.broadcast(lookup), F.col(_KEY) == found, "left")
    unknown = F.raise_error(F.concat(F.lit("Spark read rows from outside the listing: "), _KEY))
    return joined.where(F.when(found.isNull(), unknown).otherwise(True)).drop(_KEY, f"{_KEY}_found")


def with_partition_columns(frame: DataFrame, files: Iterable[DataFile], fields: Sequence[T.StructField]) -> DataFrame:
    """Add the columns whose values are those of each file's partition."""
    if not fields:
        return frame
    values = {file: {field.name: file.partition.value(field.name) for field in fields} for file in files}
    typed = {field.name: named(field.name).cast(field.dataType) for field in fields}
    return with_folder_values(frame, values).withColumns(typed)


def read_staged(
    spark: SparkSession, files: Sequence[DataFile], schema: T.StructType, partition_columns: Sequence[str]
) -> DataFrame:
    """The rows of staged Parquet files, whose partition columns are not in the files."""
    if not files:
        return spark.range(0).select(*(F.lit(None).cast(field.dataType).alias(field.name) for field in schema))
    stored = without(schema, partition_columns)
    frame = read_files(spark, "parquet", [file.path for file in files], stored, stored)
    fields = [field for field in schema if field.name not in stored.names]
    return with_partition_columns(frame, files, fields).select(*map(named, schema.names))


def _escaped_for_hadoop(schema: T.StructType) -> T.StructType:
    return T.StructType.fromJson(json.loads(schema.json().replace("${", "${decant.dollar}{")))


def _renamed(frame: DataFrame, schema: T.StructType) -> DataFrame:
    """Columns and their fields take the schema's names, by position."""
    pairs = zip(frame.columns, schema, strict=True)
    return frame.select(*(named(old).cast(new.dataType).alias(new.name, metadata=new.metadata) for old, new in pairs))
