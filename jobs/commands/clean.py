"""`decant clean`: claim, list, read, decode once, stage, count, check the reject limit, publish both outputs."""

from decant.jobs.commands.run import Run
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.outputs import open_input
from decant.jobs.publishing.plan import Plan
from decant.jobs.publishing.records import RunRecord
from decant.jobs.publishing.replacing import Replacer
from decant.jobs.reporting.summary import Status
from decant.jobs.routes.staging import Job
from decant.jobs.rows.policy import Columns
from decant.jobs.sources.inputs import Origin
from decant.jobs.sources.options import Input


def clean(run: Run, given: Input, columns: Columns, options: OutputOptions) -> None:
    origin = Origin(run.store, given)
    run.summary.input, run.scope = origin.name, origin.scope(run.scope)
    outputs = run.open_outputs(options, origin.places, origin.provider)

    def prepare() -> tuple[RunRecord, Job, list[Replacer]]:
        source = open_input(run.store, origin, run.scope, columns, options.staging)
        record = run.record_of(source, columns, outputs, options)
        job = outputs.job(run.id, source, record)
        sides = (outputs.clean, record), (outputs.quarantine, record.for_quarantine())
        replacers = [Replacer(destination, side, source, outputs.scope) for destination, side in sides]
        run.refuse_overlaps(outputs, origin.places | source.places)
        for replacer in replacers:  # Refuse now what would be refused after all the work.
            replacer.choose([], options)
        return record, job, replacers

    with outputs.claimed(run.id, prepare, may_discard=options.overwrite) as (record, job, replacers):
        run.keep_private(job, [one.file for one in replacers[0].choose([], options).old if one.file])
        staged = run.stage(job)
        if run.is_within_limit(options):
            replacements = [replacer.choose(staged.partitions, options) for replacer in replacers]
            run.refuse_overlaps(outputs, origin.places | job.source.places)
            outputs.publish(run.id, outputs.plan(Plan(), record, job, staged, *replacements))
            run.summary.status = Status.PUBLISHED
