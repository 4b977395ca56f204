"""Replaces &#54620; and \\u5C0F, which browsers and servers write for a non-ASCII character, with that character."""

from decant.udfs.kernel.buffers import Bytes, copy
from decant.udfs.kernel.characters import is_illegal, is_surrogate, join_surrogates, write_utf8
from decant.udfs.kernel.syntax import (
    AMPERSAND,
    BACKSLASH,
    COLON,
    HASH,
    HEX,
    LESS,
    LOWER_U,
    PERCENT,
    QUOTE,
    SEMICOLON,
    SLASH,
    Context,
    Trait,
    byte_at,
    hex_pair,
    nested_escape_at,
    traits_at,
)

NONE = -1
LAST_CHARACTER = 0x10FFFF
AS_TEXT = Context(PERCENT, 0, False, True, 1)


def replace_references(text: Bytes, deepest: int, takes_bare: bool, output: Bytes) -> int:
    """Write the text and return its size, which is smaller if any were replaced.

    In an address the punctuation of a reference is escaped, up to `deepest` times. Elsewhere that is zero.
    """
    is_path, is_markup, size, done, at = holds_path(text, deepest), holds_markup(text, deepest), 0, 0, 0
    while at < len(text):
        mark, end = punctuation_at(text, at, deepest)
        code = NONE
        if mark == AMPERSAND and not is_markup:
            code, end = read_decimal(text, end, deepest)
        elif mark == BACKSLASH and not is_path:
            code, end = read_unicode(text, end, deepest)
        if code >= 0x80 and (takes_bare or text[at] == PERCENT) and not is_illegal(AS_TEXT, code, 0, 0):
            size = write_utf8(code, output, size + copy(text[done:at], output[size:]))
            done = at = end
        else:
            at += 1
    return size + copy(text[done:], output[size:])


def punctuation_at(text: Bytes, at: int, deepest: int) -> tuple[int, int]:
    """The byte that stands here, bare or escaped, and where it ends."""
    if deepest and byte_at(text, at) == PERCENT:
        number, width, _ = nested_escape_at(text, at, PERCENT, deepest)
        return number, at + width
    return byte_at(text, at), at + 1


def read_decimal(text: Bytes, at: int, deepest: int) -> tuple[int, int]:
    mark, at = punctuation_at(text, at, deepest)
    code = 0
    while mark == HASH and traits_at(text, at) & Trait.BARE_DIGIT and code <= LAST_CHARACTER:
        code, at = 10 * code + HEX[text[at]], at + 1
    mark, at = punctuation_at(text, at, deepest)
    return (code if mark == SEMICOLON and code <= LAST_CHARACTER and not is_surrogate(code) else NONE), at


def read_unicode(text: Bytes, at: int, deepest: int) -> tuple[int, int]:
    code = code_after_backslash(text, at)
    if not is_surrogate(code):
        return code, at + 5
    mark, at = punctuation_at(text, at + 5, deepest)
    return (join_surrogates(code, code_after_backslash(text, at)) if mark == BACKSLASH else NONE), at + 5


def code_after_backslash(text: Bytes, at: int) -> int:
    return hex_pair(text, at + 1) << 8 | hex_pair(text, at + 3) if byte_at(text, at) == LOWER_U else NONE


def holds_markup(text: Bytes, deepest: int) -> bool:
    """Whether a tag is closed, as by </b>. References are then part of the markup."""
    for at in range(len(text)):
        mark, end = punctuation_at(text, at, deepest)
        if mark == LESS and punctuation_at(text, end, deepest)[0] == SLASH:
            return True
    return False


def holds_path(text: Bytes, deepest: int) -> bool:
    """Whether a backslash follows a drive or starts no escape, as in D:\\u2020 and docs\\u2020\\new."""
    for at in range(len(text)):
        mark, end = punctuation_at(text, at, deepest)
        following = punctuation_at(text, end, deepest)[0] if mark in (BACKSLASH, COLON) else NONE
        if mark == BACKSLASH and code_after_backslash(text, end) < 0 and following not in (QUOTE, SLASH):
            return True
        is_drive = traits_at(text, at - 1) & Trait.BARE_LETTER and not traits_at(text, at - 2) & Trait.SCHEME
        if mark == COLON and is_drive and following == BACKSLASH:
            return True
    return False
