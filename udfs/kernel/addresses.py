"""Recognizes addresses, and finds the parts of one that are decoded separately.

An address is a URL, a query string, a form body or a cookie. It shows itself by a / or an = that an encoder of text
would have escaped.
"""

from decant.udfs.kernel.buffers import Bytes
from decant.udfs.kernel.syntax import (
    COLON,
    DOT,
    EQUALS,
    LESS,
    PERCENT,
    SEMICOLON,
    SLASH,
    SPACE,
    TRAITS,
    Trait,
    byte_at,
    escape_at,
    nested_escape_at,
    traits_at,
)

NOWHERE = -1
IPV4_DOTS = 3


def find_address(text: Bytes, first: int, takes_any_field: bool) -> int:
    """Where the next word that shows an address starts, or NOWHERE.

    Unless `takes_any_field`, a lone name=value counts only if it has escapes, so "E=mc2 & 100%25" is one text.
    """
    word = first
    for at in range(first, len(text)):
        traits = TRAITS[text[at]]
        if traits & Trait.ENDS_WORD or (traits & Trait.OPENER and at == word):
            word = at + 1
        elif (text[at] == SLASH and is_in_url(text, word, at)) or (
            text[at] == EQUALS and is_in_field(text, word, at, takes_any_field)
        ):
            return word
    return NOWHERE


def is_in_url(text: Bytes, word: int, slash: int) -> bool:
    """Whether this slash starts a path, or follows a scheme or a host."""
    if slash == word:  # But not "a / b" or "</b>".
        return slash == 0 or (text[slash - 1] != LESS and not traits_at(text, slash + 1) & Trait.ENDS_WORD)
    if text[slash - 1] == COLON:
        return byte_at(text, slash + 1) == SLASH and traits_at(text, slash - 2) & Trait.SCHEME != 0
    start = slash
    while start > word and TRAITS[text[start - 1]] & Trait.HOST:
        start -= 1
    return start < slash and (start == word or text[start - 1] >= 0x80) and is_host(text[start:slash])


def is_host(name: Bytes) -> bool:
    """Whether this is like example.com, localhost:80, 10.0.0.1 or the dots of ../, and not like 1.5m or 2:30."""
    dots = label = traits = end = 0
    while end < len(name) and name[end] != COLON:
        if name[end] == DOT:
            dots, label, traits = dots + 1, end + 1, 0
        else:
            traits |= TRAITS[name[end]]
        end += 1
    if not traits & Trait.BARE_LETTER:
        return (dots == IPV4_DOTS and label < end) or dots == len(name) < IPV4_DOTS
    has_port = traits_at(name, end + 1) & traits_at(name, len(name) - 1) & Trait.BARE_DIGIT != 0
    return (label > 1 or has_port) and end - label > 1 and not traits & Trait.BARE_DIGIT


def is_in_field(text: Bytes, word: int, equals: int, takes_any_field: bool) -> bool:
    """Whether this = stands between a name and a value."""
    name = equals
    while name > word and not TRAITS[text[name - 1]] & Trait.DELIMITER:
        name -= 1
    if name == equals:
        return False
    if name > word:
        return traits_at(text, name - 1) & Trait.BEFORE_FIELD != 0
    if takes_any_field or (byte_at(text, name - 1) == SPACE and byte_at(text, name - 2) == SEMICOLON):
        return True
    is_padding = equals + 1 == len(text) or text[equals + 1] == EQUALS  # Of Base64.
    is_equation = equals >= 3 and escape_at(text, equals - 3, PERCENT)[0] == SPACE
    return not is_padding and not is_equation and word_has_escapes(text, word)


def word_has_escapes(text: Bytes, at: int) -> bool:
    while at < len(text) and not TRAITS[text[at]] & (Trait.ENDS_WORD | Trait.ESCAPING):
        at += 1
    return traits_at(text, at) & Trait.ESCAPING != 0


def next_part(text: Bytes, first: int, escape: int, deepest: int) -> tuple[int, int, int]:
    """The start and end of the next part that has escapes of non-ASCII text, and how often that text was encoded.

    A part ends at a delimiter that was encoded less often than its text, as %26 ends %25D6%25D0 in a redirect.
    It is empty if there is none.
    """
    found, depth = next_high_escape(text, first, escape, deepest)
    start = found
    while first < start < len(text) and not TRAITS[text[start - 1]] & Trait.DELIMITER:
        start -= 1
    end = start
    while depth > 1 and not is_delimiter(text, end):
        number, width, level = nested_escape_at(text, end, escape, depth)
        if number >= 0x80:
            depth = level  # Text of an outer layer goes first. The next pass takes what is left.
        elif number >= 0 and level < depth and TRAITS[number] & Trait.DELIMITER:
            if end > found:
                break
            start = end + width
        end += width if number >= 0 else 1
    while depth == 1 and not is_delimiter(text, end):
        end += 1
    # A word of prose takes a space along, which is the sign that "50%de" may be plain text.
    if first < start < end and text[start - 1] == SPACE:
        return start - 1, end, depth
    return start, end + (start == 0 and byte_at(text, end) == SPACE), depth


def is_delimiter(text: Bytes, at: int) -> bool:
    return at == len(text) or traits_at(text, at) & Trait.DELIMITER != 0


def next_high_escape(text: Bytes, at: int, escape: int, deepest: int) -> tuple[int, int]:
    while at < len(text):
        if text[at] == escape:
            number, _, depth = nested_escape_at(text, at, escape, deepest)
            if number >= 0x80:
                return at, depth
        at += 1
    return at, 1
