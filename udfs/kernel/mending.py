"""Repairs a text that has no more escapes to remove. Returns an outcome and the number of bytes written."""

from decant.udfs.kernel.addresses import is_delimiter
from decant.udfs.kernel.buffers import BARE, UNICODE, Bytes, Scratch, Units, as_units, copy
from decant.udfs.kernel.hooks import Seen, observe
from decant.udfs.kernel.judgement import Verdict
from decant.udfs.kernel.layer import merge
from decant.udfs.kernel.misreading import longest_replacement_run, may_be_garbled
from decant.udfs.kernel.outcomes import CHARSET_BITS, PLAIN, REASON_BITS, Guess, Reason
from decant.udfs.kernel.plausibility import UNLIMITED, score
from decant.udfs.kernel.references import replace_references
from decant.udfs.kernel.repair import repair
from decant.udfs.kernel.stretch import conclude
from decant.udfs.kernel.syntax import (
    BACKSLASH,
    EQUALS,
    HASH,
    LOWER_U,
    PERCENT,
    QUOTE,
    RAW,
    SLASH,
    Context,
    holds,
)
from decant.udfs.kernel.tables import Rules, Tables
from decant.udfs.options import Repair


def may_need_repair(tables: Tables, rules: Rules, text: Bytes, is_peeled: bool, units: Units) -> bool:
    """Whether a text without escapes is worth a look. A peeled one has been weighed as a whole, but not its parts."""
    if not rules.switches.repair:
        return False
    may_have_parts = holds(text, QUOTE, QUOTE) or holds(text, SLASH, SLASH) or holds(text, EQUALS, EQUALS)
    if holds(text, HASH, HASH) or (may_have_parts and holds(text, 0x80, 0xFF)):
        return True
    return not is_peeled and may_be_garbled(tables.misreadings, as_units(text, 0, units))


def mend(
    tables: Tables,
    rules: Rules,
    text: Bytes,
    in_address: bool,
    deepest: int,
    takes_bare: bool,
    scratch: Scratch,
    output: Bytes,
) -> tuple[int, int]:
    """Each part of an address is repaired alone. Unless `takes_bare`, only references spelt with escapes are."""
    if not takes_bare and not may_have_escaped_references(text):
        return PLAIN, 0
    outcome, size, start = PLAIN, 0, 0
    while start < len(text):
        end = start if in_address else len(text)
        while not is_delimiter(text, end):
            end += 1
        part, rest = text[start:end], output[size:]
        step, written = mend_part(tables, rules, part, deepest * in_address, takes_bare, scratch, rest)
        if step:
            observe(Seen.REPAIR, text, start, end, in_address, step, rest[:written])
        if step & REASON_BITS:
            return step, 0
        size += written if step & CHARSET_BITS else copy(part, rest)
        size += copy(text[end : end + 1], output[size:])
        outcome, start = merge(rules, outcome, step), end + 1
    return outcome, size


def may_have_escaped_references(text: Bytes) -> bool:
    """Whether "Cu" or "23" and a digit occur, as in %5Cu5C0F and %26%2354620%3B. It compiles to vector instructions."""
    found = False
    for at in range(len(text) - 2):
        first, second, third = text[at], text[at + 1], text[at + 2]
        found |= (first == 0x35) & (second | 0x20 == 0x63) & (third == LOWER_U)
        found |= (first == 0x32) & (second == 0x33) & (third > 0x30) & (third <= 0x39)
    return found


def mend_part(
    tables: Tables, rules: Rules, part: Bytes, deepest: int, takes_bare: bool, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    outcome, size = PLAIN, 0
    if takes_bare and holds(part, 0x80, 0xFF):
        outcome, size = mend_misreading(tables, rules, part, scratch, output)
    if not outcome and (holds(part, HASH, PERCENT) or holds(part, BACKSLASH, BACKSLASH)):
        size = replace_references(part, deepest, takes_bare, output)
        outcome = rules.ascii_charset | Guess.REPAIRED if size < len(part) else PLAIN
    return outcome, size


def mend_misreading(tables: Tables, rules: Rules, part: Bytes, scratch: Scratch, output: Bytes) -> tuple[int, int]:
    units, context = as_units(part, BARE | UNICODE, scratch.units), Context(RAW, 0, False, True, 1)
    if not may_be_garbled(tables.misreadings, units):
        return PLAIN, 0
    if rules.switches.repair == Repair.ALL and longest_replacement_run(units):
        return Reason.LOST_TEXT, 0
    as_it_is = Verdict(PLAIN, 0, score(tables, rules.as_written, units, context, UNLIMITED).cost)
    verdict, count = repair(tables, rules, context, as_it_is, len(units), scratch)
    return conclude(tables, rules, part, context, verdict, count, scratch, output) if verdict.outcome else (PLAIN, 0)
