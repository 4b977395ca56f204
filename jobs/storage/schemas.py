"""Spark types and column names: walk them, change their leaves, and bring values from one type to another."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TypeVar, cast

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import REFUSAL_MARK

# The names of the columns and struct fields that lead to a leaf. Arrays and map values add none.
LeafPath = tuple[str, ...]
MAP_KEY = "\0key"
DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"  # Where Spark notes a column's char(n) or varchar(n).
# Spark reads an unsigned integer as the next wider type, and writes its bits back through the signed one.
_UNSIGNED_BITS = {("bigint", "int"): 32, ("decimal(20,0)", "bigint"): 64}
Type = TypeVar("Type", bound=T.DataType)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def named(name: str) -> Column:
    """A column by its exact name, whatever dots or backticks that holds."""
    return F.col(quoted(name))


def without(schema: T.StructType, columns: Iterable[str]) -> T.StructType:
    left_out = {name.lower() for name in columns}
    return T.StructType([field for field in schema if field.name.lower() not in left_out])


def only(schema: T.StructType, columns: Iterable[str]) -> T.StructType:
    return without(schema, without(schema, columns).names)


def retyped(
    kind: Type, convert: Callable[[LeafPath, T.DataType], T.DataType] = lambda _, leaf: leaf, path: LeafPath = ()
) -> Type:
    """The type with each leaf converted, and nulls allowed everywhere, as they are when Spark reads files."""
    result: T.DataType
    if isinstance(kind, T.StructType):
        types = [retyped(field.dataType, convert, (*path, field.name.lower())) for field in kind]
        result = T.StructType(
            [T.StructField(f.name, new, True, f.metadata) for f, new in zip(kind, types, strict=True)]
        )
    elif isinstance(kind, T.ArrayType):
        result = T.ArrayType(retyped(kind.elementType, convert, path))
    elif isinstance(kind, T.MapType):
        result = T.MapType(retyped(kind.keyType, convert, (*path, MAP_KEY)), retyped(kind.valueType, convert, path))
    else:
        result = convert(path, kind)
    return cast(Type, result)


def leaf_types(schema: T.StructType) -> dict[LeafPath, T.DataType]:
    leaves: dict[LeafPath, T.DataType] = {}
    retyped(schema, leaves.setdefault)
    return leaves


def column_types(schema: T.StructType) -> dict[str, str]:
    """Spark's name for each column's type, by the column's lower-case name."""
    return {field.name.lower(): field.dataType.simpleString() for field in schema}


def storable(schema: T.StructType) -> T.StructType:
    """A column of only None has no type. Spark cannot store that, and reads it as an integer."""
    return retyped(schema, lambda _, leaf: T.IntegerType() if isinstance(leaf, T.NullType) else leaf)


def conformed(rows: DataFrame, stored: T.StructType, wanted: T.StructType) -> DataFrame:
    """Bring the `stored` columns to the `wanted` ones, by name. A missing one is null; the frame's others stay."""
    types = {field.name.lower(): field.dataType for field in stored}
    columns = [
        _converted(named(field.name), types.get(field.name.lower()), field.dataType).alias(
            field.name, metadata=field.metadata
        )
        for field in wanted
    ]
    return rows.select(*columns, *(named(name) for name in rows.columns if name.lower() not in types))


def _converted(value: Column, stored: T.DataType | None, wanted: T.DataType) -> Column:
    if stored is None or isinstance(stored, T.NullType):
        return F.lit(None).cast(wanted)
    if stored.simpleString() == wanted.simpleString():  # Spark refuses a cast that only forbids nested nulls.
        return value
    if isinstance(stored, T.StructType) and isinstance(wanted, T.StructType):
        types = {field.name.lower(): field.dataType for field in stored}
        fields = (
            _converted(value.getField(f.name), types.get(f.name.lower()), f.dataType).alias(f.name) for f in wanted
        )
        return F.when(value.isNotNull(), F.struct(*fields))
    if stored == T.ArrayType(T.NullType()) and isinstance(wanted, T.ArrayType):  # Spark 4.3 crashes on reading one.
        return F.when(value.isNotNull(), F.array_repeat(F.lit(None).cast(wanted.elementType), F.size(value)))
    if isinstance(stored, T.ArrayType) and isinstance(wanted, T.ArrayType):
        return F.transform(value, lambda item: _converted(item, stored.elementType, wanted.elementType))
    if isinstance(stored, T.MapType) and isinstance(wanted, T.MapType):
        value = F.transform_values(value, lambda _, item: _converted(item, stored.valueType, wanted.valueType))
    if isinstance(stored, T.LongType) and isinstance(wanted, T.TimestampType | T.TimestampNTZType):
        return _from_nanoseconds(value, wanted)
    if bits := _UNSIGNED_BITS.get((stored.simpleString(), wanted.simpleString())):
        value = F.when(value > 2 ** (bits - 1) - 1, value - F.lit(Decimal(2**bits))).otherwise(value)
    return value.cast(wanted)


def _from_nanoseconds(value: Column, wanted: T.DataType) -> Column:
    message = "A timestamp has nanoseconds, which a table or another format would lose. Write to a Parquet folder."
    exact = F.when(value % 1000 != 0, F.raise_error(REFUSAL_MARK + message)).otherwise(value)
    seconds = exact.cast("decimal(19)") / F.lit(Decimal(10**9))
    if isinstance(wanted, T.TimestampType):
        return F.timestamp_seconds(seconds)
    return F.lit("1970-01-01").cast(wanted) + F.make_dt_interval(secs=seconds)
