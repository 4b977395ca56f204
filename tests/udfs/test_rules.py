"""The decoding rules by example. In the model-labelled case files, `expected: null` means that the value is refused."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

from decant import Options, decode, decode_array
from decant.udfs.explain import explain

CASES = [
    json.loads(line)
    for name in ("rules.jsonl", "edge_cases.jsonl", "weights.jsonl")
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["rule"])
def test_every_interface_follows_the_rule(case: dict[str, Any]) -> None:
    value, options = case["value"], case.get("options", {})
    result = decode(value, **options)
    assert result.text == case["expected"]
    assert (result.reason is None) == (result.text is not None) or case.get("reason", "") is None
    assert result.reason == case.get("reason", result.reason)
    assert result.charset == case.get("charset", result.charset)

    assert decode_array(pa.array(["before", value, "after"]), **options)[1].as_py() == result._asdict()
    explained = explain(value, Options(**options))
    assert (explained.text, explained.charset, explained.reason) == result


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, (None, None, None)),
        (b"abc", ("abc", None, None)),
        ("轮回石".encode(), ("轮回石", "utf-8", None)),
        ("轮回石".encode("gbk"), ("轮回石", "gbk", None)),
        ("图片".encode("gbk"), ("图片", "gbk", None)),
        ("誠實".encode("gbk"), ("誠實", "gbk", None)),  # The second byte of 誠 is a backslash.
        ("轮回".encode("gbk") + b"%CA%AF", ("轮回石", "gbk", None)),
        ("轮回石".encode()[:-1], (None, None, "truncated")),
        ("\ufeff轮回".encode(), ("轮回", "utf-8", None)),
        (b"a\0b", (None, None, "illegal_character")),
        ("轮回石".encode("gbk").decode(errors="surrogateescape"), ("轮回石", "gbk", None)),
    ],
)
def test_bytes_are_judged_like_decoded_escapes(value: bytes | str | None, expected: tuple[str | None, ...]) -> None:
    assert decode(value) == expected


def test_half_a_surrogate_pair_in_a_string_is_refused() -> None:
    assert decode("中文\ud800").text is None


def test_a_number_is_not_a_value() -> None:
    with pytest.raises(TypeError, match="not int"):
        decode(5)  # type: ignore[arg-type]
