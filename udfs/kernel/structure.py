"""Finds the parts of a value that are decoded separately. A URL's path and query often differ in charset."""

from decant.udfs.kernel.buffers import Bytes
from decant.udfs.kernel.syntax import COLON, SLASH, TRAITS, Trait


def is_url(text: Bytes) -> bool:
    """Whether the text starts with / or scheme://."""
    at = 0
    while at < len(text) and TRAITS[text[at]] & Trait.SCHEME:
        at += 1
    if at == 0:
        return len(text) > 0 and text[0] == SLASH
    has_separator = at + 3 <= len(text) and text[at] == COLON and text[at + 1] == SLASH and text[at + 2] == SLASH
    return has_separator and TRAITS[text[0]] & Trait.BARE_LETTER != 0


def next_url_part(text: Bytes, first: int, escape: int) -> tuple[int, int]:
    """The start and end of the next part, from `first` on, that holds an escape character. Empty if there is none."""
    start = first
    while start < len(text) and text[start] != escape:
        start += 1
    end = start
    while end < len(text) and not TRAITS[text[end]] & Trait.URL_DELIMITER:
        end += 1
    while first < start < end and not TRAITS[text[start - 1]] & Trait.URL_DELIMITER:
        start -= 1
    return start, end
