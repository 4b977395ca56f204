"""The options that every interface takes. This imports nothing heavy, so a command line is checked at once.

To add an option, give `Options` and `Switches` a field of the same name. The kernel reads it from `rules.switches`.
"""

from collections.abc import Iterable, Sequence
from ctypes import Structure
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import lru_cache
from typing import Any

from decant.udfs.charsets import canonical_name
from decant.udfs.records import record
from decant.udfs.suggest import did_you_mean

MAX_LAYERS = 8
MAX_VALUE_BYTES = 16 * 1024 * 1024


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


@record
class Switches(Structure):
    """The options that choose a mode, as the kernel reads them. A user writes a member's name in lower case."""

    tie_break: TieBreak
    plus: Plus
    on_illegal: OnIllegal


@dataclass(frozen=True)
class Options:
    """How to decode a value; see docs/decoding.md. A bad setting raises ValueError."""

    charsets: Sequence[str] = ("utf-8", "gbk")
    tie_break: str = "plausibility"
    plus: str = "auto"
    on_illegal: str = "quarantine"
    target_charset: str | None = None

    def __post_init__(self) -> None:
        target = None if self.target_charset is None else canonical_name(self.target_charset)
        vars(self).update(charsets=_charset_list(self.charsets), target_charset=target)
        self.switches()

    def switches(self) -> Switches:
        modes = Switches.__annotations__
        return Switches(*(_member(mode, option, getattr(self, option)) for option, mode in modes.items()))

    @staticmethod
    def of(**keywords: Any) -> "Options":
        """Build options from a user's keywords, and suggest the nearest match for a misspelt one."""
        items = tuple((key, tuple(value) if isinstance(value, list) else value) for key, value in keywords.items())
        try:
            return _remembered_options(items)
        except TypeError:  # A value is unhashable, so it cannot be remembered.
            return _options(items)


def _options(items: tuple[tuple[str, Any], ...]) -> Options:
    known = [field.name for field in fields(Options)]
    for keyword, _ in items:
        if keyword not in known:
            hint = did_you_mean(keyword, known) or f" Choose from {', '.join(known)}."
            raise ValueError(f"Unknown option {keyword!r}.{hint}")
    return Options(**dict(items))


_remembered_options = lru_cache(maxsize=256)(_options)


def _charset_list(charsets: Sequence[str]) -> tuple[str, ...]:
    if isinstance(charsets, str):
        charsets = [name.strip() for name in charsets.split(",")]
    # A set is refused because its order, and so the result, would differ between workers.
    if not isinstance(charsets, Iterable) or isinstance(charsets, set | frozenset | bytes):
        raise ValueError(f"charsets must be a list in order of preference, such as ['utf-8', 'gbk'], not {charsets!r}.")
    names = tuple(dict.fromkeys(map(canonical_name, charsets)))
    if not names:
        raise ValueError("charsets is empty. List at least one charset, such as ['utf-8'].")
    return names


def _member(mode: type[IntEnum], option: str, value: str) -> IntEnum:
    choices = [member.name.lower() for member in mode]
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{option} must be one of {listed}, not {value!r}.{did_you_mean(str(value), choices)}")
    return mode[value.upper()]
