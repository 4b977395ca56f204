"""Publish by moving files in. Each file's name says which run wrote it."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence

from decant.jobs.errors import UsageError
from decant.jobs.publishing.destination import Change, Destination, Existing
from decant.jobs.publishing.plan import Move, Plan
from decant.jobs.publishing.records import RunRecord, Side
from decant.jobs.sources.columnar import columnar_parts
from decant.jobs.sources.source import Part, stored_schema
from decant.jobs.storage import run_ids
from decant.jobs.storage.access import grant, strictest_access
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import retyped
from decant.jobs.storage.store import Entry, parent_of, resolved

FILE_NAME_PATTERN = rf"(?:\d+_0_)?decant-({run_ids.PATTERN})-\d+(-only-copy)?(?:_\d+)?(?:\..*)?"
# Hive finds a file's bucket by the start of its name, and Spark by the end.
_BUCKET_AND_ENDING = re.compile(r"(\d+_0_)?[^.]*?(_\d{5,}\.c\d+)?(?:\..*?)??(\.\w+)?")


class FileDestination(Destination):
    @abstractmethod
    def folder_of(self, partition: Partition) -> str: ...

    def describe(self, file: DataFile) -> Existing:
        if not (ours := re.fullmatch(FILE_NAME_PATTERN, file.entry.name)):
            return Existing(file.partition, file.path, file=file)
        record = self.records.get(ours[1])
        runs = record.runs_in(file.partition) if record else frozenset([ours[1]])
        return Existing(file.partition, file.path, record, runs, file, is_only_copy=bool(ours[2]))

    def _read_files(self, existing: Sequence[Existing], record: RunRecord, file_format: str) -> tuple[str, list[Part]]:
        declared = stored_schema(retyped(record.schema), record.decoding.partition_columns, record.decoding.shadowed)
        return file_format, columnar_parts(
            self._store, file_format, [one.file for one in existing if one.file], declared
        )

    def _with_empty_files(
        self, change: Change, files: Sequence[DataFile], partitions: Sequence[Partition]
    ) -> list[DataFile]:
        """A partition without rows still gets a file, which shows whose load it is and keeps it readable."""
        filled = {file.partition for file in files}
        missing = [partition for partition in partitions if partition not in filled]
        content, prefix = (
            change.staged.empty_file() if missing else b"",
            f"{change.staging.folder}/empty-{change.record.run_id}",
        )
        paths = [f"{prefix}-{number}.{change.staging.format.name}" for number in range(len(missing))]
        for path in paths:
            self._store.write(path, content)
        return [
            *files,
            *(DataFile(Entry(path, False, len(content), 0), one) for path, one in zip(paths, missing, strict=True)),
        ]

    def _plan_files(self, plan: Plan, change: Change, files: Sequence[DataFile]) -> None:
        record, replacement = change.record, change.replacement
        folders = {file.partition.folder: self.folder_of(file.partition) for file in files}
        if len({resolved(folder) for folder in folders.values()}) < len(set(folders.values())):
            raise UsageError(f"Two partitions of {self.name} lead to one folder. Remove the link.")
        self._keep_access(change, files)
        if files:
            self._plan_record(plan, record, change.staging)
        for number, file in enumerate(files):
            name = _published_name(file.entry.name, record, number)
            plan.moves.append(Move(file.path, f"{folders[file.partition.folder]}/{name}"))

        old, filled = [one.file.entry for one in replacement.old if one.file], {file.partition for file in files}
        plan.required_files += old + [
            one.file.entry for one in replacement.kept if one.file and one.partition in filled
        ]
        if replacement.is_complete and record.role is Side.OUTPUT:
            plan.complete_folders += folders.values()
        plan.deletes += old
        self._plan_forgetting(plan, change)

    def _keep_access(self, change: Change, files: Sequence[DataFile]) -> None:
        replacement = change.replacement
        existing = [one.file for one in replacement.old + replacement.kept if one.file]
        models: dict[Partition, list[str]] = defaultdict(list)
        new: dict[Partition, list[str]] = defaultdict(list)
        for paths, group in ((models, replacement.access_like or existing), (new, files)):
            for file in group:
                paths[file.partition].append(file.path)
        for partition, paths_in_it in new.items():
            if access := strictest_access(self._store, models[partition]):
                for path in paths_in_it:
                    grant(self._store, path, access)


def emptied_folders(root: str, change: Change, files: Sequence[DataFile]) -> list[str]:
    """The folders that may be left empty, the deepest first. Those above the scope stay, for other runs to use."""
    scope, filled, found = Partition.of(change.record.partition), {file.partition.folder for file in files}, set()
    for one in change.replacement.old:
        folder = parent_of(one.label)
        while folder.startswith(f"{root}/") and (within := folder.removeprefix(f"{root}/")) not in filled:
            if scope.contains(Partition(within)):
                found.add(folder)
            folder = parent_of(folder)
    return sorted(found, reverse=True)


def _published_name(staged_name: str, record: RunRecord, number: int) -> str:
    parts = _BUCKET_AND_ENDING.fullmatch(staged_name)
    assert parts
    hive_bucket, spark_bucket, extension = parts.groups("")
    mark = "-only-copy" if record.holds_only_copy else ""
    return f"{hive_bucket}decant-{record.run_id}-{number:05}{mark}{spark_bucket}{extension}"
