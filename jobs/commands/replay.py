"""`decant replay`: decode quarantined rows again, and move those that now pass into the output exactly once."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from msgspec import structs
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from decant import __version__
from decant.jobs.config import Settings, covers
from decant.jobs.errors import UsageError
from decant.jobs.partitions import NULL_VALUE, as_spark_reads, folder_for, folder_within, parse_scope
from decant.jobs.publishing import records
from decant.jobs.publishing.destination import Change, Destination, Holding
from decant.jobs.publishing.outputs import Outputs, open_outputs, refuse_overlaps
from decant.jobs.publishing.plan import Plan
from decant.jobs.publishing.records import RunRecord, column_records
from decant.jobs.reporting.summary import Summary, new_summary
from decant.jobs.routes.staging import Staged, StagedFiles, counted, write_frame
from decant.jobs.routes.udf import tally_accumulator
from decant.jobs.rows.expressions import named
from decant.jobs.rows.frames import DecodedFrame
from decant.jobs.rows.policy import Policy
from decant.jobs.rows.targets import ERRORS, QUARANTINED_AT, RAW_RECORD, RECORD_PROBLEM, RUN_ID, SOURCE_FILE, Target
from decant.jobs.run_ids import new_run_id
from decant.jobs.store import Store
from decant.udfs.suggest import did_you_mean


def replay(spark: SparkSession, store: Store, settings: Settings) -> Summary:
    scope = parse_scope(settings.partition)
    outputs = open_outputs(spark, store, settings, settings.output, scope)
    places = {"output": outputs.clean.places, "quarantine": outputs.quarantine.places}
    refuse_overlaps(store, places, {"summary": settings.summary, "report": settings.report})
    if not settings.dry_run:
        outputs.claims.finish_interrupted()
    elif outputs.claims.unfinished():
        raise UsageError(f"A run on {outputs.clean.name} has not finished publishing. Run it again first.")
    for record, _ in _batches(outputs, scope):  # Refuse a wrong command before it takes over from a running one.
        _targets(record, settings)

    summary = new_summary("replay", settings, outputs.quarantine.name, outputs)
    summary.route, summary.status = "udf", "dry_run" if settings.dry_run else "published"
    with nullcontext() if settings.dry_run else outputs.claims.held_by(summary.run_id):
        plan, present = Plan(consumes=True), outputs.clean.holdings(scope)
        for record, holdings in _batches(outputs, scope):
            _Batch(spark, store, outputs, record, holdings, present).replay(settings, summary, plan)
        if plan.moves:
            outputs.claims.publish(summary.run_id, plan)
    return summary


def _batches(outputs: Outputs, scope: dict[str, str]) -> list[tuple[RunRecord, list[Holding]]]:
    """The quarantine in groups whose runs had the same schema and options, since each is replayed on its own."""
    groups: dict[bytes, list[tuple[RunRecord, Holding]]] = defaultdict(list)
    for holding in outputs.quarantine.holdings(scope):
        record = outputs.quarantine.record(holding.run_id)
        if record is None or record.role != "quarantine":
            raise UsageError(f"{holding.label} is not part of a quarantine that Decant wrote.")
        if record.output != outputs.clean.name:
            raise UsageError(
                f"{holding.label} is the quarantine of {record.output}, not of {outputs.clean.name}. "
                "If the output has been moved, move it back to replay."
            )
        for name in scope.keys() - record.decoding.partition_columns:
            raise UsageError(f"{outputs.quarantine.name} is not partitioned by {name!r}.")
        groups[records.encode([record.input, record.format, record.decoding])].append((record, holding))
    if not groups and not any(outputs.clean.record(holding.run_id) for holding in outputs.clean.holdings(scope)):
        raise UsageError(f"Decant wrote nothing to {outputs.clean.name} {folder_for(scope)}".strip() + ".")
    if not groups and not outputs.quarantine.is_known():
        raise UsageError(f"{outputs.quarantine.name} is not a quarantine that Decant wrote.")
    return [
        (structs.replace(group[0][0], partition=scope), [holding for _, holding in group]) for group in groups.values()
    ]


def _targets(record: RunRecord, settings: Settings) -> list[Target]:
    """The run's own options, with the new ones on top. The output's columns cannot change."""
    targets = record.decoding.targets()
    names = [target.name for target in targets]
    for name in [*settings.columns, *settings.column]:
        if not any(covers(name, known) for known in names):
            raise UsageError(f"The quarantined run did not decode a column {name!r}.{did_you_mean(name, names)}")

    def updated(target: Target) -> Policy:
        policy = Policy.of(**target.policy.keywords() | settings.chosen_for(target.name))
        return replace(policy, keep_original=target.policy.keep_original)

    return [replace(target, policy=updated(target)) for target in targets]


def _spelt(destination: Destination, holding: Holding) -> str:
    return folder_within(destination.name, holding.file.path) if holding.file else holding.folder


class _Batch:
    def __init__(
        self,
        spark: SparkSession,
        store: Store,
        outputs: Outputs,
        record: RunRecord,
        holdings: Sequence[Holding],
        present: Sequence[Holding],
    ) -> None:
        self._spark, self._store, self._outputs = spark, store, outputs
        self._record, self._holdings, self._present = record, holdings, present

    def replay(self, settings: Settings, summary: Summary, plan: Plan) -> None:
        outputs, decoding = self._outputs, self._record.decoding
        targets = _targets(self._record, settings)
        decoding = structs.replace(decoding, columns=column_records(targets))
        record = structs.replace(self._record, run_id=new_run_id(), decant_version=__version__, decoding=decoding)
        targets = outputs.clean.with_limits(decoding.input_schema, targets)

        rows, is_current = (
            outputs.quarantine.read(self._holdings, record, decoding.quarantine_schema),
            self._is_current(),
        )
        current, superseded = rows.where(is_current), rows.where(~is_current)
        if decoding.raw_records:  # A line that could not be split stays so; only cleaning its file again can help.
            problem = F.when(F.col(RAW_RECORD).isNotNull(), F.get(ERRORS, 0).getField("detail"))
            current = current.withColumn(RECORD_PROBLEM, problem)
        total = tally_accumulator(self._spark)
        decoded = DecodedFrame(current, decoding.input_schema, targets, report=total.add)
        passed = decoded.frame.where(~decoded.rejected).select(*decoded.clean_columns())

        clean_staging, quarantine_staging = outputs.staging(summary.run_id)
        if settings.dry_run:
            passed.write.format("noop").mode("overwrite").save()
        else:
            clean = self._stage(passed, outputs.clean, record, clean_staging)
        tally, superseded_rows = total.value, superseded.count()
        summary.add(tally, targets)
        summary.rows_superseded += superseded_rows
        if settings.dry_run or tally.rejected == tally.rows:
            return

        explained = DecodedFrame(current, decoding.input_schema, targets, explaining=True)
        columns = explained.quarantine_columns(F.col(RUN_ID), F.col(SOURCE_FILE), F.col(QUARANTINED_AT))
        remaining = explained.frame.where(explained.rejected).select(*columns).unionByName(superseded)
        rejected = self._stage(remaining, outputs.quarantine, record.for_quarantine(), quarantine_staging)
        Staged(tally, clean, replace(rejected, rows=rejected.rows - superseded_rows)).check_counts()
        change = Change(record.for_quarantine(), rejected, decoding.quarantine_schema, quarantine_staging)
        outputs.quarantine.replace(plan, change, self._holdings, [], whole_scope=False)
        change = Change(structs.replace(record, role="output", rows={}), clean, decoding.clean_schema, clean_staging)
        outputs.clean.add(plan, change, self._present)

    def _is_current(self) -> Column:
        """Whether the output still holds the load that a row came with. If it was reloaded, the row must stay out."""
        runs: dict[str, set[str]] = defaultdict(set)
        for holding in self._present:
            runs[holding.folder] |= self._outputs.clean.runs_behind(holding)
        loads = {
            "\0".join([*(value for _, value in as_spark_reads(_spelt(self._outputs.quarantine, holding))), run_id])
            for holding in self._holdings
            for run_id in runs[holding.folder]
        }
        values = [named(name).cast("string") for name in self._record.decoding.partition_columns]
        key = F.concat_ws("\0", *(F.coalesce(value, F.lit(NULL_VALUE)) for value in values), F.col(RUN_ID))
        return key.isin(sorted(loads))

    def _stage(self, rows: DataFrame, destination: Destination, record: RunRecord, staging: str) -> StagedFiles:
        root, file_format = f"{staging}/rows-{record.run_id}", destination.staging_format(record)
        files = write_frame(self._store, rows, root, file_format, record.decoding.partition_columns)
        own = self._present if destination is self._outputs.clean else self._holdings
        folders = [_spelt(destination, holding) for holding in own]
        staged = counted(self._spark, root, files, file_format, folders)
        if destination is self._outputs.clean:  # Only the partitions that gain rows are touched.
            staged.source_folders = sorted({file.folder for file in staged.files})
        return staged
