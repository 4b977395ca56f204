"""Strict readers of one character in each form of charset, and the UTF-8 writer.

They read units: bytes with flags. A reader returns the character, or `INVALID` or `CUT`, and the units that it took.
"""

from decant.udfs.kernel.state import ByteOrder, Candidate, Form, Work
from decant.udfs.kernel.syntax import RAW
from decant.udfs.native.language import Bytes, Shorts, compiled, inlined

BYTE = 0xFF
BARE = 0x100  # It was not escaped.
UNICODE = 0x200  # Part of a character that is known already, and is spelt in UTF-8 whatever the charset.

INVALID = -1
CUT = -2  # The units end inside the character.
SILENT = -3  # A UTF-16 byte-order mark.

BOM = 0xFEFF
REPLACEMENT = 0xFFFD

# In a decoding table.
NO_CHARACTER = 0xFFFF
LEAD_BYTE = 0xFFFE
FOUR_BYTE_CODES = 0x10000  # Where GB18030's start.
FOUR_BYTE_BMP_COUNT = 39420
FOUR_BYTE_FIRST_ASTRAL = 189000


@inlined
def is_surrogate(code: int) -> bool:
    return 0xD800 <= code <= 0xDFFF


@inlined
def read_utf8(units: Shorts, at: int, end: int) -> tuple[int, int]:
    lead = units[at] & BYTE
    if lead < 0x80:
        return lead, 1
    if lead >> 4 == 0xE and at + 3 <= end:  # Most of the time goes on Chinese, so this has no loop.
        second, third = units[at + 1], units[at + 2]
        code = (lead & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F
        if (second & 0xC0) << 8 | third & 0xC0 != 0x8080 or code < 0x800:
            return INVALID, 1
        return (INVALID if is_surrogate(code) else code), 3  # Some encoders do write surrogates: one fault, not three.
    return read_other_utf8(units, at, end)


@compiled
def read_other_utf8(units: Shorts, at: int, end: int) -> tuple[int, int]:
    lead = units[at] & BYTE
    if not 0xC2 <= lead <= 0xF4:
        return INVALID, 1
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    # The second byte's range rules out overlong forms, surrogates and anything above U+10FFFF.
    lowest = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    highest = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    code = lead & 0x7F >> width
    for taken in range(1, width):
        if at + taken == end:
            return CUT, taken
        byte = units[at + taken] & BYTE
        if not lowest <= byte <= highest:
            return INVALID, 1
        code, lowest, highest = code << 6 | byte & 0x3F, 0x80, 0xBF
    return code, width


@inlined
def read_table(table: Shorts, units: Shorts, at: int, end: int) -> tuple[int, int]:
    lead = units[at] & BYTE
    code = table[lead]
    if code != LEAD_BYTE:
        return (INVALID if code == NO_CHARACTER else code), 1
    if at + 1 == end:
        return CUT, 1
    trail = units[at + 1]
    code = table[lead << 8 | trail & BYTE]
    return (INVALID, 1) if code == NO_CHARACTER or trail & UNICODE else (code, 2)


@compiled
def read_four_bytes(table: Shorts, units: Shorts, at: int, end: int) -> tuple[int, int]:
    """GB18030 counts through the rest of Unicode with a lead byte, a digit, a lead byte and a digit."""
    pointer = 0
    for taken in range(4):
        if at + taken == end:
            return CUT, taken
        first, choices = (0x30, 10) if taken & 1 else (0x81, 126)
        place = (units[at + taken] & (BYTE | UNICODE)) - first
        if not 0 <= place < choices:
            return INVALID, 1
        pointer = pointer * choices + place
    if pointer < FOUR_BYTE_BMP_COUNT:
        return table[FOUR_BYTE_CODES + pointer], 4
    code = pointer - FOUR_BYTE_FIRST_ASTRAL + 0x10000
    if not 0x10000 <= code <= 0x10FFFF:
        return INVALID, 1
    return (code if code < 0xF0000 else REPLACEMENT), 4  # The last two planes are for private use.


@compiled
def utf16_unit(work: Work, candidate: Candidate, at: int) -> int:
    if at + 2 > work.count:
        return CUT
    first, second = work.units[at], work.units[at + 1]
    if (first | second) & (UNICODE | BARE if candidate.form == Form.UTF16_RUNS else UNICODE):
        return INVALID
    high, low = (first, second) if work.byte_order == ByteOrder.BIG else (second, first)
    return (high & BYTE) << 8 | low & BYTE


@compiled
def read_utf16(work: Work, candidate: Candidate, at: int) -> tuple[int, int]:
    in_runs = candidate.form == Form.UTF16_RUNS
    if in_runs and work.units[at] & BARE:
        return work.units[at] & BYTE, 1
    if in_runs and at > 0 and work.units[at - 1] & BARE:
        work.byte_order = candidate.byte_order
    if work.byte_order == ByteOrder.FROM_BOM:
        work.byte_order = ByteOrder.BIG if work.units[at] & BYTE == 0xFE else ByteOrder.LITTLE
        has_mark = utf16_unit(work, candidate, at) == BOM
        is_empty_run = in_runs and utf16_unit(work, candidate, at + 2) < 0
        return (SILENT, 2) if has_mark and not is_empty_run else (INVALID, work.count - at)
    code = utf16_unit(work, candidate, at)
    if code < 0:
        return code, 1
    if not is_surrogate(code):
        return code, 2
    low = utf16_unit(work, candidate, at + 2)
    if code < 0xDC00 and low == CUT:
        return CUT, work.count - at
    code = join_surrogates(code, low)
    return code, (2 if code == INVALID else 4)


@compiled
def join_surrogates(high: int, low: int) -> int:
    if not 0xD800 <= high < 0xDC00 <= low <= 0xDFFF:
        return INVALID
    return 0x10000 + ((high & 0x3FF) << 10 | low & 0x3FF)


@inlined
def read_character(work: Work, candidate: Candidate, at: int) -> tuple[int, int]:
    if candidate.form == Form.UTF8 or work.units[at] & UNICODE:
        return read_utf8(work.units, at, work.count)
    if candidate.form >= Form.UTF16:
        return read_utf16(work, candidate, at)
    code, width = read_table(candidate.table, work.units, at, work.count)
    if code == INVALID and candidate.form == Form.GB18030:
        return read_four_bytes(candidate.table, work.units, at, work.count)
    return code, width


@inlined
def is_illegal(work: Work, code: int, at: int, width: int) -> bool:
    """Whether decoding gave a control character, U+FFFD or a noncharacter. What was bare is not of our making."""
    if 0x20 <= code < 0x7F or 0xA0 <= code < 0xFDD0:
        return False
    unit = work.units[at]
    if (unit & BARE and (width == 1 or unit & UNICODE)) or (work.escape == RAW and width == 1 and 0 < code < 0x80):
        return False
    if work.in_url and code < 0x80:  # It stays escaped.
        return False
    if code < 0xA0:
        return code != 0x09 and code != 0x0A and code != 0x0D
    return code < 0xFDF0 or code == REPLACEMENT or code & 0xFFFE == 0xFFFE


@inlined
def utf8_width(code: int) -> int:
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


@inlined
def utf8_byte(code: int, width: int, place: int) -> int:
    """One byte of a character that takes two or more."""
    bits = code >> 6 * (width - 1 - place)
    return 0x80 | bits & 0x3F if place else (0xF00 >> width | bits) & BYTE


@inlined
def write_utf8(code: int, output: Bytes, at: int) -> int:
    """Write a character and return where the next one goes."""
    if code < 0x80:
        output[at] = code
        return at + 1
    width = utf8_width(code)
    if width == 3:  # Lets the compiler unroll the commonest case.
        for place in range(3):
            output[at + place] = utf8_byte(code, 3, place)
        return at + 3
    for place in range(width):
        output[at + place] = utf8_byte(code, width, place)
    return at + width
