"""What became of a value, packed into one number: a charset, a reason and flags.

The charset is a place in `charsets.NAMES`. With `UNLISTED_CHARSET` it is the likely one. Zero is a plain value.
"""

from enum import IntEnum

CHARSET_BITS = 0x001F
REASON_SHIFT = 5
REASON_BITS = 0x01E0
CHANGED = 0x0200
GUESS_BITS = 0x1FC00
PLAIN = 0


class Reason(IntEnum):
    """Why a value has no text. The lower-case names are the stable codes that users see."""

    MALFORMED_ESCAPE = 1 << REASON_SHIFT
    TRUNCATED = 2 << REASON_SHIFT
    INVALID_BYTES = 3 << REASON_SHIFT
    UNLISTED_CHARSET = 4 << REASON_SHIFT
    AMBIGUOUS = 5 << REASON_SHIFT
    ILLEGAL_CHARACTER = 6 << REASON_SHIFT
    UNMAPPABLE = 7 << REASON_SHIFT
    TOO_MANY_LAYERS = 8 << REASON_SHIFT
    TOO_LONG = 9 << REASON_SHIFT
    LOST_TEXT = 10 << REASON_SHIFT


# More values of the reason field, which are not refusals.
CORRECTED = 13 << REASON_SHIFT  # By a person. The job sets it, not the kernel.
NO_ROOM = 14 << REASON_SHIFT  # The kernel asks for larger buffers and another try.
NULL = 15 << REASON_SHIFT


class Guess(IntEnum):
    """A guess or a repair behind a text, counted in the summary."""

    PLUS_AS_SPACE = 0x0400
    REPLACED_BYTE = 0x0800
    SEVERAL_LAYERS = 0x1000
    CHARSET_BY_PLAUSIBILITY = 0x2000
    BOM_DROPPED = 0x4000
    ESCAPE_KEPT_AS_TEXT = 0x8000
    REPAIRED = 0x10000
