"""Turns a stretch of the current text into units, and notes how unlike an encoder's work it is."""

from decant.udfs.kernel import weights
from decant.udfs.kernel.characters import BARE, BYTE, UNICODE, is_surrogate, join_surrogates, utf8_byte, utf8_width
from decant.udfs.kernel.state import Work
from decant.udfs.kernel.syntax import (
    ESCAPED,
    LOWER_A,
    LOWER_D,
    LOWER_F,
    LOWER_U,
    LOWER_X,
    PERCENT,
    PLUS,
    SPACE,
    Trait,
    escape_at,
    hex_pair,
    plus_is_space,
    traits_at,
)
from decant.udfs.native.language import compiled, inlined

UNICODE_ESCAPE_WIDTH = 6


@compiled
def load_bytes(work: Work, start: int, end: int, flags: int) -> None:
    """Take the text's bytes as units, with no regard to escapes."""
    text, units = work.text, work.units
    for at in range(start, end):
        units[at - start] = text[at] | flags
    work.count = end - start


@compiled
def unescape(work: Work, start: int, end: int) -> None:
    """Fill the units, `traits` and `oddness` from a stretch of the text."""
    work.count = work.traits = work.oddness = 0
    nested = work.in_url and is_encoded_twice(work, start, end)
    at = start
    while at < end:
        byte = work.text[at]
        if byte == work.escape:
            at = take_escape(work, at, start, end, nested)
        else:
            work.traits |= work.plan.traits[byte]
            add_unit(work, byte | BARE | (UNICODE if byte >= 0x80 else 0), at)
            at += 1
    if not work.traits & Trait.CUT_ESCAPE:
        work.origins[work.count] = end
    weigh_spelling(work)
    if plus_is_space(work, work.traits):
        for place in range(work.count):
            if work.units[place] == PLUS | BARE:
                work.units[place] = SPACE | BARE


@inlined
def add_unit(work: Work, unit: int, origin: int) -> None:
    work.units[work.count] = unit
    work.origins[work.count] = origin
    work.count += 1


@compiled
def take_escape(work: Work, at: int, start: int, end: int, nested: bool) -> int:
    """Take what an escape character starts, and return where that ends."""
    number, width = escape_at(work, at, end)
    if number < 0:
        return take_stray(work, at, start, end)
    if width == UNICODE_ESCAPE_WIDTH:
        return take_unicode_escape(work, number, at, end)
    if nested and number == PERCENT:
        number, width = innermost_escape(work, at, end)
        work.traits |= Trait.ENCODED_TWICE
    weigh_escape(work, number, at + width - 2, end)
    add_unit(work, number, at)
    return at + width


@compiled
def take_unicode_escape(work: Work, code: int, at: int, end: int) -> int:
    after = at + UNICODE_ESCAPE_WIDTH
    work.traits |= Trait.ESCAPE | Trait.UNICODE_ESCAPE
    work.traits |= hex_case(work, at + 2, after)
    if is_surrogate(code):
        if code < 0xDC00 and (after == end or is_cut_escape(work, after, end)):
            work.traits |= Trait.HIGH
            return take_cut_escape(work, at, end)
        code = join_surrogates(code, escape_at(work, after, end)[0])
        after += UNICODE_ESCAPE_WIDTH if code >= 0 else 0
    if 0 <= code < 0x80:
        add_unit(work, code, at)
        return after
    work.traits |= Trait.HIGH
    width = utf8_width(code)
    for place in range(width):  # Half a surrogate pair becomes a byte that is invalid in UTF-8.
        add_unit(work, UNICODE | (utf8_byte(code, width, place) if code >= 0 else BYTE), at)
    return after


@compiled
def take_stray(work: Work, at: int, start: int, end: int) -> int:
    """Take an escape character that starts no escape: a literal one, or what is left of a damaged escape."""
    work.oddness += weights.STRAY_ESCAPE
    follows_escape = work.count > 0 and not work.units[work.count - 1] & BARE
    is_percentage = not follows_escape and traits_at(work, at - 1, start, end) & Trait.BARE_DIGIT != 0
    if end == work.length and is_cut_escape(work, at, end) and not (is_percentage and at + 1 == end):
        work.oddness += 0 if follows_escape and work.traits & Trait.HIGH else weights.CUT_AFTER_TEXT
        return take_cut_escape(work, at, end)
    if work.escape == PERCENT and not is_percentage:
        has_one_digit = traits_at(work, at + 1, start, end) & Trait.BARE_DIGIT != 0
        if follows_escape or (has_one_digit and not work.in_url):
            work.traits |= Trait.MALFORMED
    work.traits |= work.plan.traits[work.escape]
    add_unit(work, work.escape | BARE, at)
    return at + 1


