"""The supported charsets and their names."""

import codecs
import re
from contextlib import suppress

from decant.udfs.suggest import did_you_mean

# Canonical name: the Python codec that its table comes from.
CODECS = {
    "utf-8": "utf-8",
    "gbk": "gbk",
    "gb2312": "gb2312",
    "gb18030": "gb18030",
    "big5": "big5",
    "shift_jis": "shift_jis",
    "euc-jp": "euc_jp",
    "euc-kr": "euc_kr",
    "utf-16": "utf-16",
    "utf-16le": "utf-16-le",
    "utf-16be": "utf-16-be",
    "ascii": "ascii",
    "latin-1": "iso8859-1",
    "koi8-r": "koi8-r",
    **{f"windows-{page}": f"cp{page}" for page in (874, 932, 949, 950, *range(1250, 1259))},
}
# An outcome names a charset by its place here. Place 0 means none.
NAMES = (None, *CODECS)


def _squash(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


_BY_SPELLING = {
    **{_squash(codec): name for name, codec in CODECS.items()},
    **{_squash(name): name for name in CODECS},
    # Names from browsers, Java and MySQL that Python does not know.
    "utf8mb4": "utf-8",
    "windows936": "gbk",
    "xgbk": "gbk",
    "windows31j": "windows-932",
    "xsjis": "shift_jis",
}


def canonical_name(name: str) -> str:
    """Return the name Decant uses for a charset, given any usual alias. Raise ValueError for an unknown one."""
    if not isinstance(name, str):
        raise ValueError(f"A charset is a name such as 'gbk', not {name!r}.")
    spelling = _squash(name)
    if spelling not in _BY_SPELLING:
        with suppress(LookupError, ValueError):
            spelling = _squash(codecs.lookup(name).name)
    if spelling not in _BY_SPELLING:
        hint = did_you_mean(name, CODECS) or f" Choose from {', '.join(CODECS)}."
        raise ValueError(f"Unknown charset {name!r}.{hint}")
    return _BY_SPELLING[spelling]
