"""Turns a stretch of text into units, and measures how unlike an encoder's output it is."""

from typing import NamedTuple

from decant.udfs.kernel import weights
from decant.udfs.kernel.buffers import BARE, BYTE, UNICODE, Bytes, Scratch
from decant.udfs.kernel.characters import is_surrogate, join_surrogates, utf8_byte, utf8_width
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.syntax import (
    ESCAPED,
    HEX,
    LOWER_A,
    LOWER_D,
    LOWER_F,
    LOWER_U,
    LOWER_X,
    PERCENT,
    PLUS,
    SPACE,
    TRAITS,
    Context,
    Trait,
    escape_at,
    hex_pair,
    plus_is_space,
    traits_at,
)

UNICODE_ESCAPE_WIDTH = 6


class Token(NamedTuple):
    """One bare byte or one escape."""

    value: int  # A unit. For %uXXXX it is a character, or negative for half a surrogate pair.
    width: int
    traits: int
    oddness: int


def unescape(text: Bytes, context: Context, scratch: Scratch) -> tuple[int, int, int]:
    """Return the number of units, the traits, and the oddness: a penalty for escapes that no encoder would write."""
    units, origins = scratch
    nested = context.in_url and context.escape == PERCENT and is_encoded_twice(text)
    count = traits = oddness = at = 0
    while at < len(text):
        token = read_token(text, at, context, units[count - 1] if count else BARE, traits, nested)
        traits, oddness = traits | token.traits, oddness + token.oddness
        if token.traits & Trait.CUT_ESCAPE:
            break
        width = utf8_width(token.value) if token.traits & Trait.UNICODE_ESCAPE else 1
        for place in range(width):
            if token.value < 0:
                units[count] = UNICODE | BYTE  # This is invalid in UTF-8.
            else:
                units[count] = token.value if width == 1 else UNICODE | utf8_byte(token.value, width, place)
            origins[count] = at
            count += 1
        at += token.width
    origins[count] = at
    # JavaScript's escape() leaves + bare. .NET's form encoder also writes %u, but in lower case.
    if traits & Trait.UNICODE_ESCAPE and not traits & Trait.LOWER_HEX:
        traits |= Trait.NOT_FORM
    if plus_is_space(context, traits):
        for place in range(count):
            if units[place] == PLUS | BARE:
                units[place] = SPACE | BARE
    return count, traits, oddness + spelling_cost(traits, context.escape)


@inlined
def read_token(text: Bytes, at: int, context: Context, previous_unit: int, traits_so_far: int, nested: bool) -> Token:
    byte = text[at] & BYTE
    if byte != context.escape:
        return Token(byte | BARE | (UNICODE if byte >= 0x80 else 0), 1, TRAITS[byte], 0)
    number, width = escape_at(text, at, context.escape)
    if number < 0:
        return read_stray(text, at, context, not previous_unit & BARE, traits_so_far)
    if width == UNICODE_ESCAPE_WIDTH:
        return read_unicode_escape(text, at, number)
    twice = Trait.ENCODED_TWICE if nested and number == PERCENT else 0
    if twice:
        number, width = innermost_escape(text, at)
    traits, oddness = weigh_escape(text, at + width - 2, number, previous_unit)
    return Token(number, width, traits | twice, oddness)


def read_unicode_escape(text: Bytes, at: int, code: int) -> Token:
    width = UNICODE_ESCAPE_WIDTH
    traits = Trait.ESCAPE | Trait.UNICODE_ESCAPE | hex_case(text, at + 2, at + width)
    if code >= 0x80:
        traits |= Trait.HIGH
    if is_surrogate(code):
        if code < 0xDC00 and (at + width == len(text) or is_cut_escape(text, at + width, PERCENT)):
            traits |= Trait.CUT_ESCAPE
        code = join_surrogates(code, escape_at(text, at + width, PERCENT)[0])
    return Token(code, 2 * width if code > 0xFFFF else width, traits, 0)


def read_stray(text: Bytes, at: int, context: Context, follows_escape: bool, traits_so_far: int) -> Token:
    """Read an escape character that starts no escape. It is either literal or what is left of a damaged escape."""
    is_percentage = not follows_escape and traits_at(text, at - 1) & Trait.BARE_DIGIT != 0
    if context.ends_value and is_cut_escape(text, at, context.escape) and not (is_percentage and at + 1 == len(text)):
        penalty = 0 if follows_escape and traits_so_far & Trait.HIGH else weights.CUT_AFTER_TEXT
        return Token(0, len(text) - at, Trait.CUT_ESCAPE, weights.STRAY_ESCAPE + penalty)
    traits = TRAITS[context.escape]
    if context.escape == PERCENT and not is_percentage:
        has_one_digit = traits_at(text, at + 1) & Trait.BARE_DIGIT != 0
        if follows_escape or (has_one_digit and not context.in_url):
            traits |= Trait.MALFORMED
    return Token(context.escape | BARE, 1, traits, weights.STRAY_ESCAPE)


