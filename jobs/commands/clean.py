"""`decant clean`: claim, list, read, decode once, stage, count, check the reject limit, publish both outputs."""

from functools import partial

from msgspec import structs

from decant.jobs.commands.run import Run
from decant.jobs.publishing.freshness import unchanged_partitions
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.outputs import open_input
from decant.jobs.publishing.plan import Plan
from decant.jobs.publishing.records import RunRecord, settings_digest
from decant.jobs.publishing.replacing import Replacer
from decant.jobs.reporting.summary import Status
from decant.jobs.routes.staging import Job
from decant.jobs.rows.policy import Columns
from decant.jobs.sources.inputs import Origin
from decant.jobs.sources.options import Input
from decant.jobs.sources.selection import NothingNewError, Selection


def clean(run: Run, given: Input, columns: Columns, options: OutputOptions) -> None:
    origin = Origin(run.store, given)
    run.summary.input, run.scope = origin.name, origin.scope(run.scope, run.ranges)
    outputs = run.open_outputs(options, origin.places, origin.provider)
    places = origin.name, outputs.clean.name, outputs.quarantine.name, options.output_format
    settings, selection = settings_digest(places, given, columns, run.corrections), Selection(run.ranges)
    if run.options.new_only:
        known = outputs.clean, outputs.scope, run.ranges, settings, options.prune
        selection.find_unchanged = partial(unchanged_partitions, *known)

    def prepare() -> tuple[RunRecord, Job, list[Replacer]] | None:
        try:
            source = open_input(run.store, origin, run.scope, selection, columns, options.staging)
        except NothingNewError:
            return None
        record = structs.replace(run.record_of(source, columns, outputs, options), settings=settings)
        job = outputs.job(run.id, source, record)
        sides = (outputs.clean, record), (outputs.quarantine, record.for_quarantine())
        replacers = [Replacer(destination, side, source, outputs.scope, selection) for destination, side in sides]
        run.refuse_overlaps(outputs, origin.places | source.places)
        for replacer in replacers:  # Refuse now what would be refused after all the work.
            replacer.choose([], options)
        return record, job, replacers

    with run.claiming(outputs, prepare, may_discard=options.overwrite) as prepared:
        run.summary.partitions_unchanged = len(selection.unchanged)
        if not prepared:
            run.summary.status = Status.ALREADY_CLEAN
            return
        record, job, replacers = prepared
        run.keep_private(job, [one.file for one in replacers[0].choose([], options).old if one.file])
        staged = run.stage(job)
        replacements = [replacer.choose(staged.partitions, options) for replacer in replacers]
        if run.may_publish(options, *replacements):
            run.refuse_overlaps(outputs, origin.places | job.source.places)
            outputs.publish(run.id, outputs.plan(Plan(), record, job, staged, *replacements))
            run.summary.status = Status.PUBLISHED
