"""No group of the real cases gets worse. The cases are other people's data, kept outside the repository."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCORE = ROOT.parent / "shared" / "score.py"

# The most that may be wrong and refused, in percent. Lower a figure when the decoder improves.
CEILINGS = {
    "plain": (0, 0),
    "plain-lookalike": (0, 0),
    "chinese-utf8": (0, 0),
    "chinese-gbk": (0, 0.035),
    "gbk-valid-as-utf8": (0.237, 2.37),
    "foreign-utf8": (0, 0.01),
    "foreign-word-valid-as-gbk": (0.04, 0.02),
    "encoded-twice": (0, 0.033),
    "cut-short": (0.037, 0),
    "unlisted-charset": (0.156, 0),
    "with-big5": (0.025, 0.125),
    "found-in-the-wild": (0, 0),
    "query-string": (0, 0),
    "cookie": (0, 0),
    "address": (0, 0),
    "redirect": (0, 0),
    "json": (0, 0.025),
    "real-links": (0, 0.033),
    "parameter": (0, 0),
    "encoded-mojibake": (0.1, 0),
    "browser-references": (0, 0.05),
    "stored-mojibake": (0.037, 0),
    "lost-text": (0, 0),
    "sound-text": (0, 0),
}


@pytest.mark.skipif(not SCORE.is_file(), reason="../shared is not there")
def test_no_group_of_real_cases_gets_worse() -> None:
    done = subprocess.run(
        [sys.executable, SCORE, "real", "structured", "mojibake"], cwd=ROOT, capture_output=True, text=True, check=False
    )
    rows = [line.split() for line in done.stdout.splitlines()[:-1] if "target" not in line]
    scores = {group: (float(wrong), float(refused)) for group, _, wrong, refused, *_ in rows}
    assert scores.keys() == CEILINGS.keys(), done.stderr
    worse = {group: score for group, score in scores.items() if tuple(map(min, score, CEILINGS[group])) != score}
    assert worse == {}
