"""`decant clean`: read, decode once, stage, count, check the reject limit, publish both outputs."""

from functools import partial

from pyspark.sql import SparkSession

from decant import __version__
from decant.jobs.config import Settings
from decant.jobs.errors import UsageError
from decant.jobs.partitions import Scope, parse_scope
from decant.jobs.publishing import in_place
from decant.jobs.publishing.claims import refuse_half_published
from decant.jobs.publishing.destination import Change, Holding
from decant.jobs.publishing.folder import FolderDestination
from decant.jobs.publishing.outputs import Outputs, open_outputs, refuse_overlaps, replaceable
from decant.jobs.publishing.plan import Plan
from decant.jobs.publishing.records import Decoding, RunRecord, column_records
from decant.jobs.publishing.table import TableDestination
from decant.jobs.reject_limit import RejectLimit
from decant.jobs.reporting.summary import Summary, new_summary
from decant.jobs.routes.choice import Router
from decant.jobs.routes.staging import Job, Staged
from decant.jobs.sources.inputs import open_source, targets_in
from decant.jobs.sources.source import Source
from decant.jobs.store import Store
from decant.jobs.tables import PREFIX


def clean(spark: SparkSession, store: Store, settings: Settings) -> Summary:
    scope, limit = parse_scope(settings.partition), RejectLimit.parse(settings.max_quarantined)
    outputs = open_outputs(spark, store, settings, settings.input if settings.in_place else settings.output, scope)
    source = _read(spark, store, settings, outputs, scope)
    summary = new_summary("clean", settings, source.name, outputs)
    if settings.in_place and not source.files:
        summary.status = "already_clean"
        return summary

    router = Router(spark, store, source, settings.route)
    job, record = _describe(settings, summary.run_id, source, router, outputs, scope)
    _what_to_replace(outputs, record, settings)  # Refuse now what would be refused after all the work.
    with outputs.claims.held_by(job.run_id):
        staged = router.stage(job)
        staged.check_counts()
        summary.add(staged.tally, job.targets)
        summary.route, summary.route_reason, summary.max_quarantined = router.route, router.reason, str(limit)
        if limit.allows(staged.tally.rows, staged.tally.rejected):
            outputs.claims.publish(job.run_id, _plan(outputs, record, job, staged, settings))
            summary.status = "published"
        else:
            summary.status = "over_limit"
    return summary


def _read(spark: SparkSession, store: Store, settings: Settings, outputs: Outputs, scope: Scope) -> Source:
    """Open the input, once no half-finished publish can make its rows appear twice."""
    if settings.in_place and not isinstance(outputs.clean, FolderDestination):
        raise UsageError("--in-place rewrites folders. Give a table an --output.")
    places = {"output": outputs.clean.places, "quarantine": outputs.quarantine.places}
    files = {"summary": settings.summary, "report": settings.report}
    if isinstance(outputs.clean, FolderDestination) and settings.in_place:
        refuse_overlaps(store, {"input": places.pop("output"), **places}, files)
        outputs.claims.finish_interrupted()
        unclean = partial(in_place.files_to_clean, outputs.clean, columns=settings.columns)
        source = open_source(spark, store, settings, scope, unclean)
        if source.is_raw_log or settings.output_format not in (None, source.format):
            raise UsageError("--in-place keeps Parquet or ORC files in their format. Give this run an --output.")
        return source
    is_table = settings.input.startswith(PREFIX)
    refuse_half_published(spark, store, settings.input, scope)
    source = open_source(spark, store, settings, scope)
    refuse_overlaps(store, {"input": [source.name, source.root if is_table else ""], **places}, files)
    outputs.claims.finish_interrupted(may_discard=settings.overwrite)
    return source


def _describe(
    settings: Settings, run_id: str, source: Source, router: Router, outputs: Outputs, scope: Scope
) -> tuple[Job, RunRecord]:
    schema, partition_columns = router.schema, source.partition_columns
    targets = targets_in(source, schema, settings.policies(), settings)
    if isinstance(output := outputs.clean, TableDestination):
        partition_columns = output.partition_columns(schema, targets, default=partition_columns, scope=scope)
    decoding = Decoding(settings.columns, column_records(targets), schema.json(), partition_columns, source.is_raw_log)
    record = RunRecord(
        run_id=run_id,
        decant_version=__version__,
        input=source.name,
        output=outputs.clean.name,
        partition=dict(scope),
        format=settings.output_format or ("orc" if source.format == "orc" else "parquet"),
        decoding=decoding,
    )
    outputs.prepare(record, source.format, source.folders)
    formats = outputs.clean.staging_format(record), outputs.quarantine.staging_format(record)
    targets = outputs.clean.with_limits(schema, targets)
    return Job(run_id, source, schema, targets, partition_columns, *formats, *outputs.staging(run_id)), record


def _plan(outputs: Outputs, record: RunRecord, job: Job, staged: Staged, settings: Settings) -> Plan:
    old_clean, old_rejected, kept_rejected = _what_to_replace(outputs, record, settings)
    plan, whole_scope = Plan(consumes=settings.in_place), not settings.in_place
    if isinstance(outputs.clean, FolderDestination) and settings.in_place:
        old_clean = [outputs.clean.holding(file) for file in job.source.files]
        record = in_place.with_lineage(record, outputs.clean, job.source.files)
    # The quarantine goes first: in place, it is about to hold the only copy of its rows.
    rejected = Change(
        record.for_quarantine(), staged.quarantine, record.decoding.quarantine_schema, job.quarantine_staging
    )
    outputs.quarantine.replace(plan, rejected, old_rejected, kept_rejected, whole_scope=whole_scope)
    cleaned = Change(record, staged.clean, record.decoding.clean_schema, job.clean_staging)
    outputs.clean.replace(plan, cleaned, old_clean, [], whole_scope=whole_scope)
    if whole_scope:
        outputs.quarantine.forget(plan, old_rejected, record.partition)
        outputs.clean.forget(plan, old_clean, record.partition)
    return plan


def _what_to_replace(
    outputs: Outputs, record: RunRecord, settings: Settings
) -> tuple[list[Holding], list[Holding], list[Holding]]:
    """The old output, the old quarantine, and the part of the quarantine that stays."""
    old_clean = [] if settings.in_place else replaceable(outputs.clean, record, settings.overwrite)[0]
    return old_clean, *replaceable(outputs.quarantine, record.for_quarantine(), settings.overwrite)
