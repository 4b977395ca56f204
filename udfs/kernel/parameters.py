"""Finds the value of a named parameter in an address."""

from decant.udfs.kernel.addresses import NOWHERE, find_address, is_delimiter, run_start
from decant.udfs.kernel.buffers import Bytes
from decant.udfs.kernel.json_text import next_string, unescape_string
from decant.udfs.kernel.syntax import (
    AMPERSAND,
    APOSTROPHE,
    EQUALS,
    HASH,
    PERCENT,
    PLUS,
    QUESTION_MARK,
    QUOTE,
    SEMICOLON,
    SLASH,
    SPACE,
    TRAITS,
    Trait,
    byte_at,
    hex_pair,
    nested_escape_at,
    traits_at,
)
from decant.udfs.kernel.tables import Rules
from decant.udfs.options import MOST_LAYERS, MOST_PARAMETERS

UNWANTED = MOST_PARAMETERS + 1
PROTOCOL = (*b" HTTP/",)
OPENERS, CLOSERS = (*b"([",), (*b")]",)


def find_parameter(rules: Rules, text: Bytes) -> tuple[int, int]:
    """The start and end of the value of the first listed name that is present. The start is NOWHERE if none is."""
    best, found = UNWANTED, (NOWHERE, 0)
    start, is_request = find_address(text, 0, True), len(without_protocol(text)) < len(text)
    while start != NOWHERE:
        address = without_protocol(text[: len(text) if is_request else address_end(text, start)])
        at, in_url = first_field(address, start)
        last_ampersand = len(address) - 1
        while last_ampersand > start and address[last_ampersand] != AMPERSAND:
            last_ampersand -= 1
        while at < len(address):
            equals, end = field_end(address, at, in_url, last_ampersand)
            rank = rank_of(rules, address[at:equals]) if equals < end else best
            if rank < best:
                best, found = rank, (equals + 1, end)
            at = end + 1 + (byte_at(address, end + 1) == SPACE)
        start = NOWHERE if is_request else find_address(text, max(len(address), start + 1), True)
    return found


def string_with_parameter(rules: Rules, document: Bytes, output: Bytes) -> int:
    """Write the first string of the JSON that has a wanted parameter, and return its size, or zero."""
    start, end, _ = next_string(document, 0)
    while start < len(document):
        size, _ = unescape_string(document[start:end], False, output)
        if find_parameter(rules, output[:size])[0] != NOWHERE:
            return size
        start, end, _ = next_string(document, end + 1)
    return 0


def may_hide_fields(text: Bytes) -> bool:
    """Whether the text is no address, but may decode to one with fields."""
    for at in range(len(text)):
        if text[at] == PERCENT and nested_escape_at(text, at, PERCENT, MOST_LAYERS)[0] == EQUALS:
            return find_address(text, 0, True) == NOWHERE
    return False


def without_protocol(text: Bytes) -> Bytes:
    """Cut the " HTTP/1.1" off a request line."""
    at = run_start(text, len(text), Trait.SCHEME) - len(PROTOCOL) + 1
    for place in range(len(PROTOCOL)):
        if byte_at(text, at - 1 + place) != PROTOCOL[place]:
            return text
    return text[: at - 1]


def address_end(text: Bytes, start: int) -> int:
    """In prose an address is one word. Alone or in quotes, as in "GET /s", it may have unescaped spaces."""
    if start == 0:
        return len(text)
    opener, end, depth = text[start - 1], start, 0
    if opener == QUOTE or byte_at(text, run_start(text, start - 1, Trait.BARE_CAPITAL) - 1) == QUOTE:
        while end < len(text) and text[end] != QUOTE:
            end += 1
        return end
    while end < len(text) and not TRAITS[text[end]] & Trait.ENDS_WORD:
        depth += (text[end] in OPENERS) - (text[end] in CLOSERS)
        if depth < 0 or (
            opener == text[end] == APOSTROPHE and not traits_at(text, end + 1) & (Trait.HOST | Trait.ESCAPING)
        ):
            break
        end += 1
    return end


def first_field(address: Bytes, at: int) -> tuple[int, bool]:
    """Where the fields start, and whether they are a URL's. Those follow its path, which may have an = of its own."""
    start, has_path = at, False
    while at < len(address) and address[at] != QUESTION_MARK and address[at] != HASH:
        if address[at] == EQUALS and not has_path:
            return start, False
        has_path |= address[at] == SLASH
        at += 1
    return at + 1, True


def field_end(address: Bytes, at: int, in_url: bool, last_ampersand: int) -> tuple[int, int]:
    """Where the field's = is, or its end if it has none, and where the field ends."""
    equals, traits = len(address), 0
    while at < len(address):
        byte = address[at]
        traits |= TRAITS[byte]
        if TRAITS[byte] & Trait.DELIMITER:
            if byte == EQUALS:
                equals = min(equals, at)
            elif ends_field(address, at, in_url, equals < at, traits & Trait.ESCAPING != 0, at > last_ampersand):
                break
        at += 1
    return min(equals, at), at


def ends_field(address: Bytes, at: int, in_url: bool, in_value: bool, has_escapes: bool, is_last: bool) -> bool:
    byte = address[at]
    if byte == SEMICOLON and byte_at(address, at + 1) == SPACE:
        return is_last or is_name(address, at + 2)
    if byte == SEMICOLON:
        return not in_url and (at + 1 == len(address) or is_name(address, at + 1))
    if byte <= SPACE:  # Prose may follow the last field. An encoder that wrote escapes would have escaped this too.
        return (has_escapes and is_last) or is_name(address, at + 1)
    return byte == AMPERSAND or (byte == HASH and in_url) or (byte == QUESTION_MARK and not in_value)


def is_name(text: Bytes, start: int) -> bool:
    end = start
    while not is_delimiter(text, end):
        end += 1
    return end > start and byte_at(text, end) == EQUALS


def rank_of(rules: Rules, name: Bytes) -> int:
    """The place of the name, once unescaped, among the wanted ones."""
    entry = 0
    while rules.parameters[entry]:
        place, at = entry + 1, 0
        while at < len(name) and rules.parameters[place]:
            number = hex_pair(name, at + 1) if name[at] == PERCENT else -1
            if rules.parameters[place] != (number if number >= 0 else SPACE if name[at] == PLUS else name[at]):
                break
            place, at = place + 1, at + (3 if number >= 0 else 1)
        if at == len(name) and not rules.parameters[place]:
            return rules.parameters[entry]
        while rules.parameters[place]:
            place += 1
        entry = place + 1
    return UNWANTED
