"""Let the newest run on a partition take over, and finish what a killed one left.

In the output's `_decant` folder, a run has a claim, whose name says which partitions it covers, and a staging
folder with a token. It commits by renaming the token; a newer run stops it by deleting the token. Only one of
the two can succeed, so no lease is needed.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from pyspark.sql import SparkSession

from decant.jobs.errors import DecantError, SupersededError, UsageError, root_cause
from decant.jobs.partitions import Scope, overlaps, tables_above
from decant.jobs.publishing import records
from decant.jobs.publishing.destination import STATE_FOLDER
from decant.jobs.publishing.plan import Plan, carry_out, changed_files, must_be_undone, undo
from decant.jobs.store import Store, parent_of
from decant.jobs.tables import PREFIX

_TOKEN, _COMMITTED, _PLAN = "running", "committed", "plan.json"


class Claims:
    """The runs on one output. `states` are the `_decant` folders of that output and of the quarantine."""

    def __init__(self, spark: SparkSession, store: Store, states: Sequence[str], scope: Scope) -> None:
        self._spark, self._store, self._states = spark, store, states
        self._scope = {_digest(name): _digest(value) for name, value in scope.items()}
        self._folder = f"{states[0]}/claims"

    def staging(self, run_id: str, state: str | None = None) -> str:
        """The output's digest keeps apart the runs of different outputs that share a quarantine folder."""
        own = state is None or state == self._states[0]
        return f"{state or self._states[0]}/staging/{'' if own else _digest(self._states[0]) + '-'}{run_id}"

    def unfinished(self) -> list[str]:
        """The runs in scope that committed, and have not finished publishing."""
        return [run_id for run_id in self._in_scope() if self._has_committed(run_id)]

    def finish_interrupted(self, *, may_discard: bool = False) -> None:
        for run_id, claim in self._in_scope().items():
            if self._has_committed(run_id):
                self._finish(run_id, claim, may_discard)
        self._clear_unclaimed_staging()

    @contextmanager
    def held_by(self, run_id: str) -> Iterator[None]:
        """Take over the scope. On the way out, clear up, unless a committed publish still needs its staging."""
        created = [parent_of(state) for state in self._states if not self._store.exists(parent_of(state))]
        claimed = False
        try:
            self._take_over(run_id)
            claimed = True
            yield
        except BaseException as error:
            superseded = False
            with suppress(Exception):  # The first error is the one to report; the next run clears up.
                superseded = claimed and not self._store.exists(self._claim(run_id))
                if superseded or not self._has_committed(run_id):
                    self._release(run_id, self._claim(run_id))
                    stagings = [f"{state}/staging" for state in self._states]
                    for folder in [self._folder, *stagings, *self._states, *created]:
                        self._store.delete_if_empty(folder)
            if superseded and isinstance(error, Exception):
                raise SupersededError from error
            raise
        self._release(run_id, self._claim(run_id))

    def publish(self, run_id: str, plan: Plan) -> None:
        staging = self.staging(run_id)
        self._store.write(f"{staging}/{_PLAN}", records.encode(plan))
        if not self._store.exists(self._claim(run_id)):
            raise SupersededError
        if plan.consumes and (changed := changed_files(plan, self._store)):
            raise DecantError(f"{changed[0]} changed during the run, so nothing was published. Run it again.")
        if not self._store.rename(f"{staging}/{_TOKEN}", f"{staging}/{_COMMITTED}"):
            raise SupersededError
        carry_out(plan, self._spark, self._store)

    def _take_over(self, run_id: str) -> None:
        for other, claim in self._in_scope().items():
            self._stop(other, claim)
        self._store.write(self._claim(run_id))
        self._store.write(f"{self.staging(run_id)}/{_TOKEN}")
        # Runs that started at the same moment see each other only now.
        for other, claim in self._in_scope().items():
            if other > run_id:
                raise SupersededError
            if other < run_id:
                self._stop(other, claim)

    def _clear_unclaimed_staging(self) -> None:
        # Staging is listed before the claims, since a live run makes its claim first.
        prefixes = [self.staging("", state) for state in self._states]
        folders = [entry.path for prefix in prefixes for entry in self._store.entries(parent_of(prefix))]
        live = {entry.name.partition("~")[0] for entry in self._store.entries(self._folder)}
        for folder in folders:
            if any(folder.startswith(prefix) and folder.removeprefix(prefix) not in live for prefix in prefixes):
                with suppress(Exception):  # Its run may have been stopped, and still be writing there.
                    self._store.delete(folder, recursive=True)

    def _stop(self, run_id: str, claim: str) -> None:
        self._store.delete(f"{self.staging(run_id)}/{_TOKEN}")
        if self._has_committed(run_id):
            self._finish(run_id, claim, may_discard=False)
        else:
            self._release(run_id, claim)

    def _finish(self, run_id: str, claim: str, may_discard: bool) -> None:
        path = f"{self.staging(run_id)}/{_PLAN}"
        try:
            plan = records.decode(self._store.read(path), Plan, path)
            if may_discard and plan.overwrites and not plan.consumes:
                pass  # A table may refuse these rows for good, and its input can make them again.
            elif not must_be_undone(plan, self._store):
                carry_out(plan, self._spark, self._store, resuming=True)
            elif self._store.exists(claim):
                undo(plan, self._store)
        except Exception as error:
            if self._store.exists(claim):  # Otherwise the run was alive, and has finished by itself.
                raise DecantError(f"Cannot finish the publish of run {run_id}: {root_cause(error)}") from error
        self._release(run_id, claim)

    def _release(self, run_id: str, claim: str) -> None:
        self._store.delete(claim)
        with suppress(Exception):  # A stopped run may still be writing there; it clears up after itself.
            for state in self._states:
                self._store.delete(self.staging(run_id, state), recursive=True)

    def _claim(self, run_id: str) -> str:
        """An empty file, so it appears whole. Digests keep its name short whatever the partition's values."""
        return "~".join([f"{self._folder}/{run_id}", *(f"{name}-{value}" for name, value in self._scope.items())])

    def _has_committed(self, run_id: str) -> bool:
        return self._store.exists(f"{self.staging(run_id)}/{_COMMITTED}")

    def _in_scope(self) -> dict[str, str]:
        claims = {}
        for entry in self._store.entries(self._folder):
            run_id, *pairs = entry.name.split("~")
            if overlaps(self._scope, dict(pair.split("-") for pair in pairs)):
                claims[run_id] = entry.path
        return claims


def refuse_half_published(spark: SparkSession, store: Store, path: str, scope: Scope) -> None:
    """Such a folder holds some rows twice."""
    if path.startswith(PREFIX):
        return
    for root, within in tables_above(store.qualified(path)):
        if Claims(spark, store, [f"{root}/{STATE_FOLDER}"], {**scope, **within}).unfinished():
            raise UsageError(f"The run that writes {root} has not finished publishing. Run it again first.")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
