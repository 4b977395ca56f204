"""Delta and Iceberg tables: their history, and a commit that lands only if its partitions are as a run saw them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum, auto
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from decant.jobs.errors import ConflictError
from decant.jobs.storage import run_ids
from decant.jobs.storage.catalog import Table
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import named
from decant.jobs.storage.session import session_settings
from decant.jobs.storage.store import Entry, Store
from decant.jobs.storage.table_log import JVM_FAILURES, RUN_PROPERTY, NewFile, TableLog

_CHANGED = "has_changed"
_KEEPS_ROWS = re.compile(
    r"replace|OPTIMIZE|VACUUM.*|REORG|(UN)?SET TBLPROPERTIES|(ADD|DROP) CONSTRAINT|UPGRADE PROTOCOL"
)


class Effect(IntEnum):
    """What a commit may have done to the rows before it."""

    NONE = auto()  # Such as a compaction.
    ADDS = auto()
    ANY = auto()


class Snapshot(NamedTuple):
    id: int  # Delta's version, or Iceberg's snapshot id.
    run_id: str | None  # If Decant made it.
    effect: Effect


def history(store: Store, table: Table, log: TableLog | None) -> list[Snapshot]:
    """The current snapshot first, then as many of its ancestors as the table remembers."""
    with suppress(*JVM_FAILURES, OSError):
        if log and (changes := log.history(store)) is not None:
            return [_snapshot(*change) for change in changes]
    spark = table.spark
    spark.catalog.refreshTable(table.sql_name)
    if table.facts.provider == "delta":
        commits = spark.sql(f"DESCRIBE HISTORY {table.sql_name}")
        rows = commits.select("version", "userMetadata", "operation", "isBlindAppend").collect()
        return [_snapshot(*row) for row in sorted(rows, reverse=True)]
    snapshots = {row.snapshot_id: row for row in spark.table(f"{table.sql_name}.snapshots").collect()}
    references = {row.name: row.snapshot_id for row in spark.table(f"{table.sql_name}.refs").collect()}
    ancestors, row = [], snapshots.get(references.get("main"))
    while row:
        note = row.summary.get(RUN_PROPERTY)
        ancestors.append(_snapshot(row.snapshot_id, note, row.operation, row.operation == "append"))
        row = snapshots.get(row.parent_id)
    return ancestors


def rows_at(table: Table, snapshot: int | None) -> DataFrame:
    """An Iceberg table has no snapshot until it is first written."""
    if snapshot is None:
        return table.rows().limit(0)
    # A snapshot lacks the columns that were added after it.
    return _version(table, snapshot).unionByName(table.rows().limit(0), allowMissingColumns=True)


def files_in(store: Store, log: TableLog | None, partitions: Sequence[Partition]) -> list[DataFile] | None:
    """The files with rows, or None if only Spark can tell which rows there are."""
    if log and log.selects_whole_files(partitions):
        with suppress(*JVM_FAILURES):
            return log.files(store, [partition.typed(log.types) for partition in partitions])
    return None


def has_changed(
    store: Store, table: Table, log: TableLog | None, seen: int | None, partitions: Sequence[Partition]
) -> bool:
    newest = log.version if log else next((one.id for one in history(store, table, None)), None)
    if newest in (seen, None):
        return False
    if seen is None and (files := files_in(store, log, partitions)) is not None:
        return bool(files)
    return bool(_comparison(table, seen, table.within(partitions)).collect()[0][0])


def swap_files(
    store: Store,
    table: Table,
    definition: str,
    files: Sequence[tuple[NewFile, Entry]],
    partitions: Sequence[Partition],
    seen: int | None,
    run_id: str,
) -> bool:
    """Like `overwrite`, with files that lie in the table. Returns False if it is no longer defined as they need."""
    log = table.log()
    if not (log and log.definition == definition and log.takes_files and log.selects_whole_files(partitions)):
        return False
    if has_changed(store, table, log, seen, partitions):  # The commit itself notices what changes after this.
        raise ConflictError(table.label)
    log.swap(files, partitions, seen, run_id)
    if not table.spark._jsparkSession.sharedState().cacheManager().isEmpty():
        table.spark.catalog.refreshTable(table.sql_name)
    return True


def overwrite(table: Table, rows: DataFrame, partitions: Sequence[Partition], seen: int | None, run_id: str) -> None:
    """Replace the rows of these partitions, or fail if they have changed since the snapshot `seen`."""
    where = table.within(partitions)
    if table.facts.provider == "iceberg":
        options = {f"snapshot-property.{RUN_PROPERTY}": run_id, "isolation-level": "serializable"}
        options |= {} if seen is None else {"validate-from-snapshot-id": str(seen)}
    else:
        # Delta notices only what changes once its transaction has begun. So the transaction itself looks further back.
        options = {"userMetadata": f"{RUN_PROPERTY}={run_id}"}
        fails = F.when(F.col(_CHANGED), F.raise_error(F.concat(F.lit("The table has changed: "), _CHANGED))).isNotNull()
        nulls = [F.lit(None).cast(field.dataType).alias(field.name) for field in rows.schema]
        rows = rows.unionByName(_comparison(table, seen, where).where(fails).select(*nulls))
    # In dynamic mode, Delta would keep the partitions that now have no rows.
    with session_settings(table.spark, {"spark.sql.sources.partitionOverwriteMode": "static"}, force=True):
        rows.select(*map(named, table.facts.schema.names)).writeTo(table.sql_name).options(**options).overwrite(where)


def _comparison(table: Table, seen: int | None, where: Column) -> DataFrame:
    """One row, which says whether the selected rows lie in other files now, or are fewer. It reads no column."""

    def files(rows: DataFrame, sign: int) -> DataFrame:
        return rows.where(where).select(F.input_file_name().alias("file"), F.lit(sign).alias("rows"))

    both = files(table.rows(), 1)
    if seen is not None:
        both = both.union(files(_version(table, seen), -1))
    differing = both.groupBy("file").agg(F.sum("rows").alias("rows")).where("rows != 0")
    return differing.agg((F.count("*") > 0).alias(_CHANGED))


def _version(table: Table, snapshot: int) -> DataFrame:
    return table.spark.sql(f"SELECT * FROM {table.sql_name} VERSION AS OF {snapshot:d}")


def _snapshot(identifier: int, note: str | None, operation: str, only_adds: bool | None) -> Snapshot:
    run_id = re.fullmatch(f"(?:{RUN_PROPERTY}=)?({run_ids.PATTERN})", note or "")
    effect = Effect.NONE if _KEEPS_ROWS.fullmatch(operation) else Effect.ADDS if only_adds else Effect.ANY
    return Snapshot(identifier, run_id and run_id[1], effect)
