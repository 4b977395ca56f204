"""The options that every interface takes. Imports nothing heavy, so a command line is checked at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

from decant.udfs.charsets import canonical_name
from decant.udfs.suggest import did_you_mean

MAX_VALUE_BYTES = 16 * 1024 * 1024

CHOICES = {
    "tie_break": ("plausibility", "order"),
    "plus": ("auto", "space", "keep"),
    "on_illegal": ("quarantine", "replace"),
}


@dataclass(frozen=True, init=False)
class Options:
    """How to decode a value; see docs/decoding.md. A bad setting raises ValueError."""

    charsets: tuple[str, ...]
    tie_break: str
    plus: str
    on_illegal: str
    target_charset: str | None

    def __init__(
        self,
        charsets: Sequence[str] = ("utf-8", "gbk"),
        tie_break: str = "plausibility",
        plus: str = "auto",
        on_illegal: str = "quarantine",
        target_charset: str | None = None,
    ) -> None:
        vars(self).update(
            charsets=_charset_list(charsets),
            tie_break=_choice("tie_break", tie_break),
            plus=_choice("plus", plus),
            on_illegal=_choice("on_illegal", on_illegal),
            target_charset=None if target_charset is None else canonical_name(target_charset),
        )

    @staticmethod
    def of(**keywords: Any) -> "Options":
        """Build options from a user's keywords, naming the nearest match for a misspelt one."""
        items = tuple((key, tuple(value) if isinstance(value, list) else value) for key, value in keywords.items())
        try:
            return _remembered_options(items)
        except TypeError:  # Unhashable, so it cannot be remembered.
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
        raise ValueError(f"charsets is a list such as ['utf-8', 'gbk'], not {charsets!r}.")
    names = tuple(dict.fromkeys(map(canonical_name, charsets)))
    if not names:
        raise ValueError("charsets needs at least one charset, such as 'utf-8'.")
    return names


def _choice(option: str, value: str) -> str:
    choices = CHOICES[option]
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{option} is one of {listed}, not {value!r}.{did_you_mean(str(value), choices)}")
    return value
