"""Which of the input's partitions a run takes, once they are listed and before any file is opened."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from decant.jobs.errors import UsageError
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.ranges import Ranges, natural_key

Listed = Mapping[Partition, Sequence[DataFile]]  # A partition whose files only Spark knows has none.


class NothingNewError(Exception):
    """Every partition is as its last run saw it."""


@dataclass
class Selection:
    ranges: Ranges = field(default_factory=Ranges)
    find_unchanged: Callable[[Listed], set[Partition]] = lambda _: set()
    unchanged: set[Partition] = field(default_factory=set)

    def partitions(self, files: Iterable[DataFile], others: Iterable[Partition] = ()) -> set[Partition]:
        listed: dict[Partition, list[DataFile]] = {partition: [] for partition in others}
        for file in files:
            listed.setdefault(file.partition, []).append(file)
        inside = {partition: own for partition, own in listed.items() if self.ranges.contains(partition)}
        if self.ranges.first and not any(not own or any(file.entry.size for file in own) for own in inside.values()):
            known = sorted((partition.folder for partition in listed if partition), key=natural_key)
            hint = f"It has {known[0]} to {known[-1]}." if known else "Leave out --partition."
            raise UsageError(f"The input has no partition in {self.ranges}. {hint}")
        self.unchanged = self.find_unchanged(inside)
        if self.unchanged and len(self.unchanged) == len(inside):
            raise NothingNewError
        return inside.keys() - self.unchanged

    def files(self, files: Sequence[DataFile]) -> list[DataFile]:
        chosen = self.partitions(files)
        return [file for file in files if file.partition in chosen]
