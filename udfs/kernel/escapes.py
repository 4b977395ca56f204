"""Turns a stretch of text into units, and measures how unlike an encoder's output it is."""

from typing import NamedTuple

from decant.udfs.kernel import weights
from decant.udfs.kernel.buffers import BARE, BYTE, UNICODE, Bytes, Scratch, Units, as_units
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
    byte_at,
    nested_escape_at,
    plus_is_space,
    traits_at,
)


class Token(NamedTuple):
    """One bare byte or one escape."""

    value: int  # A unit. For %uXXXX it is a character, or negative for half a surrogate pair.
    width: int
    traits: int
    oddness: int


def unescape(text: Bytes, context: Context, scratch: Scratch) -> tuple[int, int, int]:
    """Return the number of units, the traits, and the oddness: a penalty for escapes that no encoder would write."""
    units, origins, _ = scratch
    count = traits = oddness = at = 0
    while at < len(text):
        token = read_token(text, at, context, units[count - 1] if count else BARE, traits)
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


def as_written(text: Bytes, context: Context, units: Units) -> Units:
    """The units of the text if its escapes are plain text. Those of outer layers are still escapes."""
    if context.depth == 1:
        return as_units(text, BARE | UNICODE, units)
    count = at = 0
    while at < len(text):
        number, width, _ = nested_escape_at(text, at, PERCENT, context.depth - 1)
        units[count] = (text[at] if number < 0 else number) | BARE | UNICODE
        count, at = count + 1, at + (1 if number < 0 else width)
    return units[:count]


@inlined
def read_token(text: Bytes, at: int, context: Context, previous_unit: int, traits_so_far: int) -> Token:
    byte = text[at] & BYTE
    if byte != context.escape:
        return Token(byte | BARE | (UNICODE if byte >= 0x80 else 0), 1, TRAITS[byte], 0)
    number, width, depth = nested_escape_at(text, at, context.escape, context.depth)
    if number < 0 or (depth < context.depth and number == PERCENT):
        return read_stray(text, at, 1 if number < 0 else width, context, not previous_unit & BARE, traits_so_far)
    if depth < context.depth:  # An outer layer escaped what this one left bare.
        return Token(number | BARE, width, TRAITS[number], 0)
    if context.escape == PERCENT and width % 2 == 0:
        return read_unicode_escape(text, at + width, width, number, depth)
    traits, oddness = weigh_escape(text, at, at + width - 2, number, previous_unit)
    return Token(number, width, traits, oddness)


def read_unicode_escape(text: Bytes, end: int, width: int, code: int, depth: int) -> Token:
    traits = Trait.ESCAPE | Trait.UNICODE_ESCAPE | hex_case(text, end - 4, end)
    if code >= 0x80:
        traits |= Trait.HIGH
    if is_surrogate(code):
        if code < 0xDC00 and (end == len(text) or (text[end] == PERCENT and is_cut_escape(text, end + 1, PERCENT))):
            traits |= Trait.CUT_ESCAPE
        low, low_width, _ = nested_escape_at(text, end, PERCENT, depth)
        code = join_surrogates(code, low)
        width += low_width if code > 0xFFFF else 0
    return Token(code, width, traits, 0)


def read_stray(text: Bytes, at: int, width: int, context: Context, follows_escape: bool, traits_so_far: int) -> Token:
    """Read an escape character that starts no escape. It is either literal or what is left of a damaged escape."""
    is_percentage, end = not follows_escape and traits_at(text, at - 1) & Trait.BARE_DIGIT != 0, at + width
    if context.ends_value and is_cut_escape(text, end, context.escape) and not (is_percentage and end == len(text)):
        penalty = 0 if follows_escape and traits_so_far & Trait.HIGH else weights.CUT_AFTER_TEXT
        return Token(0, len(text) - at, Trait.CUT_ESCAPE, weights.STRAY_ESCAPE + penalty)
    traits = TRAITS[context.escape]
    if context.escape == PERCENT and not is_percentage:
        has_one_digit = traits_at(text, end) & Trait.BARE_DIGIT != 0
        if follows_escape or (has_one_digit and not context.in_address):
            traits |= Trait.MALFORMED
    return Token(context.escape | BARE, width, traits, weights.STRAY_ESCAPE)


def is_cut_escape(text: Bytes, digits: int, escape: int) -> bool:
    """Whether the text from just after an escape character to its end is the beginning of an escape."""
    marker, most_digits = (LOWER_U, 3) if escape == PERCENT else (LOWER_X, 1)
    if byte_at(text, digits) == marker:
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


def weigh_escape(text: Bytes, percent: int, digits: int, byte: int, previous_unit: int) -> tuple[int, int]:
    """The traits and the oddness of the escape that starts at `percent`, and has its two hex digits at `digits`."""
    traits = TRAITS[ESCAPED + byte] | hex_case(text, digits, digits + 2)
    is_second_byte = 0x80 <= previous_unit <= BYTE
    oddness = weights.NEEDLESS_ESCAPE if traits & Trait.NEEDLESS and not is_second_byte else 0
    if not follows_number(text, percent):
        traits |= Trait.NOT_AFTER_NUMBER
    if previous_unit & BARE:
        if is_variable(text, percent, digits):
            return traits | Trait.BARE, oddness + weights.VARIABLE
        return traits, oddness + lookalike_cost(text, digits, byte, TRAITS[previous_unit & BYTE])
    return (traits | Trait.HIGH_RUN if is_second_byte and byte >= 0x80 else traits), oddness - weights.ESCAPE_RUN


def follows_number(text: Bytes, percent: int) -> bool:
    """Whether up to three digits stand before the %, and are not the end of a name such as iphone13."""
    start = percent
    while percent - start <= 3 and traits_at(text, start - 1) & Trait.BARE_DIGIT:
        start -= 1
    return 0 < percent - start <= 3 and not traits_at(text, start - 1) & Trait.BARE_LETTER


def is_variable(text: Bytes, percent: int, digits: int) -> bool:
    """Whether two letters stand between percent signs, as in %CD%, and the second sign starts no escape."""
    is_name = traits_at(text, digits) & traits_at(text, digits + 1) & Trait.BARE_LETTER != 0
    is_closed = byte_at(text, digits + 2) == PERCENT and not traits_at(text, digits + 3) & (
        Trait.BARE_LETTER | Trait.BARE_DIGIT
    )
    return is_name and is_closed and not traits_at(text, percent - 1) & (Trait.BARE_LETTER | Trait.BARE_DIGIT)


def lookalike_cost(text: Bytes, digits: int, byte: int, before: int) -> int:
    """The penalty for an escape that resembles plain text. `before` is the traits of the bare byte before it."""
    after = traits_at(text, digits + 2)
    if is_printf_field(text, digits, byte):
        return weights.PRINTF_FIELD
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
    if traits & (Trait.BARE_HIGH | Trait.HIGH | Trait.CUT_ESCAPE) and not traits & (
        Trait.NOT_AFTER_NUMBER | Trait.UNICODE_ESCAPE
    ):
        cost += weights.PERCENTAGE
    if traits & Trait.UPPER_HEX and traits & Trait.LOWER_HEX:
        cost += weights.MIXED_CASE_HEX
    return cost
