"""Decodes one stretch of text in one charset: unescape it, judge the bytes, write the winner's text.

Each `decode_` function returns an outcome and the number of bytes that it wrote. An outcome with no charset and no
reason means that there was nothing to decode.
"""

from decant.udfs.kernel import weights
from decant.udfs.kernel.buffers import BARE, Bytes, Scratch, as_units, copy
from decant.udfs.kernel.characters import BOM, SILENT, is_illegal, read_character, write_utf8
from decant.udfs.kernel.escapes import as_written, unescape
from decant.udfs.kernel.hooks import Seen, observe
from decant.udfs.kernel.judgement import Verdict, judge
from decant.udfs.kernel.outcomes import CHARSET_BITS, GUESS_BITS, PLAIN, REASON_BITS, Guess, Reason
from decant.udfs.kernel.plausibility import UNLIMITED, score
from decant.udfs.kernel.shortcut import UNCLEAR, UNTIDY, UNTIDY_ASCII, decode_clear_escapes, decode_clear_units
from decant.udfs.kernel.syntax import NUL, PERCENT, QUESTION_MARK, RAW, SPACE, Context, Trait, plus_is_space
from decant.udfs.kernel.tables import Candidate, CodeTable, Rules, Tables
from decant.udfs.options import OnIllegal, TieBreak

SIGNS_OF_DOUBT = UNTIDY | UNTIDY_ASCII | Trait.CUT_ESCAPE


def decode_raw_bytes(
    tables: Tables, rules: Rules, text: Bytes, bare_traits: int, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    context, traits = Context(RAW, 0, False, True, 1), Trait.HIGH if bare_traits & Trait.BARE_HIGH else 0
    units = as_units(text, 0, scratch.units)
    outcome, size = decode_clear_units(tables, rules, units, traits, output)
    if outcome == UNCLEAR or bare_traits & Trait.BARE_NUL:
        verdict = judge(tables, rules, units, context, traits, rules.switches.tie_break)
        outcome, size = conclude(tables, rules, text, context, verdict, Scratch(units, scratch.origins), output)
    observe(Seen.STRETCH, text, 0, len(text), context, outcome, output[:size])
    return outcome, size


def decode_stretch(
    tables: Tables, rules: Rules, text: Bytes, context: Context, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    if context.escape == PERCENT:
        outcome, size = decode_clear_escapes(tables, rules, text, context, UNTIDY, scratch.units, output)
        if outcome != UNCLEAR:
            return outcome, size
    return decode_unclear_stretch(tables, rules, text, context, scratch, output)


def decode_unclear_stretch(
    tables: Tables, rules: Rules, text: Bytes, context: Context, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    count, traits, oddness = unescape(text, context, scratch)
    if not traits & (Trait.HIGH if context.in_address else Trait.ESCAPE):
        return PLAIN, 0
    units = scratch.units[:count]
    verdict = judge(tables, rules, units, context, traits, TieBreak.PLAUSIBILITY)
    if may_be_coincidence(traits):
        plain = score(tables, rules.as_written, as_written(text, context, scratch.units), context, UNLIMITED)
        # The %25 of "10%25de" is a sound escape, so a lone one under it is no reason to refuse an address.
        is_damaged = verdict.outcome & REASON_BITS or traits & (Trait.MALFORMED | Trait.CUT_ESCAPE)
        is_literal = context.depth > 1 and not traits & Trait.HIGH_RUN and is_damaged != 0
        if is_literal or plain.cost + weights.COINCIDENCE <= verdict.cost + oddness:
            return Guess.ESCAPE_KEPT_AS_TEXT, 0
        unescape(text, context, scratch)
    if rules.switches.tie_break == TieBreak.ORDER:
        verdict = judge(tables, rules, units, context, traits, TieBreak.ORDER)
    if traits & Trait.MALFORMED:
        return Reason.MALFORMED_ESCAPE, 0
    if traits & Trait.CUT_ESCAPE and rules.switches.on_illegal != OnIllegal.REPLACE:
        return Reason.TRUNCATED, 0
    outcome, size = conclude(tables, rules, text, context, verdict, Scratch(units, scratch.origins), output)
    if outcome & REASON_BITS:
        return outcome, 0
    if traits & Trait.CUT_ESCAPE:
        outcome, size = outcome | Guess.REPLACED_BYTE, write_utf8(QUESTION_MARK, output, size)
    if plus_is_space(context, traits):
        outcome |= Guess.PLUS_AS_SPACE
    return outcome, size


def may_be_coincidence(traits: int) -> bool:
    """Whether plain text might have spelt these escapes by chance."""
    if traits & Trait.UNICODE_ESCAPE or not traits & Trait.BARE:
        return False
    return traits & SIGNS_OF_DOUBT != 0 or (traits & Trait.HIGH != 0 and not traits & Trait.HIGH_RUN)


def conclude(
    tables: Tables, rules: Rules, text: Bytes, context: Context, verdict: Verdict, filled: Scratch, output: Bytes
) -> tuple[int, int]:
    """Write the winner's text, unless the verdict refuses the value for a reason that on_illegal does not lift."""
    reason = verdict.outcome & REASON_BITS
    if reason == Reason.UNLISTED_CHARSET or reason == Reason.AMBIGUOUS:
        return verdict.outcome, 0
    if reason and rules.switches.on_illegal != OnIllegal.REPLACE:
        return reason, 0
    winner = rules.candidates[verdict.winner]
    guesses, size = write_text(tables.charsets[winner.table], winner, text, context, filled, output)
    return verdict.outcome & (CHARSET_BITS | GUESS_BITS) | guesses, size


def write_text(
    table: CodeTable, candidate: Candidate, text: Bytes, context: Context, filled: Scratch, output: Bytes
) -> tuple[int, int]:
    """Write the text's units as this candidate reads them. Return the guesses that it took, and the size."""
    (units, origins), order = filled, candidate.byte_order
    guesses = size = at = 0
    while at < len(units):
        code, width, order = read_character(table, candidate, units, at, order)
        if code == SILENT or (code == BOM and at == 0 and not context.in_address and not units[0] & BARE):
            guesses |= Guess.BOM_DROPPED
        elif context.in_address and 0 <= code < 0x80:
            size += copy(text[origins[at] : origins[at + width]], output[size:])
        elif code >= 0 and not is_illegal(context, code, units[at], width):
            size = write_utf8(code, output, size)
        else:
            guesses |= Guess.REPLACED_BYTE
            for _ in range(width if code < 0 else 1):
                size = write_utf8(SPACE if code == NUL else QUESTION_MARK, output, size)
        at += width
    return guesses, size
