"""The options that every interface takes. This imports nothing heavy, so a command line is checked at once.

To add an option, give `Options` and `Switches` a field of the same name. The kernel reads it from `rules.switches`.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from ctypes import Structure
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import lru_cache
from typing import Any

from decant.udfs.charsets import CODECS, canonical_name
from decant.udfs.records import record
from decant.udfs.suggest import did_you_mean

MAX_LAYERS = 8  # Unless `layers` is given.
MOST_LAYERS = 64
MAX_JSON_DEPTH = 1000  # Of brackets. Spark's JSON parser has the same limit.
MAX_JSON_IN_JSON = 8  # Documents, each in a string of the one before.
MOST_MISREADINGS = 2
MOST_PARAMETERS = 255
PARAMETER_BYTES = 8192
MAX_VALUE_BYTES = 16 * 1024 * 1024
MAX_RECORD_BYTES = 2 * MAX_VALUE_BYTES  # In a raw log, as are the next two.
MAX_COLUMNS = 10_000
MAX_COLUMN_DEPTH = 32  # Deeper JSON stays text: Arrow and Parquet's readers refuse schemas that nest much further.


class TieBreak(IntEnum):
    PLAUSIBILITY = 0
    ORDER = 1


class Plus(IntEnum):
    AUTO = 0
    SPACE = 1
    KEEP = 2


class OnIllegal(IntEnum):
    QUARANTINE = 0
    REPLACE = 1


class Splitting(IntEnum):
    AUTO = 0
    NONE = 1


class Repair(IntEnum):
    OFF = 0
    DECODED = 1
    ALL = 2


@record
class Switches(Structure):
    """The options that choose a mode, as the kernel reads them. A user writes a member's name in lower case."""

    tie_break: TieBreak
    plus: Plus
    on_illegal: OnIllegal
    structure: Splitting
    repair: Repair


@dataclass(frozen=True)
class Options:
    """How to decode a value; see docs/decoding.md. A bad setting raises ValueError."""

    charsets: Sequence[str] = ("utf-8", "gbk")
    tie_break: str = "plausibility"
    plus: str = "auto"
    on_illegal: str = "quarantine"
    target_charset: str | None = None
    structure: str = "auto"
    parameter: Sequence[str] | None = None
    layers: int | None = None
    repair: str = "decoded"

    def __post_init__(self) -> None:
        target = None if self.target_charset is None else canonical_name(self.target_charset)
        charsets = tuple(dict.fromkeys(map(canonical_name, _names("charsets", self.charsets, ["utf-8", "gbk"]))))
        parameter = None if self.parameter is None else _names("parameter", self.parameter, ["wd", "q"])
        vars(self).update(charsets=charsets, target_charset=target, parameter=parameter)
        if self.layers is not None and not (type(self.layers) is int and 1 <= self.layers <= MOST_LAYERS):
            raise ValueError(f"layers must be a whole number from 1 to {MOST_LAYERS}, not {self.layers!r}.")
        self.switches()
        self.parameter_spellings()

    def parameter_spellings(self) -> bytes:
        """Each name as each listed charset spells it, after its place in the list, from 1, and before a NUL."""
        places: dict[bytes, int] = {}
        for place, name in enumerate(self.parameter or (), 1):
            if not isinstance(name, str) or not name or not name.isprintable():
                raise ValueError(f"A parameter must be a name such as 'wd', not {name!r}.")
            for charset in ("utf-8", *self.charsets):
                with suppress(UnicodeError):
                    places.setdefault(name.encode(CODECS[charset]), place)
        if len(self.parameter or ()) > MOST_PARAMETERS or sum(len(name) + 2 for name in places) >= PARAMETER_BYTES:
            raise ValueError(f"parameter takes at most {MOST_PARAMETERS} names, of {PARAMETER_BYTES:,} bytes in all.")
        return b"".join(b"%c%s\0" % (place, name) for name, place in places.items() if b"\0" not in name)

    def switches(self) -> Switches:
        modes = Switches.__annotations__
        return Switches(*(_member(mode, option, getattr(self, option)) for option, mode in modes.items()))

    @staticmethod
    def of(**keywords: Any) -> "Options":
        """Build options from a user's keywords, and suggest the nearest match for a misspelt one."""
        items = {key: tuple(value) if isinstance(value, list) else value for key, value in keywords.items()}
        try:
            return _remembered_options(**items)
        except TypeError:  # A value is unhashable, so it cannot be remembered.
            return _options(**items)


def _options(**keywords: Any) -> Options:
    known = [field.name for field in fields(Options)]
    for keyword in keywords:
        if keyword not in known:
            hint = did_you_mean(keyword, known) or f" Choose from {', '.join(known)}."
            raise ValueError(f"Unknown option {keyword!r}.{hint}")
    return Options(**keywords)


_remembered_options = lru_cache(maxsize=256, typed=True)(_options)


def _names(option: str, names: Sequence[str], example: list[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",")]
    # A set is refused because its order, and so the result, would differ between workers.
    if not isinstance(names, Iterable) or isinstance(names, set | frozenset | bytes):
        raise ValueError(f"{option} must be a list in order of preference, such as {example}, not {names!r}.")
    if not (names := tuple(names)):
        raise ValueError(f"{option} is empty. List at least one name, such as {example[:1]}.")
    return names


def _member(mode: type[IntEnum], option: str, value: str) -> IntEnum:
    choices = [member.name.lower() for member in mode]
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{option} must be one of {listed}, not {value!r}.{did_you_mean(str(value), choices)}")
    return mode[value.upper()]
