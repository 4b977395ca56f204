"""A folder as the output or the quarantine."""

from collections.abc import Sequence

from decant.jobs.errors import UsageError
from decant.jobs.publishing.destination import OLD_STATE_FOLDER, STATE_FOLDER, Change, Existing
from decant.jobs.publishing.files import FileDestination, emptied_folders
from decant.jobs.publishing.plan import Plan
from decant.jobs.publishing.records import RunRecord, Side
from decant.jobs.sources.source import Part
from decant.jobs.storage.frames import FileFormat
from decant.jobs.storage.listing import list_folder, refuse_table_folder
from decant.jobs.storage.partitions import Partition, roots_above
from decant.jobs.storage.store import Store, is_within, join, resolved

_SUCCESS = "_SUCCESS"
_PARQUET_SUMMARIES = ("_metadata", "_common_metadata")  # Readers trust these over the files' own footers.


def states_of(folder: str) -> list[str]:
    return [f"{folder}/{STATE_FOLDER}", f"{folder}/{OLD_STATE_FOLDER}"]


class FolderDestination(FileDestination):
    def __init__(self, store: Store, path: str) -> None:
        super().__init__(store, path, states_of(path))
        if (entry := store.entry(path)) and not entry.is_folder:
            raise UsageError(f"{path} is a file, and Decant writes folders. Name a folder.")
        refuse_table_folder(store, path)
        # Runs that keep their state in two places could not see each other's.
        for above, scope in roots_above(path)[1:]:
            if any(map(store.exists, states_of(above))):
                raise UsageError(f"{path} is part of {above}: name that, with --partition {scope}.")

    def file_format(self, record: RunRecord, source_format: str) -> FileFormat:
        return FileFormat(record.format)

    def folder_of(self, partition: Partition) -> str:
        folder = join(self.name, partition.folder)
        if resolved(folder) != folder and is_within(resolved(folder), self.name):
            raise UsageError(f"{folder} is a link to {resolved(folder)}. Name that partition, or remove the link.")
        return folder

    def existing(self, scope: Partition) -> list[Existing]:
        listing = list_folder(self._store, self.name, scope.overlaps)
        self.places |= listing.elsewhere
        return list(map(self.describe, listing.files))

    def read(self, existing: Sequence[Existing], record: RunRecord) -> tuple[str, list[Part]]:
        return self._read_files(existing, record, record.format)

    def plan(self, plan: Plan, change: Change) -> None:
        record, replacement = change.record, change.replacement
        nowhere = Partition.of({name: record.partition.get(name) for name in record.decoding.partition_columns})
        needed = replacement.partitions if record.role is Side.OUTPUT else []
        if not (needed or change.staged.files or replacement.kept):  # Even without rows, the folder must be readable.
            needed = [*replacement.partitions, nowhere][:1]
        files = self._with_empty_files(change, change.staged.files, needed)
        self._plan_files(plan, change, files)
        plan.emptied_folders += emptied_folders(self.name, change, files)
        if replacement.old:
            plan.stale_markers += [f"{self.name}/{name}" for name in _PARQUET_SUMMARIES]
        if replacement.is_complete:
            marked = {file.partition.folder for file in files} if record.partition or record.ranges else {""}
            stale = marked | {one.partition.folder for one in replacement.old}
            plan.stale_markers += [join(self.name, folder, _SUCCESS) for folder in sorted(stale)]
            plan.markers += [join(self.name, folder, _SUCCESS) for folder in sorted(marked)]