def is_cut_escape(text: Bytes, at: int, escape: int) -> bool:
    """Whether the text from here to its end is the beginning of an escape."""
    if text[at] != escape:
        return False
    marker, most_digits = (LOWER_U, 3) if escape == PERCENT else (LOWER_X, 1)
    digits = at + 1
    if digits < len(text) and text[digits] == marker:
        digits += 1
    elif escape == PERCENT:
        most_digits = 1
    else:
        return False
    if len(text) - digits > most_digits:
        return False
    while digits < len(text) and HEX[text[digits]] >= 0:
        digits += 1
    return digits == len(text)


def innermost_escape(text: Bytes, at: int) -> tuple[int, int]:
    """Read %25E4 and %2525E4 as the byte E4."""
    number, width = escape_at(text, at, PERCENT)
    while number == PERCENT and width != UNICODE_ESCAPE_WIDTH and hex_pair(text, at + width) >= 0:
        number = hex_pair(text, at + width)
        width += 2
    return number, width


def is_encoded_twice(text: Bytes) -> bool:
    """Whether part of a URL holds non-ASCII text under %25. A lone "100%25beef" does not count."""
    for at in range(len(text)):
        if escape_at(text, at, PERCENT)[0] == PERCENT:
            number, width = innermost_escape(text, at)
            if number >= 0x80 and escape_at(text, at + width, PERCENT)[0] == PERCENT:
                return True
    return False


def weigh_escape(text: Bytes, digits: int, byte: int, previous_unit: int) -> tuple[int, int]:
    """The traits and the oddness of the escape whose two hex digits start at `digits`."""
    traits = TRAITS[ESCAPED + byte] | hex_case(text, digits, digits + 2)
    is_second_byte = 0x80 <= previous_unit <= BYTE
    oddness = weights.NEEDLESS_ESCAPE if traits & Trait.NEEDLESS and not is_second_byte else 0
    if previous_unit & BARE:
        return traits, oddness + lookalike_cost(text, digits, byte, TRAITS[previous_unit & BYTE])
    return (traits | Trait.HIGH_RUN if is_second_byte and byte >= 0x80 else traits), oddness - weights.ESCAPE_RUN


def lookalike_cost(text: Bytes, digits: int, byte: int, before: int) -> int:
    """The penalty for an escape that resembles plain text. `before` is the traits of the bare byte before it."""
    after = traits_at(text, digits + 2)
    if is_printf_field(text, digits, byte):
        return weights.PRINTF_FIELD
    if byte < 0xA0 and byte & 0xF < 0xA:
        is_percentage = before & Trait.BARE_DIGIT != 0 and after & Trait.BARE_HIGH != 0 and byte != SPACE
        return weights.PERCENTAGE if is_percentage else 0
    starts_word = after & ~before & Trait.BARE_LETTER != 0
    return weights.WORD_LIKE_HEX if starts_word and byte >= 0xA0 and byte & 0xF >= 0xA else 0


def hex_case(text: Bytes, start: int, end: int) -> int:
    traits = 0
    for at in range(start, end):
        if TRAITS[text[at]] & Trait.BARE_LETTER:
            traits |= Trait.LOWER_HEX if text[at] >= LOWER_A else Trait.UPPER_HEX
    return traits


def is_printf_field(text: Bytes, digits: int, byte: int) -> bool:
    """Whether an escape reads as %3d, %02d or %10s, and no word goes on after it."""
    last = text[digits + 1]
    after = digits + 2
    if last != LOWER_D and last != LOWER_F:
        if byte & 0xF > 9 or not traits_at(text, after) & Trait.PRINTF_TYPE:
            return False
        after += 1
    return byte < 0xA0 and not traits_at(text, after) & Trait.BARE_LETTER


def spelling_cost(traits: int, escape: int) -> int:
    cost = weights.BARE_SPACE if traits & Trait.BARE_SPACE and escape == PERCENT else 0
    if traits & Trait.BARE_HIGH:
        cost += weights.BARE_TEXT
    if traits & Trait.UPPER_HEX and traits & Trait.LOWER_HEX:
        cost += weights.MIXED_CASE_HEX
    return cost
