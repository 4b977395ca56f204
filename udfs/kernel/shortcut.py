"""Decodes clear cases without weighing every reading: tidy escapes of ordinary text, which is nearly all real input.

Each function writes to the output and returns an outcome, or returns `UNCLEAR` and leaves the value to the judgement.
"""

from decant.udfs.kernel import weights
from decant.udfs.kernel.characters import CUT, read_table, read_utf8, write_utf8
from decant.udfs.kernel.outcomes import Guess
from decant.udfs.kernel.plausibility import pair_bonus, stand_in
from decant.udfs.kernel.state import Work
from decant.udfs.kernel.syntax import ESCAPED, PERCENT, PLUS, SPACE, Trait, hex_pair, plus_is_space
from decant.udfs.native.language import Bytes, compiled, inlined

UNCLEAR = -1
NOT_UTF8 = -2

UNTIDY = Trait.BARE_PERCENT | Trait.BARE_BACKSLASH | Trait.BARE_NUL | Trait.BARE_HIGH | Trait.CONTROL
# Without non-ASCII text to vouch for the escapes, these too leave room for a coincidence.
UNTIDY_ASCII = Trait.BARE_SPACE | Trait.NEEDLESS


@inlined
def decode_clear_escapes(work: Work, source: Bytes, start: int, end: int) -> int:
    traits = unescape_tidy(work, source, start, end)
    work.traits = traits
    if traits & UNTIDY or not traits & Trait.ESCAPE:
        return UNCLEAR
    if not traits & Trait.HIGH and (traits & UNTIDY_ASCII or not work.plan.ascii_is_clear):
        return UNCLEAR
    guess = 0
    if plus_is_space(work, traits):
        guess = Guess.PLUS_AS_SPACE
    elif traits & Trait.BARE_PLUS:
        restore_pluses(work, source, start, end)
    outcome = decode_clear_units(work)
    return outcome if outcome == UNCLEAR else outcome | guess


@inlined
def unescape_tidy(work: Work, source: Bytes, start: int, end: int) -> int:
    """Fill the units, taking + for a space, and return the traits. In a URL, escapes of ASCII stay as they are."""
    units, table = work.units, work.plan.traits
    lowest = 0x80 if work.in_url else 0
    traits, count, at = 0, 0, start
    while at < end:
        byte = source[at]
        number = hex_pair(work, source, at + 1, end) if byte == PERCENT else -1
        if number >= lowest:
            units[count] = number
            traits |= table[ESCAPED + number]
            at += 3
        else:
            units[count] = SPACE if byte == PLUS else byte
            traits |= table[byte] if number < 0 else 0
            at += 1
        count += 1
    work.count = count
    return traits


@inlined
def restore_pluses(work: Work, source: Bytes, start: int, end: int) -> None:
    at = start
    for place in range(work.count):
        if source[at] == PLUS:
            work.units[place] = PLUS
        at += 3 if source[at] == PERCENT and (work.units[place] >= 0x80 or not work.in_url) else 1


@inlined
def decode_clear_units(work: Work) -> int:
    outcome = decode_clear_utf8(work)
    return decode_clear_double_byte(work) if outcome == NOT_UTF8 else outcome


@inlined
def decode_clear_utf8(work: Work) -> int:
    """Return NOT_UTF8 only if the units are not even UTF-8 that was cut or damaged."""
    shortcut, units, count, output = work.plan.utf8, work.units, work.count, work.output
    table = shortcut.evidence
    evidence, at, written = 0, 0, work.written
    has_long_character = False
    while at < count:
        code, width = read_utf8(units, at, count)
        if code < 0:
            return UNCLEAR if code == CUT or has_long_character else NOT_UTF8
        evidence += table[stand_in(code)]
        has_long_character |= width > 2
        written = write_utf8(code, output, written)
        at += width
    if not work.traits & Trait.HIGH:
        work.written = written
        return work.plan.ascii_charset
    if not shortcut.charset or evidence < shortcut.needed:
        return UNCLEAR
    work.written = written
    return shortcut.charset


@inlined
def decode_clear_double_byte(work: Work) -> int:
    shortcut, units, count, output = work.plan.double_byte, work.units, work.count, work.output
    if not shortcut.charset:
        return UNCLEAR
    characters, table = shortcut.table, shortcut.evidence
    evidence, at, written, trails = 0, 0, work.written, 0
    while at < count:
        code, width = read_table(characters, units, at, count)
        if code < 0:
            return UNCLEAR
        if width == 2:
            evidence += table[units[at] << 8 | units[at + 1]]
            trails |= units[at + 1]
        else:
            evidence += table[units[at]]
            if touches_character(work, at):
                evidence -= weights.LETTER_BESIDE_CHARACTER
        written = write_utf8(code, output, written)
        at += width
    # With no two high bytes in a row, this may be a plain "100%beef".
    if trails < 0x80:
        return UNCLEAR
    if evidence < shortcut.needed and evidence + pair_evidence(work) < shortcut.needed:
        return UNCLEAR
    work.written = written
    return shortcut.charset


@compiled
def pair_evidence(work: Work) -> int:
    """A second look, at the characters that go together: rare ones often make a common word, as in 蝴蝶."""
    evidence, previous, at = 0, 0, 0
    while at < work.count:
        code, width = read_table(work.plan.double_byte.table, work.units, at, work.count)
        if min(previous, code) >= 0x80:
            evidence += pair_bonus(work.plan.model, previous, code)
        previous = code
        at += width
    return evidence


@inlined
def touches_character(work: Work, at: int) -> bool:
    before = work.units[at - 1] if at else 0
    after = work.units[at + 1] if at + 1 < work.count else 0
    return before | after >= 0x80 and work.plan.traits[work.units[at]] & Trait.BARE_LETTER != 0
