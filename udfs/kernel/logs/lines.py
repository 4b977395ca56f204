"""Finds lines, and what their bytes show of a charset."""

from enum import IntEnum

from decant.udfs.kernel.buffers import Bytes
from decant.udfs.kernel.json_text import ZERO, mark_width
from decant.udfs.kernel.skim import breaks_utf8
from decant.udfs.kernel.syntax import BACKSLASH, LOWER_U, byte_at

CARRIAGE_RETURN, EIGHT = b"\r8"
MARK_LOOK_BEHIND = 4


class Sign(IntEnum):
    """What a byte shows. Joined with `|`, these describe a line."""

    HIGH = 1
    WIDE = 2  # A character of three or four bytes in UTF-8, which other charsets seldom spell by chance.
    NOT_UTF8 = 4
    UNICODE_ESCAPE = 8  # A \uXXXX that is not ASCII.


def mark_signs(data: Bytes, signs: Bytes) -> None:
    """`data` has MARK_LOOK_BEHIND more bytes, at its start. The loop has no branches, so it is vectorized."""
    for at in range(len(signs)):
        byte, last, second, third = data[at + 4], data[at + 3], data[at + 2], data[at + 1]
        is_ascii_escape = (second == ZERO) & (last == ZERO) & (byte < EIGHT)
        is_wide_escape = (data[at] == BACKSLASH) & (third == LOWER_U) & (not is_ascii_escape)
        signs[at] = (
            Sign.HIGH * (byte >= 0x80)
            | Sign.WIDE * (byte >= 0xE0)
            | Sign.NOT_UTF8 * breaks_utf8(third, second, last, byte)
            | Sign.UNICODE_ESCAPE * is_wide_escape
        )


def record_start(data: Bytes, at: int) -> int:
    """Logs that were joined end to end have a byte-order mark on any line."""
    return at + mark_width(data[at:])


def find_byte(data: Bytes, at: int, byte: int) -> int:
    """Where the byte next occurs, or the end of the data."""
    while at + 16 <= len(data):  # Sixteen bytes are compared in one instruction.
        is_found = False
        for step in range(16):
            is_found |= data[at + step] == byte
        if is_found:
            break
        at += 16
    while at < len(data) and data[at] != byte:
        at += 1
    return at


def without_return(data: Bytes, start: int, end: int) -> int:
    """Where a line's text ends, given where its LF stands."""
    return end - (end > start and byte_at(data, end - 1) == CARRIAGE_RETURN)


def stands_at(data: Bytes, at: int, wanted: Bytes) -> bool:
    if at + len(wanted) > len(data):
        return False
    place = 0
    while place < len(wanted) and data[at + place] == wanted[place]:
        place += 1
    return place == len(wanted)


def is_same(one: Bytes, other: Bytes) -> bool:
    return len(one) == len(other) and stands_at(one, 0, other)
