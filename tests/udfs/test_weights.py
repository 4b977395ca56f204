"""Each weight has a case that needs it. `test_rules` checks that the cases pass with the real weights."""

from typing import Any

import pytest

from decant import Options
from decant.udfs.batch import decode_alone
from decant.udfs.compiling.loader import bind_python
from decant.udfs.kernel import weights
from decant.udfs.labels import reason_of
from decant.udfs.rules import rules_for
from tests.udfs.test_rules import CASES

WEIGHT_CASES = [case for case in CASES if "weight" in case]


def test_every_weight_has_a_case() -> None:
    assert {case["weight"] for case in WEIGHT_CASES} == set(filter(str.isupper, vars(weights))) - {
        "BIT",
        "NEVER",
        "FILE_CHARSET",
    }


@pytest.mark.parametrize("case", WEIGHT_CASES, ids=lambda case: f"{case['weight']}={case['fails_at_bits']}")
def test_the_case_fails_when_its_weight_changes(case: dict[str, Any], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(weights, case["weight"], int(case["fails_at_bits"] * weights.BIT))
    rules = rules_for.__wrapped__(Options(**case.get("options", {})), True, True)
    text, outcome = decode_alone(rules, case["value"].encode(), bind_python)
    assert (None if reason_of(outcome) else text.decode()) != case["expected"]


@pytest.mark.parametrize(("bits", "text", "codec"), [(0, "藕", "gbk"), (40, "Müller", "utf-8")])
def test_the_bonus_for_a_files_charset(bits: int, text: str, codec: str, monkeypatch: pytest.MonkeyPatch) -> None:
    def in_gbk_file() -> bytes:
        return decode_alone(rules_for(Options(), False, False, "gbk"), text.encode(codec), bind_python)[0]

    assert in_gbk_file() == text.encode()
    monkeypatch.setattr(weights, "FILE_CHARSET", bits * weights.BIT)
    assert in_gbk_file() != text.encode()
