"""Convert fields to the types of `--schema`. A value converts exactly, or not at all."""

import math
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_BLOCK_ROWS = 1024
_LONGEST = 400  # No number or time needs more characters.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_MOMENT = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d{0,6})0*)?)?)? ?([A-Z+-]\S*)?)?", re.ASCII
)
_OFFSET = re.compile(r"Z|(?:UTC?|GMT)?(?:([+-])(\d\d?)(?::?([0-5]\d))?)?", re.ASCII)
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
_SURE_DIGITS = {pa.float32(): 6, pa.float64(): 15}
_ZONES_KNOWN = [pa.scalar(datetime(year, 1, 1)) for year in (1900, 2037)]  # Arrow has no rules for later years.


def converted(values: pa.Array, kind: pa.DataType, zone: str) -> tuple[pa.Array, list[int]]:
    """The typed values, and the rows that do not convert. `zone` is that of a time that names none.

    pyarrow takes the usual spellings. What it refuses or might round goes through Python.
    """
    text = values.view(pa.string())
    result = _by_arrow(text, kind, zone)
    if result is None:
        blocks = [text.slice(start, _BLOCK_ROWS) for start in range(0, len(text), _BLOCK_ROWS)]
        result = pa.concat_arrays([_by_arrow(block, kind, zone) or pa.nulls(len(block), kind) for block in blocks])
    if result.null_count == values.null_count:
        return result, []
    is_left = pc.and_(result.is_null(), values.is_valid())
    left = values.filter(is_left).dictionary_encode()
    texts = [value.decode(errors="replace").strip() for value in left.dictionary.to_pylist()]
    typed = pa.array([_exactly(text, kind, zone) if text else None for text in texts], kind).take(left.indices)
    fails = pc.and_(typed.is_null(), pa.array(list(map(bool, texts))).take(left.indices))
    return pc.replace_with_mask(result, is_left, typed), pc.indices_nonzero(is_left).filter(fails).to_pylist()


def _by_arrow(text: pa.Array, kind: pa.DataType, zone: str) -> pa.Array | None:
    """Null where there is doubt, and None if any value is refused."""
    try:
        if pa.types.is_timestamp(kind) and kind.tz and not _names_zone(text):
            local = text.cast(pa.timestamp("us"))
            is_sure = pc.and_(pc.greater(local, _ZONES_KNOWN[0]), pc.less(local, _ZONES_KNOWN[1]))
            return _only(pc.assume_timezone(local, zone, ambiguous="earliest").cast(kind), is_sure)
        result = text.cast(kind)
    except pa.ArrowInvalid:
        return None
    if pa.types.is_temporal(kind) or pa.types.is_boolean(kind):
        return _only(result, pc.invert(pc.starts_with(text, "0000")))
    # A decimal of more digits would wrap around.
    is_sure = pc.less_equal(pc.binary_length(text), _SURE_DIGITS.get(kind) or 38 - getattr(kind, "scale", 0))
    if np.any(np.frombuffer(text.buffers()[2] or b"", np.uint8) > ord("9")):  # Hexadecimal, exponents and words.
        is_sure = pc.and_(is_sure, pc.invert(pc.match_substring_regex(text, "[A-Za-z]")))
    if pa.types.is_floating(kind) and not pc.all(is_sure).as_py():
        is_sure = pc.or_(is_sure, pc.equal(result.cast(pa.string()), text))
    return _only(result, is_sure)


def _only(values: pa.Array, is_sure: pa.Array) -> pa.Array:
    return values if pc.all(is_sure).as_py() else pc.if_else(is_sure, values, pa.scalar(None, values.type))


def _names_zone(text: pa.Array) -> bool:
    first = text[:_BLOCK_ROWS].view(pa.binary()).drop_null()[:1].to_pylist()
    return any(re.search(rb":.*[Z+-]", value[:_LONGEST]) for value in first)


def _exactly(text: str, kind: pa.DataType, zone: str) -> object:
    with suppress(ValueError, ArithmeticError, LookupError, OSError):
        if len(text) > _LONGEST:
            return None
        if pa.types.is_boolean(kind):
            return _TRUTHS[text.lower()]
        return _moment(text, kind, zone) if pa.types.is_temporal(kind) else _number(text, kind)
    return None


def _number(text: str, kind: pa.DataType) -> object:
    if pa.types.is_floating(kind) and re.fullmatch(r"[+-]?(nan|inf|infinity)", text.lower()):
        return float(text)
    if not _NUMBER.fullmatch(text):
        return None
    number = Fraction(Decimal(text))
    if pa.types.is_floating(kind):  # A binary fraction must give back every digit that was written.
        value = pa.scalar(float(text), kind).as_py()
        digits = "".join(map(str, Decimal(text).as_tuple().digits)).strip("0")
        return value if math.isfinite(value) and Fraction(f"{value:.{max(len(digits) - 1, 0)}e}") == number else None
    if pa.types.is_integer(kind):
        limit = 2 ** (kind.bit_width - 1)
        return int(number) if number.denominator == 1 and -limit <= number < limit else None
    scaled = number * 10**kind.scale
    return Decimal(f"{scaled}e-{kind.scale}") if scaled.denominator == 1 and abs(scaled) < 10**kind.precision else None


def _moment(text: str, kind: pa.DataType, zone: str) -> date | None:
    if parts := _MOMENT.fullmatch(text):
        year, month, day, hour, minute, second = (int(part or 0) for part in parts.groups()[:6])
        microsecond, own_zone = int((parts[7] or "").ljust(6, "0")), _zone(parts[8]) if parts[8] else None
        moment = datetime(year, month, day, hour, minute, second, microsecond, own_zone)
    else:
        moment = datetime.strptime(text, "%d/%b/%Y:%H:%M:%S %z")  # As in an access log.
    if pa.types.is_date(kind):
        return moment.date() if moment.time() == time() and not moment.tzinfo else None
    if not kind.tz:
        return None if moment.tzinfo else moment
    local = moment.replace(tzinfo=moment.tzinfo or _zone(zone))
    instant = local.astimezone(timezone.utc)
    # A time that the clocks skipped comes back as another.
    return instant if instant.astimezone(local.tzinfo).time() == local.time() else None


def _zone(name: str) -> tzinfo:
    if not (offset := _OFFSET.fullmatch(name)):
        return ZoneInfo(name)
    return timezone(timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0)) * (-1 if offset[1] == "-" else 1))
