"""Parquet or ORC files as the parts of a source, and one schema that holds the values of them all."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.policy import covers
from decant.jobs.sources.source import Part
from decant.jobs.storage.arrow_stores import UnsuitableError
from decant.jobs.storage.arrow_types import spark_struct
from decant.jobs.storage.damage import naming_damaged_file
from decant.jobs.storage.footers import SPARK_SCHEMA
from decant.jobs.storage.frames import FILE_NAME, load_files
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.parquet_types import spark_schema
from decant.jobs.storage.schemas import MAP_KEY, LeafPath, leaf_types, only, retyped
from decant.jobs.storage.store import Store
from decant.jobs.storage.surveys import Cohort, survey

# Each type holds every value of those before it.
_WIDENING = (
    (T.ByteType, T.ShortType, T.IntegerType, T.LongType),
    (T.FloatType, T.DoubleType),
    (T.StringType, T.BinaryType),
)
# A table decides which of these its files hold, since they are stored alike.
_STORED_ALIKE = (
    (T.ByteType, T.ShortType, T.IntegerType, T.DateType),
    (T.TimestampType, T.TimestampNTZType),
    (T.StringType, T.BinaryType),
)


class _Clash(Exception):
    def __init__(self, path: LeafPath, one: T.DataType, other: T.DataType) -> None:
        self.path, self.kinds = path, (one, other)


def columnar_parts(
    store: Store, file_format: str, files: Sequence[DataFile], declared: T.StructType | None = None
) -> list[Part]:
    """`declared` is a table's schema for its files."""
    if file_format == "parquet" and store.configuration.get("parquet.crypto.factory.class"):
        return [Part(declared or _inferred(store, file_format, files), files)]  # Only Spark has the keys.
    parts: list[Part] = []
    for cohort in survey(store, file_format, [file.entry for file in files]):
        own = [file for file in files if file.path in cohort.sections]
        part = Part(declared or T.StructType(), own, cohort)
        if cohort.types and (SPARK_SCHEMA in cohort.types.notes or not cohort.types.has_new_groups):
            part.schema = retyped(spark_schema(store.spark, cohort.types))
            part.schema = _as_declared(part, declared) if declared else part.schema
        elif not declared and (cohort.rows or not parts):
            part.schema = _plain_orc_schema(cohort) or _inferred(store, file_format, own[:1])
        parts.append(part)
    return parts


def merged_schema(parts: Sequence[Part], columns: Sequence[str]) -> T.StructType:
    """Every column of every file, in its widest type. One of `columns` that has only nulls is taken for text."""
    merged = T.StructType()
    for part in parts:
        try:
            merged = _widest_struct(merged, part.schema, ())
        except _Clash as clash:
            first = next(
                (one for one in parts if any(p[: len(clash.path)] == clash.path for p in _typed_leaves(one))), parts[0]
            )
            found = [
                f"{_named(one, clash.path, kind)} in {one.files[0].path}"
                for one, kind in zip((first, part), clash.kinds, strict=True)
            ]
            raise UsageError(
                f"Column {_dotted(clash.path)!r} is {' and '.join(found)}. Give it one type, or clean the files apart."
            ) from None

    def typed(path: LeafPath, kind: T.DataType) -> T.DataType:
        is_wanted = MAP_KEY not in path and any(covers(name, _dotted(path)) for name in columns)
        return T.StringType() if isinstance(kind, T.NullType) and is_wanted else kind

    return retyped(merged, typed)


def _plain_orc_schema(cohort: Cohort) -> T.StructType | None:
    """Spark notes some types beside the one that they are stored as. Without such notes, it need not be asked."""
    fields = list(cohort.orc_schema or [])
    notes = {note for field in fields for note in (field.metadata or {}).values()}
    if notes - {b"string", b"timestamp"} or any(pa.types.is_nested(field.type) for field in fields):
        return None
    with suppress(UnsuitableError):
        return spark_struct(fields)
    return None


def _inferred(store: Store, file_format: str, files: Sequence[DataFile]) -> T.StructType:
    reader = store.spark.read.format(file_format).option("mergeSchema", len(files) > 1)
    with naming_damaged_file(store.spark, file_format, files):
        return retyped(load_files(reader, [file.path for file in files]).drop(FILE_NAME).schema)


def _as_declared(part: Part, declared: T.StructType) -> T.StructType:
    """The files' columns that the table has, as Spark reads them through it."""
    wanted = leaf_types(declared)

    def adapted(path: LeafPath, kind: T.DataType) -> T.DataType:
        is_alike = any(isinstance(kind, alike) and isinstance(wanted.get(path), alike) for alike in _STORED_ALIKE)
        return wanted[path] if is_alike else kind

    schema = retyped(only(part.schema, declared.names), adapted)
    try:
        for path, kind in leaf_types(_widest_struct(declared, schema, ())).items():
            if wanted.get(path, kind) != kind:
                raise _Clash(path, wanted[path], kind)
    except _Clash as clash:
        found, needed = _named(part, clash.path, clash.kinds[1]), clash.kinds[0].simpleString()
        raise UsageError(
            f"Column {_dotted(clash.path)!r} is {found} in {part.files[0].path}, and should be {needed}. "
            "Write that file again, or change the table."
        ) from None
    return schema


def _widest_struct(one: T.StructType, other: T.StructType, path: LeafPath) -> T.StructType:
    fields = {field.name.lower(): field for field in one}
    for field in other:
        first = fields.setdefault(name := field.name.lower(), field)
        fields[name] = T.StructField(
            first.name, _widest(first.dataType, field.dataType, (*path, name)), True, first.metadata
        )
    return T.StructType(list(fields.values()))


def _widest(one: T.DataType, other: T.DataType, path: LeafPath) -> T.DataType:
    if one == other or isinstance(one, T.NullType) or isinstance(other, T.NullType):
        return other if isinstance(one, T.NullType) else one
    if isinstance(one, T.StructType) and isinstance(other, T.StructType):
        return _widest_struct(one, other, path)
    if isinstance(one, T.ArrayType) and isinstance(other, T.ArrayType):
        return T.ArrayType(_widest(one.elementType, other.elementType, path))
    if isinstance(one, T.MapType) and isinstance(other, T.MapType):
        keys = _widest(one.keyType, other.keyType, (*path, MAP_KEY))
        return T.MapType(keys, _widest(one.valueType, other.valueType, path))
    if isinstance(one, T.DecimalType) and isinstance(other, T.DecimalType) and one.scale == other.scale:
        return one if one.precision > other.precision else other
    for order in _WIDENING:
        if type(one) in order and type(other) in order:
            return max(one, other, key=lambda kind: order.index(type(kind)))
    raise _Clash(path, one, other)


def _typed_leaves(part: Part) -> list[LeafPath]:
    return [path for path, kind in leaf_types(part.schema).items() if not isinstance(kind, T.NullType)]


def _named(part: Part, path: LeafPath, kind: T.DataType) -> str:
    leaf = part.types and part.types.leaves.get(path)
    return str(leaf.value_type) if leaf and isinstance(kind, T.AtomicType) else kind.simpleString()


def _dotted(path: LeafPath) -> str:
    return ".".join(name for name in path if name != MAP_KEY)
