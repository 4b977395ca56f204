"""Decode a pandas Series."""

from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from decant.udfs.arrays import decode_column
from decant.udfs.options import Options
from decant.udfs.scalar import as_bytes

_BYTES = (bytes, bytearray, memoryview)


def decode_series(series: pd.Series, **options: Any) -> pd.DataFrame:
    """Decode a Series of strings or bytes into a frame of `text`, `charset` and `reason` on the same index."""
    if not isinstance(series, pd.Series):
        raise TypeError(f"Expected a pandas Series, not {type(series).__name__}. Pass one column, or Series(values).")
    struct = _decoded(series.array, Options.of(**options))
    columns = {
        field.name: pd.arrays.ArrowStringArray(column)
        for field, column in zip(struct.type, struct.flatten(), strict=True)
    }
    return pd.DataFrame(columns, index=series.index, copy=False)


def _decoded(values: pd.api.extensions.ExtensionArray, options: Options) -> pa.StructArray:
    if isinstance(values, pd.Categorical):
        return _decoded(values.categories.array, options).take(pa.array(values.codes, mask=values.codes < 0))
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return decode_column(values.__arrow_array__(), options).struct()
    objects, is_given = np.asarray(values, object), ~np.asarray(values.isna())
    if pd.api.types.infer_dtype(objects, skipna=True) == "string":
        return _decoded_objects(objects, is_given, options, is_text=True)

    # Arrow would take strings among bytes for bytes, and then their charset would be guessed.
    is_string, is_bytes = (np.fromiter(map(isinstance, objects, repeat(kind)), bool) for kind in (str, _BYTES))
    if len(others := objects[is_given & ~is_string & ~is_bytes]):
        kind = type(others[0]).__name__
        raise TypeError(f'Only strings and bytes can be decoded, not {kind}. Use series.astype("string").')
    of_bytes = _decoded_objects(objects, is_bytes, options, is_text=False)
    if not is_string.any():
        return of_bytes
    return pc.if_else(is_string, _decoded_objects(objects, is_string, options, is_text=True), of_bytes)


def _decoded_objects(
    objects: NDArray[np.object_], is_wanted: NDArray[np.bool_], options: Options, *, is_text: bool
) -> pa.StructArray:
    """Decode the wanted values, and give nulls for the others."""
    try:
        values = pa.array(objects, pa.large_binary(), mask=~is_wanted)
    except UnicodeEncodeError:  # Arrow takes no surrogates, so these rare series go value by value.
        values = pa.array(map(as_bytes, np.where(is_wanted, objects, b"")), pa.large_binary())
        values = pc.if_else(is_wanted, values, None)
    return decode_column(values, options, is_text=is_text).struct()
