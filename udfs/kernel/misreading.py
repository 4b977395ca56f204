"""Takes back a misreading: turns characters into the bytes that a wrong charset made them from."""

from enum import IntEnum

from decant.udfs.kernel.buffers import BARE, BYTE, UNICODE, Scratch, ShortOffsets, Units
from decant.udfs.kernel.characters import CUT, REPLACEMENT, join_surrogates, read_utf8, utf8_byte
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.syntax import QUESTION_MARK
from decant.udfs.kernel.tables import BMP, Misreadings

IMPOSSIBLE = -1
FIRST_CJK = 0x2E80
EURO, EURO_BYTE = ord("€"), 0x80  # GBK has this character twice: as one byte, and as a pair.
STATE_BITS = 4


class Misreading(IntEnum):
    """The charset that bytes were wrongly read in."""

    LATIN = 1  # Latin-1 or windows-1252.
    GBK = 2


class Suspicion(IntEnum):
    """The states of a quick test for text that may need a repair. `decant.udfs.misreading_tables` has its moves."""

    # The characters so far spell UTF-8 when they are written in GBK, and this many more bytes are due.
    WHOLE = 0
    ONE_DUE = 1
    TWO_DUE = 2
    THREE_DUE = 3
    SUSPECT = 4  # For another reason.
    ASCII = 5  # The start.
    AFTER_LATIN = 6  # One accented letter is ordinary, so the next character decides.
    SOUND = 7


@inlined
def next_suspicion(misreadings: Misreadings, state: int, code: int) -> int:
    return misreadings.moves[min(code, BMP - 1)] >> STATE_BITS * state & (1 << STATE_BITS) - 1


def suspicion_of(misreadings: Misreadings, units: Units) -> int:
    """The last state, or IMPOSSIBLE if the units are not UTF-8."""
    state: int = Suspicion.ASCII
    at = 0
    while at < len(units):
        code, width = read_utf8(units, at)
        if code < 0:
            return IMPOSSIBLE
        state, at = next_suspicion(misreadings, state, code), at + width
    return state


def may_be_garbled(misreadings: Misreadings, units: Units) -> bool:
    return IMPOSSIBLE < suspicion_of(misreadings, units) < Suspicion.ASCII


@inlined
def undo(misreadings: Misreadings, misreading: int, units: Units, origins: ShortOffsets, output: Units) -> int:
    """Write the bytes behind valid UTF-8, and return their number or IMPOSSIBLE. U+FFFD gives a question mark.

    The output may be the units themselves. Origins, if any are given, are moved along.
    """
    count = due = at = 0
    while at < len(units):
        code, width = read_utf8(units, at)
        first, second, size = units[at], 0, 1
        if 0 <= code < 0x80 and first & BARE:  # It may be the second byte of a character.
            first &= ~UNICODE
        elif code == REPLACEMENT:
            first = QUESTION_MARK
        elif code >= FIRST_CJK and misreading == Misreading.LATIN:  # Sound text beside the garbled text.
            code, width, first = 0, 1, first | UNICODE
        elif code < 0:  # The rest of such a character.
            first |= UNICODE
        elif code >= BMP:
            return IMPOSSIBLE
        elif code >= 0x80:
            first = misreadings.latin[code] if misreading == Misreading.LATIN else misreadings.gbk[code]
            if not first:
                return IMPOSSIBLE
            if code == EURO and not (due == 1 and continues_utf8(misreadings, units, at + width)):
                first = EURO_BYTE
            if first > BYTE:  # An ASCII second byte is marked, because it had no escape of its own.
                first, second, size = first >> 8, first & BYTE | (0 if first & 0x80 else UNICODE), 2
        for place in range(size):
            output[count] = second if place else first
            due = bytes_due(due, output[count] & BYTE)
            if len(origins):
                origins[count] = origins[at]
            count += 1
        at += width
    if len(origins):
        origins[count] = origins[at]
    return count


def continues_utf8(misreadings: Misreadings, units: Units, at: int) -> bool:
    code = read_utf8(units, at)[0] if at < len(units) else 0
    return code == EURO or (0 < code < BMP and misreadings.gbk[code] >> 14 == 0b10)


def bytes_due(due: int, byte: int) -> int:
    """How many more bytes UTF-8 needs after this one, if it needed `due` before."""
    return max(0, due - 1) if byte < 0xC0 else 1 + (byte >= 0xE0) + (byte >= 0xF0)


def drop_losses(units: Units) -> tuple[int, int]:
    """Remove from UTF-8 each character that lost bytes to a question mark or to the end.

    Return how many units are left, or IMPOSSIBLE if there is other damage, and how many characters were removed.
    """
    count = losses = at = 0
    while at < len(units):
        code, width = read_utf8(units, at)
        if code >= 0 and not (code == QUESTION_MARK and is_tail(units, at + 1)):
            for place in range(width):
                units[count + place] = units[at + place]
            count, at = count + width, at + width
            continue
        is_cut, is_marked = code == CUT and count > 0, False
        at += code < 0
        while at < len(units) and (is_tail(units, at) or units[at] & BYTE == QUESTION_MARK):
            is_marked |= units[at] & BYTE == QUESTION_MARK
            at += 1
        if not is_marked and not is_cut:
            return IMPOSSIBLE, 0
        losses += 1
    return count, losses


def is_tail(units: Units, at: int) -> bool:
    return at < len(units) and units[at] & 0xC0 == 0x80


def longest_replacement_run(units: Units) -> int:
    """The most U+FFFD in a row, among bytes that need not be UTF-8."""
    longest = run = at = 0
    while at < len(units):
        code, width = read_utf8(units, at)
        run = run + 1 if code == REPLACEMENT else 0
        longest, at = max(longest, run), at + width
    return longest


def join_surrogate_pairs(count: int, scratch: Scratch) -> int:
    """Turn CESU-8, in which Java and MySQL write an emoji as two halves, into UTF-8. Return the new number of units."""
    units, origins = scratch.units, scratch.origins
    joined = at = 0
    while at < count:
        code = join_surrogates(surrogate_at(units[:count], at), surrogate_at(units[:count], at + 3))
        for place in range(4 if code > 0 else 1):
            units[joined] = UNICODE | utf8_byte(code, 4, place) if code > 0 else units[at]
            origins[joined] = origins[at]
            joined += 1
        at += 6 if code > 0 else 1
    origins[joined] = origins[at]
    return joined


def surrogate_at(units: Units, at: int) -> int:
    if not (is_tail(units, at + 2) and units[at] & BYTE == 0xED and is_tail(units, at + 1)):
        return 0
    return 0xD000 | (units[at + 1] & 0x3F) << 6 | units[at + 2] & 0x3F
