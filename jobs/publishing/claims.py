"""Let the newest run on a partition take over, and finish what a killed one left.

In the output's state folder, a run has a claim, whose name says which partitions it covers, and a staging folder.
The run commits by writing `committed` there and then looking for `stopped`. A newer run writes `stopped` and then looks
for `committed`. At least one of them sees the other's mark, on any store, so no lease is needed.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum

from decant.jobs.errors import ConflictError, DecantError, SupersededError, explained
from decant.jobs.publishing import records
from decant.jobs.publishing.plan import Plan, bring_in, check_writable, clear_out, undo
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.ranges import Ranges
from decant.jobs.storage.store import Store, parent_of

PLAN = "plan.json"
_STOPPED = "stopped"
_SPAN, _LONGEST_NAME = "r", 240


class Phase(Enum):
    """The mark of a publish, which is renamed once: to `landed` when all that is new has arrived, or to `undoing`."""

    LANDED = "landed"
    UNDOING = "undoing"
    COMMITTED = "committed"


class Claims:
    """The runs on one output. `workspaces` are the other folders that they stage in."""

    def __init__(self, store: Store, state: str, workspaces: Sequence[str], scope: Partition, ranges: Ranges) -> None:
        self._store, self._state, self._workspaces = store, state, list(dict.fromkeys([state, *workspaces]))
        self._scope = {_digest(name): _digest(value) for name, value in scope.items()}
        ends = ({**scope, **end} for end in ranges)
        self._ranges = Ranges(*(Partition.of({_digest(name): value for name, value in end.items()}) for end in ends))
        self._folder = f"{state}/claims"

    def staging(self, run_id: str, workspace: str = "") -> str:
        """The output's digest keeps apart the runs of different outputs that share a quarantine."""
        if workspace in ("", self._state):
            return f"{self._state}/staging/{run_id}"
        return f"{workspace}/staging/{_digest(self._state)}-{run_id}"

    def in_scope(self) -> dict[str, str]:
        """Each run's claim."""
        claims = {}
        for entry in self._store.entries(self._folder):
            run_id, *parts = entry.name.split("~")
            pairs = dict(part.split("-") for part in parts)
            spans = {name[1:]: value.split(".") for name, value in pairs.items() if name.startswith(_SPAN)}
            ends = (Partition.of({name: _from_hex(span[side]) for name, span in spans.items()}) for side in (0, 1))
            is_apart = any(self._scope.get(name, value) != value for name, value in pairs.items())
            if not is_apart and self._ranges.overlaps(Ranges(*ends)):
                claims[run_id] = entry.path
        return claims

    def is_alone(self, run_id: str) -> bool:
        """Whether no other run has a claim on any partition."""
        return all(entry.name.startswith(run_id) for entry in self._store.entries(self._folder))

    def unfinished(self) -> list[str]:
        """The runs in scope that committed, and have not finished publishing."""
        return [run_id for run_id in self.in_scope() if self._phase(run_id)]

    def finish_interrupted(self, read_plan: Callable[[str], Plan], *, may_discard: bool) -> None:
        for run_id, claim in self.in_scope().items():
            if self._phase(run_id):
                self._finish(run_id, claim, read_plan, may_discard)
        self._clear_unclaimed_staging()

    def stop_others(self, read_plan: Callable[[str], Plan], own_run_id: str = "") -> None:
        """Once this run has its claim, it yields to a newer one that started at the same moment."""
        for run_id, claim in self.in_scope().items():
            if own_run_id and run_id > own_run_id:
                raise SupersededError
            if run_id != own_run_id:
                self._store.write(f"{self.staging(run_id)}/{_STOPPED}")
                if self._phase(run_id):
                    self._finish(run_id, claim, read_plan, may_discard=False)
                self._release(run_id, claim)

    @contextmanager
    def held_by(self, run_id: str, read_plan: Callable[[str], Plan]) -> Iterator[None]:
        """Take over the scope. On the way out, clear up, unless a committed publish still needs its staging."""
        created = [folder for workspace in self._workspaces for folder in self._missing_above(f"{workspace}/staging")]
        claim, is_claimed = self._claim(run_id), False
        try:
            self.stop_others(read_plan)
            self._store.write(claim)
            is_claimed = True
            self.stop_others(read_plan, run_id)
            yield
            self._release(run_id, claim)
        except BaseException as error:
            is_superseded = False
            with suppress(Exception):  # The first error is the one to report; the next run clears up.
                is_superseded = is_claimed and self._is_stopped(run_id)
                if not (self._phase(run_id) and self._store.exists(claim)):
                    self._release(run_id, claim)
            if is_superseded and isinstance(error, Exception):
                raise SupersededError from error
            raise
        finally:
            with suppress(Exception):
                if not self._store.exists(f"{self._state}/runs"):  # A run that published nothing leaves nothing.
                    for folder in [self._folder, *sorted(created, reverse=True)]:
                        self._store.delete_if_empty(folder)

    def publish(self, run_id: str, plan: Plan) -> None:
        staging = self.staging(run_id)
        check_writable(plan, self._store)
        self._store.write(f"{staging}/{PLAN}", records.encode(plan))
        if not self._is_stopped(run_id):
            self._store.write(f"{staging}/{Phase.COMMITTED.value}")
        if self._is_stopped(run_id):
            raise SupersededError
        try:
            self._carry_out(run_id, plan, may_discard=False)
        except Exception:
            is_released = not self._store.exists(self._claim(run_id))  # Another run has finished or undone the plan.
            if not (is_released and all(self._store.exists(move.destination) for move in plan.moves)):
                raise

    def _carry_out(self, run_id: str, plan: Plan, may_discard: bool) -> None:
        """Raises the cause if the publish had to be undone."""
        cause: Exception = ConflictError("The output")
        if self._phase(run_id) is Phase.COMMITTED:
            outcome, staging = Phase.LANDED, self.staging(run_id)
            try:
                bring_in(plan, self._store)
            except Exception as error:
                if not (may_discard or isinstance(error, ConflictError)):
                    raise
                outcome, cause = Phase.UNDOING, error
            self._store.rename(f"{staging}/{Phase.COMMITTED.value}", f"{staging}/{outcome.value}")
        phase = self._phase(run_id)
        if phase is Phase.LANDED:
            clear_out(plan, self._store)
        elif phase is Phase.UNDOING:
            undo(plan, self._store)
            self._store.delete(f"{self.staging(run_id)}/{Phase.COMMITTED.value}")
            self._store.delete(f"{self.staging(run_id)}/{Phase.UNDOING.value}")
            raise cause
        else:
            raise DecantError(f"Cannot record the progress of the publish in {self.staging(run_id)}.")

    def _finish(self, run_id: str, claim: str, read_plan: Callable[[str], Plan], may_discard: bool) -> None:
        try:
            self._carry_out(run_id, read_plan(f"{self.staging(run_id)}/{PLAN}"), may_discard)
        except Exception as error:
            # Otherwise the publish has been undone, or its run was alive and has finished it.
            if self._phase(run_id) and self._store.exists(claim):
                cause = explained(error)
                raise DecantError(f"Cannot finish the publish of run {run_id}: {cause}", cause.exit_code) from error
        self._release(run_id, claim)

    def _release(self, run_id: str, claim: str) -> None:
        self._store.delete(claim)
        with suppress(Exception):  # A stopped run may still be writing there; it clears up after itself.
            for workspace in self._workspaces:
                self._store.delete(self.staging(run_id, workspace), recursive=True)

    def _clear_unclaimed_staging(self) -> None:
        # Staging is listed before the claims, since a live run makes its claim first.
        prefixes = [self.staging("", workspace) for workspace in self._workspaces]
        folders = [entry.path for prefix in prefixes for entry in self._store.entries(parent_of(prefix))]
        live = {entry.name.partition("~")[0] for entry in self._store.entries(self._folder)}
        for folder in folders:
            # A staging folder of another output has that output's digest before the run id.
            run_ids = [folder.removeprefix(prefix) for prefix in prefixes if folder.startswith(prefix)]
            if any(run_id.count("-") == 1 and run_id not in live for run_id in run_ids):
                with suppress(Exception):  # Its run may have been stopped, and still be writing there.
                    self._store.delete(folder, recursive=True)

    def _missing_above(self, folder: str) -> list[str]:
        return (
            [] if "/" not in folder or self._store.exists(folder) else [folder, *self._missing_above(parent_of(folder))]
        )

    def _claim(self, run_id: str) -> str:
        """An empty file, so it appears whole. Digests keep its name short whatever the partition's values.

        A range needs the values themselves. Where they do not fit, the claim counts as overlapping every range.
        """
        name = "~".join([run_id, *(f"{name}-{value}" for name, value in self._scope.items())])
        for column, first in self._ranges.first.items():
            span = f"~{_SPAN}{column}-{_to_hex(first)}.{_to_hex(self._ranges.last[column])}"
            name += span if len(name + span) <= _LONGEST_NAME else ""
        return f"{self._folder}/{name}"

    def _is_stopped(self, run_id: str) -> bool:
        # In this order, since the newer run deletes the claim before the folder with its mark.
        return self._store.exists(f"{self.staging(run_id)}/{_STOPPED}") or not self._store.exists(self._claim(run_id))

    def _phase(self, run_id: str) -> Phase | None:
        # `committed` first: it is the one that can be renamed meanwhile.
        found = [phase for phase in reversed(Phase) if self._store.exists(f"{self.staging(run_id)}/{phase.value}")]
        return found[-1] if found else None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:12]


def _to_hex(text: str) -> str:
    return text.encode("utf-8", "surrogateescape").hex()


def _from_hex(digits: str) -> str:
    return bytes.fromhex(digits).decode("utf-8", "surrogateescape")
