"""Keep what an in-place run replaces, so that `undo` can put it back."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import msgspec
from py4j.protocol import Py4JJavaError

from decant.jobs.errors import DecantError
from decant.jobs.publishing import records
from decant.jobs.publishing.plan import Move, Plan, Shift
from decant.jobs.storage.access import restrict_folder, strictest_access
from decant.jobs.storage.partitions import roots_above
from decant.jobs.storage.run_ids import started_at
from decant.jobs.storage.store import Entry, Store, parent_of

_MANIFEST, _UNDONE = "manifest.json", "undone"


class Manifest(msgspec.Struct, kw_only=True):
    """What one in-place run did."""

    format_version: int = records.FORMAT_VERSION
    quarantine: str
    partition: dict[str, str]
    partitions: list[str]  # Those that it rewrote.
    kept: list[Shift] = []
    added: list[Entry] = []  # Files of rows and records, on both sides.
    neighbours: list[Entry]  # The other files of those partitions.


class Keep(NamedTuple):
    """The folder with one run's originals. Its name says when they expire."""

    run_id: str
    expires: int
    folder: str

    @property
    def has_expired(self) -> bool:
        return datetime.now(timezone.utc).timestamp() >= self.expires

    @property
    def manifest(self) -> str:
        return f"{self.folder}/{_MANIFEST}"

    @property
    def undone_marker(self) -> str:
        return f"{self.folder}/{_UNDONE}"


def keeps_in(store: Store, state: str) -> list[Keep]:
    named = ((entry.name.partition("~"), entry.path) for entry in store.entries(f"{state}/replaced"))
    return [Keep(run_id, int(expires), path) for (run_id, _, expires), path in named if expires.isdigit()]


def plan_keeping(
    store: Store, plan: Plan, state: str, staging: str, run_id: str, days: float, manifest: Manifest
) -> None:
    """Turn the plan's deletions into moves. The files get names that no reader's glob takes for data."""
    expires = int((started_at(run_id) + timedelta(days)).timestamp())
    keep = Keep(run_id, expires, f"{state}/replaced/{run_id}~{expires}")
    # The originals keep their own modes, but their folders may have kept some users out too.
    folders = {folder for old in plan.deletes for folder, _ in roots_above(parent_of(old.path))}
    if access := strictest_access(store, sorted(folders)):
        restrict_folder(store, keep.folder, access)
    plan.shifts = [Shift(old, f"{keep.folder}/{number:05}.replaced") for number, old in enumerate(plan.deletes)]
    manifest.kept, manifest.added = plan.shifts, _as_published(store, plan.moves)
    store.write(f"{staging}/{_MANIFEST}", records.encode(manifest))
    plan.moves.append(Move(f"{staging}/{_MANIFEST}", keep.manifest))
    plan.deletes = []


def clear_expired(store: Store, state: str) -> None:
    for keep in keeps_in(store, state):
        if keep.has_expired:
            with suppress(DecantError, Py4JJavaError):  # It may be another user's.
                store.delete(keep.folder, recursive=True)


def _as_published(store: Store, moves: Sequence[Move]) -> list[Entry]:
    staged = ((store.entry(move.source), move.destination) for move in moves)
    return [entry._replace(path=destination) for entry, destination in staged if entry]
