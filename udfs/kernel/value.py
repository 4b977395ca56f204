"""Decodes one value: finds its parameter if one is wanted, finds the charset of raw bytes, then peels the escapes.

Each step returns an outcome and the size of its text. With `NO_ROOM`, the size is that of the text that did not fit.
"""

from decant.udfs.charsets import NAMES
from decant.udfs.kernel.addresses import NOWHERE
from decant.udfs.kernel.buffers import Bytes, Scratch, Units, as_units, copy, has_room
from decant.udfs.kernel.characters import is_utf8, read_utf8
from decant.udfs.kernel.clear_repairs import repair_clear_text
from decant.udfs.kernel.hooks import Seen, inlined, observe
from decant.udfs.kernel.json_text import NOT_JSON, json_depth
from decant.udfs.kernel.layer import decode_layer, merge
from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, NO_ROOM, NULL, PLAIN, REASON_BITS, Guess, Reason
from decant.udfs.kernel.parameters import find_parameter, may_hide_fields, string_with_parameter
from decant.udfs.kernel.peeling import Peeling, peel_layers
from decant.udfs.kernel.shortcut import UNCLEAR, UNTIDY, decode_clear_escapes
from decant.udfs.kernel.stretch import decode_raw_bytes
from decant.udfs.kernel.structure import Shape, shape_of
from decant.udfs.kernel.syntax import NUL, PERCENT, Context, Trait, blank_out, has_server_escapes, holds
from decant.udfs.kernel.tables import BMP, Rules, Tables
from decant.udfs.options import MAX_VALUE_BYTES, OnIllegal, Plus, Repair

NOT_ONE_LAYER = UNTIDY | Trait.NESTED | Trait.STRUCTURAL
UTF8 = NAMES.index("utf-8")


@inlined
def decode_value(
    tables: Tables, rules: Rules, value: Bytes, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Write the value's text to the output if it changed. `draft` holds the text between steps."""
    if len(value) > MAX_VALUE_BYTES:
        return Reason.TOO_LONG, 0
    if not has_room(len(value), draft, output):
        return NO_ROOM, len(value)
    if rules.parameters[0]:
        return decode_parameter(tables, rules, value, draft, scratch, output)
    if rules.reads_escapes and not rules.has_target:
        context = Context(PERCENT, rules.switches.plus, False, True, 1)
        outcome, size = decode_clear_escapes(tables, rules, value, context, NOT_ONE_LAYER, scratch.units, output)
        if outcome != UNCLEAR:
            observe(Seen.STRETCH, value, 0, len(value), context, outcome, output[:size])
            return outcome | CHANGED, size
        if rules.switches.repair == Repair.ALL and rules.is_text:
            outcome, size = repair_clear_text(tables, rules, value, scratch, output)
            if outcome != UNCLEAR:
                return outcome, size
    state = Peeling(rules.layers, 0, rules.switches.plus, False, rules.switches.repair == Repair.ALL)
    return decode_unclear_value(tables, rules, value, state, draft, scratch, output)


def decode_parameter(
    tables: Tables, rules: Rules, value: Bytes, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Decode only the wanted parameter, so that damage elsewhere in the address does no harm."""
    text, outer, layers = value, PLAIN, rules.layers
    while layers and (may_hide_fields(text) or is_quoted_by_server(text, scratch.units)):
        step, size = decode_layer(tables, rules, text, Shape.TEXT, rules.switches.plus, 1, scratch, output)
        if step & REASON_BITS:
            return step, 0
        if not step & CHARSET_BITS:
            break
        if not has_room(size, draft, output):
            return NO_ROOM, size
        text, outer, layers = draft[: copy(output[:size], draft)], merge(rules, outer, step), layers - 1
    if json_depth(text, scratch.units) != NOT_JSON:
        text = draft[: copy(output[: string_with_parameter(rules, text, output)], draft)]
    start, end = find_parameter(rules, text)
    if start == NOWHERE:
        return (NULL if layers or rules.keeps_deeper_layers or not may_hide_fields(text) else Reason.TOO_MANY_LAYERS), 0
    observe(Seen.PARAMETER, text, start)
    state = Peeling(
        layers,
        0,
        Plus.KEEP if rules.switches.plus == Plus.KEEP else Plus.SPACE,
        True,
        outer != PLAIN or rules.switches.repair == Repair.ALL,
    )
    outcome, size = decode_unclear_value(tables, rules, text[start:end], state, draft, scratch, output)
    return (outcome if outcome & REASON_BITS else merge(rules, outer, outcome) | CHANGED), size


def is_quoted_by_server(text: Bytes, spare: Units) -> bool:
    return has_server_escapes(text) and shape_of(text, True, spare) == Shape.ADDRESS_IN_TEXT


def decode_unclear_value(
    tables: Tables, rules: Rules, value: Bytes, state: Peeling, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    outcome, size = make_text(tables, rules, value, draft, scratch, output)
    if rules.reads_escapes and not outcome & REASON_BITS:
        outcome, size = peel_layers(tables, rules, state, outcome, size, draft, scratch, output)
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
    is_changed = (
        outcome & (Guess.REPLACED_BYTE | Guess.BOM_DROPPED | Guess.REPAIRED) != 0 or outcome & CHARSET_BITS != UTF8
    )
    return (outcome | CHANGED if is_changed else outcome), copy(output[:size], draft)


def is_encodable(rules: Rules, units: Units) -> bool:
    at = 0
    while at < len(units):
        code, width = read_utf8(units, at)
        if code >= BMP or not rules.encodable[code]:
            return False
        at += width
    return True
