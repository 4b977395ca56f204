"""A catalog table as the output or the quarantine. Rows are staged as Parquet, then overwrite whole partitions."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.partitions import NULL_VALUE, Scope, canonical, folder_for, overlaps, values_of
from decant.jobs.publishing.destination import STATE_FOLDER, Change, Destination, Holding
from decant.jobs.publishing.plan import Plan, TableOverwrite
from decant.jobs.publishing.records import RunRecord
from decant.jobs.publishing.table_limits import check_storage, limits_for
from decant.jobs.routes.staging import write_frame
from decant.jobs.rows.policy import Policy
from decant.jobs.rows.targets import DECLARED_TYPE, Target, Work, with_other_leaves
from decant.jobs.store import Store
from decant.jobs.tables import TRANSACTIONAL, Table, conformed, rows_by_folder


class TableDestination(Destination):
    def __init__(self, spark: SparkSession, store: Store, table: Table, staging: str) -> None:
        super().__init__(spark, store)
        self.table, self.name = table, table.label
        self.provider = "parquet"  # For creating the table, if it is missing.
        if not table.exists():
            table.neighbours()  # Fails now, rather than at the end of the run, if the database is missing.
        location = table.facts().location if table.exists() else ""
        self.location = store.qualified(location) if location else ""
        # Not in the table's own folder, which an overwrite or a vacuum would clear.
        root = staging or f"{spark.conf.get('spark.sql.warehouse.dir')}/{STATE_FOLDER}"
        self.state = f"{store.qualified(root)}/{folder_for({'table': table.name}).removeprefix('table=')}"

    @property
    def places(self) -> list[str]:
        """A partition can lie anywhere, even in the input's folder, and an overwrite would clear it there."""
        is_listed = self.location and self.table.facts().provider not in TRANSACTIONAL
        locations = map(self._store.qualified, self.table.partition_locations({}).values() if is_listed else [])
        return [*super().places, *(path for path in locations if not path.startswith(f"{self.location}/"))]

    def choose_provider(self, source_format: str) -> str:
        wanted = self.table.facts().format if self.table.exists() else source_format
        self.provider = wanted if wanted in ("orc", *TRANSACTIONAL) else "parquet"
        return self.provider

    def partition_columns(
        self, schema: T.StructType, targets: Sequence[Target], default: list[str], scope: Scope
    ) -> list[str]:
        """An existing table's own, as the input spells them."""
        if not self.table.exists():
            return default
        self.table.check_scope(scope)
        spellings = {name.lower(): name for name in schema.names}
        names = [spellings.get(name.lower(), name) for name in self.table.facts().partition_columns]
        for name in {target.column for target in targets} & set(names):
            raise UsageError(f"{self.name} is partitioned by {name!r}, so that column cannot be decoded on the way in.")
        return names

    def check_fits(
        self, schema: T.StructType, partition_columns: Sequence[str], folders: Sequence[str], role: str
    ) -> None:
        """Refuse an existing table that would drop, convert or respell anything."""
        if not self.table.exists():
            return
        facts = self.table.facts()
        check_storage(self.name, facts, schema, role)
        if [name.lower() for name in facts.partition_columns] != [name.lower() for name in partition_columns]:
            raise UsageError(f"{self.name} must be partitioned by {list(partition_columns)}, like the output.")
        theirs = {field.name.lower(): field.dataType.simpleString().lower() for field in self.table.rows().schema}
        ours = {field.name.lower(): field.dataType.simpleString().lower() for field in schema}
        for name in sorted(theirs.keys() | ours.keys()):
            from_folder = ours.get(name) == "string" and any(name in values_of(folder.lower()) for folder in folders)
            if theirs.get(name) != ours.get(name) and not (from_folder and name in theirs):
                found, needed = theirs.get(name, "missing"), ours.get(name, "none")
                raise UsageError(f"Column {name!r} of {self.name} is {found}, and the {role} has {needed}.")
        for ours_named, name in zip(partition_columns, facts.partition_columns, strict=True):
            values = sorted({values_of(folder).get(ours_named, NULL_VALUE) for folder in folders} - {NULL_VALUE})
            for value, stored in zip(values, self.table.stored_spelling(name, values) if values else [], strict=True):
                if value != stored:
                    raise UsageError(f"{self.name} would turn the partition {name}={value} into {stored}.")

    def with_limits(self, schema: T.StructType, targets: list[Target]) -> list[Target]:
        """Hold every string, named or not, to what this table can store."""
        if not self.table.exists():
            return targets
        declared = {f.name.lower(): f.metadata.get(DECLARED_TYPE, "") for f in self.table.rows().schema}
        limited, partition_columns = [], [name.lower() for name in self.table.facts().partition_columns]
        for target in with_other_leaves(schema, targets, Policy(), Work.CHECK):
            is_stored_as_text = target.is_text or target.work is not Work.CHECK
            is_limited = is_stored_as_text and target.column.lower() not in partition_columns
            limits = limits_for(self.table.facts(), target, declared[target.column.lower()]) if is_limited else ()
            if limits or target.work is not Work.CHECK:
                limited.append(replace(target, limits=limits))
        return limited

    def holdings(self, scope: Scope) -> list[Holding]:
        if not self.table.exists():
            return []
        self.table.check_scope(scope)
        self._spark.catalog.refreshTable(self.table.sql_name)
        counts = rows_by_folder(
            self.table.rows().where(self.table.within([scope])), self.table.facts().partition_columns
        )
        written = [self.record(entry.name.removesuffix(".json")) for entry in self._store.entries(f"{self.state}/runs")]
        newest = {folder: record for record in written if record for folder in record.rows}
        holdings = []
        for folder in sorted(counts.keys() | newest.keys()):
            record, count = newest.get(folder), counts.get(folder, 0)
            is_altered = record is None or record.rows[folder] != count
            if overlaps(scope, values_of(folder)) and (count or not is_altered):
                label = f"{self.name} {folder}".strip()
                holdings.append(Holding(folder, label, record.run_id if record else None, is_altered=is_altered))
        return holdings

    def read(self, holdings: Sequence[Holding], record: RunRecord, schema: T.StructType) -> DataFrame:
        rows = self.table.rows().where(self.table.within([values_of(holding.folder) for holding in holdings]))
        return conformed(rows, schema)

    def staging_format(self, record: RunRecord) -> str:
        return "parquet"

    def add(self, plan: Plan, change: Change, kept: Sequence[Holding]) -> None:
        """An append could not be repeated safely after a kill, so whole partitions are written again."""
        folders = {canonical(file.folder) for file in change.staged.files}
        old = [holding for holding in kept if holding.folder in folders]
        root, partition_columns = (
            f"{change.staging}/existing-{change.record.run_id}",
            change.record.decoding.partition_columns,
        )
        existing = write_frame(
            self._store, self.read(old, change.record, change.schema), root, "parquet", partition_columns
        )
        self._overwrite(
            plan, change, old, [values_of(folder) for folder in folders], {root: [f.path for f in existing]}
        )

    def replace(
        self, plan: Plan, change: Change, old: Sequence[Holding], kept: Sequence[Holding], *, whole_scope: bool
    ) -> None:
        scopes = [change.record.partition] if whole_scope else [values_of(holding.folder) for holding in old]
        self._overwrite(plan, change, [], scopes, {})

    def _overwrite(
        self,
        plan: Plan,
        change: Change,
        carried: Sequence[Holding],
        scopes: list[dict[str, str]],
        files: dict[str, list[str]],
    ) -> None:
        record, staged = change.record, change.staged
        files = files | {staged.root: [file.path for file in staged.files]}
        partition_columns = record.decoding.partition_columns
        overwrite = TableOverwrite(self.name, scopes, files, change.schema.json(), partition_columns, self.provider)
        if self.table.exists():
            self.table.check_accepts(overwrite.rows(self._spark))
        # The output goes first: if it refuses its rows, the quarantine must still have the old ones.
        plan.overwrites.insert(0 if record.role == "output" else len(plan.overwrites), overwrite)
        rows = dict.fromkeys(map(canonical, staged.source_folders), 0)
        rows |= rows_by_folder(overwrite.rows(self._spark), partition_columns)
        carries = {holding.folder: sorted(self.runs_behind(holding)) for holding in carried}
        self._add_record(plan, structs.replace(record, rows=rows, carries=carries), change.staging)
