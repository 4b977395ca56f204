"""Structure survives, as Python's own parsers judge it."""

import json
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlencode, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from decant import decode
from decant.udfs.kernel.json_text import NOT_JSON, json_depth
from decant.udfs.options import MAX_JSON_DEPTH, MAX_JSON_IN_JSON
from tests.udfs.fuzz import WORDS
from tests.udfs.test_promises import seeded, text_values

SYNTAX = [*"&=?#;/+ \"\\<>,'{}[]:", "100%,", "vip=9", "a"]
texts = st.lists(st.sampled_from(WORDS + SYNTAX), max_size=5).map("".join)
names = st.sampled_from(["q", "wd", "user[name]", "a b", "utm_term", "价格"])
charsets, quoters = st.sampled_from(["utf-8", "gbk"]), st.sampled_from([quote, quote_plus])
fields = st.lists(st.tuples(names, texts.filter(bool), charsets, quoters), min_size=1, max_size=4)
FRAMES = [
    "{}",
    "?{}",
    "https://a.example/s?{}#top",
    "www.example.com/s?{}",
    '"/s?{}"',
    "GET /s?{} HTTP/1.1",
    "见 <http://a.example/?{}> 100% of it",
]


def query_of(pairs):
    return "&".join(urlencode({name: text}, encoding=charset, quote_via=via) for name, text, charset, via in pairs)


def cleaned(value, **options):
    text = decode(value, **options).text
    assert decode(text) == (text, None, None)
    return text


@seeded
@given(fields, st.sampled_from(FRAMES))
def test_a_query_has_the_same_fields_and_no_encoded_text(pairs, frame):
    before, after = frame.split("{}")
    text = cleaned(before + query_of(pairs) + after)
    assert text.startswith(before) and text.endswith(after)
    # ASCII is all that is left to unescape.
    found = parse_qsl(text.removeprefix(before).removesuffix(after), encoding="ascii", errors="strict")
    assert found == [(name, value) for name, value, *_ in pairs]


@seeded
@given(fields, fields, st.integers(1, 12))
def test_a_redirect_leads_to_the_same_place_at_any_depth(inner, outer, depth):
    url = f"http://shop.example/s?{query_of(inner)}"
    for _ in range(depth):
        url = f"http://go.example/rd?{query_of(outer)}&to={quote(url, safe='')}"
    text = cleaned(url)
    for _ in range(depth):
        *others, (_, text) = parse_qsl(urlsplit(text).query, encoding="ascii", errors="strict")
        assert others == [(name, value) for name, value, *_ in outer]
    assert parse_qsl(urlsplit(text).query) == [(name, value) for name, value, *_ in inner]


@seeded
@given(fields)
def test_a_cookie_has_the_same_fields(pairs):
    cookie = "; ".join(f"c{at}={quote(text, '', charset)}" for at, (_, text, charset, _) in enumerate(pairs))
    values = [unquote(field.partition("=")[2]) for field in cleaned(cookie).split("; ")]
    assert values == [text for _, text, *_ in pairs]


@seeded
@given(fields, st.sampled_from(FRAMES), st.lists(names, min_size=1, max_size=2), st.booleans())
def test_the_parameter_is_the_one_that_urllib_finds(pairs, frame, wanted, is_encoded_whole):
    value = frame.format(query_of(pairs))
    expected = next((text for name in wanted for found, text, *_ in pairs if found == name), None)
    result = decode(quote(value, safe="") if is_encoded_whole else value, parameter=wanted)
    assert (result.text, result.reason) == (expected, None)


def documents(strings):
    scalars = strings | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
    inner = st.recursive(scalars, lambda one: st.lists(one, max_size=3) | st.dictionaries(texts, one, max_size=3))
    return st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3)


def mapped(document, change):
    if isinstance(document, dict):
        return {key: mapped(value, change) for key, value in document.items()}
    if isinstance(document, list):
        return [mapped(value, change) for value in document]
    return change(document) if isinstance(document, str) else document


@seeded
@given(documents(texts), charsets, st.sampled_from([None, 1]), st.integers(0, 2), st.booleans())
def test_json_keeps_its_shape_and_its_spelling(document, charset, indent, depth, is_encoded_whole):
    def written(content):
        text = json.dumps(content, indent=indent, ensure_ascii=False)
        for _ in range(depth):
            text = json.dumps({"inner": text}, ensure_ascii=False)
        return text

    value = written(mapped(document, lambda text: quote_plus(WORDS[0] + text, encoding=charset)))
    assert cleaned(quote(value) if is_encoded_whole else value) == written(mapped(document, WORDS[0].__add__))


@seeded
@given(documents(text_values.filter(lambda text: "\0" not in text)), st.booleans())
def test_each_string_of_json_is_a_value_of_its_own(document, only_ascii):
    results = []
    expected = mapped(document, lambda text: results.append(decode(text).text) or results[-1])
    text = cleaned(json.dumps(document, ensure_ascii=only_ascii))
    assert text is None if None in results else json.loads(text) == expected


@seeded
@given(documents(st.text(max_size=3)), st.data())
def test_the_scanner_accepts_what_python_does(document, data):
    text = json.dumps(document)
    at = data.draw(st.integers(0, len(text)))
    text = (
        text[:at] + data.draw(st.sampled_from(["", *'[]{}",:-+.e01 \\nu'])) + text[at + data.draw(st.integers(0, 1)) :]
    )
    try:
        is_json = isinstance(json.loads(text, strict=False), list | dict)
    except ValueError:
        is_json = False
    assert (json_depth(memoryview(text.encode()), [0] * len(text)) != NOT_JSON) == is_json


def test_brackets_nest_up_to_the_limit():
    def nested(string, depth):
        return "[" * depth + f'"{string}"' + "]" * depth

    assert decode(nested("%D6%D0%CE%C4", MAX_JSON_DEPTH)).text == nested("中文", MAX_JSON_DEPTH)
    assert decode(nested("%D6%D0%CE%C4", MAX_JSON_DEPTH + 1)).reason == "too_many_layers"
    assert decode(nested("100%", 100_000)).text == nested("100%", 100_000)


def test_documents_nest_up_to_the_limit():
    def nested(text, depth):
        return nested(json.dumps([text], ensure_ascii=False), depth - 1) if depth else text

    assert decode(nested("%D6%D0%CE%C4", MAX_JSON_IN_JSON)).text == nested("中文", MAX_JSON_IN_JSON)
    assert decode(nested("%D6%D0%CE%C4", MAX_JSON_IN_JSON + 1)).reason == "too_many_layers"
    assert decode(nested("plain", 12)).text == nested("plain", 12)


@pytest.mark.parametrize("count", [10, 1000, 100_000])
def test_json_that_outgrows_the_buffers(count):
    value = json.dumps([json.dumps(["%22%80%D6%D0%CE%C4%0A"] * count), "\1" * count + "%20"])
    inner, last = json.loads(decode(value).text)
    assert (json.loads(inner), last) == (['"€中文\n'] * count, "\1" * count + " ")
