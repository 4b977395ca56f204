"""Reads one character strictly in each form of charset, and writes one as UTF-8.

A reader returns the character, or `INVALID` or `CUT`, and the number of units that it took.
"""

from decant.udfs.charsets import ByteOrder, Form
from decant.udfs.kernel.buffers import BARE, BYTE, UNICODE, Bytes, Units
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.syntax import RAW, Context
from decant.udfs.kernel.tables import BMP, FOUR_BYTE_BMP_COUNT, Candidate, CodeTable

INVALID = -1
CUT = -2  # The units end inside the character.
SILENT = -3  # A UTF-16 byte-order mark.

BOM = 0xFEFF
REPLACEMENT = 0xFFFD

# In a decoding table.
NO_CHARACTER = 0xFFFF
LEAD_BYTE = 0xFFFE
FOUR_BYTE_FIRST_ASTRAL = 189000


def is_surrogate(code: int) -> bool:
    return 0xD800 <= code <= 0xDFFF


@inlined
def read_utf8(units: Units, at: int) -> tuple[int, int]:
    lead = units[at] & BYTE
    if lead < 0x80:
        return lead, 1
    if lead >> 4 == 0xE and at + 3 <= len(units):  # Chinese takes most of the time, so it has no loop.
        second, third = units[at + 1], units[at + 2]
        code = (lead & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F
        if (second & 0xC0) << 8 | third & 0xC0 != 0x8080 or code < 0x800:
            return INVALID, 1
        return (INVALID if is_surrogate(code) else code), 3  # Some encoders do write surrogates: one fault, not three.
    if 0xC2 <= lead < 0xE0 and at + 2 <= len(units) and units[at + 1] & 0xC0 == 0x80:
        return (lead & 0x1F) << 6 | units[at + 1] & 0x3F, 2
    return read_other_utf8(units, at)


def read_other_utf8(units: Units, at: int) -> tuple[int, int]:
    lead = units[at] & BYTE
    if not 0xC2 <= lead <= 0xF4:
        return INVALID, 1
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    # The second byte's range rules out overlong forms, surrogates and anything above U+10FFFF.
    lowest = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    highest = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    code = lead & 0x7F >> width
    for taken in range(1, width):
        if at + taken == len(units):
            return CUT, taken
        byte = units[at + taken] & BYTE
        if not lowest <= byte <= highest:
            return INVALID, 1
        code, lowest, highest = code << 6 | byte & 0x3F, 0x80, 0xBF
    return code, width


def is_utf8(units: Units) -> bool:
    at = code = 0
    while at < len(units) and code >= 0:
        code, width = read_utf8(units, at)
        at += width
    return code >= 0


def read_table(table: CodeTable, units: Units, at: int) -> tuple[int, int]:
    lead = units[at] & BYTE
    code = table.characters[lead]
    if code != LEAD_BYTE:
        return (INVALID if code == NO_CHARACTER else code), 1
    if at + 1 == len(units):
        return CUT, 1
    trail = units[at + 1]
    code = table.characters[lead << 8 | trail & BYTE]
    return (INVALID, 1) if code == NO_CHARACTER or trail & UNICODE else (code, 2)


def read_four_bytes(table: CodeTable, units: Units, at: int) -> tuple[int, int]:
    """GB18030 counts through the rest of Unicode with a lead byte, a digit, a lead byte and a digit."""
    pointer = 0
    for taken in range(4):
        if at + taken == len(units):
            return CUT, taken
        first, choices = (0x30, 10) if taken & 1 else (0x81, 126)
        place = (units[at + taken] & (BYTE | UNICODE)) - first
        if not 0 <= place < choices:
            return INVALID, 1
        pointer = pointer * choices + place
    if pointer < FOUR_BYTE_BMP_COUNT:
        return table.characters[BMP + pointer], 4
    code = pointer - FOUR_BYTE_FIRST_ASTRAL + 0x10000
    if not 0x10000 <= code <= 0x10FFFF:
        return INVALID, 1
    return (code if code < 0xF0000 else REPLACEMENT), 4  # The last two planes are for private use.


def utf16_unit(units: Units, at: int, in_runs: bool, order: int) -> int:
    if at + 2 > len(units):
        return CUT
    first, second = units[at], units[at + 1]
    if (first | second) & (UNICODE | BARE if in_runs else UNICODE):
        return INVALID
    high, low = (first, second) if order == ByteOrder.BIG else (second, first)
    return (high & BYTE) << 8 | low & BYTE


def read_utf16(candidate: Candidate, units: Units, at: int, order: int) -> tuple[int, int, int]:
    in_runs = candidate.form == Form.UTF16_RUNS
    if in_runs and units[at] & BARE:
        return units[at] & BYTE, 1, order
    if in_runs and at > 0 and units[at - 1] & BARE:
        order = candidate.byte_order
    if order == ByteOrder.FROM_BOM:
        order = ByteOrder.BIG if units[at] & BYTE == 0xFE else ByteOrder.LITTLE
        has_mark = utf16_unit(units, at, in_runs, order) == BOM
        is_empty_run = in_runs and utf16_unit(units, at + 2, in_runs, order) < 0
        return (SILENT, 2, order) if has_mark and not is_empty_run else (INVALID, len(units) - at, order)
    code = utf16_unit(units, at, in_runs, order)
    if not is_surrogate(code):
        return code, (1 if code < 0 else 2), order
    low = utf16_unit(units, at + 2, in_runs, order)
    if code < 0xDC00 and low == CUT:
        return CUT, len(units) - at, order
    code = join_surrogates(code, low)
    return code, (2 if code == INVALID else 4), order


def join_surrogates(high: int, low: int) -> int:
    if not 0xD800 <= high < 0xDC00 <= low <= 0xDFFF:
        return INVALID
    return 0x10000 + ((high & 0x3FF) << 10 | low & 0x3FF)


@inlined
def read_character(table: CodeTable, candidate: Candidate, units: Units, at: int, order: int) -> tuple[int, int, int]:
    """Also returns the byte order for the next character, which a UTF-16 byte-order mark changes."""
    if candidate.form == Form.UTF8 or units[at] & UNICODE:
        code, width = read_utf8(units, at)
    elif candidate.form >= Form.UTF16:
        return read_utf16(candidate, units, at, order)
    else:
        code, width = read_table(table, units, at)
        if code == INVALID and candidate.form == Form.GB18030:
            code, width = read_four_bytes(table, units, at)
    return code, width, order


def is_illegal(context: Context, code: int, first_unit: int, width: int) -> bool:
    """Whether decoding made a control character, U+FFFD or a noncharacter. One that was already there is allowed."""
    if 0x20 <= code < 0x7F or 0xA0 <= code < 0xFDD0:
        return False
    was_bare = first_unit & BARE != 0 and (width == 1 or first_unit & UNICODE != 0)
    if was_bare or (context.escape == RAW and width == 1 and 0 < code < 0x80):
        return False
    if context.in_address and code < 0x80:  # It stays escaped.
        return False
    if code < 0xA0:
        return code != 0x09 and code != 0x0A and code != 0x0D
    return code < 0xFDF0 or code == REPLACEMENT or code & 0xFFFE == 0xFFFE


def utf8_width(code: int) -> int:
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


def utf8_byte(code: int, width: int, place: int) -> int:
    """One byte of a character that takes two or more."""
    bits = code >> 6 * (width - 1 - place)
    return 0x80 | bits & 0x3F if place else (0xF00 >> width | bits) & BYTE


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
