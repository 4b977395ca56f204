"""A folder as the output or the quarantine. Each file's name says which run wrote it."""

import re
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs import run_ids
from decant.jobs.errors import UsageError
from decant.jobs.partitions import (
    NULL_VALUE,
    Scope,
    canonical,
    contains,
    folder_for,
    folder_within,
    join,
    overlaps,
    tables_above,
    values_of,
)
from decant.jobs.publishing.destination import STATE_FOLDER, Change, Destination, Holding
from decant.jobs.publishing.plan import Move, Plan
from decant.jobs.publishing.records import RunRecord
from decant.jobs.routes.staging import StagedFile, write_frame
from decant.jobs.rows.expressions import conforming
from decant.jobs.sources.files import read_files
from decant.jobs.sources.folder import refuse_table_folder
from decant.jobs.store import Entry, Store, parent_of

_FILE_NAME = re.compile(rf"decant-({run_ids.PATTERN})-\d+(-only-copy)?\.(?:parquet|orc)")
_SUCCESS = "_SUCCESS"
# Readers trust these over the files' own footers.
_PARQUET_SUMMARIES = ("_metadata", "_common_metadata")


class FolderDestination(Destination):
    def __init__(self, spark: SparkSession, store: Store, path: str) -> None:
        super().__init__(spark, store)
        self.name = self.location = path
        self.state = f"{path}/{STATE_FOLDER}"

    def check_usable(self) -> None:
        if (entry := self._store.entry(self.name)) and not entry.is_folder:
            raise UsageError(f"{self.name} is a file, and Decant writes folders.")
        refuse_table_folder(self._store, self.name)
        # Runs that keep their state in two places could not see each other's.
        for above, scope in tables_above(self.name)[1:]:
            if self.has_state(above):
                raise UsageError(f"{self.name} is part of {above}: name that, with --partition {folder_for(scope)}.")

    def has_state(self, folder: str) -> bool:
        return self._store.exists(f"{folder}/{STATE_FOLDER}")

    def holdings(self, scope: Scope) -> list[Holding]:
        return [
            self.holding(file) for file in self._store.walk(self.name, lambda name: overlaps(scope, values_of(name)))
        ]

    def holding(self, file: Entry) -> Holding:
        ours = _FILE_NAME.fullmatch(file.name)
        folder = canonical(folder_within(self.name, file.path))
        return Holding(folder, file.path, ours[1] if ours else None, file, is_only_copy=bool(ours and ours[2]))

    def read(self, holdings: Sequence[Holding], record: RunRecord, schema: T.StructType) -> DataFrame:
        return read_files(self._spark, record.format, self.name, [holding.label for holding in holdings], schema)

    def staging_format(self, record: RunRecord) -> str:
        return record.format

    def add(self, plan: Plan, change: Change, kept: Sequence[Holding]) -> None:
        self._add_files(plan, change, change.staged.files)

    def replace(
        self, plan: Plan, change: Change, old: Sequence[Holding], kept: Sequence[Holding], *, whole_scope: bool
    ) -> None:
        record = change.record
        old_files = [holding.file for holding in old if holding.file]
        old_folders = {folder_within(self.name, file.path) for file in old_files}
        files = [*change.staged.files, *self._empty_files(change, kept)]
        self._add_files(plan, change, files)
        plan.deletes += old_files
        if old_files:
            plan.stale_markers += [f"{self.name}/{name}" for name in _PARQUET_SUMMARIES]

        # Folders above the scope stay: a run on another partition may be about to use them.
        new_folders = {file.folder for file in files}
        emptied = {above for folder in old_folders - new_folders for above in _upwards(folder)}
        within = [folder for folder in emptied if contains(record.partition, values_of(folder))]
        plan.emptied_folders += [join(self.name, folder) for folder in sorted(within, reverse=True)]
        if whole_scope:
            marked = new_folders if record.partition else {""}
            plan.stale_markers += [join(self.name, folder, _SUCCESS) for folder in sorted(old_folders | marked)]
            plan.markers += [join(self.name, folder, _SUCCESS) for folder in sorted(marked)]

    def _add_files(self, plan: Plan, change: Change, files: Sequence[StagedFile]) -> None:
        record = change.record
        if files:
            self._add_record(plan, record, change.staging)
        ending = "-only-copy" if record.in_place and record.role == "quarantine" else ""
        for number, file in enumerate(files):
            name = f"decant-{record.run_id}-{number:05}{ending}.{record.format}"
            plan.moves.append(Move(file.path, join(self.name, file.folder, name)))

    def _empty_files(self, change: Change, kept: Sequence[Holding]) -> list[StagedFile]:
        """Keep the result readable with no rows, and give the output every partition that the input had."""
        record, filled = change.record, {file.folder for file in change.staged.files}
        partition_columns = record.decoding.partition_columns
        nowhere = folder_for({name: record.partition.get(name, NULL_VALUE) for name in partition_columns})
        folders = sorted(change.staged.source_folders) or [nowhere]
        if record.role == "quarantine":
            folders = [] if filled or kept else folders[:1]
        if not (missing := [folder for folder in folders if folder not in filled]):
            return []
        columns = [conforming(F.lit(None), field) for field in change.schema if field.name not in partition_columns]
        root = f"{change.staging}/empty-{record.run_id}"
        template = write_frame(self._store, self._spark.range(0).select(*columns), root, record.format, [])[0]
        content = self._store.read(template.path)
        files = [StagedFile(f"{parent_of(template.path)}/{number}", folder) for number, folder in enumerate(missing)]
        for file in files:
            self._store.write(file.path, content)
        return files


def _upwards(folder: str) -> list[str]:
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
