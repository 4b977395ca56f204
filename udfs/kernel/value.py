"""Decodes one value: finds the charset of raw bytes, then removes layers of escapes until the text is plain.

Decoding stops only when the text passes the test that any plain value does, so cleaning twice equals cleaning once.
Each step returns an outcome and the size of its text. With `NO_ROOM`, the size is that of the text that did not fit.
"""

from decant.udfs.charsets import NAMES
from decant.udfs.kernel.buffers import GROWTH, Bytes, Scratch, Units, as_units, copy
from decant.udfs.kernel.characters import read_utf8
from decant.udfs.kernel.hooks import observe
from decant.udfs.kernel.layer import decode_layer, merge
from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, NO_ROOM, PLAIN, REASON_BITS, Guess, Reason
from decant.udfs.kernel.shortcut import UNCLEAR, UNTIDY, decode_clear_escapes
from decant.udfs.kernel.stretch import decode_raw_bytes
from decant.udfs.kernel.structure import is_url
from decant.udfs.kernel.syntax import NUL, PERCENT, PLUS, SPACE, Context, Trait, holds
from decant.udfs.kernel.tables import BMP, Rules, Tables
from decant.udfs.options import MAX_LAYERS, MAX_VALUE_BYTES, OnIllegal, Plus

UTF8 = NAMES.index("utf-8")


def has_room(size: int, draft: Bytes, output: Bytes) -> bool:
    return size <= len(draft) and GROWTH * size <= len(output)


def decode_value(
    tables: Tables, rules: Rules, value: Bytes, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Write the value's text to the output if it changed. `draft` holds the text between steps."""
    if len(value) > MAX_VALUE_BYTES:
        return Reason.TOO_LONG, 0
    if not has_room(len(value), draft, output):
        return NO_ROOM, len(value)
    if rules.reads_escapes and not rules.has_target and not is_url(value):
        context = Context(PERCENT, rules.switches.plus, False, True)
        outcome, size = decode_clear_escapes(
            tables, rules, value, context, UNTIDY | Trait.NESTED, scratch.units, output
        )
        if outcome != UNCLEAR:
            observe(value, value, context, outcome, output, size)
            return outcome | CHANGED, size
    return decode_unclear_value(tables, rules, value, draft, scratch, output)


def decode_unclear_value(
    tables: Tables, rules: Rules, value: Bytes, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    outcome, size = make_text(tables, rules, value, draft, scratch, output)
    if rules.reads_escapes and not outcome & REASON_BITS:
        outcome, size = peel_layers(tables, rules, outcome, size, draft, scratch, output)
    if outcome & REASON_BITS:
        return outcome, size
    if size > MAX_VALUE_BYTES:
        return Reason.TOO_LONG, 0
    if rules.has_target and not is_encodable(rules, as_units(draft[:size], 0, scratch.units)):
        return Reason.UNMAPPABLE, 0
    return outcome, copy(draft[:size], output)


def make_text(
    tables: Tables, rules: Rules, value: Bytes, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Put the value into the draft as valid UTF-8 without NUL."""
    traits = Trait.BARE_HIGH * holds(value, 0x80, 0xFF) | Trait.BARE_NUL * holds(value, NUL, NUL)
    if not traits or (rules.is_text and is_utf8(as_units(value, 0, scratch.units))):
        size = copy(value, draft)
        if not traits & Trait.BARE_NUL:
            return PLAIN, size
        if rules.switches.on_illegal != OnIllegal.REPLACE:
            return Reason.ILLEGAL_CHARACTER, 0
        blank_out(NUL, draft[:size])
        return UTF8 | Guess.REPLACED_BYTE | CHANGED, size
    outcome, size = decode_raw_bytes(tables, rules, value, traits, scratch, output)
    if outcome & REASON_BITS:
        return outcome, 0
    if not has_room(size, draft, output):
        return NO_ROOM, size
    is_changed = outcome & (Guess.REPLACED_BYTE | Guess.BOM_DROPPED) != 0 or outcome & CHARSET_BITS != UTF8
    return (outcome | CHANGED if is_changed else outcome), copy(output[:size], draft)


def peel_layers(
    tables: Tables, rules: Rules, outcome: int, size: int, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Decode the first `size` bytes of the draft again and again, and leave the plain text there."""
    plus, changed = rules.switches.plus, outcome & CHANGED
    for layer in range(MAX_LAYERS + 1):
        text = draft[:size]
        step, written = decode_layer(tables, rules, text, plus, scratch, output)
        if step & REASON_BITS:
            return step, 0
        if not step & CHARSET_BITS:
            if plus == Plus.SPACE and not is_url(text) and blank_out(PLUS, text):
                step, changed = step | rules.ascii_charset | Guess.PLUS_AS_SPACE, CHANGED
            return merge(rules, outcome, step) | changed, size
        if not has_room(written, draft, output):
            return NO_ROOM, written
        size = copy(output[:written], draft)
        outcome, changed = merge(rules, outcome, step | Guess.SEVERAL_LAYERS if layer else step), CHANGED
        if plus == Plus.SPACE:  # From here on, a + may be a decoded %2B.
            plus = Plus.AUTO
    return Reason.TOO_MANY_LAYERS, 0


def blank_out(byte: int, draft: Bytes) -> bool:
    """Turn each such byte into a space, and say whether there was one."""
    found = False
    for at in range(len(draft)):
        if draft[at] == byte:
            draft[at] = SPACE
            found = True
    return found


def is_utf8(units: Units) -> bool:
    at = code = 0
    while at < len(units) and code >= 0:
        code, width = read_utf8(units, at)
        at += width
    return code >= 0


def is_encodable(rules: Rules, units: Units) -> bool:
    at = 0
    while at < len(units):
        code, width = read_utf8(units, at)
        if code >= BMP or not rules.encodable[code]:
            return False
        at += width
    return True
