"""`decant clean --in-place`: replace the files of a folder that are still to clean, and keep their history."""

import re
from collections.abc import Mapping, Sequence

from msgspec import structs

from decant.jobs.commands.run import Run
from decant.jobs.errors import UsageError
from decant.jobs.publishing.destination import Existing, Replacement
from decant.jobs.publishing.folder import FolderDestination, states_of
from decant.jobs.publishing.keeping import Manifest, clear_expired, plan_keeping
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.plan import Plan
from decant.jobs.publishing.records import RunRecord
from decant.jobs.publishing.replacing import Replacer
from decant.jobs.reporting.summary import Status
from decant.jobs.routes.staging import Job
from decant.jobs.rows.policy import Columns, covers, overlap
from decant.jobs.sources.folder import folder_source, list_input
from decant.jobs.sources.inputs import Origin
from decant.jobs.sources.options import Input
from decant.jobs.sources.selection import Selection
from decant.jobs.storage.access import restrict_folder, strictest_access
from decant.jobs.storage.partitions import roots_above
from decant.jobs.storage.store import Store, parent_of

_BUCKET_FILE = re.compile(r"_\d{5,}\.c\d{3}\.|^\d{5,}_0_(?!copy_)|^decant-.*_\d{5,}\.")


def clean_in_place(run: Run, given: Input, columns: Columns, options: OutputOptions) -> None:
    origin = Origin(run.store, given)
    if origin.table:
        raise UsageError("--in-place rewrites folders. Give a table an --output.")
    run.summary.input = origin.name
    outputs = run.open_outputs(structs.replace(options, output=origin.name))
    folder, selection = outputs.clean, Selection(run.ranges)
    assert isinstance(folder, FolderDestination)

    def prepare() -> tuple[RunRecord, Job, Replacement, Replacement] | None:
        files, elsewhere = list_input(run.store, origin.name, run.scope)
        folder.places |= elsewhere
        existing = [folder.describe(file) for file in files if file.entry.size]
        chosen = selection.partitions(files)
        inside = [one for one in existing if one.partition in chosen]
        if not (unclean := _files_to_clean(run.store, origin.name, inside, columns.requested)):
            return None
        source = folder_source(run.store, given, origin.name, [one.file for one in unclean if one.file], columns)
        if source.is_raw_log or options.output_format not in (None, source.format):
            raise UsageError("--in-place keeps Parquet or ORC files in their format. Give this run an --output.")
        record = _with_history(run.record_of(source, columns, outputs, options), unclean)
        job = outputs.job(run.id, source, record)
        rejected = Replacer(outputs.quarantine, record.for_quarantine(), source, outputs.scope, selection)
        run.refuse_overlaps(outputs)
        # A quarantine has the only copy of its rows, so nothing is ever pruned from it.
        earlier = rejected.choose([], structs.replace(options, prune=False))
        replaced = set(source.files)
        kept = [one for one in existing if one.file not in replaced]
        cleaned = Replacement(unclean, kept, source.partitions, access_like=source.files)
        return record, job, cleaned, earlier._replace(is_complete=False, access_like=source.files)

    with run.claiming(outputs, prepare, may_discard=options.overwrite) as prepared:
        if not run.options.dry_run and outputs.is_alone(run.id):  # Another run could be an undo that needs them.
            clear_expired(run.store, folder.states[0])
        if not prepared:
            run.summary.status = Status.ALREADY_CLEAN
            return
        record, job, *replacements = prepared
        run.keep_private(job, job.source.files)
        is_new_folder = not outputs.quarantine.table and not outputs.quarantine.records.run_ids()
        if is_new_folder and not run.options.dry_run and (access := strictest_access(run.store, [origin.name])):
            restrict_folder(run.store, outputs.quarantine.name, access)
        staged = run.stage(job)
        if run.may_publish(options, *replacements):
            plan = outputs.plan(Plan(), record, job, staged, *replacements)
            if options.keep_replaced:
                manifest = _manifest(record, outputs.quarantine.name, replacements[0])
                plan_keeping(
                    run.store, plan, folder.states[0], job.clean.folder, run.id, options.keep_replaced, manifest
                )
            outputs.publish(run.id, plan)
            run.summary.status = Status.PUBLISHED


def _manifest(record: RunRecord, quarantine: str, cleaned: Replacement) -> Manifest:
    rewritten = set(cleaned.partitions)
    return Manifest(
        quarantine=quarantine,
        partition=record.partition,
        partitions=[partition.folder for partition in cleaned.partitions],
        neighbours=[one.file.entry for one in cleaned.kept if one.file and one.partition in rewritten],
    )


def _files_to_clean(store: Store, root: str, existing: Sequence[Existing], columns: Sequence[str]) -> list[Existing]:
    records = {one.record.run_id: one.record for one in existing if one.record}
    present = {(one.partition, one.record.run_id) for one in existing if one.record}
    replaced_by = {name: run_id for run_id, record in records.items() for name in record.replaced_files}
    for one in existing:
        if (one.partition, run_id := replaced_by.get(one.label.removeprefix(f"{root}/"))) in present:
            raise UsageError(
                f"{one.label} was cleaned in place by run {run_id} and has been written again, so its rows may be "
                "there twice. If they are new rows, rename it; if it is a reload, reload the whole folder."
            )
        if _BUCKET_FILE.search(one.label.rpartition("/")[2]):
            raise UsageError(
                f"{one.label} is a bucket of a table, which --in-place would break. "
                "Clean that table into another with the same buckets: --input table:NAME --output table:OTHER."
            )
    unknown = {parent_of(one.label) for one in existing if one.runs and not one.record}
    for other in {above for path in unknown for above, _ in roots_above(path)} - {root}:
        if any(map(store.exists, states_of(other))):
            raise UsageError(f"{other} has been written as a table of its own; name it as the input.")
    done = {one.label: one.record.decoding.requested if one.record else [] for one in existing}
    lacking = set(_lacking(done, columns))
    return [one for one in existing if one.label in lacking]


def _lacking(done: Mapping[str, list[str]], columns: Sequence[str]) -> list[str]:
    """The files that still need `columns`. Under some options a second decoding changes text, so none gets one."""
    unclean = [path for path, names in done.items() if not all(any(covers(n, c) for n in names) for c in columns)]
    for path in unclean:
        again = any(overlap(one, other) for one in done[path] for other in columns)
        if again or set(done[path]) != set(done[unclean[0]]):
            partly = path if done[path] else unclean[0]
            raise UsageError(
                f"{partly} has had {', '.join(done[partly])} cleaned already. Clean any new files for those "
                "columns, then name only the other columns, with another quarantine."
            )
    return unclean


def _with_history(record: RunRecord, replaced: Sequence[Existing]) -> RunRecord:
    """When Decant's own files are cleaned again, for more columns, the new ones take over their history."""
    earlier_runs: dict[str, set[str]] = {}
    for one in (one for one in replaced if one.runs):
        earlier_runs.setdefault(one.partition.folder, set()).update(one.runs)
    earlier = {one.record.run_id: one.record for one in replaced if one.record}.values()
    files = {one.label.removeprefix(f"{record.output}/") for one in replaced}
    requested = set(record.decoding.requested).union(*(other.decoding.requested for other in earlier))
    return structs.replace(
        record,
        decoding=structs.replace(record.decoding, requested=sorted(requested)),
        inputs={},
        earlier_runs={folder: sorted(runs) for folder, runs in earlier_runs.items()},
        replaced_files=sorted(files.union(*(other.replaced_files for other in earlier))),
    )
