"""Decodes one layer of the current text into the output.

Each function returns an outcome. One without a charset or a reason means that there was nothing to decode.
"""

from decant.udfs.kernel import weights
from decant.udfs.kernel.characters import BARE, BOM, SILENT, UNICODE, is_illegal, read_character, write_utf8
from decant.udfs.kernel.escapes import load_bytes, unescape
from decant.udfs.kernel.judgement import first_fit, judge
from decant.udfs.kernel.outcomes import CHARSET_BITS, GUESS_BITS, PLAIN, REASON_BITS, Guess, Reason
from decant.udfs.kernel.plausibility import UNLIMITED, read
from decant.udfs.kernel.shortcut import UNCLEAR, UNTIDY, UNTIDY_ASCII, decode_clear_escapes, decode_clear_units
from decant.udfs.kernel.state import Work
from decant.udfs.kernel.syntax import (
    BACKSLASH,
    NUL,
    PERCENT,
    QUESTION_MARK,
    RAW,
    SPACE,
    Trait,
    has_server_escapes,
    is_url,
    plus_is_space,
)
from decant.udfs.native.language import compiled, copy_bytes, observe

SIGNS_OF_DOUBT = UNTIDY | UNTIDY_ASCII | Trait.CUT_ESCAPE


@compiled
def merge(work: Work, outcome: int, step: int) -> int:
    """Join the outcomes of two layers or parts. A charset that took finding outranks the one that ASCII gets."""
    charset = step & CHARSET_BITS
    if outcome & CHARSET_BITS and (charset == 0 or charset == work.plan.ascii_charset):
        charset = outcome & CHARSET_BITS
    return charset | (outcome | step) & GUESS_BITS


@compiled
def decode_raw_bytes(work: Work) -> int:
    work.escape, work.in_url, written = RAW, False, work.written
    work.traits = Trait.HIGH if work.bare_traits & Trait.BARE_HIGH else 0
    load_bytes(work, 0, work.length, 0)
    outcome = UNCLEAR if work.bare_traits & Trait.BARE_NUL else decode_clear_units(work)
    if outcome == UNCLEAR:
        outcome = conclude(work, first_fit(work) if work.plan.by_order else judge(work)[0])
    observe(work, 0, work.length, written, outcome)
    return outcome


@compiled
def decode_layer(work: Work) -> int:
    """Peel \\xXX if a server wrote any, since it came last, and otherwise percent escapes."""
    traits, written, outcome = work.bare_traits, work.written, PLAIN
    work.in_url = is_url(work, work.text, 0, work.length)
    work.escape = BACKSLASH
    if traits & Trait.BARE_BACKSLASH and has_server_escapes(work):
        outcome = decode_escapes(work)
    if traits & Trait.BARE_PERCENT and not outcome & (CHARSET_BITS | REASON_BITS):
        work.escape, work.written = PERCENT, written
        outcome = decode_escapes(work)
    return outcome


@compiled
def decode_escapes(work: Work) -> int:
    return decode_url(work) if work.in_url else decode_stretch(work, 0, work.length)


@compiled
def decode_url(work: Work) -> int:
    """Decode each part between delimiters by itself, because a path and a query often differ in charset."""
    text, table, escape, length = work.text, work.plan.traits, work.escape, work.length
    outcome, copied, at = PLAIN, 0, 0
    while at < length:
        if text[at] != escape:
            at += 1
            continue
        start = at
        while start > copied and not table[text[start - 1]] & Trait.URL_DELIMITER:
            start -= 1
        while at < length and not table[text[at]] & Trait.URL_DELIMITER:
            at += 1
        keep_text(work, copied, start)
        step = decode_stretch(work, start, at)
        if step & REASON_BITS:
            return step
        outcome = merge(work, outcome, step)
        copied = at if step & CHARSET_BITS else start
    keep_text(work, copied, length)
    return outcome


@compiled
def keep_text(work: Work, start: int, end: int) -> None:
    copy_bytes(work.text, start, end - start, work.output, work.written)
    work.written += end - start


@compiled
def decode_stretch(work: Work, start: int, end: int) -> int:
    written = work.written
    outcome = decode_clear_escapes(work, work.text, start, end) if work.escape == PERCENT else UNCLEAR
    if outcome == UNCLEAR:
        outcome = decode_unclear_stretch(work, start, end)
    observe(work, start, end, written, outcome)
    return outcome


@compiled
def decode_unclear_stretch(work: Work, start: int, end: int) -> int:
    unescape(work, start, end)
    if not work.traits & (Trait.HIGH if work.in_url else Trait.ESCAPE):
        return PLAIN
    outcome, cost = judge(work)
    if may_be_coincidence(work.traits):
        if cost_as_written(work, start, end) + weights.COINCIDENCE <= cost + work.oddness:
            return Guess.ESCAPE_KEPT_AS_TEXT
        unescape(work, start, end)
    if work.plan.by_order:
        outcome = first_fit(work)
    if work.traits & Trait.MALFORMED:
        return Reason.MALFORMED_ESCAPE
    if work.traits & Trait.CUT_ESCAPE and not work.plan.replaces:
        return Reason.TRUNCATED
    outcome = conclude(work, outcome)
    if outcome & REASON_BITS:
        return outcome
    if plus_is_space(work, work.traits):
        outcome |= Guess.PLUS_AS_SPACE
    return outcome | Guess.SEVERAL_LAYERS if work.traits & Trait.ENCODED_TWICE else outcome


@compiled
def may_be_coincidence(traits: int) -> bool:
    """Whether plain text might have spelt these escapes by chance."""
    if traits & Trait.UNICODE_ESCAPE or not traits & Trait.BARE:
        return False
    return traits & SIGNS_OF_DOUBT != 0 or (traits & Trait.HIGH != 0 and not traits & Trait.HIGH_RUN)


@compiled
def cost_as_written(work: Work, start: int, end: int) -> int:
    load_bytes(work, start, end, BARE | UNICODE)
    read(work, work.plan.as_written, UNLIMITED)
    return work.reading.cost


@compiled
def conclude(work: Work, outcome: int) -> int:
    """Write the winning reading, unless the outcome refuses it for a reason that may not be repaired."""
    reason = outcome & REASON_BITS
    if reason == Reason.UNLISTED_CHARSET or reason == Reason.AMBIGUOUS:
        return outcome
    if reason and not work.plan.replaces:
        return reason
    return outcome & (CHARSET_BITS | GUESS_BITS) | write_winner(work)


@compiled
def write_winner(work: Work) -> int:
    """Write the units as the winner reads them, and return the repairs that this took."""
    candidate = work.plan.candidates[work.winner]
    work.byte_order = candidate.byte_order
    repairs, at = 0, 0
    while at < work.count:
        code, width = read_character(work, candidate, at)
        if code == SILENT or (code == BOM and at == 0 and not work.in_url and not work.units[0] & BARE):
            repairs |= Guess.BOM_DROPPED
        elif work.in_url and 0 <= code < 0x80:
            keep_text(work, work.origins[at], work.origins[at + width])
        elif code >= 0 and not is_illegal(work, code, at, width):
            work.written = write_utf8(code, work.output, work.written)
        else:
            repairs |= write_repeated(work, SPACE if code == NUL else QUESTION_MARK, width if code < 0 else 1)
        at += width
    return repairs | write_repeated(work, QUESTION_MARK, 1) if work.traits & Trait.CUT_ESCAPE else repairs


@compiled
def write_repeated(work: Work, replacement: int, count: int) -> int:
    for place in range(count):
        work.output[work.written + place] = replacement
    work.written += count
    return Guess.REPLACED_BYTE
