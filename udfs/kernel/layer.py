"""Removes one layer of escapes from a text or an address. Returns an outcome and the number of bytes written."""

from decant.udfs.kernel.addresses import next_part
from decant.udfs.kernel.buffers import Bytes, Scratch, copy
from decant.udfs.kernel.hooks import Seen, observe
from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, GUESS_BITS, PLAIN, REASON_BITS, Guess
from decant.udfs.kernel.stretch import decode_stretch
from decant.udfs.kernel.structure import Shape
from decant.udfs.kernel.syntax import BACKSLASH, PERCENT, Context, has_server_escapes, holds
from decant.udfs.kernel.tables import Rules, Tables


def merge(rules: Rules, outcome: int, step: int) -> int:
    """Join the outcomes of two layers or parts. A charset found from non-ASCII text outranks the default for ASCII."""
    charset = step & CHARSET_BITS
    if outcome & CHARSET_BITS and (charset == 0 or charset == rules.ascii_charset):
        charset = outcome & CHARSET_BITS
    return charset | (outcome | step) & GUESS_BITS | outcome & CHANGED


def decode_layer(
    tables: Tables, rules: Rules, text: Bytes, shape: int, plus: int, deepest: int, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Decode \\xXX if a web server wrote any, because the server came last. Otherwise decode percent escapes."""
    outcome, size = PLAIN, 0
    for escape in (BACKSLASH, PERCENT):
        if holds(text, escape, escape) and (escape == PERCENT or has_server_escapes(text)):
            # A server escapes the quotes around an address too, and those are no part of it.
            in_address = shape == Shape.ADDRESS or (shape == Shape.ADDRESS_IN_TEXT and escape == PERCENT)
            context = Context(escape, plus, in_address, True, deepest if in_address else 1)
            outcome, size = decode_parts(tables, rules, text, context, scratch, output)
            if outcome & (CHARSET_BITS | REASON_BITS):
                break
    return outcome, size


def decode_parts(
    tables: Tables, rules: Rules, text: Bytes, whole: Context, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Decode each part of an address separately and copy what lies between them. Any other text is one part."""
    outcome, size, done = PLAIN, 0, 0
    while done < len(text):
        start, end, depth = next_part(text, done, whole.escape, whole.depth) if whole.in_address else (0, len(text), 1)
        size += copy(text[done:start], output[size:])
        if start == end:
            break
        part, rest = text[start:end], output[size:]
        context = Context(whole.escape, whole.plus, whole.in_address, end == len(text), depth)
        step, written = decode_stretch(tables, rules, part, context, scratch, rest)
        observe(Seen.STRETCH, text, start, end, context, step, rest[:written])
        if step & REASON_BITS:
            return step, 0
        if step & CHARSET_BITS and depth > 1:
            step |= Guess.SEVERAL_LAYERS
        size += written if step & CHARSET_BITS else copy(part, rest)
        outcome, done = merge(rules, outcome, step), end
    return outcome, size
