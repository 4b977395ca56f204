"""Decode one value."""

import re
from functools import cache
from typing import Any, NamedTuple

from decant.udfs import labels
from decant.udfs.batch import workbench
from decant.udfs.kernel.outcomes import REASON_BITS
from decant.udfs.options import Options

_SURROGATE = re.compile("[\ud800-\udfff]")


class Decoded(NamedTuple):
    """`charset` is None for a plain value. `text` is None and `reason` is set for an undecodable one."""

    text: str | None
    charset: str | None
    reason: str | None


def decode(value: str | bytes | None, **options: Any) -> Decoded:
    """Decode one string, or bytes that have no charset yet. None gives three Nones.

    >>> decode("%C2%D6%BB%D8%CA%AF")
    Decoded(text='轮回石', charset='gbk', reason=None)
    """
    checked = Options.of(**options)
    if value is None:
        return Decoded(None, None, None)
    text, outcome = workbench().decode_one(as_bytes(value), checked, isinstance(value, str))
    return Decoded(None if outcome & REASON_BITS else text.decode(), *_charset_and_reason(outcome))


def as_bytes(value: str | bytes) -> bytes:
    """The bytes behind a value. A string gives back the raw bytes that `surrogateescape` hid in it, as argv does."""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if not isinstance(value, str):
        raise TypeError(f"Only str and bytes can be decoded, not {type(value).__name__}.")
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        # Half a surrogate pair is no text, and its three bytes might pass for GBK. 0xFF is valid in neither.
        return b"\xff".join(map(str.encode, _SURROGATE.split(value)))


@cache
def _charset_and_reason(outcome: int) -> tuple[str | None, str | None]:
    return labels.charset_of(outcome), labels.reason_of(outcome)
