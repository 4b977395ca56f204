"""How escapes are written, and what a value's spelling says about its encoder."""

import string
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from decant.udfs.kernel.buffers import Bytes
from decant.udfs.options import Plus

NUL, SPACE, PERCENT, PLUS, SLASH, COLON, QUESTION_MARK, BACKSLASH = b"\0 %+/:?\\"
AMPERSAND, APOSTROPHE, COMMA, DOT, EQUALS, HASH, LESS, PIPE, SEMICOLON = b"&',.=#<|;"
QUOTE, LOWER_A, LOWER_D, LOWER_F, LOWER_N, LOWER_U, LOWER_X, LOWER_Z = b'"adfnuxz'
RAW = 0  # In place of an escape character: the bytes stand for themselves.
ESCAPED = 256  # Add this to a byte to look up the traits of its escape.
NOT_HEX = -0x10000  # Stays negative when shifted and joined with other digits.


class Context(NamedTuple):
    """How to read a stretch of text, which is a whole value or one part of an address."""

    escape: int  # PERCENT, BACKSLASH or RAW.
    plus: int
    in_address: bool
    ends_value: bool  # Only the last stretch can have been cut short.
    depth: int  # How many times the text was encoded. In an address, %25D6 is the byte D6 at depth 2.


class Trait(IntEnum):
    """Bits that describe one byte. Joined with `|`, they describe a stretch of text."""

    # Of a bare byte, which is one that is not escaped.
    BARE = 1 << 0
    BARE_LETTER = 1 << 1
    BARE_CAPITAL = 1 << 2
    BARE_DIGIT = 1 << 3
    BARE_SPACE = 1 << 4
    BARE_PLUS = 1 << 5
    BARE_HIGH = 1 << 6
    BARE_NUL = 1 << 7
    BARE_PERCENT = 1 << 8
    BARE_BACKSLASH = 1 << 9
    SCHEME = 1 << 10
    DELIMITER = 1 << 11  # It ends a part of an address.
    PRINTF_TYPE = 1 << 12
    ESCAPING = 1 << 13  # %, + or a backslash.
    BLANK = 1 << 14
    ENDS_WORD = 1 << 15
    OPENER = 1 << 16  # It may stand before an address, or inside one.
    HOST = 1 << 17
    BEFORE_FIELD = 1 << 18
    BEFORE_HOST = 1 << 19
    # Of an escape.
    ESCAPE = 1 << 20
    HIGH = 1 << 21  # It gives a byte that is not ASCII.
    CONTROL = 1 << 22
    NEEDLESS = 1 << 23  # It gives a letter or a digit, which no encoder escapes.
    NESTED = 1 << 24  # It gives % or \, so there may be another layer.
    NOT_AFTER_NUMBER = 1 << 25  # So its % is not that of a percentage.
    # Of either.
    NOT_FORM = 1 << 26  # A form encoder would have written it differently.
    STRUCTURAL = 1 << 27  # Without one of these, a text is no address and has no JSON strings.
    # Of a stretch.
    UNICODE_ESCAPE = 1 << 28
    HIGH_RUN = 1 << 29  # Two such escapes in a row.
    MALFORMED = 1 << 30
    CUT_ESCAPE = 1 << 31
    UPPER_HEX = 1 << 32
    LOWER_HEX = 1 << 33


def _trait_table() -> list[int]:
    """The traits of each bare byte, then of each escaped one."""
    every, high = bytes(range(256)), bytes(range(128, 256))
    letters, digits, blanks = string.ascii_letters.encode(), string.digits.encode(), b" \t\n\r"
    left_bare_by_forms = letters + digits + b"+-_.*~!'()"  # By one or another of Java, .NET, PHP and Python.
    bare = {
        Trait.BARE: every,
        Trait.BARE_LETTER: letters,
        Trait.BARE_DIGIT: digits,
        Trait.BARE_SPACE: b" ",
        Trait.BARE_PLUS: b"+",
        Trait.BARE_HIGH: high,
        Trait.BARE_NUL: b"\0",
        Trait.BARE_PERCENT: b"%",
        Trait.BARE_BACKSLASH: b"\\",
        Trait.SCHEME: letters + digits + b"+-.",
        Trait.DELIMITER: b'/?&=#;"<>' + blanks,
        Trait.STRUCTURAL: b'/="',
        Trait.ESCAPING: b"%+\\",
        Trait.BLANK: blanks,
        Trait.ENDS_WORD: b'"<>' + blanks,
        Trait.OPENER: b"'([",
        Trait.HOST: letters + digits + b"-._",
        Trait.BEFORE_HOST: b":|@," + high,
        Trait.BARE_CAPITAL: string.ascii_uppercase.encode(),
        Trait.BEFORE_FIELD: b"?&;#",
        Trait.PRINTF_TYPE: b"dfilsuxX",
        Trait.NOT_FORM: every.translate(None, left_bare_by_forms),
    }
    escaped = {
        Trait.ESCAPE: every,
        Trait.HIGH: high,
        Trait.CONTROL: bytes([*range(32), 127]).translate(None, b"\t\n\r"),
        Trait.NEEDLESS: letters + digits,
        Trait.NESTED: b"%\\",
        Trait.NOT_FORM: b" ",
        Trait.STRUCTURAL: bare[Trait.STRUCTURAL],
    }
    return [sum(trait for trait in side if byte in side[trait]) for side in (bare, escaped) for byte in every]


