"""Turns the kernel's outcome numbers into the names and sentences that users see."""

from decant.udfs.charsets import NAMES
from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, CORRECTED, NULL, REASON_BITS, Guess, Reason
from decant.udfs.options import MAX_LAYERS, MAX_VALUE_BYTES, Options

_CODES = {reason.value: reason.name.lower() for reason in Reason}

_DETAILS: dict[int, str] = {
    Reason.MALFORMED_ESCAPE: "has a % that is not followed by two hex digits, among valid escapes",
    Reason.TRUNCATED: "ends in the middle of a character or an escape",
    Reason.INVALID_BYTES: "not valid in {charsets}",
    Reason.UNLISTED_CHARSET: "looks like {likely}, which is not in charsets",
    Reason.AMBIGUOUS: "has no clearly best reading in {charsets}",
    Reason.ILLEGAL_CHARACTER: "contains NUL, a control character, U+FFFD or a code with no standard meaning",
    Reason.UNMAPPABLE: "contains a character that {target} cannot encode",
    Reason.TOO_MANY_LAYERS: f"encoded over {MAX_LAYERS} times, or JSON that is nested too deeply",
    Reason.LOST_TEXT: "was garbled before it arrived, and some of its bytes are gone",
    Reason.TOO_LONG: f"longer than {MAX_VALUE_BYTES >> 20} MiB",
}


def reason_of(outcome: int) -> str | None:
    return _CODES.get(outcome & REASON_BITS)


def charset_of(outcome: int) -> str | None:
    return None if outcome & REASON_BITS else NAMES[outcome & CHARSET_BITS] or None


def likely_charset_of(outcome: int) -> str | None:
    return NAMES[outcome & CHARSET_BITS] if outcome & REASON_BITS == Reason.UNLISTED_CHARSET else None


def guesses_of(outcome: int) -> tuple[str, ...]:
    return tuple(guess.name.lower() for guess in Guess if outcome & guess)


def detail_of(outcome: int, options: Options) -> str | None:
    """A short sentence on why the value was refused, or None if it was not."""
    template = _DETAILS.get(outcome & REASON_BITS)
    charsets = " or ".join(options.charsets)
    return template and template.format(
        charsets=charsets, likely=likely_charset_of(outcome), target=options.target_charset
    )


def counter_keys(outcome: int) -> list[str]:
    """The keys of `DecodedColumn.counts` that a value with this outcome adds to."""
    if outcome in (NULL, CORRECTED):
        return ["null" if outcome == NULL else "corrected"]
    if reason := reason_of(outcome):
        likely = likely_charset_of(outcome)
        return [f"reason:{reason}", f"likely:{likely}"] if likely else [f"reason:{reason}"]
    # Bytes that were UTF-8 already have a charset, but count as plain because they did not change.
    charset = charset_of(outcome) if outcome & CHANGED else None
    return [f"charset:{charset}" if charset else "plain", *(f"guess:{guess}" for guess in guesses_of(outcome))]
