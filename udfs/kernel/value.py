"""Decodes one value: finds the charset of raw bytes, then peels layers of escapes until the text is plain.

The last step is always to find the text plain, by the test that a fresh value gets. So cleaning twice equals
cleaning once.
"""

from decant.udfs.kernel.characters import read_utf8
from decant.udfs.kernel.escapes import load_bytes
from decant.udfs.kernel.layer import decode_layer, decode_raw_bytes, keep_text, merge
from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, NO_ROOM, PLAIN, REASON_BITS, Guess, Reason
from decant.udfs.kernel.shortcut import UNCLEAR, decode_clear_escapes
from decant.udfs.kernel.state import Plus, Work
from decant.udfs.kernel.syntax import NUL, PERCENT, PLUS, SPACE, Trait, is_url
from decant.udfs.native.language import Bytes, compiled, copy_bytes, inlined, observe

MAX_LAYERS = 8
GROWTH = 3  # One byte of a layer gives at most three of UTF-8, as 0x80 gives €.


@inlined
def has_room(work: Work, length: int) -> bool:
    return length <= work.text.size and work.written + GROWTH * length <= work.output.size


@inlined
def decode_value(work: Work, start: int, end: int) -> int:
    """Return the value's outcome, and append its text to the output unless it is refused."""
    if end - start > work.plan.max_bytes:
        return Reason.TOO_LONG
    if not has_room(work, end - start):
        return NO_ROOM
    work.escape, work.in_url, work.plus = PERCENT, False, work.plan.plus
    written = work.written
    if work.reads_escapes and not work.plan.encodable.size and not is_url(work, work.input, start, end):
        outcome = decode_clear_escapes(work, work.input, start, end)
        if outcome != UNCLEAR and not work.traits & Trait.NESTED:
            observe(work, start, end, written, outcome | CHANGED)
            return outcome | CHANGED
    work.written = written
    outcome = decode_unclear_value(work, start, end)
    work.written = written
    if not outcome & REASON_BITS:
        keep_text(work, 0, work.length)
    return outcome


@compiled
def decode_unclear_value(work: Work, start: int, end: int) -> int:
    """Leave the result in `work.text`."""
    take_text(work, work.input, start, end)
    outcome = make_text(work)
    if work.reads_escapes and not outcome & REASON_BITS:
        outcome = peel_layers(work, outcome)
    if outcome & REASON_BITS:
        return outcome
    if work.length > work.plan.max_bytes:
        return Reason.TOO_LONG
    if work.plan.encodable.size and not is_encodable(work):
        return Reason.UNMAPPABLE
    return outcome


@compiled
def take_text(work: Work, source: Bytes, start: int, end: int) -> None:
    table, traits = work.plan.traits, 0
    for at in range(start, end):
        traits |= table[source[at]]
    work.length, work.bare_traits = end - start, traits
    copy_bytes(source, start, work.length, work.text, 0)


@compiled
def take_output(work: Work, start: int) -> bool:
    """Make what was just written the current text, if there is room to decode that too."""
    end, work.written = work.written, start
    if not has_room(work, end - start):
        work.wanted = end - start
        return False
    take_text(work, work.output, start, end)
    return True


@compiled
def make_text(work: Work) -> int:
    """Bring the current text to valid UTF-8 without NUL."""
    traits, written = work.bare_traits, work.written
    if not traits & (Trait.BARE_HIGH | Trait.BARE_NUL):
        return PLAIN
    if work.is_text and is_utf8(work):
        if not traits & Trait.BARE_NUL:
            return PLAIN
        if not work.plan.replaces:
            return Reason.ILLEGAL_CHARACTER
        blank_out(work, NUL)
        return work.plan.utf8_charset | Guess.REPLACED_BYTE | CHANGED
    outcome = decode_raw_bytes(work)
    if outcome & REASON_BITS:
        return outcome
    if not take_output(work, written):
        return NO_ROOM
    is_repaired = outcome & (Guess.REPLACED_BYTE | Guess.BOM_DROPPED)
    return outcome | CHANGED if is_repaired or outcome & CHARSET_BITS != work.plan.utf8_charset else outcome


@compiled
def peel_layers(work: Work, outcome: int) -> int:
    written, changed = work.written, outcome & CHANGED
    for layer in range(MAX_LAYERS + 1):
        step = decode_layer(work)
        if step & REASON_BITS:
            return step
        if not step & CHARSET_BITS:
            if layer == 0 and work.plus == Plus.SPACE and not work.in_url and blank_out(work, PLUS):
                step, changed = step | work.plan.ascii_charset | Guess.PLUS_AS_SPACE, CHANGED
            return merge(work, outcome, step) | changed
        if not take_output(work, written):
            return NO_ROOM
        outcome, changed = merge(work, outcome, step | Guess.SEVERAL_LAYERS if layer else step), CHANGED
        if work.plus == Plus.SPACE:  # From here on a + may be a decoded %2B.
            work.plus = Plus.AUTO
    return Reason.TOO_MANY_LAYERS


@compiled
def blank_out(work: Work, byte: int) -> bool:
    """Turn each such byte of the text into a space, and say whether there was one."""
    found = False
    for at in range(work.length):
        if work.text[at] == byte:
            work.text[at] = SPACE
            found = True
    return found


@compiled
def is_utf8(work: Work) -> bool:
    load_bytes(work, 0, work.length, 0)
    at = code = 0
    while at < work.count and code >= 0:
        code, width = read_utf8(work.units, at, work.count)
        at += width
    return code >= 0


@compiled
def is_encodable(work: Work) -> bool:
    load_bytes(work, 0, work.length, 0)
    at = 0
    while at < work.count:
        code, width = read_utf8(work.units, at, work.count)
        if code >= work.plan.encodable.size or not work.plan.encodable[code]:
            return False
        at += width
    return True
