"""A publish as a value: what the run saw, what it adds and what it removes.

Each step is safe to repeat and to race, because every file has a name of its own and every commit names its run.
"""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import msgspec
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from decant.jobs.errors import ConflictError, DecantError
from decant.jobs.publishing.records import FORMAT_VERSION
from decant.jobs.rows.targets import RUN_ID
from decant.jobs.storage import snapshots
from decant.jobs.storage.catalog import Table, sql_string
from decant.jobs.storage.frames import FILE_NAME, read_files, read_staged, with_partition_columns
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.metastore import Metastore
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import conformed, only, without
from decant.jobs.storage.store import Entry, Store, is_hidden, parent_of
from decant.jobs.storage.table_log import FILES_AT_ONCE, NewFile


class Move(msgspec.Struct):
    source: str
    destination: str


class Shift(NamedTuple):
    """A file that is moved once the publish can no longer be undone: out of sight, or by `undo` back again."""

    file: Entry
    destination: str
    is_needed: bool = False  # Whether nothing may be deleted unless it arrives.


class Removal(NamedTuple):
    """The rows that one run has put into a Delta or Iceberg quarantine."""

    table: str
    run_id: str


class Adoption(msgspec.Struct):
    """Staged files that a table takes as they are.

    Once in its folder they are never deleted, since a commit whose history has expired may name them. If none does,
    the format's own vacuum clears them, like those of any failed write.
    """

    definition: str  # The table's, when the files were found to fit it.
    files: dict[str, NewFile]  # By staged path.


class Commit(msgspec.Struct):
    """New rows for some partitions of a Delta or Iceberg table."""

    table: str
    run_id: str
    seen_snapshot: int | None
    replaced: list[str]
    extended: list[str]  # These partitions keep the rows that they have.
    files: dict[str, str]  # The staged Parquet files, with their partitions.
    schema: str
    partition_columns: list[str]
    adoption: Adoption | None = None  # Otherwise Spark writes the rows once more.

    def new_rows(self, table: Table, moved: Mapping[str, str]) -> DataFrame:
        """In the table's types, and with FILE_NAME if there are any. `moved` has the files that have left staging."""
        schema, wanted = T.StructType.fromJson(json.loads(self.schema)), table.facts.schema
        files = [DataFile(Entry(moved.get(p, p), False, 0, 0), Partition(folder)) for p, folder in self.files.items()]
        if not files:
            return read_staged(table.spark, files, wanted, self.partition_columns)
        stored = without(schema, self.partition_columns)
        rows = read_files(table.spark, "parquet", [file.path for file in files], stored, stored)
        rows = with_partition_columns(rows, files, only(schema, self.partition_columns).fields)
        return rows if schema.simpleString() == wanted.simpleString() else conformed(rows, schema, wanted)

    def has_landed(self, store: Store, table: Table) -> bool:
        history = snapshots.history(store, table, table.log()) if table.is_present else []
        return any(snapshot.run_id == self.run_id for snapshot in history)

    def check(self, store: Store, table: Table) -> None:
        partitions = list(map(Partition, self.replaced + self.extended))
        if not table.is_present or snapshots.has_changed(store, table, table.log(), self.seen_snapshot, partitions):
            raise ConflictError(table.label)

    def land(self, store: Store, table: Table) -> None:
        if self.adoption:
            # Whatever goes wrong, the rewrite is safe to try: it too lands only on the rows that the run saw.
            with suppress(Exception):
                if self._adopt(store, table, self.adoption):
                    return
        try:
            if self.adoption:
                self.check(store, table)
            self._rewrite(store, table)
        except Exception:
            if not self.has_landed(store, table):  # A newer run may have finished this publish.
                self.check(store, table)
                raise

    def _adopt(self, store: Store, table: Table, adoption: Adoption) -> bool:
        for folder in {parent_of(new.path) for new in adoption.files.values()}:
            store.make_folder(folder)

        def moved_in(path: str) -> tuple[NewFile, Entry]:
            _move(store, Move(path, (new := adoption.files[path]).path))
            if not (entry := store.entry(new.path)):
                raise ConflictError(table.label)
            return new, entry

        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            files, partitions = list(pool.map(moved_in, adoption.files)), list(map(Partition, self.replaced))
        return snapshots.swap_files(
            store, table, adoption.definition, files, partitions, self.seen_snapshot, self.run_id
        )

    def _rewrite(self, store: Store, table: Table) -> None:
        adopted = self.adoption.files if self.adoption else {}
        moved = {path: new.path for path, new in adopted.items() if not store.exists(path)}
        if not all(map(store.exists, moved.values())):  # A vacuum has cleared them since the run was killed.
            raise ConflictError(table.label)
        rows = self.new_rows(table, moved).drop(FILE_NAME)
        if extended := list(map(Partition, self.extended)):  # An append could not be made to depend on the snapshot.
            rows = rows.unionByName(snapshots.rows_at(table, self.seen_snapshot).where(table.within(extended)))
        snapshots.overwrite(table, rows, [*map(Partition, self.replaced), *extended], self.seen_snapshot, self.run_id)


