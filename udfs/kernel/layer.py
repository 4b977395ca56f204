"""Removes one layer of escapes from a value, part by part. Returns an outcome and the number of bytes written."""

from decant.udfs.kernel.buffers import Bytes, Scratch, copy
from decant.udfs.kernel.hooks import observe
from decant.udfs.kernel.outcomes import CHARSET_BITS, GUESS_BITS, PLAIN, REASON_BITS
from decant.udfs.kernel.stretch import decode_stretch
from decant.udfs.kernel.structure import is_url, next_url_part
from decant.udfs.kernel.syntax import BACKSLASH, PERCENT, Context, has_server_escapes, holds
from decant.udfs.kernel.tables import Rules, Tables


def merge(rules: Rules, outcome: int, step: int) -> int:
    """Join the outcomes of two layers or parts. A charset found from non-ASCII text outranks the default for ASCII."""
    charset = step & CHARSET_BITS
    if outcome & CHARSET_BITS and (charset == 0 or charset == rules.ascii_charset):
        charset = outcome & CHARSET_BITS
    return charset | (outcome | step) & GUESS_BITS


def decode_layer(
    tables: Tables, rules: Rules, text: Bytes, plus: int, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Decode \\xXX if a web server wrote any, because the server came last. Otherwise decode percent escapes."""
    outcome, size = PLAIN, 0
    for escape in (BACKSLASH, PERCENT):
        if holds(text, escape, escape) and (escape == PERCENT or has_server_escapes(text)):
            outcome, size = decode_parts(tables, rules, text, escape, plus, scratch, output)
            if outcome & (CHARSET_BITS | REASON_BITS):
                break
    return outcome, size


def decode_parts(
    tables: Tables, rules: Rules, text: Bytes, escape: int, plus: int, scratch: Scratch, output: Bytes
) -> tuple[int, int]:
    """Decode each part of a URL separately and copy what lies between them. Any other text is one part."""
    in_url, outcome = is_url(text), PLAIN
    size = done = 0
    while done < len(text):
        start, end = next_url_part(text, done, escape) if in_url else (0, len(text))
        size += copy(text[done:start], output[size:])
        if start == end:
            break
        part, context, rest = text[start:end], Context(escape, plus, in_url, end == len(text)), output[size:]
        step, written = decode_stretch(tables, rules, part, context, scratch, rest)
        observe(text, part, context, step, rest, written)
        if step & REASON_BITS:
            return step, 0
        size += written if step & CHARSET_BITS else copy(part, rest)
        outcome, done = merge(rules, outcome, step), end
    return outcome, size
