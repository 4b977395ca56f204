import pickle
import subprocess
import sys
from typing import Any

import pytest

from decant import Options
from decant.udfs.charsets import CODECS, canonical_name


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("UTF8", "utf-8"),
        ("cp936", "gbk"),
        ("GB_2312", "gb2312"),
        ("Shift-JIS", "shift_jis"),
        ("sjis", "shift_jis"),
        ("ISO-8859-1", "latin-1"),
        ("cp1251", "windows-1251"),
        ("US-ASCII", "ascii"),
        ("utf_16_le", "utf-16le"),
        *((name, name) for name in CODECS),
    ],
)
def test_a_charset_has_one_name(alias: str, name: str) -> None:
    assert canonical_name(alias) == name


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"charsets": ["utf-8", "gkb"]}, "Unknown charset 'gkb'. Did you mean 'gbk'?"),
        ({"charsets": ["rot13"]}, "Unknown charset 'rot13'. Choose from ascii, big5,"),
        ({"charsets": []}, "List at least one name, such as"),
        ({"charsets": {"gbk"}}, "must be a list in order of preference, such as"),
        ({"charsets": [5]}, "not 5"),
        ({"layers": 0}, "layers must be a whole number from 1 to 64, not 0."),
        ({"layers": True}, "not True"),
        ({"parameter": []}, "parameter is empty"),
        ({"parameter": [["wd"]]}, "must be a name such as 'wd'"),
        ({"parameter": list(map(str, range(300)))}, "at most 255 names"),
        ({"structure": "non"}, "Did you mean 'none'?"),
        ({"plus": "spcae"}, "Did you mean 'space'?"),
        ({"on_illegal": None}, "on_illegal must be one of 'quarantine', 'replace', not None."),
        ({"zzz": 1}, "Unknown option 'zzz'. Choose from charsets, tie_break,"),
        ({"target_charset": "bgi5"}, "Did you mean 'big5'?"),
        ({"tiebreak": "order"}, "Unknown option 'tiebreak'. Did you mean 'tie_break'?"),
    ],
)
def test_a_bad_option_gets_one_clear_line(keywords: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=r"^[^\n]+$") as error:
        Options.of(**keywords)
    assert message in str(error.value)


def test_equal_options_are_interchangeable() -> None:
    options = pickle.loads(pickle.dumps(Options(charsets=["UTF8", "cp936", "gbk"])))
    assert {options} == {Options()}


def test_checking_options_imports_nothing_heavy() -> None:
    code = "import sys, decant.udfs.options; assert not {'numpy', 'pyarrow', 'numba', 'pyspark'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
