"""Removes layers of escapes until the text is plain. Each string of JSON is peeled as a value of its own.

Peeling stops only when the text passes the test that any plain value does, so cleaning twice equals cleaning once.
Each function returns an outcome and the size of its text. With `NO_ROOM`, the size is the room that is needed.
"""

from typing import NamedTuple

from decant.udfs.kernel.buffers import GROWTH, Bytes, Scratch, copy, has_room
from decant.udfs.kernel.hooks import Seen, observe
from decant.udfs.kernel.json_text import ESCAPE_GROWTH, escape_string, next_string, unescape_string
from decant.udfs.kernel.layer import decode_layer, merge
from decant.udfs.kernel.mending import may_need_repair, mend
from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, NO_ROOM, PLAIN, REASON_BITS, Guess, Reason
from decant.udfs.kernel.structure import Shape, shape_of
from decant.udfs.kernel.syntax import BACKSLASH, PERCENT, PLUS, Trait, blank_out, holds
from decant.udfs.kernel.tables import Rules, Tables
from decant.udfs.options import MAX_JSON_IN_JSON, MAX_VALUE_BYTES, OnIllegal, Plus, Splitting

MOST_REPAIRS = 8  # Steps beyond the layers. Each shortens the text, but a hostile one could ask for very many.


class Peeling(NamedTuple):
    """How far the work on a value has come."""

    layers: int  # How many more may be removed.
    documents: int  # How many JSON documents lie around the text.
    plus: int
    is_field: bool  # The text was cut out of an address, whose layer is removed whatever the text looks like.
    is_open: bool  # Whether bare text may be repaired: it came out of escapes, or the user asked for all.


def peel_layers(
    tables: Tables, rules: Rules, state: Peeling, outcome: int, size: int, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Decode the first `size` bytes of the draft again and again, and leave the plain text there."""
    layers, documents, plus, is_field, is_open = state
    for _ in range(layers + MOST_REPAIRS):
        text, is_peeled = draft[:size], layers < state.layers
        has_escapes = holds(text, PERCENT, PERCENT) or holds(text, BACKSLASH, BACKSLASH) or plus == Plus.SPACE
        if not has_escapes and not (is_open and may_need_repair(tables, rules, text, is_peeled, scratch.units)):
            return outcome, size
        is_one_text = is_field or rules.switches.structure == Splitting.NONE
        shape = Shape.TEXT if is_one_text else shape_of(text, False, scratch.units)
        if shape >= Shape.JSON:
            inner = Peeling(layers, documents + 1, plus, False, is_open)
            step, written = peel_strings(tables, rules, inner, size, draft, scratch, output)
        else:
            current = Peeling(layers, documents, plus, is_field, is_open)
            step, written, layers = take_step(tables, rules, current, shape, text, scratch, output)
        if step & REASON_BITS:
            return step, written
        if not step & CHARSET_BITS:
            return merge(rules, outcome, step), size
        if layers < 0 or shape == Shape.DEEP_JSON:
            return Reason.TOO_MANY_LAYERS, 0
        if not has_room(written, draft, output):
            return NO_ROOM, written
        is_second = state.layers - layers + (shape == Shape.JSON) > 1
        outcome = merge(rules, outcome, step) | CHANGED | Guess.SEVERAL_LAYERS * is_second
        size, is_field, is_open = (
            copy(output[:written], draft),
            False,
            is_open or (shape == Shape.TEXT and layers < state.layers),
        )
        if shape == Shape.JSON:  # Its strings are plain now.
            return outcome, size
        if plus == Plus.SPACE:  # From here on, a + may be a decoded %2B.
            plus = Plus.AUTO
    return Reason.TOO_MANY_LAYERS, 0


def take_step(
    tables: Tables, rules: Rules, state: Peeling, shape: int, text: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int, int]:
    """Remove a layer from a text or an address, or else repair it. Also returns how many layers may still go."""
    deepest = state.layers if rules.keeps_deeper_layers else MAX_VALUE_BYTES
    outcome = size = 0
    if deepest:
        outcome, size = decode_layer(tables, rules, text, shape, state.plus, deepest, scratch, output)
    if outcome & (CHARSET_BITS | REASON_BITS):
        return outcome, size, state.layers - 1
    if deepest and state.plus == Plus.SPACE and shape == Shape.TEXT and blank_out(PLUS, output[: copy(text, output)]):
        return outcome | rules.ascii_charset | Guess.PLUS_AS_SPACE, len(text), state.layers
    if rules.switches.repair:
        step, size = mend(tables, rules, text, shape != Shape.TEXT, deepest, state.is_open, scratch, output)
        outcome = step if step & REASON_BITS else outcome | step
    return outcome, size, state.layers


def peel_strings(
    tables: Tables, rules: Rules, state: Peeling, size: int, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Write the JSON at the start of the draft with its strings decoded. The rest of the draft holds each in turn."""
    text, outcome, written, done = draft[:size], PLAIN, 0, 0
    if state.documents > MAX_JSON_IN_JSON:
        return (Reason.TOO_MANY_LAYERS if holds(text, PERCENT, PERCENT) else PLAIN), 0
    triggers = Trait.ESCAPING if state.plus == Plus.SPACE else Trait.BARE_PERCENT | Trait.BARE_BACKSLASH
    triggers |= Trait.BARE_HIGH | Trait.BEFORE_FIELD if state.is_open else 0
    start, end, traits = next_string(text, 0)
    while start < size:
        if traits & triggers:
            place = written + start - done
            observe(Seen.STRING, text, start)
            step, length = peel_string(tables, rules, state, text[start:end], draft[size:], scratch, output[place:])
            observe(Seen.STRING_END)
            if step & REASON_BITS:
                return step, size + place + length
            if step & CHANGED:
                if place + length + size - end > len(output):
                    return NO_ROOM, place + length + size
                copy(text[done:start], output[written:])
                written, done = place + length, end
            outcome = merge(rules, outcome, step)
        start, end, traits = next_string(text, end + 1)
    return outcome, written + copy(text[done:], output[written:])


def peel_string(
    tables: Tables, rules: Rules, state: Peeling, string: Bytes, draft: Bytes, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Write the string, without its quotes, to the output if it changed."""
    if not has_room(len(string), draft, output):
        return NO_ROOM, len(string)
    size, is_damaged = unescape_string(string, False, draft)
    outcome, size = peel_layers(tables, rules, state, PLAIN, size, draft, scratch, output)
    if not outcome & CHANGED:
        return outcome, size
    if is_damaged and rules.switches.on_illegal != OnIllegal.REPLACE:
        return Reason.ILLEGAL_CHARACTER, 0
    if ESCAPE_GROWTH * size > len(output):
        return NO_ROOM, ESCAPE_GROWTH // GROWTH * size
    return outcome | Guess.REPLACED_BYTE * is_damaged, escape_string(draft[:size], output)
