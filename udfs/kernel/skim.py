"""Skips plain values quickly. It treats a batch as one text, and looks for bytes that a plain value would not hold."""

from typing import Annotated, NamedTuple

from decant.udfs.kernel.buffers import Bytes
from decant.udfs.kernel.syntax import BACKSLASH, HASH, NUL, PERCENT, PLUS
from decant.udfs.kernel.tables import Rules
from decant.udfs.options import MAX_VALUE_BYTES, Plus, Repair

WINDOW_BYTES = 4096  # The batch is marked one window at a time, so the marks stay in the processor's cache.
LOOK_BEHIND = 3  # In UTF-8, a lead byte is at most this far before its last continuation byte.


class Marks(NamedTuple):
    """A one for each suspect byte of a window, and eight spare bytes."""

    flags: Bytes
    words: Annotated[memoryview, "int64"]  # The same memory, to test eight marks at once.


def is_whole(data: Bytes, start: int, end: int) -> bool:
    """Check what the marks cannot show: that no character spans two values, and that the value is not too long."""
    if end - start > MAX_VALUE_BYTES:
        return False
    if end < LOOK_BEHIND or start == end:
        return start == end
    return not expects_more(data[end - 3], data[end - 2], data[end - 1]) | is_continuation(data[start])


def next_suspect(rules: Rules, data: Bytes, at: int, marked: int, marks: Marks) -> tuple[int, int]:
    """The first suspect byte from here on, or the end of the data. Also updates `marked`, where the window starts."""
    if at < len(data) and data[at] == PERCENT:
        return at, marked
    while at < len(data):
        if at >= marked + WINDOW_BYTES:
            marked = at
            mark_window(rules, data, at, marks.flags)
        place, size = at - marked, min(WINDOW_BYTES, len(data) - marked)
        word = marks.words[place >> 3] >> 8 * (place & 7)
        while not word and place < size:
            place = (place | 7) + 1
            word = marks.words[place >> 3]
        while place < size and not marks.flags[place]:
            place += 1
        if place < size:
            return marked + place, marked
        at = marked + size
    return len(data), marked


def mark_window(rules: Rules, data: Bytes, start: int, flags: Bytes) -> None:
    marks_plus, repairs = rules.switches.plus == Plus.SPACE, rules.switches.repair == Repair.ALL
    marks_all_high = not rules.is_text or rules.has_target or repairs
    unchecked = max(0, LOOK_BEHIND - start)  # The first bytes of a batch have nothing behind them.
    for at in range(unchecked):
        flags[at] = 1
    piece = data[start + unchecked - LOOK_BEHIND : start + WINDOW_BYTES]
    for at in range(len(piece) - LOOK_BEHIND):  # This has no branches, so it compiles to vector instructions.
        byte = piece[at + 3]
        is_trigger = (byte == PERCENT) | (byte == BACKSLASH) | (byte == NUL)
        is_trigger |= marks_plus & (byte == PLUS) | repairs & (byte == HASH)
        is_broken = breaks_utf8(piece[at], piece[at + 1], piece[at + 2], byte)
        flags[unchecked + at] = is_trigger | marks_all_high & (byte >= 0x80) | is_broken


def is_continuation(byte: int) -> bool:
    return (byte >= 0x80) & (byte < 0xC0)


def expects_more(third_last: int, second_last: int, last: int) -> bool:
    return (last >= 0xC0) | (second_last >= 0xE0) | (third_last >= 0xF0)


def breaks_utf8(third_last: int, second_last: int, last: int, byte: int) -> bool:
    is_misplaced = expects_more(third_last, second_last, last) != is_continuation(byte)
    is_overlong = (byte >= 0xC0) & (byte < 0xC2) | (last == 0xE0) & (byte < 0xA0) | (last == 0xF0) & (byte < 0x90)
    is_surrogate = (last == 0xED) & (byte >= 0xA0)
    is_too_high = (byte > 0xF4) | (last == 0xF4) & (byte >= 0x90)
    return is_misplaced | is_overlong | is_surrogate | is_too_high
