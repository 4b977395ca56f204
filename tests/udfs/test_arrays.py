from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from decant import Options, decode, decode_array
from decant.udfs.arrays import decode_column
from decant.udfs.options import MAX_VALUE_BYTES

VALUES = ["轮回石", None, "%C2%D6%BB%D8%CA%AF", "", "%E8%BD%AE%E5%9B", "a+%2B", "100%", None, "Sch%F6nberg", "end"]
EXPECTED = [
    {"text": text, "charset": charset, "reason": reason}
    for text, charset, reason in [
        ("轮回石", None, None),
        (None, None, None),
        ("轮回石", "gbk", None),
        ("", None, None),
        (None, None, "truncated"),
        ("a +", "utf-8", None),
        ("100%", None, None),
        (None, None, None),
        (None, None, "unlisted_charset"),
        ("end", None, None),
    ]
]
LAYOUTS: dict[str, Callable[[], pa.Array | pa.ChunkedArray]] = {
    "string": lambda: pa.array(VALUES),
    "large": lambda: pa.array(VALUES, pa.large_string()),
    "sliced": lambda: pa.array(["%41", None] * 5 + ["x", *VALUES, "%FF"])[11:-1],
    "large and sliced": lambda: pa.array(["%41", *VALUES], pa.large_string())[1:],
    "chunked": lambda: pa.chunked_array([VALUES[:3], [], VALUES[3:]], pa.string()),
    "dictionary": lambda: pa.array(VALUES).dictionary_encode(),
    "dictionary that holds null": lambda: pa.array(VALUES).dictionary_encode(null_encoding="encode"),
    "chunked dictionary": lambda: pa.chunked_array([pa.array(v).dictionary_encode() for v in (VALUES[:4], VALUES[4:])]),
}
if hasattr(pa, "string_view"):
    LAYOUTS["view"] = lambda: pa.array(["x", *VALUES], pa.string_view())[1:]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_result(layout: str) -> None:
    result = decode_array(LAYOUTS[layout]())
    result.validate(full=True)
    assert result.type == pa.struct(dict.fromkeys(["text", "charset", "reason"], pa.string()))
    assert result.to_pylist() == EXPECTED


@pytest.mark.parametrize("binary", [pa.binary(), pa.large_binary(), pa.binary(4)], ids=str)
def test_binary_is_judged_and_a_string_is_not(binary: pa.DataType) -> None:
    values = pa.array(["图片".encode("gbk")], binary)
    assert decode_column(values, Options()).text.to_pylist() == ["图片"]
    assert decode_column(values, Options(), is_text=True).text.to_pylist() == ["ͼƬ"]


@pytest.mark.parametrize(
    "values", [pa.nulls(3), pa.nulls(3, pa.string()), pa.array([], pa.string()), pa.chunked_array([], pa.string())]
)
def test_no_values_give_nulls(values: pa.Array) -> None:
    assert decode_array(values).to_pylist() == [{"text": None, "charset": None, "reason": None}] * len(values)


def test_bytes_under_a_null_are_ignored() -> None:
    _, offsets, data = pa.array([b"%D6%D0\xff", b"ok"]).buffers()
    values = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\x02"), offsets, data])
    column = decode_column(values, Options())
    assert (column.text.to_pylist(), column.counts()) == ([None, "ok"], {"null": 1, "plain": 1})


def test_a_character_split_between_two_strings_is_not_plain() -> None:
    data = "轮回石头".encode()
    for cut in (7, 8):
        halves = pa.array([b"start", data[:cut], data[cut:]]).view(pa.string())
        column = decode_column(halves, Options(charsets=["utf-8"]))
        assert column.refused.tolist() == [False, True, True]


@pytest.mark.parametrize("values", [pa.array([1]), ["a"]], ids=["numbers", "list"])
def test_other_types_are_refused(values: object) -> None:
    with pytest.raises(TypeError, match=r"Cast the array to string|Pass pyarrow\.array"):
        decode_array(values)


def test_a_plain_batch_is_not_copied() -> None:
    values = pa.array(["轮回石", None, "100%", "C++"] * 1000)
    text = decode_column(values, Options()).text
    assert text == values
    assert [buffer.address for buffer in text.buffers()[1:]] == [buffer.address for buffer in values.buffers()[1:]]


def test_a_column_reports_what_happened() -> None:
    values = [*VALUES, "%CD%BC%C6%AC", "%25D6%25D0%25CE%25C4", "%EF%BB%BF%E4%B8%AD", "100%beef"]
    column = decode_column(pa.array(values), Options())
    assert np.flatnonzero(column.refused).tolist() == [4, 8]
    assert np.flatnonzero(column.changed).tolist() == [2, 5, 10, 11, 12]
    assert column.details().is_valid().to_pylist() == column.refused.tolist()
    assert "windows-1252" in column.details()[8].as_py()
    assert column.counts() == {
        "null": 2,
        "plain": 5,
        "charset:gbk": 3,
        "charset:utf-8": 2,
        "reason:truncated": 1,
        "reason:unlisted_charset": 1,
        "likely:windows-1252": 1,
        "guess:plus_as_space": 1,
        "guess:charset_by_plausibility": 1,
        "guess:several_layers": 1,
        "guess:bom_dropped": 1,
        "guess:escape_kept_as_text": 1,
    }


def test_replaced_bytes_are_counted() -> None:
    counts = decode_column(pa.array(["a%00b", "a%20b"]), Options(on_illegal="replace")).counts()
    assert counts["guess:replaced_byte"] == 1


def test_the_output_may_outgrow_the_input() -> None:
    texts = ["轮回石" * 3000, "plain" * 5000, "轮回石" * 20000, "tail" * 50000]
    assert decode_array(pa.array([text.encode("gbk") for text in texts])).field("text").to_pylist() == texts


def test_the_length_limit_holds_for_input_and_output() -> None:
    longest = b"a" * MAX_VALUE_BYTES
    grows_past_it = "轮回石".encode("gbk") * (MAX_VALUE_BYTES // 8)
    result = decode_array(pa.array([longest, longest + b"a", grows_past_it]))
    assert result.field("reason").to_pylist() == [None, "too_long", "too_long"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("%25" * 350_000, "%" * 350_000),
        ("%" + "25" * 500_000, None),
        ("/" + "%25" * 350_000, "/" + "%25" * 350_000),
        ("/%" + "25" * 500_000, "/%" + "25" * 500_000),
        ("/" + "%2F/" * 250_000, "/" + "%2F/" * 250_000),
        ("\\" * 1_000_000, "\\" * 1_000_000),
    ],
    ids=range(6),
)
def test_a_megabyte_of_hostile_escapes_finishes(value: str, text: str | None) -> None:
    assert decode(value).text == text


def test_threads_do_not_share_buffers() -> None:
    values = pa.array(VALUES * 2000)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(decode_array, [values[skip:] for skip in range(12)]))
    assert results == [decode_array(values)[skip:] for skip in range(12)]


def test_without_escapes_bytes_only_get_their_charset() -> None:
    values = pa.array(["图片".encode("gbk") + b"%20", "图片".encode(), b"%D6%D0+"])
    column = decode_column(values, Options(plus="space"), escapes=False)
    assert column.text.to_pylist() == ["图片%20", "图片", "%D6%D0+"]
    assert (column.counts()["plain"], column.counts()["charset:gbk"]) == (2, 1)
