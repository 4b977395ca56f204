"""Lookup tables for each charset, built on first use from Python's codecs."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from decant.udfs.charsets import CHARSETS, Form
from decant.udfs.kernel.characters import LEAD_BYTE, NO_CHARACTER, REPLACEMENT
from decant.udfs.kernel.tables import BMP, FOUR_BYTE_BMP_COUNT

_PRIVATE_USE = range(0xE000, 0xF900)
_NEWLINE = ord("\n")


@cache
def decoding_table(name: str) -> NDArray[np.uint16]:
    """The character for each byte, for each `lead << 8 | trail` and, after those, for each four-byte code.

    A private-use character has no agreed meaning outside Unicode, so it becomes U+FFFD, which is illegal.
    """
    charset = CHARSETS[name]
    codec, has_four_bytes = charset.read_as or charset.codec, charset.form == Form.GB18030
    table = np.full(
        BMP + FOUR_BYTE_BMP_COUNT * has_four_bytes if charset.is_multibyte else 256, NO_CHARACTER, np.uint16
    )
    table[:0x80] = np.arange(0x80)
    table[0x80:0x100] = decode_each(codec, np.arange(0x80, 0x100))
    if charset.is_multibyte:
        pairs = table[:BMP].reshape(256, 256)[0x81:, 0x40:]
        leads, trails = np.indices(pairs.shape).reshape(2, -1)
        pairs[:] = decode_each(codec, leads + 0x81, trails + 0x40).reshape(pairs.shape)
        table[0x81:0x100][(pairs != NO_CHARACTER).any(axis=1)] = LEAD_BYTE
    if has_four_bytes:
        table[BMP:] = _four_byte_characters()
    table[list(charset.corrections)] = list(charset.corrections.values())
    table[(table >= _PRIVATE_USE.start) & (table < _PRIVATE_USE.stop)] = REPLACEMENT
    return table


def encodable_table(name: str | None) -> NDArray[np.uint8] | None:
    """A one for each character up to U+FFFF that the charset can encode, or None if it can encode all of Unicode."""
    if name is None or chr(BMP).encode(codec := CHARSETS[name].codec, "ignore"):
        return None
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, BMP)]))
    table = np.zeros(BMP, np.uint8)
    table[_code_points(every.encode(codec, "ignore").decode(codec, "ignore"))] = 1
    return table


def decode_each(codec: str, *columns: NDArray[np.int_]) -> NDArray[np.uint16]:
    """Decode each row of bytes separately, in one call. A row that is not one BMP character gets NO_CHARACTER."""
    lines = np.column_stack([*columns, np.full(len(columns[0]), _NEWLINE)]).astype(np.uint8)
    # Padding, because a codec that runs out of bytes in a long code drops the line ends with it.
    codes = _code_points((lines.tobytes() + b"\n" * 8).decode(codec, "replace"))
    ends = np.flatnonzero(codes == _NEWLINE)[: len(lines)]
    is_one_character = (np.diff(ends, prepend=-1) == 2) & (codes[ends - 1] != REPLACEMENT) & (codes[ends - 1] < BMP)
    return np.where(is_one_character, codes[ends - 1], NO_CHARACTER).astype(np.uint16)


def _four_byte_characters() -> NDArray[np.uint32]:
    places = np.column_stack(np.unravel_index(np.arange(FOUR_BYTE_BMP_COUNT), (126, 10, 126, 10)))
    return _code_points((places + np.array([0x81, 0x30, 0x81, 0x30])).astype(np.uint8).tobytes().decode("gb18030"))


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")
