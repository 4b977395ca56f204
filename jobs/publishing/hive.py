"""A Hive or Spark table as the output or the quarantine: files moved in, and a call to the metastore."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from pyspark.sql import functions as F

from decant.jobs.errors import UsageError
from decant.jobs.publishing.destination import STATE_FOLDER, Change, Existing
from decant.jobs.publishing.files import FILE_NAME_PATTERN, FileDestination, emptied_folders
from decant.jobs.publishing.plan import Plan, Registration
from decant.jobs.publishing.records import RunRecord, Side
from decant.jobs.publishing.table_fit import is_stored_as_staged, table_part
from decant.jobs.publishing.twin import written_like
from decant.jobs.sources.source import Part
from decant.jobs.storage.catalog import Table, by_partition
from decant.jobs.storage.frames import FileFormat, Purpose
from decant.jobs.storage.metastore import Metastore, Registered
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import storable
from decant.jobs.storage.store import Store

_WRITER_OPTION = re.compile(r"compression|(parquet|orc)\..*")


class HiveDestination(FileDestination):
    table: Table

    def __init__(self, store: Store, table: Table, state: str) -> None:
        super().__init__(store, table.label, [state])
        self.table, self._registered = table, dict[Partition, Registered]()
        if table.is_present:
            location = self._metastore.location
            # Beside the files, so that moving them in is a rename, and they inherit the table's ACL and encryption.
            self.workspace, self.places = f"{location}/{STATE_FOLDER}", {table.label, location}

    def file_format(self, record: RunRecord, source_format: str) -> FileFormat:
        if not self.table.is_present:
            return FileFormat("orc" if source_format == "orc" else "parquet", Purpose.TABLE)
        if not is_stored_as_staged(facts := self.table.facts, record):
            self.table.refuse_variable_names()
            return FileFormat("parquet", Purpose.REWRITE)
        options = {
            key: value for key, value in (facts.properties | facts.options).items() if _WRITER_OPTION.fullmatch(key)
        }
        return FileFormat(facts.format, Purpose.TABLE, options)

    def folder_of(self, partition: Partition) -> str:
        if not (registered := self._registered.get(self.key(partition))):
            return self._metastore.default_folder(self.key(partition))
        if not self._metastore.is_stored_like_table(registered):
            raise UsageError(f"Partition {partition} of {self.name} has another format than the table. Drop it first.")
        return registered.folder

    def existing(self, scope: Partition) -> list[Existing]:
        registered = self._metastore.registered(scope) if self.table.is_present else []
        self._registered = {one.partition: one for one in reversed(registered)}
        return self._with_unnamed_files(self._files_in(registered), scope)

    def unlisted(self, partitions: Iterable[Partition]) -> list[Existing]:
        new = (
            {self.key(partition) for partition in partitions} - self._registered.keys() if self.table.is_present else ()
        )
        return self._files_in([Registered(partition, self.folder_of(partition)) for partition in new])

    def read(self, existing: Sequence[Existing], record: RunRecord) -> tuple[str, list[Part]]:
        if is_stored_as_staged(self.table.facts, record):
            return self._read_files(existing, record, self.table.facts.format)
        return self.table.facts.format, [table_part(self.table, self.table.rows(), existing, record)]

    def plan(self, plan: Plan, change: Change) -> None:
        record, replacement, files = change.record, change.replacement, change.staged.files
        if not self.table.is_present:
            self.table.create(storable(record.schema), change.staging.format.name, record.decoding.partition_columns)
        if change.staging.format.purpose is Purpose.REWRITE:
            files = written_like(self._store, self.table, change) if files else []
            # Every format's readers skip a file without bytes.
            change = change._replace(staged=replace(change.staged, empty_file=bytes))
        files = self._with_empty_files(change, files, replacement.partitions if record.role is Side.OUTPUT else [])
        self._plan_files(plan, change, files)
        filled = {self.key(file.partition).folder: self.folder_of(file.partition) for file in files}
        if len(set(filled.values())) < len(set(map(Partition, filled))):
            raise UsageError(f"Two partitions of {self.name} have one location. Give each its own.")
        emptied = sorted({one.partition.folder for one in replacement.old})
        plan.registrations.append(Registration(self.name, Partition.of(record.partition).folder, filled, emptied))
        plan.emptied_folders += emptied_folders(self._metastore.location, change, files)

    @cached_property
    def _metastore(self) -> Metastore:
        return Metastore(self._store, self.table)

    def _files_in(self, partitions: Sequence[Registered]) -> list[Existing]:
        if not partitions:
            return []
        files, places = self._metastore.files(partitions)
        self.places |= places
        return list(map(self.describe, files))

    def _with_unnamed_files(self, existing: list[Existing], scope: Partition) -> list[Existing]:
        """Runs of format version 1 left no name on a table's files, only the number of rows in each partition."""
        oldest = next(map(self.records.get, self.records.run_ids()), None) if self.table.is_present else None
        owners: dict[Partition, tuple[RunRecord, int]] = {}
        for record in self.records.all() if oldest and oldest.format_version == 1 else []:
            owners |= {self.key(Partition(folder)): (record, count) for folder, count in record.row_counts.items()}
        named = {one.partition for one in existing if one.record and one.record.inputs}
        counted = {key: owner for key, owner in owners.items() if scope.contains(key) and key not in named}
        if not counted:
            return existing
        rows = self.table.rows().where(self.table.within(list(counted)))
        unnamed = rows.where(~F.input_file_name().rlike(f"/{FILE_NAME_PATTERN}$"))
        counts = {
            self.key(key): count for key, (count,) in by_partition(unnamed, self.table.facts.partition_columns).items()
        }
        adopted = {
            key: Existing(key, f"{self.name} {key}".strip(), record, record.runs_in(key), None, record.holds_only_copy)
            for key, (record, count) in counted.items()
            if counts.get(key, 0) == count
        }
        files = [
            adopted[one.partition]._replace(label=one.label, file=one.file)
            if not one.runs and one.partition in adopted
            else one
            for one in existing
        ]
        return files + [
            one for key, one in adopted.items() if key not in counts and one.record and one.record.role is Side.OUTPUT
        ]
