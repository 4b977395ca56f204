"""Checks JSON, finds its strings, and unescapes and escapes them.

Logs hold JSON that a strict parser would refuse, so these are allowed: a byte-order mark, NaN and Infinity,
control characters in strings, and nginx's \\xXX.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from decant.udfs.kernel.buffers import Bytes, Units
from decant.udfs.kernel.characters import is_surrogate, join_surrogates, write_utf8
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.second_bytes import is_utf8_text, second_byte_width
from decant.udfs.kernel.syntax import (
    BACKSLASH,
    COLON,
    COMMA,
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
OPEN_ARRAY, OPEN_OBJECT, MINUS, ZERO, LOWER_E, LOWER_V, VERTICAL_TAB = b"[{-0ev\v"
TO_CLOSER = ord("]") - OPEN_ARRAY  # The same for braces.
TO_LOWER = 0x20
UTF8_BOM = 0xEFBBBF
WORDS: Any = np.frombuffer(b"true\0false\0null\0NaN\0Infinity\0-Infinity\0\0", np.uint8)
HEX_DIGITS: Any = np.frombuffer(b"0123456789abcdef", np.uint8)
_SHORT_ESCAPES = dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True))
UNESCAPED: Any = np.array([_SHORT_ESCAPES.get(letter, 0) for letter in range(256)], np.int64)
LETTERS: Any = np.array([{v: k for k, v in _SHORT_ESCAPES.items()}.get(byte, 0) for byte in range(256)], np.int64)
ESCAPE_GROWTH = 6  # A control character takes this many bytes as \u0001.


class TokenKind(IntEnum):
    BROKEN = 0
    CLOSER = 1
    OPENER = 2
    KEY = 3
    STRING = 4
    WORD = 5  # Or a number.


class Token(NamedTuple):
    kind: int
    start: int
    end: int
    depth: int  # How many brackets are open after it.
    traits: int  # Of the bytes of a key or a string.


def json_depth(text: Bytes, closers: Units) -> int:
    """How deep the text nests if it is one object or array, or else NOT_JSON."""
    token, deepest = first_token(text, closers), 0
    while token.depth:
        deepest, token = max(deepest, token.depth), next_token(text, token, closers)
    return deepest if ends_text(text, token) else NOT_JSON


def mark_width(text: Bytes) -> int:
    """Of the byte-order mark at the start, if there is one."""
    return 3 * (byte_at(text, 0) << 16 | byte_at(text, 1) << 8 | byte_at(text, 2) == UTF8_BOM)


def first_token(text: Bytes, closers: Units) -> Token:
    """Only an object or an array counts."""
    return opening(text, skip_blanks(text, mark_width(text)), 0, closers)


def ends_text(text: Bytes, token: Token) -> bool:
    return token.kind == TokenKind.CLOSER and skip_blanks(text, token.end) == len(text)


@inlined
def next_token(text: Bytes, last: Token, closers: Units) -> Token:
    """The key, value or bracket that follows, past any comma or colon. `closers` holds those of the open brackets."""
    at, depth = skip_blanks(text, last.end), last.depth
    closer, follows_key = closers[depth - 1], last.kind == TokenKind.KEY
    if byte_at(text, at) == closer and not follows_key:
        return Token(TokenKind.CLOSER, at, at + 1, depth - 1, 0)
    if last.kind != TokenKind.OPENER:
        if byte_at(text, at) != (COLON if follows_key else COMMA):
            return Token(TokenKind.BROKEN, at, at, 0, 0)
        at = skip_blanks(text, at + 1)
    is_key, end, traits = closer == OPEN_OBJECT + TO_CLOSER and not follows_key, NOT_JSON, 0
    kind: int = TokenKind.WORD
    if byte_at(text, at) == QUOTE:
        kind = TokenKind.KEY if is_key else TokenKind.STRING
        end, traits = string_end(text, at)
    elif not is_key:
        if byte_at(text, at) in (OPEN_ARRAY, OPEN_OBJECT):
            return opening(text, at, depth, closers)
        end = number_end(text, at)
        end = word_end(text, at) if end == NOT_JSON else end
    return Token(TokenKind.BROKEN, at, at, 0, 0) if end == NOT_JSON else Token(kind, at, end, depth, traits)


def opening(text: Bytes, at: int, depth: int, closers: Units) -> Token:
    if byte_at(text, at) not in (OPEN_ARRAY, OPEN_OBJECT):
        return Token(TokenKind.BROKEN, at, at, 0, 0)
    closers[depth] = text[at] + TO_CLOSER
    return Token(TokenKind.OPENER, at, at + 1, depth + 1, 0)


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
            width = second_byte_width(text, at)
            if not width and read_escape(text, at)[0] < 0:
                break
            at += (width or 2) - 1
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
    at += byte_at(text, at) == MINUS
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


def unescape_string(string: Bytes, is_raw: bool, output: Bytes) -> tuple[int, bool]:
    """Return the size, and whether the text is damaged. Half a surrogate pair is written as a question mark.

    In a raw log, \\xXX is a byte. There the text is also damaged if it joins \\uXXXX to bytes that are not UTF-8.
    """
    size = at = 0
    is_damaged = has_character = False
    while at < len(string):
        byte, width = string[at], 1
        if byte == BACKSLASH:
            byte, width = read_raw_escape(string, at) if is_raw else (byte, second_byte_width(string, at))
        if width:
            output[size] = byte
            size += 1
        else:
            code, width = read_escape(string, at)
            if is_surrogate(code):
                code = join_surrogates(code, read_escape(string, at + width)[0])
                is_damaged |= code < 0
                code, width = (QUESTION_MARK, width) if code < 0 else (code, 2 * width)
            size, has_character = write_utf8(code, output, size), has_character or code >= 0x80
        at += width
    return size, is_damaged or (is_raw and has_character and not is_utf8_text(output[:size]))


def read_raw_escape(text: Bytes, at: int) -> tuple[int, int]:
    """The byte that a backslash gives in a raw log, and its width, which is zero for an escape of JSON's own."""
    width = second_byte_width(text, at)
    if width:
        return BACKSLASH, width
    if byte_at(text, at + 1) == LOWER_X and hex_pair(text, at + 2) >= 0:
        return hex_pair(text, at + 2), 4
    if byte_at(text, at + 1) == LOWER_V:  # Apache writes this.
        return VERTICAL_TAB, 2
    return BACKSLASH, int(read_escape(text, at)[0] < 0)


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
