"""The Spark type of each Parquet column. Spark's own inference refuses a whole file for one type that it lacks."""

import json

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from decant.jobs.storage.footers import SPARK_SCHEMA, Leaf, StoredTypes, with_leaves
from decant.jobs.storage.schemas import MAP_KEY, LeafPath

_SAME_VALUES = {
    "null": T.NullType(),
    "bool": T.BooleanType(),
    "int8": T.ByteType(),
    "int16": T.ShortType(),
    "int32": T.IntegerType(),
    "int64": T.LongType(),
    "uint8": T.ShortType(),
    "uint16": T.IntegerType(),
    "uint32": T.LongType(),
    "uint64": T.DecimalType(20),
    "float": T.FloatType(),
    "double": T.DoubleType(),
}
_PHYSICAL = {"INT32": T.IntegerType(), "INT64": T.LongType()}


def spark_schema(spark: SparkSession, types: StoredTypes) -> T.StructType:
    """A type that Spark lacks, such as a time of day, is given as the integer or the bytes that it is stored as."""
    if SPARK_SCHEMA in types.notes:
        noted = T.StructType.fromJson(json.loads(types.notes[SPARK_SCHEMA]))
        if noted.names == types.schema.names:  # Another writer may have kept the note, and added columns.
            return noted
    binary_is_text = spark.conf.get("spark.sql.parquet.binaryAsString") == "true"
    has_local_times = spark.conf.get("spark.sql.parquet.inferTimestampNTZ.enabled") == "true"

    def convert(kind: pa.DataType, path: LeafPath) -> T.DataType:
        if pa.types.is_struct(kind):
            return T.StructType([T.StructField(f.name, convert(f.type, (*path, f.name.lower()))) for f in kind])
        if pa.types.is_map(kind):
            return T.MapType(convert(kind.key_type, (*path, MAP_KEY)), convert(kind.item_type, path))
        if pa.types.is_list(kind):
            return T.ArrayType(convert(kind.value_type, path))
        return _leaf_type(types.leaves[path], binary_is_text, has_local_times)

    schema = convert(with_leaves(pa.struct(list(types.schema)), lambda _, leaf: leaf), ())
    assert isinstance(schema, T.StructType)
    return schema


def spark_lacks(leaf: Leaf, given: T.DataType) -> bool:
    """Whether `given` is only what the leaf is stored as, so that converting the file would lose its meaning."""
    is_plain = leaf.annotation in ("NONE", "INT", "STRING", "BSON", "UNKNOWN")
    is_lacking = pa.types.is_duration(leaf.arrow_type) or not is_plain
    return is_lacking and given in (T.IntegerType(), T.LongType(), T.BinaryType())


def _leaf_type(leaf: Leaf, binary_is_text: bool, has_local_times: bool) -> T.DataType:
    kind = leaf.value_type
    if leaf.physical == "INT96" or leaf.annotation == "TIMESTAMP":
        return T.TimestampType() if leaf.is_instant or not has_local_times else T.TimestampNTZType()
    if leaf.annotation == "DATE":
        return T.DateType()
    if leaf.annotation == "DECIMAL" and kind.precision <= 38:
        return T.DecimalType(kind.precision, kind.scale)
    if leaf.annotation in ("STRING", "ENUM", "JSON") or (binary_is_text and leaf.physical == "BYTE_ARRAY"):
        return T.StringType()
    return _SAME_VALUES.get(str(kind)) or _PHYSICAL.get(leaf.physical, T.BinaryType())
