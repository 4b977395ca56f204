"""Find the data files of a folder, each once and with its partition."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from py4j.protocol import Py4JJavaError

from decant.jobs.errors import UsageError
from decant.jobs.storage.partitions import Partition, PartitionFilter
from decant.jobs.storage.store import DANGLING, Entry, Store, is_hidden, is_within, parent_of, resolved, store_of

# Hive leaves the results of a UNION in such folders inside their partition.
_UNION_FOLDERS = re.compile(r"(?:(?:^|/)HIVE_UNION_SUBDIR_\d+)+$")
# A log beside the files says which of them count, so reading or replacing the files alone would go wrong.
_TABLE_LOGS = {
    "_delta_log": "the Delta table",
    "metadata": "the Iceberg table",
    ".hoodie": "the Hudi table",
    "_spark_metadata": "the streaming sink",
    "_orc_acid_version": "the Hive ACID folder",
}


class DataFile(NamedTuple):
    entry: Entry
    partition: Partition

    @property
    def path(self) -> str:
        return self.entry.path


@dataclass
class Listing:
    """Files, and where else than under the root they really lie: the ends of links, and a table's own locations."""

    elsewhere: set[str] = field(default_factory=set)
    _by_real_path: dict[str, DataFile] = field(default_factory=dict)

    @property
    def files(self) -> list[DataFile]:
        return sorted(self._by_real_path.values(), key=lambda file: file.path)

    def add(self, file: DataFile, real_path: str) -> None:
        """A file that a link such as `dt=latest` shows a second time counts once, under its own name."""
        if real_path == file.path or real_path not in self._by_real_path:
            self._by_real_path[real_path] = file

    def walk(self, store: Store, folder: str, enter: Callable[[str], bool]) -> Iterator[tuple[Entry, str]]:
        """The files that a reader sees, with their real paths, in the subfolders whose names `enter` accepts."""
        real_folder = resolved(folder)
        for entry in store.entries(folder):
            _refuse_log(store, entry, folder)
            if is_hidden(entry.name) or ((entry.is_folder or entry.size == DANGLING) and not enter(entry.name)):
                continue
            if entry.size == DANGLING:
                raise UsageError(f"{entry.path} is a link to {entry.link}, which is missing. Mend or remove the link.")
            if re.search("[\udc80-\udcff]", entry.name):
                raise UsageError(f"Hadoop cannot open {entry.path}, whose name is not UTF-8. Percent-encode the name.")
            if entry.link:
                self.elsewhere.add(entry.link)
            if not entry.is_folder:
                yield entry, entry.link or f"{real_folder}/{entry.name}"
            elif not (entry.link and is_within(real_folder, entry.link)):  # A link upwards would never end.
                yield from self.walk(store, entry.path, enter)


def list_folder(store: Store, root: str, wanted: PartitionFilter = lambda _: True) -> Listing:
    """`wanted` is asked about each level of folders on its own."""
    listing, partitions = Listing(), {}
    for entry, real_path in listing.walk(store, root, lambda name: wanted(Partition(name))):
        folder = _UNION_FOLDERS.sub("", parent_of(entry.path).removeprefix(root).lstrip("/"))
        if folder not in partitions:
            partitions[folder] = Partition(folder)
        listing.add(DataFile(entry, partitions[folder]), real_path)
    return listing


def refuse_table_folder(store: Store, path: str) -> None:
    """Refuse a folder or file anywhere inside a table that keeps a log."""
    folder = path
    while len(folder) >= len(store_of(path)):
        for log in _TABLE_LOGS:
            with suppress(OSError, Py4JJavaError):  # The folders further up may be closed to this user.
                if entry := store.entry(f"{folder}/{log}"):
                    _refuse_log(store, entry, path)
        folder = parent_of(folder)


def _refuse_log(store: Store, entry: Entry, path: str) -> None:
    if entry.name not in _TABLE_LOGS:
        return
    if entry.name == "metadata" and not any(".metadata.json" in file.name for file in store.entries(entry.path)):
        return
    raise UsageError(
        f"{path} belongs to {_TABLE_LOGS[entry.name]} {parent_of(entry.path)}, whose log says which files count. "
        "Name that table as table:db.name, or use a plain folder."
    )
