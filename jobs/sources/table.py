"""A catalog table as the input."""

import re
from collections.abc import Iterable

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.partitions import Scope, canonical, folder_for, folder_within, overlaps, values_of
from decant.jobs.rows.expressions import named
from decant.jobs.rows.targets import DECLARED_TYPE
from decant.jobs.sources.files import STRICT
from decant.jobs.sources.source import FILE_NAME, Source
from decant.jobs.store import Entry, Store, parent_of
from decant.jobs.tables import Table
from decant.udfs.suggest import did_you_mean


def table_source(spark: SparkSession, store: Store, table: Table, scope: Scope) -> Source:
    if not table.exists():
        raise UsageError(f"The input {table.label} does not exist.{did_you_mean(table.name, table.neighbours())}")
    facts = table.facts()
    table.check_scope(scope)
    rows = spark.read.options(**STRICT).table(table.sql_name).where(table.within([scope]))
    if scope and rows.isEmpty():
        raise UsageError(f"The input {table.label} has no rows in partition {folder_for(scope)}.")

    def read() -> DataFrame:
        origin = F.input_file_name() if facts.provider else F.lit(table.label)
        frame = rows.select(*map(_with_nullable_parts, rows.schema), origin.alias(FILE_NAME))
        # Only Iceberg tells an empty partition value from null.
        return without_empty_values(frame, facts.partition_columns if facts.provider == "iceberg" else [])

    root = store.qualified(facts.location) if facts.location else ""
    # Spark pads a CHAR column as it reads it.
    is_padded = any(re.search(r"\bchar\(", field.metadata.get(DECLARED_TYPE, "")) for field in table.rows().schema)
    files = _plain_files(store, table, root, scope) if facts.is_plain_parquet and not is_padded else []
    return Source(table.label, facts.format, facts.partition_columns, read, root, files, rows.schema)


def without_empty_values(frame: DataFrame, partition_columns: Iterable[str]) -> DataFrame:
    """Fail on an empty string in these columns: staging's folders would turn it into null."""
    for name in partition_columns:
        refused = F.raise_error(f"Partition column {name} holds an empty string, which would become null.")
        checked = F.when(named(name).cast("string") == "", refused).otherwise(named(name))
        frame = frame.withColumn(name, checked.alias(name, metadata=frame.schema[name].metadata))
    return frame


def _with_nullable_parts(field: T.StructField) -> Column:
    """Staged files forget a nested NOT NULL, and Spark cannot cast it back. An output table checks its own."""
    kind = _nullable(field.dataType)
    if kind == field.dataType:
        return named(field.name)
    return named(field.name).cast(kind).alias(field.name, metadata=field.metadata)


def _nullable(kind: T.DataType) -> T.DataType:
    if isinstance(kind, T.StructType):
        return T.StructType([T.StructField(part.name, _nullable(part.dataType), True, part.metadata) for part in kind])
    if isinstance(kind, T.MapType):
        return T.MapType(_nullable(kind.keyType), _nullable(kind.valueType))
    return T.ArrayType(_nullable(kind.elementType)) if isinstance(kind, T.ArrayType) else kind


def _plain_files(store: Store, table: Table, root: str, scope: Scope) -> list[Entry]:
    """The table's files, if its folders hold exactly what the catalog says; otherwise none."""
    files = [file for file in store.walk(root, lambda name: overlaps(scope, values_of(name))) if file.size]
    locations = table.partition_locations(scope) if table.facts().partition_columns else {"": root}
    listed = {(canonical(folder), store.qualified(location)) for folder, location in locations.items()}
    found = {(canonical(folder_within(root, file.path)), parent_of(file.path)) for file in files}
    others_are_empty = not any(file.size for _, location in listed - found for file in store.walk(location))
    return files if found <= listed and others_are_empty else []
