"""Rewrite a folder in place: which files are still to clean, and what their replacements must remember."""

from collections.abc import Sequence

from msgspec import structs

from jobs.config import covers
from jobs.errors import UsageError
from jobs.publishing.folder import FolderDestination
from jobs.publishing.records import RunRecord
from jobs.store import Entry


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

    def is_clean(file: Entry) -> bool:
        done = records[file].decoding.requested if file in records else []
        return all(any(covers(outer, column) for outer in done) for column in columns)

    return [file for file in files if not is_clean(file)]


def with_lineage(record: RunRecord, folder: FolderDestination, files: Sequence[Entry]) -> RunRecord:
    """When Decant's own files are cleaned again, for more columns, the new ones take over their history."""
    holdings = [folder.holding(file) for file in files]
    carries: dict[str, set[str]] = {}
    for holding in holdings:
        if holding.run_id:
            carries.setdefault(holding.folder, set()).update(folder.runs_behind(holding))
    earlier = filter(None, map(folder.record, {holding.run_id for holding in holdings}))
    consumed = {_relative(folder, file) for file in files}.union(*(other.consumed for other in earlier))
    return structs.replace(
        record, carries={key: sorted(runs) for key, runs in carries.items()}, consumed=sorted(consumed)
    )


def _relative(folder: FolderDestination, file: Entry) -> str:
    return file.path.removeprefix(f"{folder.name}/")
