"""A publish as a list of steps, each safe to repeat and to race, because every file in it has a name of its own."""

import json

import msgspec
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from decant.jobs.errors import DecantError
from decant.jobs.publishing.records import FORMAT_VERSION
from decant.jobs.sources.files import read_files
from decant.jobs.store import Entry, Store, parent_of
from decant.jobs.tables import Table


class Move(msgspec.Struct):
    source: str
    destination: str


class TableOverwrite(msgspec.Struct):
    table: str
    scopes: list[dict[str, str]]
    files: dict[str, list[str]]  # The staged Parquet files under each root.
    schema: str
    partition_columns: list[str]
    provider: str  # For a table that does not exist yet.

    def rows(self, spark: SparkSession) -> DataFrame:
        schema = T.StructType.fromJson(json.loads(self.schema))
        rows = spark.createDataFrame([], schema).limit(0)
        for root, paths in self.files.items():
            rows = rows.unionByName(read_files(spark, "parquet", root, paths, schema)) if paths else rows
        return rows


class Plan(msgspec.Struct, kw_only=True):
    """The fields are the steps, in order: all that is new arrives before anything old goes."""

    format_version: int = FORMAT_VERSION
    stale_markers: list[str] = []
    moves: list[Move] = []
    overwrites: list[TableOverwrite] = []
    deletes: list[Entry] = []
    emptied_folders: list[str] = []
    markers: list[str] = []
    # The new files are made of the deleted ones, as in place, so they are right only while those are unchanged.
    consumes: bool = False


def carry_out(plan: Plan, spark: SparkSession, store: Store, *, resuming: bool = False) -> None:
    for marker in plan.stale_markers:
        store.delete(marker)
    for folder in dict.fromkeys(parent_of(move.destination) for move in plan.moves):
        store.make_folder(folder)
    for move in plan.moves:
        _move(store, move, resuming)
    for overwrite in plan.overwrites:
        table, rows = Table(spark, overwrite.table), overwrite.rows(spark)
        if not table.exists():
            table.create(rows, overwrite.provider, overwrite.partition_columns)
        table.overwrite(rows, overwrite.scopes, store)
    for old in plan.deletes:
        # Someone may have written another file under the same name.
        if store.entry(old.path) == old:
            store.delete(old.path)
    for folder in plan.emptied_folders:
        store.delete_if_empty(folder)
    for marker in plan.markers:
        store.write(marker)


def changed_files(plan: Plan, store: Store) -> list[str]:
    return [old.path for old in plan.deletes if store.entry(old.path) != old]


def must_be_undone(plan: Plan, store: Store) -> bool:
    """Whether the world has changed under an interrupted publish, before it deleted anything."""
    # Old files first: if their own publisher is deleting them right now, nothing is waiting any more.
    old_is_whole = not changed_files(plan, store)
    waiting = [move for move in plan.moves if store.exists(move.source)]
    if old_is_whole:
        sources = {move.source for move in waiting}
        return any(move.source not in sources and not store.exists(move.destination) for move in plan.moves)
    return plan.consumes and bool(waiting)


def undo(plan: Plan, store: Store) -> None:
    # Backwards, so that no file outlives the record that explains it.
    for move in reversed(plan.moves):
        store.delete(move.destination)


def _move(store: Store, move: Move, resuming: bool) -> None:
    if resuming and not store.exists(move.source):
        return
    if store.rename(move.source, move.destination):
        return
    source, destination = store.entry(move.source), store.entry(move.destination)
    if destination is None or (source and source.size != destination.size):
        raise DecantError(f"Cannot move {move.source} to {move.destination}.")
    # Another run got there first, or an object store copied the file and was stopped before deleting it.
    store.delete(move.source)
