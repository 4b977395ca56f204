"""Inclusive ranges of partition values, such as `dt=2027-01-01..2027-01-31`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from decant.jobs.errors import UsageError
from decant.jobs.storage.partitions import NULL_VALUE, WHOLE_TABLE, Partition


class Ranges(NamedTuple):
    """Both ends have the same columns. With none, every partition is inside."""

    first: Partition = WHOLE_TABLE
    last: Partition = WHOLE_TABLE

    def contains(self, partition: Partition) -> bool:
        has_values = all(partition.get(name, NULL_VALUE) != NULL_VALUE for name in self.first)
        return has_values and self.overlaps(Ranges(partition, partition))

    def overlaps(self, other: "Ranges") -> bool:
        return all(
            in_order(self.first[name], other.last[name]) and in_order(other.first[name], self.last[name])
            for name in self.first
            if name in other.first
        )

    def readable(self) -> dict[str, str]:
        lasts = self.last.readable()
        return {name: f"{first}..{lasts[name]}" for name, first in self.first.readable().items()}

    def __str__(self) -> str:
        return "/".join(map("=".join, self.readable().items()))


def in_order(*values: str) -> bool:
    keys = list(map(natural_key, values))
    return keys == sorted(keys)


def natural_key(value: str) -> list[tuple[str, int]]:
    """Digits count as numbers, so `hour=9` comes before `hour=10`."""
    if re.fullmatch("-[0-9]{1,99}", value):
        return [("", int(value))]
    return [(text, int(digits or -1)) for text, digits in re.findall("(?=.)([^0-9]*)([0-9]{0,99})", value, re.S)]


def parse_scope(flags: Iterable[str]) -> tuple[Partition, Ranges]:
    """The `--partition` flags that name one value, and those that name a range."""
    parts = [part for flag in flags for part in flag.strip("/").split("/")]
    Partition.from_flags(parts)  # Refuses a malformed one, and a column that is named twice.
    ends = [(name, *value.split("..")) for name, _, value in (part.partition("=") for part in parts) if ".." in value]
    for name, *values in ends:
        if len(values) != 2 or not all(values) or not in_order(*values):
            raise UsageError(
                f"A range is written {name}=FIRST..LAST, the earlier first, not {name}={'..'.join(values)}."
            )
    first, last = (Partition.from_flags(f"{end[0]}={end[side]}" for end in ends) for side in (1, 2))
    return Partition.from_flags(part for part in parts if ".." not in part.partition("=")[2]), Ranges(first, last)
