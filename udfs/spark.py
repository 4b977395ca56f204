"""The decoder as Spark functions. Spark and pandas are imported on use, so `udfs` loads without them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from decant.udfs.arrays import decode_column
from decant.udfs.options import Options

if TYPE_CHECKING:
    from pyspark.sql import Column, SparkSession
    from pyspark.sql.types import DataType, StructType


def decode_udf(**options: Any) -> Callable[[Column | str], Column]:
    """Return a vectorized UDF from a string or binary column to struct<text, charset, reason>."""
    from pyspark.sql import functions as F

    settings = Options.of(**options)

    def decode(values: pa.Array, spark_type: pa.Array | None = None) -> pa.StructArray:
        is_text = _is_text(spark_type[0].as_py()) if spark_type is not None and len(spark_type) else None
        return decode_column(values, settings, is_text=is_text).struct()

    udf = vectorized(decode, _result_type())
    if hasattr(F, "arrow_udf"):
        return udf

    # `wraps` copies the attributes that `spark.udf.register` needs.
    @functools.wraps(udf)
    def through_binary(column: Column | str) -> Column:
        # pandas cannot hold a string of invalid UTF-8, so send the bytes and the column's type as two arguments.
        values = F.col(column) if isinstance(column, str) else column
        return udf(values.cast("binary"), F.typeof(values))

    return through_binary


def register(spark: SparkSession, **options: Any) -> None:
    """Add the SQL functions `decant_text(value)` and `decant_decode(value)`, which gives the whole struct."""
    settings, result = Options.of(**options), _result_type()

    def decant_text(values: pa.Array) -> pa.Array:
        return decode_column(values, settings).text

    def decant_decode(values: pa.Array) -> pa.StructArray:
        return decode_column(values, settings).struct()

    spark.udf.register("decant_text", _sql_udf(decant_text, result["text"].dataType))
    spark.udf.register("decant_decode", _sql_udf(decant_decode, result))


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
        types = argument_types or [None] * len(arguments)
        return _to_pandas(
            function(*(pa.Array.from_pandas(series, type=kind) for series, kind in zip(arguments, types, strict=True)))
        )

    make: Any = getattr(factories, "arrow_udf", factories.pandas_udf)
    wrapper = call_with_pandas if make is factories.pandas_udf else call
    # Without annotations Spark takes the function for a scalar UDF, and has no names to resolve.
    wrapper.__annotations__, wrapper.__name__ = {}, function.__name__
    # Otherwise a filter on the result would run the UDF a second time.
    udf: Callable[..., Column] = make(wrapper, result).asNondeterministic()
    return udf


def _sql_udf(function: Callable[[pa.Array], pa.Array], result: DataType) -> Any:
    """A UDF that takes its argument uncast. It is deterministic, since GROUP BY and JOIN refuse any other."""
    import pandas as pd

    factories = import_module("pyspark.sql.pandas.functions")

    def call_with_batches(batches: Iterator[Any]) -> Iterator[Any]:
        while (batch := _next_batch(batches)) is not None:
            # A struct arrives as a frame, which Arrow would take for a list of its names.
            yield _to_pandas(function(pa.array(batch if batch.ndim == 1 else batch.to_dict("records"))))

    # Spark tells the kind of UDF from the annotations, and takes a function without any for a scalar one.
    if hasattr(factories, "arrow_udf"):
        function.__annotations__ = {}
        return factories.arrow_udf(function, result)
    call_with_batches.__annotations__ = dict.fromkeys(["batches", "return"], Iterator[pd.Series])
    return factories.pandas_udf(call_with_batches, result)


def _next_batch(batches: Iterator[Any]) -> Any:
    """A pandas UDF's next batch, left in Arrow's buffers if it has invalid UTF-8, which Spark fails to convert.

    Only for Spark 3.5 and 4.0, which have no Arrow UDF, and no way to cast a function's argument in SQL.
    """
    serializer = import_module("pyspark.sql.pandas.serializers").ArrowStreamPandasUDFSerializer
    convert = serializer.arrow_to_pandas

    def convert_or_wrap(self: Any, values: pa.Array, *arguments: Any, **keywords: Any) -> Any:
        try:
            return convert(self, values, *arguments, **keywords)
        except (pa.ArrowException, UnicodeDecodeError):
            return _to_pandas(values)

    serializer.arrow_to_pandas = convert_or_wrap
    try:
        return next(batches, None)
    finally:
        serializer.arrow_to_pandas = convert


def _to_pandas(values: pa.Array) -> Any:
    """A Series, or a frame for a struct. Flat fields stay in Arrow's buffers; Spark needs objects for nested ones."""
    import pandas as pd

    if pa.types.is_string(values.type):  # Spark may hand this straight to another UDF, which expects `.str`.
        return pd.Series(pd.arrays.ArrowStringArray(values))
    if not pa.types.is_struct(values.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(values))
    return pd.DataFrame(
        {
            field.name: column.to_pandas() if pa.types.is_nested(field.type) else pd.arrays.ArrowExtensionArray(column)
            for field, column in zip(values.type, values.flatten(), strict=True)
        }
    )


def _result_type() -> StructType:
    from pyspark.sql.types import StringType, StructField, StructType

    return StructType([StructField(name, StringType()) for name in ("text", "charset", "reason")])


def _is_text(spark_type: str) -> bool:
    if not spark_type.startswith(("string", "varchar", "char", "binary", "void")):
        raise TypeError(f"Only strings and binary can be decoded, not {spark_type}. Cast the column to string.")
    return spark_type != "binary"
