"""Lookup tables for the kernel, built on first use from Python's codecs."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from decant.udfs.charsets import CODECS
from decant.udfs.kernel.characters import FOUR_BYTE_BMP_COUNT, FOUR_BYTE_CODES, LEAD_BYTE, NO_CHARACTER, REPLACEMENT

DOUBLE_BYTE = frozenset(
    {"gbk", "gb2312", "gb18030", "big5", "shift_jis", "euc-jp", "euc-kr", "windows-932", "windows-949", "windows-950"}
)
# Browsers read both with one decoder, that of WHATWG's Encoding Standard.
FOUR_BYTE = frozenset({"gbk", "gb18030"})

# Where that decoder differs from Python's gb18030 codec.
_BROWSER_CODES = {
    0x80: 0x20AC,
    0xA3A0: 0x3000,
    0xA8BC: 0x1E3F,
    **dict(zip([*range(0xA6D9, 0xA6E0), 0xA6EC, 0xA6ED, 0xA6F3], map(ord, "︐︒︑︓︔︕︖︗︘︙"), strict=True)),
    **dict(zip([0xFE59, 0xFE61, 0xFE66, 0xFE67, 0xFE6D, 0xFE7E, 0xFE90, 0xFEA0], range(0x9FB4, 0x9FBC), strict=True)),
    FOUR_BYTE_CODES + 7457: 0xE7C7,
}
_PRIVATE_USE = range(0xE000, 0xF900)
_NEWLINE = ord("\n")


@cache
def decoding_table(charset: str) -> NDArray[np.uint16]:
    """The character for each byte, for each `lead << 8 | trail` and, after those, for each four-byte code.

    A private-use character becomes U+FFFD, which is illegal: outside Unicode it has no agreed meaning.
    """
    codec = "gb18030" if charset in FOUR_BYTE else CODECS[charset]
    size = FOUR_BYTE_CODES + FOUR_BYTE_BMP_COUNT * (charset in FOUR_BYTE) if charset in DOUBLE_BYTE else 256
    table = np.full(size, NO_CHARACTER, np.uint16)
    table[:0x80] = np.arange(0x80)
    table[0x80:0x100] = _decode_each(codec, np.arange(0x80, 0x100))
    if charset in DOUBLE_BYTE:
        pairs = table[:FOUR_BYTE_CODES].reshape(256, 256)[0x81:, 0x40:]
        leads, trails = np.indices(pairs.shape).reshape(2, -1)
        pairs[:] = _decode_each(codec, leads + 0x81, trails + 0x40).reshape(pairs.shape)
        table[0x81:0x100][(pairs != NO_CHARACTER).any(axis=1)] = LEAD_BYTE
    if charset in FOUR_BYTE:
        table[FOUR_BYTE_CODES:] = _four_byte_characters()
        table[list(_BROWSER_CODES)] = list(_BROWSER_CODES.values())
    table[(table >= _PRIVATE_USE.start) & (table < _PRIVATE_USE.stop)] = REPLACEMENT
    return table


@cache
def encodable_table(charset: str | None) -> NDArray[np.uint8]:
    """One for each character up to U+FFFF that the charset can encode. Empty if it can encode all of Unicode."""
    if charset is None or charset.startswith("utf-") or charset == "gb18030":
        return np.zeros(0, np.uint8)
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x10000)]))
    table = np.zeros(0x10000, np.uint8)
    table[_code_points(every.encode(CODECS[charset], "ignore").decode(CODECS[charset], "ignore"))] = 1
    return table


def _decode_each(codec: str, *columns: NDArray[np.int_]) -> NDArray[np.uint16]:
    """Decode each row of bytes by itself, in one call: a row that is not exactly one character has none."""
    lines = np.column_stack([*columns, np.full(len(columns[0]), _NEWLINE)]).astype(np.uint8)
    # Padding, because a codec that runs out of bytes in a long code drops the line ends with it.
    codes = _code_points((lines.tobytes() + b"\n" * 8).decode(codec, "replace"))
    ends = np.flatnonzero(codes == _NEWLINE)[: len(lines)]
    is_one_character = (np.diff(ends, prepend=-1) == 2) & (codes[ends - 1] != REPLACEMENT)
    return np.where(is_one_character, codes[ends - 1], NO_CHARACTER).astype(np.uint16)


def _four_byte_characters() -> NDArray[np.uint32]:
    places = np.column_stack(np.unravel_index(np.arange(FOUR_BYTE_BMP_COUNT), (126, 10, 126, 10)))
    return _code_points((places + np.array([0x81, 0x30, 0x81, 0x30])).astype(np.uint8).tobytes().decode("gb18030"))


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")
