"""How escapes and URLs are spelt, and what a value's spelling says about its encoder."""

import string
from enum import IntEnum

from decant.udfs.kernel.state import Plus, Work
from decant.udfs.native.language import Bytes, compiled, inlined

NUL, SPACE, PERCENT, PLUS, SLASH, COLON, QUESTION_MARK, BACKSLASH = b"\0 %+/:?\\"
QUOTE, LOWER_A, LOWER_D, LOWER_F, LOWER_U, LOWER_X, LOWER_Z = b'"adfuxz'
RAW = 0  # In place of an escape character: the bytes stand for themselves.
ESCAPED = 256  # Add to a byte to look up the traits of its escape.
NOT_HEX = -0x10000  # Stays negative when shifted and joined with other digits.


class Trait(IntEnum):
    """Bits that describe a byte and, joined, a stretch of text."""

    # Of a bare byte.
    BARE = 1 << 0
    BARE_LETTER = 1 << 1
    BARE_DIGIT = 1 << 2
    BARE_SPACE = 1 << 3
    BARE_PLUS = 1 << 4
    BARE_HIGH = 1 << 5
    BARE_NUL = 1 << 6
    BARE_PERCENT = 1 << 7
    BARE_BACKSLASH = 1 << 8
    SCHEME = 1 << 9
    URL_DELIMITER = 1 << 10
    PRINTF_TYPE = 1 << 11
    # Of an escape.
    ESCAPE = 1 << 12
    HIGH = 1 << 13
    CONTROL = 1 << 14
    NEEDLESS = 1 << 15
    NESTED = 1 << 16  # It gives % or \, so there may be another layer.
    # Of either: a form encoder would have spelt it otherwise.
    NOT_FORM = 1 << 17
    # Of a stretch.
    UNICODE_ESCAPE = 1 << 18
    HIGH_RUN = 1 << 19
    MALFORMED = 1 << 20
    CUT_ESCAPE = 1 << 21
    UPPER_HEX = 1 << 22
    LOWER_HEX = 1 << 23
    ENCODED_TWICE = 1 << 24


def trait_table() -> list[int]:
    """The traits of each bare byte, then of each escaped one."""
    every, high = bytes(range(256)), bytes(range(128, 256))
    letters, digits = string.ascii_letters.encode(), string.digits.encode()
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
        Trait.URL_DELIMITER: b"/?&=#;",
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
    }
    return [sum(trait for trait in side if byte in side[trait]) for side in (bare, escaped) for byte in every]


def hex_table() -> list[int]:
    return [int(chr(byte), 16) if chr(byte) in string.hexdigits else NOT_HEX for byte in range(256)]


@inlined
def hex_pair(work: Work, source: Bytes, at: int, end: int) -> int:
    """The byte that two hex digits spell, or a negative number."""
    if at + 2 > end:
        return NOT_HEX
    return work.plan.hex_values[source[at]] << 4 | work.plan.hex_values[source[at + 1]]


@compiled
def traits_at(work: Work, at: int, start: int, end: int) -> int:
    """The traits of a bare byte of the current text, or none outside the stretch."""
    return work.plan.traits[work.text[at]] if start <= at < end else 0


@inlined
def is_url(work: Work, source: Bytes, start: int, end: int) -> bool:
    """Whether the text starts with / or scheme://."""
    at = start
    while at < end and work.plan.traits[source[at]] & Trait.SCHEME:
        at += 1
    if at == start:
        return at < end and source[at] == SLASH
    has_separator = at + 3 <= end and source[at] == COLON and source[at + 1] == SLASH and source[at + 2] == SLASH
    return has_separator and work.plan.traits[source[start]] & Trait.BARE_LETTER != 0


@inlined
def plus_is_space(work: Work, traits: int) -> bool:
    if not traits & Trait.BARE_PLUS or work.in_url:
        return False
    is_form = work.escape == PERCENT and not traits & Trait.NOT_FORM
    return work.plus == Plus.SPACE or (work.plus == Plus.AUTO and is_form)


@compiled
def escape_at(work: Work, at: int, end: int) -> tuple[int, int]:
    """The number that %XX, %uXXXX or \\xXX spells in the current text, and its width. Negative if there is none."""
    text = work.text
    if at + 3 > end or text[at] != work.escape:
        return NOT_HEX, 1
    if work.escape == BACKSLASH:
        return (hex_pair(work, text, at + 2, end) if text[at + 1] == LOWER_X else NOT_HEX), 4
    if text[at + 1] == LOWER_U:
        return hex_pair(work, text, at + 2, end) << 8 | hex_pair(work, text, at + 4, end), 6
    return hex_pair(work, text, at + 1, end), 3


@compiled
def has_server_escapes(work: Work) -> bool:
    """Whether \\xXX is used as web servers and Python use it, and not as in C:\\x86\\bin."""
    has_lone_high = has_stray = False
    for at in range(work.length):
        if work.text[at] == BACKSLASH:
            byte, width = escape_at(work, at, work.length)
            if byte < 0:
                has_stray = True
            elif byte == QUOTE or byte == BACKSLASH:  # noqa: SIM109
                return True
            elif byte >= 0x80:
                if escape_at(work, at + width, work.length)[0] >= 0:
                    return True
                has_lone_high |= byte >= 0xA0 and work.text[at + 2] < LOWER_A
    return has_lone_high and not has_stray
