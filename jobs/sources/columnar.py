"""Read Parquet or ORC files whose schemas may differ, and name the column when Spark cannot."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import reduce

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.routes.arrow_stores import UnsuitableError, arrow_store
from decant.jobs.routes.footers import ARROW_FAILURES, open_parquet
from decant.jobs.rows.expressions import named
from decant.jobs.sources.files import load_files, read_files, with_partitions
from decant.jobs.sources.source import FILE_NAME, Source
from decant.jobs.store import Store

_REMEDIES = {
    "timestamp[ns": "Write it in microseconds; in pandas, with to_parquet(coerce_timestamps='us').",
    "time32": "Write it as a string.",
    "time64": "Write it as a string.",
    "halffloat": "Write it as a float.",
    "extension<arrow.uuid>": "Write it as a string.",
}


def read_columnar(spark: SparkSession, store: Store, source: Source, columns: Sequence[str]) -> DataFrame:
    paths, wanted = [file.path for file in source.files], {name.lower() for name in columns}
    try:
        frame = _merged(spark, source, paths)
    except (PySparkException, Py4JJavaError):
        schemas = _footer_schemas(store, source)
        _name_the_fault(schemas)
        if not any(map(_untyped, schemas.values())):
            raise
        return _with_untyped_as_missing(spark, source, schemas, wanted)
    if any(isinstance(field.dataType, T.IntegerType) and field.name.lower() in wanted for field in frame.schema):
        return (
            _with_untyped_as_missing(spark, source, schemas, wanted)
            if (schemas := _footer_schemas(store, source))
            else frame
        )
    return frame


def _merged(spark: SparkSession, source: Source, paths: list[str]) -> DataFrame:
    # Without merging, a column that only some files have would be dropped.
    frame = load_files(spark, spark.read.format(source.format).option("mergeSchema", "true"), paths)
    if source.partition_columns:
        schema = with_partitions(frame.schema, source.partition_columns)
        frame = read_files(spark, source.format, source.root, paths, schema)
    return frame.withColumn(FILE_NAME, F.input_file_name())


def _with_untyped_as_missing(
    spark: SparkSession, source: Source, schemas: dict[str, pa.Schema], wanted: set[str]
) -> DataFrame:
    """pandas gives a column of only None no type, and Spark takes that for an integer."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for path, schema in schemas.items():
        groups.setdefault(_untyped(schema), []).append(path)
    frames = {untyped: _merged(spark, source, paths) for untyped, paths in groups.items()}
    typed = (frame.drop(*untyped) for untyped, frame in frames.items())
    union = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), typed)
    names = dict.fromkeys(name for frame in frames.values() for name in frame.columns)
    nulls = {name: F.lit(None).cast("string" if name.lower() in wanted else "int").alias(name) for name in names}
    return union.select(*(named(name) if name in union.columns else nulls[name] for name in names))


def _untyped(schema: pa.Schema) -> tuple[str, ...]:
    return tuple(field.name for field in schema if pa.types.is_null(field.type))


def _footer_schemas(store: Store, source: Source) -> dict[str, pa.Schema]:
    """Each file's schema, or nothing if pyarrow cannot read them all from here."""
    schemas = {}
    try:
        for file in source.files if source.format == "parquet" else []:
            with closing(open_parquet(arrow_store(store, file.path), file.path)) as parquet:
                schemas[file.path] = parquet.schema_arrow
    except (UnsuitableError, *ARROW_FAILURES):
        return {}
    return schemas


def _name_the_fault(schemas: dict[str, pa.Schema]) -> None:
    first_seen: dict[str, tuple[str, str]] = {}
    for path, schema in schemas.items():
        for name, kind in _leaf_types(list(schema)):
            for start, remedy in _REMEDIES.items():
                if kind.startswith(start):
                    raise UsageError(f"Column {name!r} of {path} is {kind}, which this Spark cannot read. {remedy}")
            other, other_path = first_seen.setdefault(name.lower(), (kind, path))
            if other != kind:
                raise UsageError(
                    f"Column {name!r} is {other} in {other_path} and {kind} in {path}. "
                    "Give it one type, or clean the files apart."
                )


def _leaf_types(fields: list[pa.Field]) -> Iterator[tuple[str, str]]:
    for field in fields:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if pa.types.is_struct(kind):
            yield from _leaf_types(field.flatten())
        elif not pa.types.is_null(kind):
            yield field.name, str(kind).replace("large_", "").replace("_view", "")
