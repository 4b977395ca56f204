"""Every fact about each supported charset. To support another, add a line to `CHARSETS`."""

import codecs
import re
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, IntEnum
from typing import NamedTuple

from decant.udfs.suggest import did_you_mean


class Form(IntEnum):
    """How a charset turns bytes into characters."""

    UTF8 = 0
    SINGLE_BYTE = 1
    DOUBLE_BYTE = 2  # One or two bytes for each character.
    GB18030 = 3  # One, two or four.
    UTF16 = 4  # Every byte counts, escaped or not. Python's `quote` writes this.
    UTF16_RUNS = 5  # Unescaped characters stand for themselves, and each run of escapes is separate. Java writes this.


class ByteOrder(IntEnum):
    FROM_BOM = 0
    BIG = 1
    LITTLE = 2


class Language(IntEnum):
    """A row of the language table."""

    ANY = 0
    SIMPLIFIED_CHINESE = 1
    TRADITIONAL_CHINESE = 2
    JAPANESE = 3
    KOREAN = 4
    CHINESE_NAMES = 5  # And nicknames, with their ornaments.


class Decoy(Enum):
    """How often a charset turns up where the user did not list it. Decant looks out for these, to refuse them."""

    COMMON = "common"
    RARE = "rare"


class Charset(NamedTuple):
    codec: str  # Python's name for it.
    form: Form = Form.SINGLE_BYTE
    languages: Mapping[Language, int] = {Language.ANY: 0}  # What it is used for, each with a penalty in bits.
    decoy: Decoy | None = None
    aliases: tuple[str, ...] = ()  # Names from browsers, Java and MySQL that Python does not know.
    byte_order: ByteOrder = ByteOrder.FROM_BOM  # For UTF-16.
    read_as: str | None = None  # A wider codec to decode with. `codec` still says what can be encoded.
    corrections: Mapping[int, int] = {}  # Characters that differ from the codec's, by place in the decoding table.

    @property
    def is_multibyte(self) -> bool:
        return self.form in (Form.DOUBLE_BYTE, Form.GB18030)

    @property
    def has_table(self) -> bool:
        return self.is_multibyte or self.form == Form.SINGLE_BYTE


# Browsers read GBK and GB18030 with one decoder, from WHATWG's Encoding Standard. Here it differs from Python's.
_BROWSER_CODES = {
    0x80: 0x20AC,
    0xA3A0: 0x3000,
    0xA8BC: 0x1E3F,
    **dict(zip([*range(0xA6D9, 0xA6E0), 0xA6EC, 0xA6ED, 0xA6F3], map(ord, "︐︒︑︓︔︕︖︗︘︙"), strict=True)),
    **dict(zip([0xFE59, 0xFE61, 0xFE66, 0xFE67, 0xFE6D, 0xFE7E, 0xFE90, 0xFEA0], range(0x9FB4, 0x9FBC), strict=True)),
    0x10000 + 7457: 0xE7C7,  # The four-byte code 81 35 F4 37.
}
_MAINLAND = {
    Language.SIMPLIFIED_CHINESE: 0,
    Language.TRADITIONAL_CHINESE: 2,
    Language.CHINESE_NAMES: 4,
    Language.ANY: 11,
}
_TRADITIONAL, _JAPANESE, _KOREAN = {Language.TRADITIONAL_CHINESE: 0}, {Language.JAPANESE: 0}, {Language.KOREAN: 0}
_GB18030 = Charset("gb18030", Form.GB18030, _MAINLAND, read_as="gb18030", corrections=_BROWSER_CODES)

# When two decoys are equally believable, the earlier one is reported.
CHARSETS = {
    "utf-8": Charset(
        "utf-8", Form.UTF8, {Language.ANY: 0, Language.CHINESE_NAMES: 6}, decoy=Decoy.COMMON, aliases=("utf8mb4",)
    ),
    "gbk": _GB18030._replace(codec="gbk", decoy=Decoy.COMMON, aliases=("windows-936", "x-gbk")),
    "gb2312": Charset("gb2312", Form.DOUBLE_BYTE, _MAINLAND),
    "gb18030": _GB18030,
    "big5": Charset("big5", Form.DOUBLE_BYTE, _TRADITIONAL, Decoy.COMMON),
    "euc-kr": Charset("euc_kr", Form.DOUBLE_BYTE, _KOREAN, Decoy.COMMON),
    "shift_jis": Charset("shift_jis", Form.DOUBLE_BYTE, _JAPANESE, Decoy.COMMON, aliases=("x-sjis",)),
    "euc-jp": Charset("euc_jp", Form.DOUBLE_BYTE, _JAPANESE, Decoy.RARE),
    "utf-16": Charset("utf-16", Form.UTF16),
    "utf-16le": Charset("utf-16-le", Form.UTF16, byte_order=ByteOrder.LITTLE),
    "utf-16be": Charset("utf-16-be", Form.UTF16, byte_order=ByteOrder.BIG),
    "ascii": Charset("ascii"),
    "latin-1": Charset("iso8859-1"),
    "windows-874": Charset("cp874", decoy=Decoy.RARE),
    "windows-932": Charset("cp932", Form.DOUBLE_BYTE, _JAPANESE, aliases=("windows-31j",)),
    "windows-949": Charset("cp949", Form.DOUBLE_BYTE, _KOREAN),
    "windows-950": Charset("cp950", Form.DOUBLE_BYTE, _TRADITIONAL),
    "windows-1252": Charset("cp1252", decoy=Decoy.COMMON),
    "windows-1251": Charset("cp1251", decoy=Decoy.COMMON),
    "windows-1250": Charset("cp1250", decoy=Decoy.RARE),
    "windows-1253": Charset("cp1253", decoy=Decoy.RARE),
    "windows-1254": Charset("cp1254", decoy=Decoy.RARE),
    "windows-1255": Charset("cp1255", decoy=Decoy.RARE),
    "windows-1256": Charset("cp1256", decoy=Decoy.RARE),
    "windows-1257": Charset("cp1257"),
    "windows-1258": Charset("cp1258"),
    "koi8-r": Charset("koi8-r", decoy=Decoy.RARE),
}
CODECS = {name: charset.codec for name, charset in CHARSETS.items()}
NAMES = ("", *CHARSETS)  # The kernel knows a charset by its place here. Place 0 means no charset.


def _squash(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


_BY_SPELLING = {
    _squash(spelling): name
    for name, charset in CHARSETS.items()
    for spelling in (name, charset.codec, *charset.aliases)
}


def canonical_name(name: str) -> str:
    """Return Decant's name for a charset, given any usual alias. Raise ValueError for an unknown one."""
    if not isinstance(name, str):
        raise ValueError(f"A charset must be a name such as 'gbk', not {name!r}.")
    spelling = _squash(name)
    if spelling not in _BY_SPELLING:
        with suppress(LookupError, ValueError):
            spelling = _squash(codecs.lookup(name).name)
    if spelling not in _BY_SPELLING:
        hint = did_you_mean(name, CHARSETS) or f" Choose from {', '.join(sorted(CHARSETS))}."
        raise ValueError(f"Unknown charset {name!r}.{hint}")
    return _BY_SPELLING[spelling]
