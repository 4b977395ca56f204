"""The output and the quarantine together: the steps that every command that writes them takes."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from decant.jobs.errors import UsageError
from decant.jobs.publishing.claims import Claims
from decant.jobs.publishing.commits import CommitDestination
from decant.jobs.publishing.destination import Change, Replacement
from decant.jobs.publishing.folder import states_of
from decant.jobs.publishing.opening import open_destination, state_root, table_state
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.overlaps import refuse_overlaps
from decant.jobs.publishing.plan import Plan
from decant.jobs.publishing.records import RunRecord
from decant.jobs.publishing.table_fit import check_fits, check_partitions, with_limits
from decant.jobs.publishing.upgrade import move_old_state, read_plan
from decant.jobs.routes.staging import Job, Staged, Staging
from decant.jobs.rows.policy import Columns
from decant.jobs.sources.inputs import Origin
from decant.jobs.sources.selection import Selection
from decant.jobs.sources.source import Source
from decant.jobs.storage.partitions import Partition, roots_above
from decant.jobs.storage.ranges import Ranges
from decant.jobs.storage.store import Store

Prepared = TypeVar("Prepared")


class Outputs:
    def __init__(
        self, store: Store, options: OutputOptions, scope: Partition, ranges: Ranges, provider: str = ""
    ) -> None:
        """A missing output table follows `provider`, the input's, and a missing quarantine follows the output."""
        self._store = store
        self.clean = clean = open_destination(store, options.output, options.staging, provider)
        if clean.table:
            provider = clean.provider if isinstance(clean, CommitDestination) else ""
        self.quarantine = open_destination(store, options.quarantine, options.staging, provider)
        self.scope = clean.table.scope(scope, *ranges) if clean.table and clean.table.is_present else scope
        workspaces = [clean.workspace, self.quarantine.workspace, *self.quarantine.states]
        self._claims, *self._old_claims = (
            Claims(store, state, workspaces, self.scope, ranges) for state in clean.states
        )

    @property
    def places(self) -> dict[str, Collection[str]]:
        return {"output": self.clean.places, "quarantine": self.quarantine.places}

    def refuse_overlaps(self, input_places: Collection[str] = ()) -> None:
        refuse_overlaps({"input": input_places} | self.places)

    def is_half_published(self) -> bool:
        return any(claims.unfinished() for claims in (self._claims, *self._old_claims))

    def is_alone(self, run_id: str) -> bool:
        return self._claims.is_alone(run_id)

    @contextmanager
    def claimed(self, run_id: str, prepare: Callable[[], Prepared], *, may_discard: bool = False) -> Iterator[Prepared]:
        """Take over the scope, and only then let `prepare` list what is there."""
        read = partial(read_plan, self._store)
        for claims in (*self._old_claims, self._claims):
            claims.finish_interrupted(read, may_discard=may_discard)
        if others := self._claims.in_scope():
            try:  # A wrong command must not stop a run that is under way.
                prepare()
            except UsageError:
                if self._claims.in_scope() == others and not self.is_half_published():
                    raise
            except Exception:
                pass  # That run may have replaced what this one was looking at.
        for claims in self._old_claims:
            claims.stop_others(read)
        with self._claims.held_by(run_id, read):
            yield prepare()

    def job(self, run_id: str, source: Source, record: RunRecord) -> Job:
        """What to stage for this record, once it is clear that existing tables fit the rows."""
        stagings, file_format = [], source.format
        for destination, side in ((self.clean, record), (self.quarantine, record.for_quarantine())):
            if destination.table:
                check_fits(destination.table, side, source)
            stagings.append(
                Staging(self._claims.staging(run_id, destination.workspace), destination.file_format(side, file_format))
            )
            file_format = stagings[-1].format.name if destination.table else file_format
        schema, targets = record.decoding.input_schema, record.decoding.targets()
        if self.clean.table and self.clean.table.is_present:
            targets = with_limits(self.clean.table.facts, schema, targets)
        return Job(run_id, source, schema, targets, record.decoding.partition_columns, stagings[0], stagings[1])

    def plan(
        self, plan: Plan, record: RunRecord, job: Job, staged: Staged, clean: Replacement, quarantine: Replacement
    ) -> Plan:
        for table in filter(None, (self.clean.table, self.quarantine.table)):
            check_partitions(table, staged.partitions)
        if not quarantine.access_like:  # It has rows like the output's, so it is no easier to read.
            neighbours = clean.old + quarantine.old + quarantine.kept
            quarantine = quarantine._replace(access_like=[one.file for one in neighbours if one.file])
        # The quarantine goes first: in place, it is about to hold the only copy of its rows.
        self.quarantine.plan(plan, Change(record.for_quarantine(), staged.quarantine, job.quarantine, quarantine))
        self.clean.plan(plan, Change(record, staged.clean, job.clean, clean))
        return plan

    def publish(self, run_id: str, plan: Plan) -> None:
        self._claims.publish(run_id, plan)
        with suppress(Exception):  # The old folder is still read, so a later run can try again.
            for destination in (self.clean, self.quarantine):
                move_old_state(self._store, destination)


def open_input(
    store: Store, origin: Origin, scope: Partition, selection: Selection, columns: Columns, staging: str
) -> Source:
    """An input that another run has half published holds some rows twice. That can begin during the listing too."""
    try:
        return origin.open(scope, selection, columns)
    finally:
        _refuse_half_published(store, origin, scope, selection.ranges, staging)


def _refuse_half_published(store: Store, origin: Origin, scope: Partition, ranges: Ranges, staging: str) -> None:
    if origin.table:
        found = [(origin.name, table_state(state_root(store, staging), origin.table), scope)]
    else:
        found = [
            (root, state, Partition.of({**scope, **within}))
            for root, within in roots_above(origin.name)
            for state in states_of(root)
        ]
    for name, state, its_scope in found:
        if Claims(store, state, [], its_scope, ranges).unfinished():
            raise UsageError(f"The run that writes {name} has not finished publishing. Run it again first.")
