"""The promises about one value, on generated input."""

import random
from typing import Any
from urllib.parse import quote, quote_plus

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from decant import Options, decode, decode_array
from decant.udfs.explain import explain
from tests.udfs.fuzz import FRAGMENTS, OPTION_SETS, WORDS

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

any_text = st.text(max_size=12)
escaped_text = st.builds(quote, any_text, encoding=st.sampled_from(["utf-8", "gb18030", "utf-16"]))
pieces = st.sampled_from(FRAGMENTS) | (any_text | escaped_text).map(str.encode) | st.binary(max_size=3)
raw_values = st.lists(pieces, max_size=6).map(b"".join)
text_values = raw_values.map(lambda value: value.decode(errors="ignore"))
option_sets = st.sampled_from(OPTION_SETS)


@seeded
@given(raw_values | text_values, option_sets)
def test_a_value_is_valid_text_or_has_a_reason(value: bytes | str, options: dict[str, Any]) -> None:
    text, charset, reason = decode(value, **options)  # This decodes the kernel's bytes strictly.
    assert (text is None) == (reason is not None)
    if text is None:
        assert charset is None
    else:
        assert "\0" not in text
        assert text.count("\ufffd") <= (value.encode() if isinstance(value, str) else value).count("\ufffd".encode())


@seeded
@given(st.text() | text_values, option_sets)
def test_a_value_without_a_trigger_character_is_plain(text: str, options: dict[str, Any]) -> None:
    options = {**options, "target_charset": None}
    triggers = "%\\\0" + "+" * (options.get("plus") == "space")
    text = text.translate(dict.fromkeys(map(ord, triggers)))
    assert decode(text, **options) == (text, None, None)
    ascii_bytes = text.encode("ascii", "ignore")
    assert decode(ascii_bytes, **options) == (ascii_bytes.decode(), None, None)


@seeded
@given(text_values, option_sets)
def test_a_value_without_a_charset_is_untouched(value: str, options: dict[str, Any]) -> None:
    text, charset, reason = decode(value, **options)
    assert charset or reason or text == value


@seeded
@given(raw_values | text_values, st.integers(0, 2))
def test_cleaning_twice_equals_cleaning_once(value: bytes | str, extra_layers: int) -> None:
    for _ in range(extra_layers):
        value = quote_plus(value)
    text = decode(value).text
    assert decode(text) == (text, None, None)


@seeded
@given(st.lists(raw_values | st.none(), max_size=8), option_sets, st.randoms())
def test_a_result_does_not_depend_on_the_batch(
    values: list[bytes | None], options: dict[str, Any], chance: random.Random
) -> None:
    as_bytes = decode_array(pa.array(values, pa.binary()), **options).to_pylist()
    assert as_bytes == [decode(value, **options)._asdict() for value in values]

    chance.shuffle(values)
    as_strings = decode_array(pa.array(values, pa.binary()).view(pa.string()), **options).to_pylist()
    strings = [None if value is None else value.decode(errors="surrogateescape") for value in values]
    assert as_strings == [decode(value, **options)._asdict() for value in strings]


@settings(seeded, max_examples=100)
@given(raw_values | text_values, option_sets)
def test_the_kernel_gives_the_same_result_uncompiled(value: bytes | str, options: dict[str, Any]) -> None:
    explained = explain(value, Options(**options))
    assert (explained.text, explained.charset, explained.reason) == decode(value, **options)


@seeded
@given(st.lists(st.sampled_from(WORDS), min_size=2, max_size=4), st.sampled_from(["utf-8", "gbk"]), st.integers(1, 3))
def test_encoded_words_come_back(words: list[str], charset: str, layers: int) -> None:
    text = " ".join(words)
    value = quote_plus(text, encoding=charset)
    for _ in range(layers - 1):
        value = quote_plus(value)
    assert decode(value) == (text, charset, None)
