"""Tells a backslash that escapes from one that is the second byte of a GBK character, as in 運."""

from decant.udfs.kernel.buffers import Bytes
from decant.udfs.kernel.skim import breaks_utf8
from decant.udfs.kernel.syntax import BACKSLASH, COMMA, LOWER_F, LOWER_N, LOWER_U, QUOTE, Trait, byte_at, traits_at

CLOSE_ARRAY, CLOSE_OBJECT, LOWER_B, LOWER_R, LOWER_T = b"]}brt"


def second_byte_width(text: Bytes, at: int) -> int:
    """Zero if the backslash here is no second byte. Otherwise 1, or 2 if a writer that knows only bytes escaped it."""
    start = at
    while byte_at(text, start - 1) >= 0x80:
        start -= 1
    if not (at - start) & 1 or is_utf8_text(text[start:at]):
        return 0
    letter, following = byte_at(text, at + 2), byte_at(text, at + 3)
    is_last = following in (0, COMMA, CLOSE_ARRAY, CLOSE_OBJECT) or traits_at(text, at + 3) & Trait.BLANK != 0
    starts_escape = letter in (BACKSLASH, LOWER_B, LOWER_F, LOWER_N, LOWER_R, LOWER_T, LOWER_U)
    return 1 + (byte_at(text, at + 1) == BACKSLASH and not (starts_escape or (letter == QUOTE and not is_last)))


def is_utf8_text(text: Bytes) -> bool:
    at = 0
    while at <= len(text):
        if breaks_utf8(byte_at(text, at - 3), byte_at(text, at - 2), byte_at(text, at - 1), byte_at(text, at)):
            return False
        at += 1
    return True
