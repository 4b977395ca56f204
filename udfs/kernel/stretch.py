"""Decodes one stretch of text in one charset: unescape it, judge the bytes, write the winner's text.

Each `decode_` function returns an outcome and the number of bytes that it wrote. An outcome with no charset and no
reason means that there was nothing to decode.
"""

from decant.udfs.kernel import weights
from decant.udfs.kernel.buffers import BARE, UNICODE, Bytes, Scratch, as_units, copy
from decant.udfs.kernel.characters import BOM, SILENT, is_illegal, read_character, write_utf8
from decant.udfs.kernel.escapes import as_written, unescape
from decant.udfs.kernel.hooks import Seen, observe
from decant.udfs.kernel.judgement import Verdict, favour_file_charset, judge
from decant.udfs.kernel.misreading import join_surrogate_pairs, may_be_garbled
from decant.udfs.kernel.outcomes import CHARSET_BITS, GUESS_BITS, PLAIN, REASON_BITS, Guess, Reason
from decant.udfs.kernel.plausibility import UNLIMITED, score
from decant.udfs.kernel.repair import repair
from decant.udfs.kernel.shortcut import UNCLEAR, UNTIDY, UNTIDY_ASCII, decode_clear_escapes, decode_clear_units
from decant.udfs.kernel.syntax import NUL, PERCENT, QUESTION_MARK, RAW, SPACE, Context, Trait, plus_is_space
from decant.udfs.kernel.tables import Candidate, CodeTable, Rules, Tables
from decant.udfs.options import OnIllegal, Repair, TieBreak

SIGNS_OF_DOUBT = UNTIDY | UNTIDY_ASCII | Trait.CUT_ESCAPE


def decode_raw_bytes(
    tables: Tables, rules: Rules, text: Bytes, bare_traits: int, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    context, traits = Context(RAW, 0, False, True, 1), Trait.HIGH if bare_traits & Trait.BARE_HIGH else 0
    units = as_units(text, 0, scratch.units)
    outcome, size = decode_clear_units(tables, rules, units, traits, output)
    if outcome == UNCLEAR or bare_traits & Trait.BARE_NUL:
        # The origins are not used, since raw bytes are no address.
        verdict, count = weigh(tables, rules, context, traits, rules.switches.tie_break, len(units), scratch)
        if rules.file_charset and rules.switches.tie_break != TieBreak.ORDER and not verdict.outcome & Guess.REPAIRED:
            verdict = favour_file_charset(tables, rules, units[:count], context, verdict)
        outcome, size = conclude(tables, rules, text, context, verdict, count, scratch, output)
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
    verdict, count = weigh(tables, rules, context, traits, TieBreak.PLAUSIBILITY, count, scratch)
    if may_be_coincidence(traits):
        plain = score(tables, rules.as_written, as_written(text, context, scratch.spare), context, UNLIMITED)
        # The %25 of "10%25de" is a sound escape, so a lone one under it is no reason to refuse an address.
        is_damaged = verdict.outcome & REASON_BITS or traits & (Trait.MALFORMED | Trait.CUT_ESCAPE)
        is_literal = context.depth > 1 and not traits & Trait.HIGH_RUN and is_damaged != 0
        if is_literal or plain.cost + weights.COINCIDENCE <= verdict.cost + oddness:
            return Guess.ESCAPE_KEPT_AS_TEXT, 0
    if rules.switches.tie_break == TieBreak.ORDER:
        count, _, _ = unescape(text, context, scratch)
        verdict, count = weigh(tables, rules, context, traits, TieBreak.ORDER, count, scratch)
    if traits & Trait.MALFORMED:
        return Reason.MALFORMED_ESCAPE, 0
    if traits & Trait.CUT_ESCAPE and rules.switches.on_illegal != OnIllegal.REPLACE:
        return Reason.TRUNCATED, 0
    outcome, size = conclude(tables, rules, text, context, verdict, count, scratch, output)
    if outcome & REASON_BITS:
        return outcome, 0
    if traits & Trait.CUT_ESCAPE:
        outcome, size = outcome | Guess.REPLACED_BYTE, write_utf8(QUESTION_MARK, output, size)
    if plus_is_space(context, traits):
        outcome |= Guess.PLUS_AS_SPACE
    return outcome, size


def weigh(
    tables: Tables, rules: Rules, context: Context, traits: int, tie_break: int, count: int, scratch: Scratch
) -> tuple[Verdict, int]:
    """Judge the first `count` units. A repair changes them, so their number is returned too."""
    joined = join_surrogate_pairs(count, scratch) if rules.switches.repair else count
    units = scratch.units[:joined]
    verdict = judge(tables, rules, units, context, traits, tie_break)
    if joined < count and not verdict.outcome & REASON_BITS:
        verdict = Verdict(verdict.outcome | Guess.REPAIRED, verdict.winner, verdict.cost)
    may_repair = rules.switches.repair >= (Repair.ALL if context.escape == RAW else Repair.DECODED)
    if (
        may_repair
        and traits & (Trait.HIGH | Trait.BARE_HIGH * (not context.in_address))
        and may_be_garbled(tables.misreadings, units)
    ):
        return repair(tables, rules, context, verdict, joined, scratch)
    return verdict, joined


def may_be_coincidence(traits: int) -> bool:
    """Whether plain text might have spelt these escapes by chance."""
    if traits & Trait.UNICODE_ESCAPE or not traits & Trait.BARE:
        return False
    return traits & SIGNS_OF_DOUBT != 0 or (traits & Trait.HIGH != 0 and not traits & Trait.HIGH_RUN)


def conclude(
    tables: Tables,
    rules: Rules,
    text: Bytes,
    context: Context,
    verdict: Verdict,
    count: int,
    scratch: Scratch,
    output: Bytes,
) -> tuple[int, int]:
    """Write the winner's text, unless the verdict refuses the value for a reason that on_illegal does not lift."""
    reason = verdict.outcome & REASON_BITS
    if reason in (Reason.UNLISTED_CHARSET, Reason.AMBIGUOUS, Reason.LOST_TEXT):
        return verdict.outcome, 0
    if reason and rules.switches.on_illegal != OnIllegal.REPLACE:
        return reason, 0
    winner = rules.candidates[verdict.winner]
    guesses, size = write_text(tables.charsets[winner.table], winner, text, context, count, scratch, output)
    return verdict.outcome & (CHARSET_BITS | GUESS_BITS) | guesses, size


def write_text(
    table: CodeTable, candidate: Candidate, text: Bytes, context: Context, count: int, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Write the text's units as this candidate reads them. Return the guesses that it took, and the size."""
    units, origins, order = scratch.units[:count], scratch.origins, candidate.byte_order
    guesses = size = at = 0
    while at < len(units):
        code, width, order = read_character(table, candidate, units, at, order)
        if code == SILENT or (code == BOM and at == 0 and not context.in_address and not units[0] & BARE):
            guesses |= Guess.BOM_DROPPED
        elif context.in_address and 0 <= code < 0x80 and not units[at] & UNICODE:
            size += copy(text[origins[at] : origins[at + width]], output[size:])
        elif code >= 0 and not is_illegal(context, code, units[at], width):
            size = write_utf8(code, output, size)
        else:
            guesses |= Guess.REPLACED_BYTE
            for _ in range(width if code < 0 else 1):
                size = write_utf8(SPACE if code == NUL else QUESTION_MARK, output, size)
        at += width
    return guesses, size
