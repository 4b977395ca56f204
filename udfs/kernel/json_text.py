"""Checks JSON, finds its strings, and unescapes and escapes them.

Logs hold JSON that a strict parser would refuse, so these are allowed: a byte-order mark, NaN and Infinity,
control characters in strings, and nginx's \\xXX.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from decant.udfs.kernel.buffers import Bytes, Units
from decant.udfs.kernel.characters import is_surrogate, join_surrogates, write_utf8
from decant.udfs.kernel.syntax import (
    BACKSLASH,
    COLON,
    DOT,
    LOWER_U,
    LOWER_X,
    PLUS,
    QUESTION_MARK,
    QUOTE,
    SPACE,
    TRAITS,
    Trait,
    byte_at,
    hex_pair,
    traits_at,
)

NOT_JSON = -1
OPEN_ARRAY, OPEN_OBJECT, COMMA, MINUS, ZERO, LOWER_E = b"[{,-0e"
TO_CLOSER = ord("]") - OPEN_ARRAY  # The same for braces.
TO_LOWER = 0x20
UTF8_BOM = 0xEFBBBF
WORDS: Any = np.frombuffer(b"true\0false\0null\0NaN\0Infinity\0-Infinity\0\0", np.uint8)
HEX_DIGITS: Any = np.frombuffer(b"0123456789abcdef", np.uint8)
_SHORT_ESCAPES = dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True))
UNESCAPED: Any = np.array([_SHORT_ESCAPES.get(letter, 0) for letter in range(256)], np.int64)
LETTERS: Any = np.array([{v: k for k, v in _SHORT_ESCAPES.items()}.get(byte, 0) for byte in range(256)], np.int64)
ESCAPE_GROWTH = 6  # A control character takes this many bytes as \u0001.


class Due(IntEnum):
    """What may come next."""

    VALUE = 0
    KEY = 1
    COLON = 2
    COMMA = 3


def json_depth(text: Bytes, closers: Units) -> int:
    """How deep the text nests if it is one object or array, or else NOT_JSON."""
    has_mark = byte_at(text, 0) << 16 | byte_at(text, 1) << 8 | byte_at(text, 2) == UTF8_BOM
    at = skip_blanks(text, 3 * has_mark)
    if byte_at(text, at) != OPEN_ARRAY and byte_at(text, at) != OPEN_OBJECT:
        return NOT_JSON
    due, may_close, depth, deepest = Due.VALUE, False, 0, 0
    while at < len(text):
        byte, end = text[at], at + 1
        if may_close and byte == closers[depth - 1]:
            due, depth = Due.COMMA, depth - 1
            if not depth:
                return deepest if skip_blanks(text, end) == len(text) else NOT_JSON
        elif due == Due.COMMA and byte == COMMA:
            due, may_close = (Due.KEY if closers[depth - 1] == OPEN_OBJECT + TO_CLOSER else Due.VALUE), False
        elif due == Due.COLON and byte == COLON:
            due = Due.VALUE
        elif due == Due.KEY and byte == QUOTE:
            due, may_close, end = Due.COLON, False, string_end(text, at)[0]
        elif due != Due.VALUE:
            return NOT_JSON
        elif byte in (OPEN_ARRAY, OPEN_OBJECT):
            closers[depth], depth, deepest = byte + TO_CLOSER, depth + 1, max(deepest, depth + 1)
            due, may_close = (Due.KEY if byte == OPEN_OBJECT else Due.VALUE), True
        else:
            due, may_close = Due.COMMA, True
            end = string_end(text, at)[0] if byte == QUOTE else max(number_end(text, at), word_end(text, at))
        if end == NOT_JSON:
            return NOT_JSON
        at = skip_blanks(text, end)
    return NOT_JSON


def next_string(text: Bytes, at: int) -> tuple[int, int, int]:
    """In valid JSON, the start, end and traits of the next string that is no key, or else the end of the text."""
    while at < len(text):
        if text[at] == QUOTE:
            end, traits = string_end(text, at)
            if byte_at(text, skip_blanks(text, end)) != COLON:
                return at + 1, end - 1, traits
            at = end
        at += 1
    return len(text), len(text), 0


def skip_blanks(text: Bytes, at: int) -> int:
    while traits_at(text, at) & Trait.BLANK:
        at += 1
    return at


def string_end(text: Bytes, quote: int) -> tuple[int, int]:
    """Just after the closing quote, or NOT_JSON; and the traits of the bytes between the quotes."""
    at, traits = quote + 1, 0
    while at < len(text):
        byte = text[at]
        if byte == QUOTE:
            return at + 1, traits
        traits |= TRAITS[byte]
        if byte == BACKSLASH:
            if read_escape(text, at)[0] < 0:
                break
            at += 1
        at += 1
    return NOT_JSON, 0


def read_escape(text: Bytes, at: int) -> tuple[int, int]:
    """The UTF-16 code that the escape here spells, or a negative number, and its width. \\xXX stands for itself."""
    letter = byte_at(text, at + 1) if byte_at(text, at) == BACKSLASH else 0
    if letter == LOWER_U:
        return hex_pair(text, at + 2) << 8 | hex_pair(text, at + 4), 6
    if letter == LOWER_X and hex_pair(text, at + 2) >= 0:
        return BACKSLASH, 1
    return UNESCAPED[letter] or NOT_JSON, 2


def number_end(text: Bytes, at: int) -> int:
    at += text[at] == MINUS
    at = at + 1 if byte_at(text, at) == ZERO else digits_end(text, at)
    if byte_at(text, at) == DOT:
        at = digits_end(text, at + 1)
    if byte_at(text, at) | TO_LOWER == LOWER_E:
        at = digits_end(text, at + 1 + (byte_at(text, at + 1) in (PLUS, MINUS)))
    return at


def digits_end(text: Bytes, start: int) -> int:
    end = start
    while traits_at(text, end) & Trait.BARE_DIGIT:
        end += 1
    return end if end > start else NOT_JSON


def word_end(text: Bytes, start: int) -> int:
    place = 0
    while WORDS[place]:
        at = start
        while WORDS[place] and WORDS[place] == byte_at(text, at):
            place, at = place + 1, at + 1
        if not WORDS[place]:
            return at
        while WORDS[place]:
            place += 1
        place += 1
    return NOT_JSON


def unescape_string(string: Bytes, output: Bytes) -> tuple[int, bool]:
    """Return the size, and whether half a surrogate pair had to be written as a question mark."""
    size = at = 0
    is_damaged = False
    while at < len(string):
        if string[at] == BACKSLASH:
            code, width = read_escape(string, at)
            if is_surrogate(code):
                code = join_surrogates(code, read_escape(string, at + width)[0])
                is_damaged |= code < 0
                code, width = (QUESTION_MARK, width) if code < 0 else (code, 2 * width)
            size, at = write_utf8(code, output, size), at + width
        else:
            output[size] = string[at]
            size, at = size + 1, at + 1
    return size, is_damaged


def escape_string(text: Bytes, output: Bytes) -> int:
    """Escape only what JSON requires, and return the size."""
    size = 0
    for at in range(len(text)):
        byte = text[at]
        if byte >= SPACE and byte != QUOTE and byte != BACKSLASH:
            output[size] = byte
            size += 1
        elif LETTERS[byte]:
            output[size], output[size + 1] = BACKSLASH, LETTERS[byte]
            size += 2
        else:
            output[size], output[size + 1] = BACKSLASH, LOWER_U
            for place in range(4):
                output[size + 2 + place] = HEX_DIGITS[byte >> 12 - 4 * place & 0xF]
            size += ESCAPE_GROWTH
    return size
