"""Rewrite a folder in place: which files are still to clean, and what their replacements must remember."""

from collections.abc import Sequence

from msgspec import structs

from decant.jobs.config import covers
from decant.jobs.errors import UsageError
from decant.jobs.partitions import tables_above
from decant.jobs.publishing.folder import FolderDestination
from decant.jobs.publishing.records import RunRecord
from decant.jobs.store import Entry, parent_of


def files_to_clean(folder: FolderDestination, files: Sequence[Entry], columns: Sequence[str]) -> list[Entry]:
    holdings = {file: folder.holding(file) for file in files}
    records = {file: record for file, holding in holdings.items() if (record := folder.record(holding.run_id))}
    present = {(holdings[file].folder, record.run_id) for file, record in records.items()}
    by_run = {record.run_id: record for record in records.values()}
    replaced_by = {name: run_id for run_id, record in by_run.items() for name in record.consumed}
    for file, holding in holdings.items():
        if (holding.folder, run_id := replaced_by.get(_relative(folder, file))) in present:
            raise UsageError(
                f"{file.path} was cleaned in place by run {run_id} and has been written again, so its rows may be "
                "there twice. If they are new rows, rename it; if it is a reload, reload the whole folder."
            )

    unknown = {parent_of(file.path) for file, holding in holdings.items() if holding.run_id and file not in records}
    for root in {root for path in unknown for root, _ in tables_above(path)} - {folder.name}:
        if folder.has_state(root):
            raise UsageError(f"{root} has been written as a table of its own; name it as the input.")
    return _lacking({file: records[file].decoding.requested if file in records else [] for file in files}, columns)


def _lacking(done: dict[Entry, list[str]], columns: Sequence[str]) -> list[Entry]:
    """The files that still need `columns`. Under some options a second decoding changes text, so none gets one."""
    unclean = [file for file, names in done.items() if not all(_includes(names, column) for column in columns)]
    for file in unclean:
        again = any(covers(one, other) or covers(other, one) for one in done[file] for other in columns)
        if again or set(done[file]) != set(done[unclean[0]]):
            partly = file if done[file] else unclean[0]
            raise UsageError(
                f"{partly.path} has had {', '.join(done[partly])} cleaned already. Clean any new files for those "
                "columns, then name only the other columns, with another quarantine."
            )
    return unclean


def _includes(names: Sequence[str], column: str) -> bool:
    return any(covers(name, column) for name in names)


def with_lineage(record: RunRecord, folder: FolderDestination, files: Sequence[Entry]) -> RunRecord:
    """When Decant's own files are cleaned again, for more columns, the new ones take over their history."""
    holdings = [folder.holding(file) for file in files]
    carries: dict[str, set[str]] = {}
    for holding in holdings:
        if holding.run_id:
            carries.setdefault(holding.folder, set()).update(folder.runs_behind(holding))
    earlier = list(filter(None, map(folder.record, {holding.run_id for holding in holdings})))
    consumed = {_relative(folder, file) for file in files}.union(*(other.consumed for other in earlier))
    requested = set(record.decoding.requested).union(*(other.decoding.requested for other in earlier))
    return structs.replace(
        record,
        decoding=structs.replace(record.decoding, requested=sorted(requested)),
        carries={key: sorted(runs) for key, runs in carries.items()},
        consumed=sorted(consumed),
    )


def _relative(folder: FolderDestination, file: Entry) -> str:
    return file.path.removeprefix(f"{folder.name}/")
