"""The key of a partition, such as `dt=2027-01-01/hour=01`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from urllib.parse import quote, unquote

from decant.jobs.errors import UsageError

NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"
_NOT_UTF8 = "\udc80-\udcff"  # Python's stand-ins for bytes that are not UTF-8.
_ESCAPED_BY_HIVE = re.compile(rf"""[\x00-\x1f"#%'*/:=?\\\x7f{{\[\]^{_NOT_UTF8}]""")
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}


class Partition(Mapping[str, str]):
    """Values by lower-case column name. With only some of the columns it is a scope, and with none the whole table.

    Two partitions are equal if their values are the same bytes, however those are escaped. `folder` keeps the spelling.
    """

    def __init__(self, folder: str = "") -> None:
        self.folder = folder
        parts = [[_unescaped(side) for side in part.split("=", 1)] for part in folder.split("/") if "=" in part]
        self.columns = [name for name, _ in parts]
        self._values = {name.lower(): value for name, value in parts}

    @staticmethod
    def of(values: Mapping[str, str | None]) -> Partition:
        """From a row's or the metastore's values, where None is null."""
        pairs = ((name, NULL_VALUE if value is None else value) for name, value in values.items())
        return Partition("/".join("=".join(_ESCAPED_BY_HIVE.sub(_escape, side) for side in pair) for pair in pairs))

    @staticmethod
    def from_flags(flags: Iterable[str]) -> Partition:
        parts = list(dict.fromkeys(part for flag in flags for part in flag.strip("/").split("/")))
        for part in parts:
            if not re.match("[^=]+=", part):
                raise UsageError(f"A partition is written name=value, such as dt=2027-01-01, not {part!r}.")
        scope = Partition(re.sub(f"[{_NOT_UTF8}]", _escape, "/".join(parts)))
        if len(scope) < len(parts):
            raise UsageError(f"--partition {scope} names a column twice; a run takes one value of each.")
        return scope

    def contains(self, other: Partition) -> bool:
        return self._values.items() <= other._values.items()

    def overlaps(self, other: Partition) -> bool:
        return all(other.get(name, value) == value for name, value in self._values.items())

    def has_layout(self, columns: Iterable[str]) -> bool:
        """Whether the folder is made of exactly these columns."""
        levels = self.folder.count("/") + bool(self.folder)
        return list(self) == [name.lower() for name in columns] and len(self) == levels

    def only(self, columns: Iterable[str]) -> Partition:
        return Partition.of({name: self[name] for name in columns if name in self})

    def typed(self, types: Mapping[str, str]) -> Partition:
        """As a table with these column types sees it: `hour=01` and `hour=1` are one partition of an INT column."""
        values = {name: _typed(self[name], types.get(name.lower(), "string")) for name in self.columns}
        return self if (typed := Partition.of(values)) == self else typed

    def value(self, column: str) -> str | None:
        """The value as a column holds it."""
        if re.search(f"[{_NOT_UTF8}]", self[column]):
            raise UsageError(f"The partition {self} is not UTF-8, so no table can hold it. Write to a folder.")
        return None if self[column] == NULL_VALUE else self[column]

    def readable(self) -> dict[str, str]:
        """The values for a summary, with any byte that is not UTF-8 escaped."""
        return {name: re.sub(f"[{_NOT_UTF8}]", _escape, self[name]) for name in self.columns}

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partition) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return self.folder


WHOLE_TABLE = Partition()
PartitionFilter = Callable[[Partition], bool]


def roots_above(path: str) -> list[tuple[str, Partition]]:
    """The path, then each folder of which it is a partition, with that partition."""
    above, _, name = path.rpartition("/")
    roots = [path, *(root for root, _ in (roots_above(above) if "=" in name else []))]
    return [(root, Partition(path.removeprefix(root).strip("/"))) for root in roots]


def _unescaped(text: str) -> str:
    return unquote(text, errors="surrogateescape")


def _escape(character: re.Match[str]) -> str:
    return quote(character[0], safe="", errors="surrogateescape")


def _typed(value: str, kind: str) -> str | None:
    """Spark's spelling of the value in a column of this type, or None if the type cannot hold it."""
    try:
        if bits := _INTEGER_BITS.get(kind):
            return str(int(value)) if -(2 ** (bits - 1)) <= int(value) < 2 ** (bits - 1) else None
        if kind == "date":
            return date(*map(int, value.split("-"))).isoformat()
        if kind.startswith("decimal"):
            return f"{Decimal(value):.{kind[:-1].rpartition(',')[2]}f}"
        if kind in ("float", "double"):
            return value if "E" in value else str(float(value))
        if kind.startswith("timestamp"):
            day, time = value.split(" ")
            return f"{date.fromisoformat(day)} {time.rstrip('0').rstrip('.') if '.' in time else time}"
    except (ValueError, TypeError, ArithmeticError):
        return None
    return {"true": "true", "false": "false"}.get(value.lower()) if kind == "boolean" else value
