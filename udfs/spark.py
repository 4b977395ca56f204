"""The decoder as a Spark function. Spark and pandas are imported on use, so `udfs` loads without them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from decant.udfs.arrays import decode_column
from decant.udfs.options import Options

if TYPE_CHECKING:
    from pyspark.sql import Column
    from pyspark.sql.types import StructType


def decode_udf(**options: Any) -> Callable[[Column | str], Column]:
    """Return a vectorized UDF from a string or binary column to struct<text, charset, reason>."""
    from pyspark.sql import functions as F
    from pyspark.sql.types import StringType, StructField, StructType

    settings = Options.of(**options)

    def decode(values: pa.Array, spark_type: pa.Array | None = None) -> pa.StructArray:
        is_text = _is_text(spark_type[0].as_py()) if spark_type is not None and len(spark_type) else None
        return decode_column(values, settings, is_text=is_text).struct()

    udf = vectorized(decode, StructType([StructField(name, StringType()) for name in ("text", "charset", "reason")]))
    if hasattr(F, "arrow_udf"):
        return udf

    # `wraps` copies the attributes that `spark.udf.register` needs.
    @functools.wraps(udf)
    def through_binary(column: Column | str) -> Column:
        # pandas cannot hold a string of invalid UTF-8, so send the bytes and the column's type as two arguments.
        values = F.col(column) if isinstance(column, str) else column
        return udf(values.cast("binary"), F.typeof(values))

    return through_binary


def vectorized(
    function: Callable[..., pa.StructArray], result: StructType, argument_types: Sequence[pa.DataType] = ()
) -> Callable[..., Column]:
    """Make a UDF of a function over Arrow arrays: an Arrow UDF from Spark 4.1, and a pandas UDF before it.

    `argument_types` gives the Arrow types that cannot be inferred from pandas, such as that of a batch of empty lists.
    """
    from pyspark.sql.pandas import functions as factories

    def call(*arguments: Any) -> Any:
        return function(*arguments)

    def call_with_pandas(*arguments: Any) -> Any:
        import pandas as pd

        types = argument_types or [None] * len(arguments)
        struct = function(
            *(pa.Array.from_pandas(series, type=kind) for series, kind in zip(arguments, types, strict=True))
        )
        # Flat fields stay in Arrow's buffers; Spark's conversion of nested ones needs Python objects.
        return pd.DataFrame(
            {
                field.name: values.to_pandas()
                if pa.types.is_nested(field.type)
                else pd.arrays.ArrowExtensionArray(values)
                for field, values in zip(struct.type, struct.flatten(), strict=True)
            }
        )

    make: Any = getattr(factories, "arrow_udf", factories.pandas_udf)
    wrapper = call_with_pandas if make is factories.pandas_udf else call
    # Without annotations Spark takes the function for a scalar UDF, and has no names to resolve.
    wrapper.__annotations__, wrapper.__name__ = {}, function.__name__
    # Otherwise a filter on the result would run the UDF a second time.
    udf: Callable[..., Column] = make(wrapper, result).asNondeterministic()
    return udf


def _is_text(spark_type: str) -> bool:
    if not spark_type.startswith(("string", "varchar", "char", "binary", "void")):
        raise TypeError(f"Only strings and binary can be decoded, not {spark_type}. Cast the column to string.")
    return spark_type != "binary"
