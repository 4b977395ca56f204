"""Show how one value is decoded."""

from dataclasses import dataclass

from udfs import labels
from udfs.batch import decode_one
from udfs.options import Options
from udfs.scalar import as_bytes


@dataclass(frozen=True)
class CharsetReading:
    """What one charset makes of a step's bytes."""

    charset: str
    listed: bool  # False for a decoy, which can only refuse a value.
    text: str  # With "?" for each byte that does not fit.
    problem: str | None  # Why the charset does not fit, or None if it does.
    cost: float  # In bits of surprise: the lowest is the most believable.
    chosen: bool


@dataclass(frozen=True)
class Step:
    """One layer of a value, or one part of a URL in that layer."""

    layer: int  # From 1.
    kind: str  # "raw bytes", "percent escapes", "hex escapes" or "URL part".
    source: str  # What the step started from.
    data: bytes  # The bytes that its escapes stand for.
    readings: tuple[CharsetReading, ...]  # Listed charsets in order, then decoys by cost.
    text: str | None  # What the step gave, or None if it refused.
    why: str  # One sentence.


@dataclass(frozen=True)
class Explanation:
    """The steps, of which a value without escapes has none, and the result that `decode` gives."""

    steps: tuple[Step, ...]
    text: str | None
    charset: str | None
    reason: str | None
    detail: str | None
    guesses: tuple[str, ...]
    summary: str  # One sentence on the result.


def explain(value: str | bytes, options: Options) -> Explanation:
    text, outcome = decode_one(as_bytes(value), options, isinstance(value, str))
    reason, detail = labels.reason_of(outcome), labels.detail_of(outcome, options)
    charset = labels.charset_of(outcome)
    summary = detail or (f"Decoded as {charset}." if charset else "Plain text.")
    return Explanation((), None if reason else text.decode(), charset, reason, detail, (), summary)
