"""Decode one value."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from decant.udfs import labels
from decant.udfs.batch import SingleValueDecoder
from decant.udfs.kernel.outcomes import REASON_BITS
from decant.udfs.options import Options
from decant.udfs.rules import rules_for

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
    text, outcome = _decoder(checked, isinstance(value, str)).decode(as_bytes(value))
    return Decoded(None if outcome & REASON_BITS else text.decode(), *_charset_and_reason(outcome))


def as_bytes(value: str | bytes) -> bytes:
    """Encode a value. Invalid bytes that a string holds as `surrogateescape` codes, as in argv, are restored."""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if not isinstance(value, str):
        raise TypeError(f"decode takes one str or bytes, not {type(value).__name__}. For a column, use decode_array.")
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        # A lone surrogate must be refused, but its three bytes might pass for GBK. 0xFF is invalid in UTF-8 and GBK.
        return b"\xff".join(map(str.encode, _SURROGATE.split(value)))


@lru_cache(maxsize=64)
def _decoder(options: Options, is_text: bool) -> SingleValueDecoder:
    return SingleValueDecoder(rules_for(options, is_text, True))


@cache
def _charset_and_reason(outcome: int) -> tuple[str | None, str | None]:
    return labels.charset_of(outcome), labels.reason_of(outcome)
