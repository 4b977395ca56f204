"""Decodes clear cases without the judgement. Tidy escapes of ordinary text are nearly all real input.

Each `decode_` function returns an outcome and the number of bytes that it wrote, or `UNCLEAR` if it is not sure.
"""

from decant.udfs.kernel import weights
from decant.udfs.kernel.buffers import BYTE, Bytes, Units
from decant.udfs.kernel.characters import CUT, read_table, read_utf8, write_utf8
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.misreading import Suspicion, next_suspicion
from decant.udfs.kernel.mixtures import SHORTEST_RUN, end_of_utf8
from decant.udfs.kernel.outcomes import Guess
from decant.udfs.kernel.plausibility import pair_bonus, stand_in
from decant.udfs.kernel.syntax import (
    ESCAPED,
    PERCENT,
    PLUS,
    SPACE,
    TRAITS,
    Context,
    Trait,
    hex_pair,
    nested_escape_at,
    plus_is_space,
)
from decant.udfs.kernel.tables import CodeTable, Model, Rules, Shortcut, Tables

UNCLEAR = -1
NOT_UTF8 = -2

UNTIDY = Trait.BARE_PERCENT | Trait.BARE_BACKSLASH | Trait.BARE_NUL | Trait.BARE_HIGH | Trait.CONTROL
# If all escapes are ASCII, these traits too suggest plain text that only looks escaped.
UNTIDY_ASCII = Trait.BARE_SPACE | Trait.NEEDLESS


@inlined
def decode_clear_escapes(
    tables: Tables, rules: Rules, text: Bytes, context: Context, untidy: int, units: Units, output: Bytes
) -> tuple[int, int]:
    """Decode percent escapes, unless the text has one of the `untidy` traits."""
    count, traits = unescape_tidy(text, context, untidy, SPACE, units)
    if traits & untidy or not traits & Trait.ESCAPE:
        return UNCLEAR, 0
    if not traits & Trait.HIGH and (traits & UNTIDY_ASCII or not rules.ascii_is_clear):
        return UNCLEAR, 0
    guess = Guess.PLUS_AS_SPACE if plus_is_space(context, traits) else 0
    if traits & Trait.BARE_PLUS and not guess:
        unescape_tidy(text, context, untidy, PLUS, units)
    outcome, size = decode_clear_units(tables, rules, units[:count], traits, output)
    return (outcome if outcome == UNCLEAR else outcome | guess), size


@inlined
def unescape_tidy(text: Bytes, context: Context, untidy: int, plus: int, units: Units) -> tuple[int, int]:
    """Fill the units, with `plus` for each +, and return their number and traits. An address keeps ASCII escapes."""
    lowest = 0x80 if context.in_address else 0
    traits = count = at = 0
    while at < len(text):
        byte = text[at]
        number = hex_pair(text, at + 1) if byte == PERCENT else -1
        if number == PERCENT and context.depth > 1:
            number, found, _ = nested_escape_at(text, at, PERCENT, context.depth)
            if found % 2 == 0 or number == PERCENT:
                return 0, untidy
            at += found - 3 if number >= 0x80 else 0
        if number >= lowest:
            units[count] = number
            traits |= TRAITS[ESCAPED + number]
            at += 3
        else:
            units[count] = plus if byte == PLUS else byte
            traits |= TRAITS[byte] if number < 0 else 0
            if traits & untidy:
                break
            at += 1
        count += 1
    return count, traits


@inlined
def decode_clear_units(tables: Tables, rules: Rules, units: Units, traits: int, output: Bytes) -> tuple[int, int]:
    size, evidence = transcode_utf8(tables, rules, units, output)
    if size == NOT_UTF8 and rules.double_byte.charset:
        return decode_clear_double_byte(tables, rules.double_byte, 0, units, output)
    if size >= 0 and not traits & Trait.HIGH:
        return rules.ascii_charset, size
    is_clear = size >= 0 and rules.utf8.charset != 0 and evidence >= rules.utf8.needed
    return (rules.utf8.charset if is_clear else UNCLEAR), size


def transcode_utf8(tables: Tables, rules: Rules, units: Units, output: Bytes) -> tuple[int, int]:
    """Return the size and the evidence. The size is UNCLEAR for UTF-8 that may be cut or garbled, or else NOT_UTF8."""
    suspicion: int = Suspicion.ASCII
    evidence = size = at = 0
    has_long_character = False
    while at < len(units):
        code, width = read_utf8(units, at)
        if code < 0:
            return (UNCLEAR if code == CUT or has_long_character else NOT_UTF8), 0
        evidence += rules.utf8.evidence[stand_in(code)]
        suspicion = next_suspicion(tables.misreadings, suspicion, code)
        has_long_character |= width > 2
        size = write_utf8(code, output, size)
        at += width
    return (UNCLEAR if suspicion < Suspicion.ASCII and rules.switches.repair else size), evidence


def decode_clear_double_byte(
    tables: Tables, shortcut: Shortcut, doubt: int, units: Units, output: Bytes
) -> tuple[int, int]:
    table, evidence = tables.charsets[shortcut.charset], -doubt
    size = trails = at = 0
    while at < len(units):
        code, width = read_table(table, units, at)
        if code < 0 or (units[at] & 0xF0 == 0xE0 and end_of_utf8(units, at) >= at + SHORTEST_RUN):
            return UNCLEAR, 0
        if width == 2:
            evidence += shortcut.evidence[units[at] << 8 | units[at + 1]]
            trails |= units[at + 1] & BYTE
        else:
            evidence += shortcut.evidence[units[at]]
            if is_letter_beside_character(units, at):
                evidence -= weights.LETTER_BESIDE_CHARACTER
        size = write_utf8(code, output, size)
        at += width
    if trails < 0x80:  # With no two high bytes in a row, this may be a plain "100%beef".
        return UNCLEAR, 0
    is_clear = evidence >= shortcut.needed or evidence + pair_evidence(tables.model, table, units) >= shortcut.needed
    return (shortcut.charset if is_clear else UNCLEAR), size


def pair_evidence(model: Model, table: CodeTable, units: Units) -> int:
    """The bonus for characters that go together. Rare ones often make a common word, such as 蝴蝶."""
    evidence = previous = at = 0
    while at < len(units):
        code, width = read_table(table, units, at)
        if previous >= 0x80 and code >= 0x80:
            evidence += pair_bonus(model, previous, code)
        previous = code
        at += width
    return evidence


def is_letter_beside_character(units: Units, at: int) -> bool:
    before = units[at - 1] if at else 0
    after = units[at + 1] if at + 1 < len(units) else 0
    return before | after >= 0x80 and TRAITS[units[at]] & Trait.BARE_LETTER != 0
