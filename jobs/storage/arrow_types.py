"""The types that mean the same to Spark and to pyarrow, in any file format."""

from collections.abc import Iterable

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.storage.arrow_stores import UnsuitableError

INSTANT = pa.timestamp("us", "UTC")
_ARROW_TYPES: dict[T.DataType, pa.DataType] = {
    T.BooleanType(): pa.bool_(),
    T.ByteType(): pa.int8(),
    T.ShortType(): pa.int16(),
    T.IntegerType(): pa.int32(),
    T.LongType(): pa.int64(),
    T.FloatType(): pa.float32(),
    T.DoubleType(): pa.float64(),
    T.StringType(): pa.string(),
    T.BinaryType(): pa.binary(),
    T.DateType(): pa.date32(),
    T.TimestampType(): INSTANT,
    T.TimestampNTZType(): pa.timestamp("us"),
}
ORC_TIMESTAMP = pa.timestamp("ns")  # A clock's reading, which Spark takes for the JVM's time zone.
_SPARK_TYPES = {arrow: spark for spark, arrow in _ARROW_TYPES.items()} | {ORC_TIMESTAMP: T.TimestampType()}


def arrow_type(kind: T.DataType, timestamp: pa.DataType = INSTANT) -> pa.DataType:
    if isinstance(kind, T.StructType):
        return pa.struct([(field.name, arrow_type(field.dataType, timestamp)) for field in kind])
    if isinstance(kind, T.ArrayType):
        return pa.list_(arrow_type(kind.elementType, timestamp))
    if isinstance(kind, T.MapType):
        return pa.map_(arrow_type(kind.keyType, timestamp), arrow_type(kind.valueType, timestamp))
    if isinstance(kind, T.DecimalType):
        return pa.decimal128(kind.precision, kind.scale)
    if kind not in _ARROW_TYPES:
        raise UnsuitableError(f"pyarrow has no counterpart to the type {kind.simpleString()}")
    return timestamp if kind == T.TimestampType() else _ARROW_TYPES[kind]


def arrow_schema(schema: T.StructType, timestamp: pa.DataType = INSTANT) -> pa.Schema:
    return pa.schema(list(arrow_type(schema, timestamp)))


def spark_type(kind: pa.DataType) -> T.DataType:
    if pa.types.is_struct(kind):
        return spark_struct(kind)
    if pa.types.is_map(kind):
        return T.MapType(spark_type(kind.key_type), spark_type(kind.item_type))
    if pa.types.is_list(kind):
        return T.ArrayType(spark_type(kind.value_type))
    if pa.types.is_decimal128(kind):
        return T.DecimalType(kind.precision, kind.scale)
    if kind not in _SPARK_TYPES:
        raise UnsuitableError(f"Spark has no counterpart to the type {kind}")
    return _SPARK_TYPES[kind]


def spark_struct(fields: Iterable[pa.Field]) -> T.StructType:
    return T.StructType([T.StructField(field.name, spark_type(field.type)) for field in fields])
