"""`decant replay`: decode quarantined rows again, and move those that now pass into the output exactly once."""

from collections import defaultdict
from dataclasses import replace

from msgspec import structs

from decant.jobs.commands.run import Run
from decant.jobs.errors import UsageError
from decant.jobs.publishing import records
from decant.jobs.publishing.destination import Existing, Replacement
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.outputs import Outputs
from decant.jobs.publishing.plan import Plan
from decant.jobs.publishing.records import RunRecord, Side, column_records
from decant.jobs.reporting.summary import Status
from decant.jobs.routes.staging import Job
from decant.jobs.rows.policy import Columns, Policy, covers
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Source
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.ranges import Ranges
from decant.jobs.storage.run_ids import new_run_id
from decant.jobs.storage.schemas import retyped
from decant.udfs.suggest import did_you_mean

Batch = tuple[RunRecord, list[Existing]]  # Quarantined rows that were decoded alike, with the record of their replay.


def replay(run: Run, columns: Columns, options: OutputOptions) -> None:
    outputs, is_dry = run.open_outputs(options), run.options.dry_run
    run.summary.input = outputs.quarantine.name

    def prepare() -> tuple[list[Existing], list[Existing], list[Batch]]:
        present, quarantined = outputs.clean.existing(outputs.scope), outputs.quarantine.existing(outputs.scope)
        run.refuse_overlaps(outputs)
        _check_belong_together(outputs, run.ranges, present, quarantined)
        inside = [one for one in quarantined if run.ranges.contains(one.partition)]
        outside = [one for one in quarantined if not run.ranges.contains(one.partition)]
        return present, outside, _batches(run, outputs, inside, columns)

    with run.claiming(outputs, prepare) as (present, outside, batches):
        plan = Plan()
        for record, quarantined in batches:
            job = _job(run, outputs, record, quarantined, present)
            run.keep_private(job, job.source.files)
            if (staged := run.stage(job)).clean.rows:
                rest = Replacement(quarantined, outside, job.source.partitions)
                outputs.plan(plan, record, job, staged, Replacement([], present), rest)
        if plan.moves:
            outputs.publish(run.id, plan)
    run.summary.status = Status.DRY_RUN if is_dry else Status.PUBLISHED


def _check_belong_together(
    outputs: Outputs, ranges: Ranges, present: list[Existing], quarantined: list[Existing]
) -> None:
    clean, quarantine = outputs.clean, outputs.quarantine
    for one in quarantined:
        if one.record is None or one.record.role is not Side.QUARANTINE:
            raise UsageError(f"{one.label} is not part of a quarantine that Decant wrote. Check --quarantine.")
        if one.record.output != clean.name:
            raise UsageError(
                f"{one.label} is the quarantine of {one.record.output}, not of {clean.name}. "
                "If the output has been moved, move it back to replay."
            )
        for name in {*outputs.scope, *ranges.first} - set(map(str.lower, one.record.decoding.partition_columns)):
            raise UsageError(f"{quarantine.name} is not partitioned by {name!r}. Leave out that --partition.")
    if not quarantined and not any(one.record for one in present):
        raise UsageError(
            f"Decant wrote nothing to {clean.name} {outputs.scope}".strip() + ". Run `decant clean` first."
        )
    if not (quarantined or quarantine.records.run_ids() or (quarantine.table and quarantine.table.is_present)):
        raise UsageError(f"{quarantine.name} is not a quarantine that Decant wrote. Check --quarantine.")


def _batches(run: Run, outputs: Outputs, quarantined: list[Existing], columns: Columns) -> list[Batch]:
    groups: dict[bytes, Batch] = {}
    for one in quarantined:
        first = one.record
        assert first
        if (key := records.encode([first.input, first.format, first.decoding])) not in groups:
            decoding = structs.replace(first.decoding, columns=column_records(_targets(first, columns)))
            record = RunRecord(
                run_id=new_run_id() if groups else run.id,
                input=first.input,
                output=first.output,
                partition=outputs.scope.readable(),
                format=first.format,
                decoding=decoding,
            )
            groups[key] = record, []
        groups[key][1].append(one)
    return list(groups.values())


def _targets(record: RunRecord, columns: Columns) -> list[Target]:
    """The run's own options, with the new ones on top. The output's columns cannot change."""
    targets = record.decoding.targets()
    names = [name for target in targets for name in (target.name, ".".join(target.names))]
    for name in [*columns.names, *columns.sections]:
        if not any(covers(name, known) for known in names):
            raise UsageError(f"The quarantined run did not decode a column {name!r}.{did_you_mean(name, names)}")

    def updated(target: Target) -> Policy:
        own = target.policy.keywords()
        # An extracted column also follows the options for the column with its addresses.
        given = columns.keywords_for(".".join(target.names)) | columns.sections.get(target.into, {})
        return Policy.of(**own | given | {key: own[key] for key in ("keep_original", "parameter")})

    return [replace(target, policy=updated(target)) for target in targets]


def _job(run: Run, outputs: Outputs, record: RunRecord, quarantined: list[Existing], present: list[Existing]) -> Job:
    stored, decoding = record.for_quarantine(), record.decoding
    file_format, parts = outputs.quarantine.read(quarantined, stored)
    source = Source(
        outputs.quarantine.name,
        file_format,
        retyped(stored.schema),
        decoding.partition_columns,
        parts,
        list(dict.fromkeys(one.partition for one in quarantined)),
        decoding.shadowed,
        is_table=bool(outputs.quarantine.table),
        is_raw_log=decoding.raw_records,
    )
    # A row moves only while the output holds the load that it came with. A reload has brought its own copy.
    runs: dict[Partition, set[str]] = defaultdict(set)
    for one in present:
        runs[one.partition] |= one.runs
    current = {partition: runs[outputs.clean.key(partition)] for partition in source.partitions}
    return replace(outputs.job(run.id, source, record), current_runs=current)