# Numba compiles these into the kernel as constants.
TRAITS: Any = np.array(_trait_table(), np.int64)
HEX: Any = np.array([int(chr(b), 16) if chr(b) in string.hexdigits else NOT_HEX for b in range(256)], np.int64)


def hex_pair(text: Bytes, at: int) -> int:
    """The byte that two hex digits spell, or a negative number."""
    return HEX[text[at]] << 4 | HEX[text[at + 1]] if at + 2 <= len(text) else NOT_HEX


def byte_at(text: Bytes, at: int) -> int:
    """A byte, or NUL outside the text."""
    return text[at] if 0 <= at < len(text) else NUL


def traits_at(text: Bytes, at: int) -> int:
    """The traits of a bare byte, or none outside the text."""
    return TRAITS[text[at]] if 0 <= at < len(text) else 0


def holds(text: Bytes, lowest: int, highest: int) -> bool:
    """Whether any byte is in this range. With no early exit, the loop compiles to vector instructions."""
    found = False
    for at in range(len(text)):
        found |= (text[at] >= lowest) & (text[at] <= highest)
    return found


def blank_out(byte: int, draft: Bytes) -> bool:
    """Turn each such byte into a space, and say whether there was one."""
    found = False
    for at in range(len(draft)):
        if draft[at] == byte:
            draft[at] = SPACE
            found = True
    return found


def plus_is_space(context: Context, traits: int) -> bool:
    if not traits & Trait.BARE_PLUS or context.in_address:
        return False
    is_form = context.escape == PERCENT and not traits & Trait.NOT_FORM
    return context.plus == Plus.SPACE or (context.plus == Plus.AUTO and is_form)


def escape_at(text: Bytes, at: int, escape: int) -> tuple[int, int]:
    """The number that %XX, %uXXXX or \\xXX spells, and its width. The number is negative if there is no escape."""
    if at + 3 > len(text) or text[at] != escape:
        return NOT_HEX, 1
    if escape == BACKSLASH:
        return (hex_pair(text, at + 2) if text[at + 1] == LOWER_X else NOT_HEX), 4
    return after_percent(text, at + 1, 1)


def after_percent(text: Bytes, at: int, width: int) -> tuple[int, int]:
    if byte_at(text, at) == LOWER_U:
        return hex_pair(text, at + 1) << 8 | hex_pair(text, at + 3), width + 5
    return hex_pair(text, at), width + 2


def nested_escape_at(text: Bytes, at: int, escape: int, deepest: int) -> tuple[int, int, int]:
    """Like `escape_at`, but reads %25E4 and %2525E4 as the byte E4 too. Also returns the depth."""
    (number, width), depth = escape_at(text, at, escape), 1
    while number == PERCENT and depth < deepest and width == 2 * depth + 1:
        inner, wider = after_percent(text, at + width, width)
        if inner < 0:
            break
        number, width, depth = inner, wider, depth + 1
    return number, width, depth


def has_server_escapes(text: Bytes) -> bool:
    """Whether \\xXX is used as web servers and Python use it, and not as in C:\\x86\\bin."""
    has_lone_high = has_stray = False
    for at in range(len(text)):
        if text[at] == BACKSLASH:
            byte, width = escape_at(text, at, BACKSLASH)
            if byte < 0:
                has_stray = True
            elif byte == QUOTE or byte == BACKSLASH:  # noqa: SIM109
                return True
            elif byte >= 0x80:
                if escape_at(text, at + width, BACKSLASH)[0] >= 0:
                    return True
                has_lone_high |= byte >= 0xA0 and text[at + 2] < LOWER_A
    return has_lone_high and not has_stray
