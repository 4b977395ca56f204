"""Read a publish plan of any format version, and move the state of version 1 to where it is kept now."""

from pathlib import PurePosixPath

import msgspec
from msgspec import structs

from decant.jobs.publishing import records
from decant.jobs.publishing.destination import Change, Destination, Replacement
from decant.jobs.publishing.opening import table_destination, table_state
from decant.jobs.publishing.plan import Move, Plan
from decant.jobs.publishing.records import FORMAT_VERSION, RunRecord, Versioned
from decant.jobs.routes.staging import StagedFiles, Staging
from decant.jobs.storage.catalog import Table
from decant.jobs.storage.frames import FileFormat, Purpose
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.store import Entry, Store, parent_of


class _TableOverwrite(msgspec.Struct):
    table: str
    files: dict[str, list[str]]  # The staged Parquet files under each root.
    provider: str


class _FirstPlan(msgspec.Struct):
    """It had one mark for the whole publish, and wrote every kind of table by an overwrite."""

    stale_markers: list[str]
    moves: list[Move]
    overwrites: list[_TableOverwrite]
    deletes: list[tuple[str, bool, int, int]]
    emptied_folders: list[str]
    markers: list[str]
    consumes: bool  # Whether the new files were made of the deleted ones.


def read_plan(store: Store, path: str) -> Plan:
    content, upgraded = store.read(path), f"{path}.upgraded"
    if records.decode(content, Versioned, path).format_version > 1:
        return records.decode(content, Plan, path)
    if not store.exists(upgraded):  # Saved, since a second listing would take this plan's new files for old ones.
        store.write(
            f"{upgraded}.part", records.encode(_upgraded(store, records.decode(content, _FirstPlan, path), path))
        )
        store.rename(f"{upgraded}.part", upgraded)
    return records.decode(store.read(upgraded), Plan, upgraded)


def move_old_state(store: Store, destination: Destination) -> None:
    for old in filter(store.exists, destination.states[1:]):
        for name in ("runs", "summaries"):
            for entry in store.entries(f"{old}/{name}"):
                store.make_folder(folder := f"{destination.states[0]}/{name}")
                if store.exists(f"{folder}/{entry.name}") or store.rename(entry.path, f"{folder}/{entry.name}"):
                    store.delete(entry.path)
        for folder in (*(f"{old}/{name}" for name in ("runs", "summaries", "claims", "staging")), old):
            store.delete_if_empty(folder)


def _upgraded(store: Store, first: _FirstPlan, path: str) -> Plan:
    plan = Plan(
        stale_markers=first.stale_markers,
        moves=first.moves,
        emptied_folders=first.emptied_folders,
        markers=first.markers,
    )
    waiting = [move for move in first.moves if store.exists(move.source)]
    for old_path, *facts in first.deletes:
        present = store.entry(old_path)
        plan.deletes.append(present if present and list(present[1:4]) == facts else Entry(old_path, False, -1, 0))
    if first.consumes and waiting:
        plan.required_files = list(plan.deletes)
    elif any(old.size < 0 for old in plan.deletes):  # It may have begun to delete, so it must not be undone.
        plan.moves = waiting
    for overwrite in first.overwrites:
        _plan_table(store, plan, overwrite, first.moves, parent_of(path))
    return plan


def _plan_table(store: Store, plan: Plan, overwrite: _TableOverwrite, moves: list[Move], staging: str) -> None:
    table = Table(store.spark, overwrite.table)
    own = [move for move in moves if parent_of(parent_of(move.destination)).endswith(table_state("", table))]
    # A replay has a record for each group of rows, and names their folder after it.
    move = next(
        (one for one in own if f"rows-{PurePosixPath(one.destination).stem}" in "".join(overwrite.files)), own[0]
    )
    path = move.source if store.exists(move.source) else move.destination
    first = records.decode(store.read(path), RunRecord, path)
    destination = table_destination(store, table, parent_of(parent_of(move.destination)), overwrite.provider)

    partitions = [destination.key(Partition(folder)) for folder in first.row_counts]
    files = [
        DataFile(Entry(file, False, 0, 0), Partition(parent_of(file).removeprefix(root).strip("/")))
        for root, paths in overwrite.files.items()
        for file in paths
    ]
    record = structs.replace(
        first,
        format_version=FORMAT_VERSION,
        run_id=f"{first.run_id[:-8]}ffffffff",  # Just after the first, whose record stays as it is.
        row_counts={},
        earlier_runs={partition.folder: sorted(first.runs_in(partition)) for partition in partitions},
    )
    existing = destination.existing(destination.key(Partition.of(first.partition))) + destination.unlisted(partitions)
    old, kept = ([one for one in existing if (one.partition in partitions) is wanted] for wanted in (True, False))
    rows = Staging(f"{staging}/{len(plan.moves)}", FileFormat("parquet", Purpose.REWRITE))
    if not table.is_present:
        table.create(record.schema, overwrite.provider, record.decoding.partition_columns)
    destination.plan(plan, Change(record, StagedFiles(bytes, files), rows, Replacement(old, kept, partitions)))