@compiled
def take_cut_escape(work: Work, at: int, end: int) -> int:
    work.traits |= Trait.CUT_ESCAPE
    work.origins[work.count] = at
    return end


@compiled
def is_cut_escape(work: Work, at: int, end: int) -> bool:
    """Whether the text from here to its end is the beginning of an escape."""
    if work.text[at] != work.escape:
        return False
    marker, most_digits = (LOWER_U, 3) if work.escape == PERCENT else (LOWER_X, 1)
    digits = at + 1
    if digits < end and work.text[digits] == marker:
        digits += 1
    elif work.escape == PERCENT:
        most_digits = 1
    else:
        return False
    if end - digits > most_digits:
        return False
    while digits < end and work.plan.hex_values[work.text[digits]] >= 0:
        digits += 1
    return digits == end


@compiled
def innermost_escape(work: Work, at: int, end: int) -> tuple[int, int]:
    """Read %25E4 and %2525E4 as the byte E4."""
    number, width = escape_at(work, at, end)
    while number == PERCENT and width != UNICODE_ESCAPE_WIDTH and hex_pair(work, work.text, at + width, end) >= 0:
        number = hex_pair(work, work.text, at + width, end)
        width += 2
    return number, width


@compiled
def is_encoded_twice(work: Work, start: int, end: int) -> bool:
    """Whether part of a URL holds non-ASCII text under %25. A lone "100%25beef" does not count."""
    for at in range(start, end):
        if work.escape == PERCENT and escape_at(work, at, end)[0] == PERCENT:
            number, width = innermost_escape(work, at, end)
            if number >= 0x80 and escape_at(work, at + width, end)[0] == PERCENT:
                return True
    return False


@compiled
def weigh_escape(work: Work, byte: int, digits: int, end: int) -> None:
    """Note the traits of one escape, whose two hex digits start at `digits`."""
    traits = work.plan.traits[ESCAPED + byte]
    previous = work.units[work.count - 1] if work.count else BARE
    is_second_byte = 0x80 <= previous <= BYTE
    if traits & Trait.NEEDLESS and not is_second_byte:
        work.oddness += weights.NEEDLESS_ESCAPE
    if not previous & BARE:
        work.oddness -= weights.ESCAPE_RUN
        if is_second_byte and byte >= 0x80:
            traits |= Trait.HIGH_RUN
    else:
        work.oddness += lookalike_cost(work, byte, work.plan.traits[previous & BYTE], digits, end)
    work.traits |= traits | hex_case(work, digits, digits + 2)


@compiled
def lookalike_cost(work: Work, byte: int, before: int, digits: int, end: int) -> int:
    """How much an escape that follows bare text, whose traits are `before`, resembles plain text."""
    after = traits_at(work, digits + 2, digits, end)
    if is_printf_field(work, byte, digits, end):
        return weights.PRINTF_FIELD
    if byte < 0xA0 and byte & 0xF < 0xA:
        is_percentage = before & Trait.BARE_DIGIT != 0 and after & Trait.BARE_HIGH != 0 and byte != SPACE
        return weights.PERCENTAGE if is_percentage else 0
    starts_word = after & ~before & Trait.BARE_LETTER != 0
    return weights.WORD_LIKE_HEX if starts_word and byte >= 0xA0 and byte & 0xF >= 0xA else 0


@compiled
def hex_case(work: Work, start: int, end: int) -> int:
    traits = 0
    for at in range(start, end):
        if work.plan.traits[work.text[at]] & Trait.BARE_LETTER:
            traits |= Trait.LOWER_HEX if work.text[at] >= LOWER_A else Trait.UPPER_HEX
    return traits


@compiled
def is_printf_field(work: Work, byte: int, digits: int, end: int) -> bool:
    """Whether an escape reads as %3d, %02d or %10s, with no word going on after it."""
    last = work.text[digits + 1]
    after = digits + 2
    if last != LOWER_D and last != LOWER_F:
        if byte & 0xF > 9 or not traits_at(work, after, digits, end) & Trait.PRINTF_TYPE:
            return False
        after += 1
    return byte < 0xA0 and not traits_at(work, after, digits, end) & Trait.BARE_LETTER


@compiled
def weigh_spelling(work: Work) -> None:
    if work.traits & Trait.BARE_SPACE and work.escape == PERCENT:
        work.oddness += weights.BARE_SPACE
    if work.traits & Trait.BARE_HIGH:
        work.oddness += weights.BARE_TEXT
    if work.traits & Trait.UPPER_HEX and work.traits & Trait.LOWER_HEX:
        work.oddness += weights.MIXED_CASE_HEX
    # JavaScript's escape() leaves + bare. .NET's form encoder, which also writes %u, does so in lower case.
    if work.traits & Trait.UNICODE_ESCAPE and not work.traits & Trait.LOWER_HEX:
        work.traits |= Trait.NOT_FORM