class Registration(msgspec.Struct):
    """What the metastore has to learn about a Hive or Spark table."""

    table: str
    scope: str
    filled: dict[str, str]  # The partitions that gain files, with their folders.
    emptied: list[str]


class Plan(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    # What the run saw.
    required_files: list[Entry] = []
    complete_folders: list[str] = []  # These may hold no other files than the ones that this plan moves and deletes.
    # What arrives. Until all of it has, the publish can be undone.
    stale_markers: list[str] = []
    moves: list[Move] = []
    commits: list[Commit] = []
    # What follows.
    registrations: list[Registration] = []
    shifts: list[Shift] = []
    removals: list[Removal] = []
    deletes: list[Entry] = []
    emptied_folders: list[str] = []
    markers: list[str] = []


def check_writable(plan: Plan, store: Store) -> None:
    """Find before the first step a folder that would stop the publish half way."""
    paths = [move.destination for move in plan.moves] + [old.path for old in plan.deletes]
    paths += [path for shift in plan.shifts for path in (shift.file.path, shift.destination)]
    for folder in dict.fromkeys(map(parent_of, paths)):
        store.check_writable(folder)


def bring_in(plan: Plan, store: Store) -> None:
    """Add all that is new. After a ConflictError, the caller must undo it."""
    commits = [(commit, Table(store.spark, commit.table)) for commit in plan.commits]
    waiting = commits
    try:
        _check_files(plan, store)
        for commit, table in commits:
            commit.check(store, table)
        _move_in(plan, store)
    except ConflictError:
        # A commit cannot be taken back. One that has landed came after the moves, and the rest must follow it.
        if (
            waiting := [(commit, table) for commit, table in commits if not commit.has_landed(store, table)]
        ) == commits:
            raise
    for commit, table in waiting:
        try:
            commit.land(store, table)
        except ConflictError:
            if not any(other.has_landed(store, its_table) for other, its_table in commits):
                raise
            raise DecantError(
                f"{table.label} changed while the other table was being published. "
                "Run `decant clean --overwrite` on these partitions to write both again."
            ) from None


def clear_out(plan: Plan, store: Store) -> None:
    """Remove what has been replaced."""
    named = [(step, Table(store.spark, step.table)) for step in plan.registrations]
    tables = [(step, Metastore(store, table)) for step, table in named if table.is_present]
    for step, metastore in tables:
        metastore.register(Partition(step.scope), {Partition(key): folder for key, folder in step.filled.items()})
    for shift in plan.shifts:
        _shift(store, shift)
    for removal in plan.removals:
        name = Table(store.spark, removal.table).sql_name
        store.spark.sql(f"DELETE FROM {name} WHERE {RUN_ID} = {sql_string(removal.run_id)}")
    for old in plan.deletes:
        if store.entry(old.path) == old:  # Someone may have written another file under the same name.
            store.delete(old.path)
    for folder in plan.emptied_folders:
        store.delete_if_empty(folder)
    for step, metastore in tables:
        metastore.settle(Partition(step.scope), set(map(Partition, [*step.filled, *step.emptied])))
    for marker in plan.markers:
        store.write(marker)


def undo(plan: Plan, store: Store) -> None:
    # Backwards, so that no file outlives the record that explains it. The source first, so that nobody moves it later.
    for move in reversed(plan.moves):
        store.delete(move.source)
        store.delete(move.destination)
        store.delete_if_empty(parent_of(move.destination))


def _check_files(plan: Plan, store: Store) -> None:
    for file in plan.required_files:
        if store.entry(file.path) != file:
            raise ConflictError(file.path)
    expected = {move.destination for move in plan.moves} | {old.path for old in plan.deletes}
    for folder in plan.complete_folders:
        if any(not (one.is_folder or is_hidden(one.name) or one.path in expected) for one in store.entries(folder)):
            raise ConflictError(folder)


def _move_in(plan: Plan, store: Store) -> None:
    for marker in plan.stale_markers:
        store.delete(marker)
    for folder in dict.fromkeys(parent_of(move.destination) for move in plan.moves):
        store.make_folder(folder)
    for move in plan.moves:
        _move(store, move)


def _move(store: Store, move: Move) -> None:
    if store.rename(move.source, move.destination):
        return
    source, destination = store.entry(move.source), store.entry(move.destination)
    if not source and not destination:
        raise ConflictError(parent_of(move.destination))
    if source and (not destination or source.size != destination.size):
        raise DecantError(f"Cannot move {move.source} to {move.destination}. Check that its store has room.")
    # Another run got there first, or an object store copied the file and was stopped before deleting it.
    store.delete(move.source)


def _shift(store: Store, shift: Shift) -> None:
    """Someone may have written another file under either name, and that one is never moved or replaced."""
    file, there = shift.file, store.entry(shift.destination)
    if store.entry(file.path) == file and not there:
        store.make_folder(parent_of(shift.destination))
        _move(store, Move(file.path, shift.destination))
    elif store.entry(file.path) == file and not shift.is_needed:  # An object store was stopped after copying it.
        store.delete(file.path)
    elif shift.is_needed and not store.exists(shift.destination):
        raise DecantError(f"Cannot put back {shift.destination}, since {file.path} is gone. Restore it.")
