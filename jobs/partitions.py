"""Partition folders, such as `dt=2027-01-01/hour=01`, and the scope of a run within them."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from decant.jobs.errors import UsageError

NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"
Scope = Mapping[str, str]  # The partition values that a run is limited to; none for the whole table.


def parse_scope(specifications: Iterable[str]) -> dict[str, str]:
    scope: dict[str, str] = {}
    for part in (part for specification in specifications for part in specification.strip("/").split("/")):
        name, _, value = map(unquote, part.partition("="))
        if not name or not value:
            raise UsageError(f"A partition is written name=value, such as dt=2027-01-01, not {part!r}.")
        if scope.setdefault(name, value) != value:
            raise UsageError(f"--partition names {name!r} twice; a run takes one value of each partition column.")
    return scope


def values_of(folder: str, encoding: str = "utf-8") -> dict[str, str]:
    parts = (part.partition("=") for part in folder.split("/") if "=" in part)
    return {unquote(name, encoding): unquote(value, encoding) for name, _, value in parts}


def as_spark_reads(folder: str) -> tuple[tuple[str, str], ...]:
    """Spark takes each escape for one character, so it misreads the escaped UTF-8 that pyarrow writes."""
    return tuple(values_of(folder, "latin-1").items())


def tables_above(path: str) -> list[tuple[str, dict[str, str]]]:
    """The path, then each folder of which it is a partition, with that partition's values."""
    above, _, name = path.rpartition("/")
    outer = tables_above(above) if "=" in name else []
    return [(path, {}), *((root, scope | values_of(name)) for root, scope in outer)]


def folder_for(values: Mapping[str, str | None]) -> str:
    """One spelling for each partition, however its writer escaped it."""
    return "/".join(f"{_escaped(name)}={_escaped(value or NULL_VALUE)}" for name, value in values.items())


def canonical(folder: str) -> str:
    return folder_for(values_of(folder))


def overlaps(one: Scope, other: Scope) -> bool:
    return all(other.get(name, value) == value for name, value in one.items())


def contains(outer: Scope, inner: Scope) -> bool:
    return outer.items() <= inner.items()


def folder_within(root: str, file: str) -> str:
    return file.removeprefix(root).rpartition("/")[0].lstrip("/")


def file_uri(path: str) -> str:
    """A path as Spark's `input_file_name` spells it."""
    spelt = _escaped(path, safe="/:@!$&'()*+,;=")
    return spelt.replace("file:/", "file:///", 1) if spelt.startswith("file:") else spelt


def join(*parts: str) -> str:
    return "/".join(part for part in parts if part)


def _escaped(text: str, safe: str = "") -> str:
    # Spark reads each escape as one character, so only ASCII may be escaped.
    return re.sub(r"[\0-\x7f]+", lambda ascii_run: quote(ascii_run[0], safe=safe), text)
