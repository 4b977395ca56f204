import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from decant import decode, decode_series
from tests.support import GBK, TEXT

STRINGS = [GBK, "C++", None, "%E8%BD%AE%E5%9B%9E%E7%9F", "", "ͼƬ", GBK]
BYTES = [GBK.encode(), TEXT.encode("gbk"), None, "图片".encode("gbk"), b"", b"\xff"]


def rows(frame):
    return [tuple(None if pd.isna(value) else value for value in row) for row in frame.itertuples(index=False)]


def one_by_one(values, **options):
    return [tuple(decode(value, **options)) for value in values]


def arrow_backed(values):
    return pd.Series(pd.arrays.ArrowExtensionArray(values))


@pytest.mark.parametrize("dtype", [None, object, "string[python]", "string[pyarrow]", "category", "Sparse[object]"])
def test_strings_of_each_dtype(dtype):
    assert rows(decode_series(pd.Series(STRINGS, dtype=dtype))) == one_by_one(STRINGS)


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("values", [BYTES, STRINGS + BYTES], ids=["bytes", "mixed"])
def test_bytes_alone_and_among_strings(values, dtype):
    assert rows(decode_series(pd.Series(values, dtype=dtype))) == one_by_one(values)


def test_other_kinds_of_bytes():
    values = [bytearray(BYTES[1]), memoryview(BYTES[3])]
    assert rows(decode_series(pd.Series(values))) == one_by_one(values)
    assert rows(decode_series(pd.Series(np.array(BYTES[:2])))) == one_by_one(BYTES[:2])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (STRINGS, pa.string()),
        (STRINGS, pa.large_string()),
        (STRINGS, pa.dictionary(pa.int32(), pa.string())),
        (BYTES, pa.binary()),
    ],
)
def test_arrow_backed_in_chunks_and_sliced(values, kind):
    series = arrow_backed(pa.chunked_array([pa.array(values, kind)] * 2)).iloc[1:]
    assert rows(decode_series(series)) == one_by_one((values * 2)[1:])


@pytest.mark.parametrize("value", [GBK, GBK.encode(), "\ud800"])
def test_every_missing_marker_is_null(value):
    missing = [None, np.nan, np.float32("nan"), pd.NA, pd.NaT]
    assert rows(decode_series(pd.Series([*missing, value]))) == one_by_one([None] * 5 + [value])


@pytest.mark.parametrize("dtype", [object, float, "Int64", "string", "string[pyarrow]", "category"])
@pytest.mark.parametrize("length", [0, 2])
def test_a_series_with_no_values(dtype, length):
    frame = decode_series(pd.Series([None] * length, dtype=dtype))
    assert rows(frame) == [(None, None, None)] * length
    assert frame.dtypes.to_dict() == dict.fromkeys(["text", "charset", "reason"], pd.StringDtype("pyarrow"))


def test_surrogates_are_read_as_decode_reads_them():
    values = [TEXT.encode("gbk").decode(errors="surrogateescape"), "a\ud800", None, GBK]
    assert rows(decode_series(pd.Series(values, dtype=object))) == one_by_one(values)


@pytest.mark.parametrize(
    "index", [pd.Index([7, 7, 2], name="id"), pd.MultiIndex.from_tuples([("b", 1), ("a", 2), ("a", 2)])]
)
def test_the_index_is_kept_and_the_input_untouched(index):
    series = pd.Series([GBK, "x", "y"], index, dtype=object).iloc[::-1]
    frame = decode_series(series)
    pd.testing.assert_index_equal(frame.index, series.index)
    assert frame.text.str.upper().tolist() == ["Y", "X", TEXT]
    assert series.tolist() == ["y", "x", GBK]


def test_options_are_used_and_checked():
    series = pd.Series(["%BBO%C6W%A4j%BE%C7"])
    assert rows(decode_series(series, charsets=["utf-8", "big5"])) == [("臺灣大學", "big5", None)]
    with pytest.raises(ValueError, match="charsets"):
        decode_series(series, charset=["big5"])


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (pd.Series([1, 2]), "not int"),
        (pd.Series([GBK, None, 1.5]), "not float"),
        (pd.Series([[GBK]]), "not list"),
        (pd.Series([1], dtype="category"), "not int"),
        (pd.Series(pd.to_datetime(["2027-01-01"])), "not Timestamp"),
        (arrow_backed(pa.array([1])), "not int64"),
        (pd.DataFrame({"item": [GBK]}), "Series, not DataFrame"),
        ([GBK], "Series, not list"),
    ],
)
def test_anything_else_is_refused_by_name(values, named):
    with pytest.raises(TypeError, match=named):
        decode_series(values)


def test_it_needs_no_spark():
    code = "import sys; sys.modules['pyspark'] = None; import pandas, decant; decant.decode_series(pandas.Series('a'))"
    subprocess.run([sys.executable, "-c", code], check=True)
