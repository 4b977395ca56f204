"""Clear cases skip the judgement, which must make no difference to ordinary text or to ASCII."""

import random
from urllib.parse import quote, quote_plus, unquote_to_bytes

import pyarrow as pa
import pytest

from decant import Options, decode_array
from decant.udfs import arrays
from decant.udfs.rules import rules_for
from tests.udfs.fuzz import WORDS, hostile_value


def test_the_judgement_agrees_with_the_shortcut(monkeypatch: pytest.MonkeyPatch) -> None:
    chance = random.Random(0)
    texts = ["".join(chance.choices([*WORDS, " ", "+", ",", "7", "hd"], k=3)) + WORDS[0] for _ in range(2000)]
    values = [chance.choice([quote, quote_plus])(text, encoding=chance.choice(["utf-8", "gbk"])) for text in texts]
    values += [f"/s?q={value}&p=%2F" for value in values]
    hostile = (hostile_value(chance) for _ in range(10_000))
    values += [value.decode() for value in hostile if unquote_to_bytes(value).isascii()]
    with_shortcut = decode_array(pa.array(values))

    without = rules_for.__wrapped__(Options(), True, True)
    without.utf8.charset = without.double_byte.charset = 0
    without.ascii_is_clear = False
    monkeypatch.setattr(arrays, "rules_for", lambda *arguments: without)
    judged = decode_array(pa.array(values))
    results = zip(values, judged.to_pylist(), with_shortcut.to_pylist(), strict=True)
    assert [value for value, slow, quick in results if slow != quick] == []
