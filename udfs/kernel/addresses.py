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
    PIPE,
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

    Unless `takes_any_field`, a lone name=value counts only if it has escapes, or if it starts the text and is no
    formula such as "E=mc2 & 100%25".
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
    if slash == word or text[slash - 1] == PIPE:  # But not "a / b" or "</b>".
        return slash == 0 or (text[slash - 1] != LESS and not traits_at(text, slash + 1) & Trait.ENDS_WORD)
    if text[slash - 1] == COLON:
        return byte_at(text, slash + 1) == SLASH and traits_at(text, slash - 2) & Trait.SCHEME != 0
    port = run_start(text, slash, Trait.BARE_DIGIT)
    end = port - 1 if port < slash and byte_at(text, port - 1) == COLON else slash
    start = run_start(text, end, Trait.HOST)
    starts_well = start == word or traits_at(text, start - 1) & Trait.BEFORE_HOST != 0
    return start < end and starts_well and is_host(text[start:end], end < slash)


def run_start(text: Bytes, at: int, trait: int) -> int:
    """Where the bytes with this trait that end here start."""
    while traits_at(text, at - 1) & trait:
        at -= 1
    return at


def is_host(name: Bytes, has_port: bool) -> bool:
    """Whether this is like example.com, localhost, 10.0.0.1 or the dots of ../, and not like 1.5m or ASP.NET."""
    dots = label = last_traits = traits = 0
    for at in range(len(name)):
        traits, last_traits = traits | TRAITS[name[at]], last_traits | TRAITS[name[at]]
        if name[at] == DOT:
            dots, label, last_traits = dots + 1, at + 1, 0
    if not last_traits & Trait.BARE_LETTER:
        return (dots == IPV4_DOTS and label < len(name)) or dots == len(name) < IPV4_DOTS
    has_domain = label > 1 and len(name) - label > 1 and not last_traits & Trait.BARE_DIGIT
    return has_port or (has_domain and (dots > 1 or not traits & Trait.BARE_CAPITAL))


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
    end, has_escapes = equals, False
    while end < len(text) and not TRAITS[text[end]] & Trait.BLANK and (end == equals or text[end] != EQUALS):
        end, has_escapes = end + 1, has_escapes or traits_at(text, end) & Trait.ESCAPING != 0
    has_operator = (
        byte_at(text, end + 2) == SPACE and traits_at(text, end + 1) & (Trait.BARE_LETTER | Trait.BARE_DIGIT) == 0
    )
    return not is_padding and not is_equation and (has_escapes or (word == 0 and not has_operator))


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
