"""`decant undo`: put back the files that the last in-place run replaced, and take its rows out of the quarantine."""

from msgspec import structs

from decant.jobs.commands.run import Run
from decant.jobs.errors import UsageError
from decant.jobs.publishing import records
from decant.jobs.publishing.commits import CommitDestination
from decant.jobs.publishing.hive import HiveDestination
from decant.jobs.publishing.keeping import Keep, Manifest, keeps_in
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.outputs import Outputs
from decant.jobs.publishing.plan import Plan, Registration, Removal, Shift
from decant.jobs.reporting.summary import Status
from decant.jobs.sources.inputs import Origin
from decant.jobs.sources.options import Input
from decant.jobs.storage.partitions import Partition, roots_above
from decant.jobs.storage.store import LOCAL, Entry, Store, parent_of


def undo(run: Run, given: Input, options: OutputOptions) -> None:
    origin = Origin(run.store, given)
    if origin.table or run.ranges.first:
        raise UsageError("undo takes back one in-place run on a folder, so it takes no table and no range.")
    run.summary.input = origin.name
    outputs = run.open_outputs(structs.replace(options, output=origin.name))

    def prepare() -> Plan | None:
        keep, manifest = _last_run(run.store, outputs)
        run.summary.undone_run = keep.run_id
        return None if run.store.exists(keep.undone_marker) else _plan(run.store, outputs, keep, manifest)

    with outputs.claimed(run.id, prepare) as plan:
        if plan:
            outputs.publish(run.id, plan)
    run.summary.status = Status.UNDONE if plan else Status.ALREADY_UNDONE


def _last_run(store: Store, outputs: Outputs) -> tuple[Keep, Manifest]:
    """A run that has been undone is still the last, so that repeating the command never takes back another."""
    folder, scope = outputs.clean, outputs.scope
    in_place = [
        record.run_id
        for record in folder.records.all()
        if record.replaced_files and scope.overlaps(Partition.of(record.partition))
    ]
    for keep in reversed(keeps_in(store, folder.states[0])):
        if keep.run_id < max(in_place, default="") or keep.has_expired:
            break
        if store.exists(keep.manifest):
            manifest = records.decode(store.read(keep.manifest), Manifest, keep.manifest)
            if scope.contains(its_scope := Partition.of(manifest.partition)):
                return keep, manifest
            if scope.overlaps(its_scope):
                raise UsageError(f"The last in-place run, {keep.run_id}, covered more than {scope}. Leave that out.")
    if in_place:
        raise UsageError(f"The originals of the last in-place run, {max(in_place)}, are past their --keep-replaced.")
    raise UsageError(f"No in-place run on {folder.name} {scope}".strip() + " is left to undo.")


def _plan(store: Store, outputs: Outputs, keep: Keep, manifest: Manifest) -> Plan:
    quarantine, partitions = outputs.quarantine, set(map(Partition, manifest.partitions))
    if manifest.quarantine != quarantine.name:
        raise UsageError(f"The quarantine of run {keep.run_id} is {manifest.quarantine}. Name that.")
    expected = {file.path: file for file in manifest.added + manifest.neighbours}
    present = [_unchanged(store, file, keep) for file in expected.values()]
    for one in outputs.clean.existing(outputs.scope):
        if one.partition in partitions and one.label not in expected and one.file and one.file.entry.size:
            raise _changed(one.label, "has been added", keep)
    shifts = []
    for original, place, _ in manifest.kept:
        if store.exists(original.path):
            raise _changed(original.path, "has been written again", keep)
        if not (kept := store.entry(place)) or (kept.size != original.size and not original.link):
            raise _changed(f"The kept copy of {original.path}", "has been removed or changed", keep)
        shifts.append(Shift(kept, original.path, is_needed=True))

    added = present[: len(manifest.added)]
    plan = Plan(required_files=present, shifts=shifts, deletes=added[::-1], markers=[keep.undone_marker])
    below = (roots_above(parent_of(file.path))[:-1] for file in added)
    plan.emptied_folders = sorted({folder for folders in below for folder, _ in folders}, reverse=True)
    if isinstance(quarantine, HiveDestination):
        plan.registrations = [Registration(quarantine.name, outputs.scope.folder, {}, manifest.partitions)]
    if isinstance(quarantine, CommitDestination):
        plan.removals = [Removal(quarantine.name, keep.run_id)]
    return plan


def _unchanged(store: Store, file: Entry, keep: Keep) -> Entry:
    if not (found := store.entry(file.path)):
        raise _changed(file.path, "has been removed", keep)
    # An object store gives a file a new time when it is moved.
    if found.size != file.size or (file.path.startswith((LOCAL, "hdfs:")) and found.modified != file.modified):
        raise _changed(file.path, "has been changed", keep)
    return found


def _changed(what: str, how: str, keep: Keep) -> UsageError:
    return UsageError(
        f"{what} {how} since run {keep.run_id}, so nothing was undone. Its originals are in {keep.folder}."
    )
