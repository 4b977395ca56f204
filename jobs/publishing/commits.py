"""A Delta or Iceberg table as the output or the quarantine. Its history says which run wrote each partition."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import structs
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.publishing.adoption import adopted
from decant.jobs.publishing.destination import STATE_FOLDER, Change, Destination, Existing
from decant.jobs.publishing.plan import Adoption, Commit, Plan
from decant.jobs.publishing.records import RunRecord, Side
from decant.jobs.publishing.row_scan import Scan, row_sum, scan
from decant.jobs.publishing.table_fit import table_part
from decant.jobs.sources.source import Part
from decant.jobs.storage import snapshots
from decant.jobs.storage.catalog import Table, by_partition
from decant.jobs.storage.field_ids import FieldPath, Layout, fresh_ids
from decant.jobs.storage.frames import FileFormat, Purpose
from decant.jobs.storage.iceberg_log import IcebergLog
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import only, storable
from decant.jobs.storage.snapshots import Effect, Snapshot
from decant.jobs.storage.store import Store
from decant.jobs.storage.table_log import TableLog

_ONE_TASK_BYTES = 16 << 20  # Up to here, a shuffle takes longer than reading the files in one task.
_NO_ROWS, _MIXED = "0 0", ""  # Checksums. The second is for a partition that also has someone else's rows.


class CommitDestination(Destination):
    table: Table

    def __init__(self, store: Store, table: Table, state: str, provider: str) -> None:
        super().__init__(store, table.label, [state])
        self.table, self.provider = table, provider
        self._seen: int | None = None
        if table.is_present and table.facts.location:
            self.places.add(location := store.qualified(table.facts.location))
            if self._log_if_it_takes_files():
                # Beside the files, so that moving them in is a rename, and they inherit the table's ACL and encryption.
                self.workspace = f"{location}/{STATE_FOLDER}"

    def file_format(self, record: RunRecord, source_format: str) -> FileFormat:
        if self.provider == "iceberg" and not self.table.is_present:
            return _iceberg_format(fresh_ids(record.schema), record.schema, record.decoding.partition_columns, "zstd")
        if self.provider == "iceberg" and isinstance(log := self._log_if_it_takes_files(), IcebergLog):
            ids = {path: field.id for path, field in log.fields.items()}
            codec = log.properties.get("write.parquet.compression-codec", "gzip")
            return _iceberg_format(ids, log.schema, log.partition_columns, codec)
        return FileFormat("parquet", Purpose.REWRITE)

    def existing(self, scope: Partition) -> list[Existing]:
        log = self.table.log() if self.table.is_present else None
        if not (history := snapshots.history(self._store, self.table, log) if self.table.is_present else []):
            return []
        self._seen = history[0].id
        owners = {key: owner for key, owner in self._owners(history).items() if scope.contains(key)}
        doubtful = [key for key, (_, effect) in owners.items() if effect is not Effect.NONE]
        if (files := snapshots.files_in(self._store, log, [scope])) is not None and log and log.version == self._seen:
            filled = {file.partition for file in files}
        else:
            filled = set(map(self.key, self._measured([scope])))
        sums = self._measured(doubtful, F.expr(row_sum(self.table.facts.schema))) if doubtful else {}
        checksums = {self.key(key): _checksum(*values) for key, values in sums.items()}
        found = [Existing(key, self._label(key)) for key in filled - owners.keys()]
        for key, (record, effect) in owners.items():
            recorded, present = _recorded_checksum(record, key), checksums.get(key, _NO_ROWS)
            is_intact = recorded != _MIXED and (effect is Effect.NONE or recorded in (present, present.split()[0]))
            runs = record.runs_in(key) if is_intact or effect is not Effect.ANY else frozenset[str]()
            if key in filled or (is_intact and record.role is Side.OUTPUT):
                found.append(Existing(key, self._label(key), record, runs, None, record.holds_only_copy, not is_intact))
        return sorted(found, key=lambda one: one.label)

    def read(self, existing: Sequence[Existing], record: RunRecord) -> tuple[str, list[Part]]:
        return self.provider, [table_part(self.table, snapshots.rows_at(self.table, self._seen), existing, record)]

    def plan(self, plan: Plan, change: Change) -> None:
        record, replacement, columns = change.record, change.replacement, change.record.decoding.partition_columns
        if not self.table.is_present:
            self.table.create(storable(record.schema), self.provider, columns)
        files = {file.path: file.partition.folder for file in change.staged.files}
        claimed = [*map(Partition, files.values()), *(replacement.partitions if record.role is Side.OUTPUT else [])]
        written = dict.fromkeys(map(self.key, claimed), _NO_ROWS)
        extended = {one.partition: one for one in replacement.kept if one.partition in written}
        replaced = (written.keys() | {one.partition for one in replacement.old}) - extended.keys()
        folders = (sorted(partition.folder for partition in partitions) for partitions in (replaced, extended))
        commit = Commit(
            self.name, record.run_id, self._seen, next(folders), next(folders), files, record.schema.json(), columns
        )
        written |= self._inspected(commit, change.staged.files) if replaced or extended else {}
        for key, one in extended.items():
            before = _recorded_checksum(one.record, key) if one.record and not one.is_altered else _MIXED
            written[key] = _added(before, written[key])
        earlier_runs = record.earlier_runs | {key.folder: sorted(one.runs) for key, one in extended.items()}
        # The partition's owner changes, and must still know what the rows were made of.
        inputs = {name: files for one in extended.values() if one.record for name, files in one.record.inputs.items()}
        checksums = {key.folder: checksum for key, checksum in written.items()}
        # And under which settings, since a replay alone must not make `--new-only` clean a partition again.
        earlier = {one.record.settings for one in extended.values() if one.record}
        record = structs.replace(record, settings=earlier.pop()) if len(earlier) == 1 else record
        if replaced or extended:
            self._plan_record(
                plan,
                structs.replace(record, checksums=checksums, earlier_runs=earlier_runs, inputs=inputs | record.inputs),
                change.staging,
            )
            # The output goes first: if it refuses its rows, the quarantine must still have the old ones.
            plan.commits.insert(0 if record.role is Side.OUTPUT else len(plan.commits), commit)
        self._plan_forgetting(plan, change)

    def _owners(self, history: Sequence[Snapshot]) -> dict[Partition, tuple[RunRecord, Effect]]:
        """The run that last wrote each partition, and the most that others may have done to the table since."""
        records = {record.run_id: record for record in self.records.all()}
        newest_first, effect = [], Effect.NONE
        for snapshot in history:
            if record := records.pop(snapshot.run_id or "", None):
                newest_first.append((record, effect))
            else:
                effect = max(effect, snapshot.effect)
        newest_first += [(record, Effect.ANY) for record in reversed(records.values())]
        return {
            self.key(Partition(folder)): (record, effect)
            for record, effect in reversed(newest_first)
            for folder in record.checksums or record.row_counts
        }

    def _inspected(self, commit: Commit, files: Sequence[DataFile]) -> dict[Partition, str]:
        """The new rows' checksums. Where the table can take their files as they are, the commit is told so."""
        log, found = None if commit.extended else self._log_if_it_takes_files(), Scan()
        if log and log.schema != self.table.facts.schema:  # Altered during the run, so the scan would check too little.
            log = None
        if files:
            rows = commit.new_rows(self.table, {})
            rows = rows.coalesce(1) if 0 < sum(file.entry.size for file in files) < _ONE_TASK_BYTES else rows
            found = scan(self.table, rows, with_bounds=log is not None and self.provider == "delta")
        if log and (new := adopted(self._store, log, files, found, commit.run_id)) is not None:
            commit.adoption = Adoption(log.definition, new)
        return {key: _checksum(*values) for key, values in found.sums.items()}

    def _log_if_it_takes_files(self) -> TableLog | None:
        return log if (log := self.table.log()) and log.takes_files else None

    def _measured(self, partitions: Sequence[Partition], *aggregates: Column) -> dict[Partition, Any]:
        rows = snapshots.rows_at(self.table, self._seen).where(self.table.within(partitions))
        return by_partition(rows, self.table.facts.partition_columns, *aggregates)

    def _label(self, partition: Partition) -> str:
        return f"{self.name} {partition}".strip()


def _iceberg_format(
    ids: Mapping[FieldPath, int | None], schema: T.StructType, partition_columns: Sequence[str], codec: str
) -> FileFormat:
    types = {field.name: field.dataType.simpleString() for field in only(schema, partition_columns)}
    return FileFormat("parquet", Purpose.REWRITE, {"compression": codec}, Layout(ids, types))


def _checksum(rows: int, total: int) -> str:
    return f"{rows} {total}"


def _recorded_checksum(record: RunRecord, partition: Partition) -> str:
    """Format version 1 has only the number of rows."""
    recorded = record.checksums or {folder: str(count) for folder, count in record.row_counts.items()}
    return recorded.get(partition.folder) or next((v for k, v in recorded.items() if Partition(k) == partition), _MIXED)


def _added(one: str, other: str) -> str:
    return " ".join(str(int(a) + int(b)) for a, b in zip(one.split(), other.split(), strict=False))
