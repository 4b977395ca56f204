"""A Delta or Iceberg table as the output or the quarantine. Its history says which run wrote each partition."""

from collections.abc import Sequence

from msgspec import structs
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.publishing.destination import Change, Destination, Existing
from decant.jobs.publishing.plan import Commit, Plan
from decant.jobs.publishing.records import RunRecord, Side
from decant.jobs.publishing.table_fit import table_part
from decant.jobs.sources.source import Part
from decant.jobs.storage import snapshots
from decant.jobs.storage.catalog import Table, by_partition
from decant.jobs.storage.frames import FileFormat, Purpose
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import DECLARED_TYPE, named, storable
from decant.jobs.storage.snapshots import Effect, Snapshot
from decant.jobs.storage.store import Store

_DELTA_CHECK = "delta.constraints."
_NO_ROWS, _MIXED = "0 0", ""  # Checksums. The second is for a partition that also has someone else's rows.


class CommitDestination(Destination):
    table: Table

    def __init__(self, store: Store, table: Table, state: str, provider: str) -> None:
        super().__init__(store, table.label, [state])
        self.table, self.provider = table, provider
        self._seen: int | None = None
        if table.is_present and table.facts.location:
            self.places.add(store.qualified(table.facts.location))

    def file_format(self, record: RunRecord, source_format: str) -> FileFormat:
        return FileFormat("parquet", Purpose.REWRITE)

    def existing(self, scope: Partition) -> list[Existing]:
        if not (history := snapshots.history(self.table) if self.table.is_present else []):
            return []
        self._seen = history[0].id
        owners = {key: owner for key, owner in self._owners(history).items() if scope.contains(key)}
        doubtful = [key for key, (_, effect) in owners.items() if effect is not Effect.NONE]
        rows, columns = snapshots.rows_at(self.table, self._seen), self.table.facts.partition_columns
        filled = {self.key(key) for key in by_partition(rows.where(self.table.within([scope])), columns)}
        sums = by_partition(rows.where(self.table.within(doubtful)), columns, self._row_sum()) if doubtful else {}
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
        written |= self._checked(commit) if files else {}
        for key, one in extended.items():
            before = _recorded_checksum(one.record, key) if one.record and not one.is_altered else _MIXED
            written[key] = _added(before, written[key])
        earlier_runs = record.earlier_runs | {key.folder: sorted(one.runs) for key, one in extended.items()}
        # The partition's owner changes, and must still know what the rows were made of.
        inputs = {name: files for one in extended.values() if one.record for name, files in one.record.inputs.items()}
        checksums = {key.folder: checksum for key, checksum in written.items()}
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

    def _checked(self, commit: Commit) -> dict[Partition, str]:
        """The new rows' checksums. The same pass finds a constraint that would stop the publish half way."""
        facts = self.table.facts
        rules = {
            f"{field.name} NOT NULL": named(field.name).isNotNull() for field in facts.schema if not field.nullable
        }
        # The table's own SQL. Unlike standard SQL, Delta takes a null result for a failure.
        rules |= {
            f"CHECK ({sql})": F.expr(sql) for key, sql in facts.properties.items() if key.startswith(_DELTA_CHECK)
        }
        verdicts = [F.min(holds.eqNullSafe(True)) for holds in rules.values()]
        groups = by_partition(commit.new_rows(self.table), facts.partition_columns, self._row_sum(), *verdicts)
        for index, rule in enumerate(rules, start=2):
            if not all(group[index] for group in groups.values()):
                raise UsageError(
                    f"Some rows break the constraint {rule} of {self.name}. Mend them, or drop the constraint."
                )
        return {self.key(key): _checksum(*group[:2]) for key, group in groups.items()}

    def _row_sum(self) -> Column:
        def hashable(field: T.StructField) -> Column:
            if field.metadata.get(DECLARED_TYPE, "").startswith("char"):
                return F.rtrim(named(field.name))
            is_simple = isinstance(field.dataType, T.AtomicType) and field.dataType.typeName() != "variant"
            return named(field.name) if is_simple else named(field.name).cast("string")

        fields = sorted(self.table.facts.schema, key=lambda field: field.name.lower())
        return F.sum(F.shiftrightunsigned(F.xxhash64(*map(hashable, fields)), 40))

    def _label(self, partition: Partition) -> str:
        return f"{self.name} {partition}".strip()


def _checksum(rows: int, row_sum: int) -> str:
    return f"{rows} {row_sum}"


def _recorded_checksum(record: RunRecord, partition: Partition) -> str:
    """Format version 1 has only the number of rows."""
    recorded = record.checksums or {folder: str(count) for folder, count in record.row_counts.items()}
    return recorded.get(partition.folder) or next((v for k, v in recorded.items() if Partition(k) == partition), _MIXED)


def _added(one: str, other: str) -> str:
    return " ".join(str(int(a) + int(b)) for a, b in zip(one.split(), other.split(), strict=False))
