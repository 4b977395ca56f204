"""Play a random history on real folders or tables, and check each step against a plain model.

The model holds promises 4 and 7: every row is in exactly one output with its other columns unchanged, and a run removes
only what it has replaced. After a kill the publish may or may not take effect, so the model keeps each possible state.
"""

import itertools
import random
import shutil
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from decant.jobs.storage import snapshots
from decant.jobs.storage.metastore import Metastore
from decant.jobs.storage.store import Store
from tests.support import BIG5, BIG5_TEXT, CUT, GBK, TEXT, data_files, rows, write

DAYS = (1, 2, 3)
CORRECTIONS = Path(__file__).with_name("corrections.csv")
DECODED = {GBK: TEXT, "plain": "plain"}
STEPS = [(Store, "write"), (Store, "rename"), (Store, "delete"), (Metastore, "settle")]
STEPS += [(snapshots, "overwrite"), (snapshots, "swap_files")]


class Row(NamedTuple):
    day: int
    id: int
    item: str
    note: str


class State(NamedTuple):
    raw: frozenset = frozenset()
    clean: frozenset = frozenset()
    bad: tuple = ()  # Pairs of a row and whether the output still holds its load. In place, a reload can repeat a row.
    foreign: frozenset = frozenset()  # The days on which someone else has written to the output.
    fresh: frozenset = frozenset()  # The days that are as their last run saw them.
    before: "State | None" = None  # In place: before the last run, while that can be undone.
    rewritten: frozenset = frozenset()  # The days that it rewrote.


def without(found, days):
    return frozenset(row for row in found if row.day not in days)


def stale(bad, days):
    return tuple((row, is_current and row.day not in days) for row, is_current in bad)


def cleaned(state, days, in_place, prune=False, overwrite=False, new_only=False):
    """The state after a run on these days, or None if the run must be refused."""
    if new_only and not in_place:
        days = set(days) - state.fresh
    read = {row for row in state.raw if row.day in days}
    replaced = set(days) if prune else {row.day for row in read}
    good = {row._replace(item=DECODED[row.item]) for row in read if row.item in DECODED}
    bad = tuple((row, True) for row in read if row.item not in DECODED)
    if in_place:
        after = State(state.raw - read, state.clean | good, state.bad + bad, before=state._replace(before=None))
        return after._replace(rewritten=frozenset(row.day for row in read)) if read else state
    if state.foreign & replaced and not overwrite:
        return None
    kept = tuple(pair for pair in state.bad if pair[0].day not in replaced)
    fresh = state.fresh - replaced | {row.day for row in read}
    return State(state.raw, without(state.clean, replaced) | good, kept + bad, state.foreign - replaced, fresh)


def replayed(state, days, texts):
    moved = {row for row, is_current in state.bad if is_current and row.item in texts and row.day in days}
    bad = tuple(pair for pair in state.bad if not (pair[1] and pair[0] in moved))
    state = touched(state, {row.day for row in moved})._replace(fresh=state.fresh)
    return state._replace(clean=state.clean | {row._replace(item=texts[row.item]) for row in moved}, bad=bad)


def touched(state, days):
    """Once the files of these days have changed."""
    return state._replace(fresh=state.fresh - days, before=None if days & state.rewritten else state.before)


def undone(state):
    """The state after `undo`, or None if it must be refused."""
    if not (before := state.before):
        return None if state.rewritten else state
    days, others = state.rewritten, set(DAYS) - state.rewritten
    bad = [pair for pair in before.bad if pair[0].day in days] + [pair for pair in state.bad if pair[0].day in others]
    raw, clean = (without(now, days) | without(then, others) for now, then in zip(state[:2], before[:2], strict=True))
    return State(raw, clean, tuple(bad))


class Folders:
    is_committing = False

    def __init__(self, root, in_place=False):
        self.in_place, self._files = in_place, itertools.count()
        self._folders = {"raw": root / "in", "clean": root / ("in" if in_place else "out"), "bad": root / "bad"}
        self.names = {name: str(folder) for name, folder in self._folders.items()}
        (root / "in").mkdir()

    def add_all(self, name, new):
        for day in {row.day for row in new}:
            columns = {field: [getattr(row, field) for row in new if row.day == day] for field in Row._fields[1:]}
            write(self._folders[name] / f"dt={day}/{next(self._files)}.parquet", **columns)

    def drop(self, name, day):
        shutil.rmtree(self._folders[name] / f"dt={day}", ignore_errors=True)

    def read(self, name):
        days = {path.parent for path in data_files(self._folders[name])}
        return [(int(day.name[3:]), row["id"], row["item"], row["note"]) for day in days for row in rows(day)]


class Tables:
    in_place = False

    def __init__(self, db):
        self._db, self.is_committing = db, db.kind in ("delta", "iceberg")
        self.names = {name: f"table:{db.name}.{name}" for name in ("raw", "clean", "bad")}
        for name in ("raw", "clean"):
            db.create(name, "id BIGINT, item STRING, note STRING, dt INT", "PARTITIONED BY (dt)")

    def add_all(self, name, new):
        self._db.sql(f"INSERT INTO @{name} VALUES {', '.join(str((*row[1:], row.day)) for row in new)}")

    def drop(self, name, day):
        self._db.drop_partition(name, f"dt = {day}")

    def read(self, name):
        if not self._db.spark.catalog.tableExists(f"{self._db.name}.{name}"):
            return []
        self._db.sql(f"REFRESH TABLE @{name}")
        return self._db.sql(f"SELECT dt, id, item, note FROM @{name}")


@contextmanager
def killed_at(step):
    """From this step on, nothing reaches the store: a killed run clears nothing up."""
    count = itertools.count()

    def until_killed(original):
        def call(*arguments, **keywords):
            if next(count) >= step:
                raise KeyboardInterrupt
            return original(*arguments, **keywords)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in STEPS:
            patch.setattr(owner, name, until_killed(getattr(owner, name)))
        with suppress(KeyboardInterrupt):
            yield


class History:
    def __init__(self, world, decant, seed):
        self._world, self._decant, self._random = world, decant, random.Random(seed)
        self._states, self._ids, self.log = {State()}, itertools.count(), []

    def play(self, length):
        self.load()
        for _ in range(length):
            self._random.choice([self.upstream, self.upstream, self.run, self.run, self.run, self.kill])()

    def upstream(self):
        others = [] if self._world.in_place else [self.add_to_output, self.reload_output]
        self._random.choice([self.load, self.load, self.expire, self.reload, *others])()

    def load(self, day=None, again=()):
        day = day or self._random.choice(DAYS)
        new = [*again, *self._new_rows(day, [GBK, "plain", BIG5, BIG5, CUT])]
        self.log.append(f"load {new}")
        self._world.add_all("raw", new)
        self._apply(lambda state: touched(state, {day})._replace(raw=state.raw | set(new)))

    def expire(self):
        day = self._random.choice(DAYS)
        self.log.append(f"expire {day}")
        self._world.drop("raw", day)
        self._apply(lambda state: touched(state, {day})._replace(raw=without(state.raw, [day])))
        if self._world.in_place:
            self._apply(lambda state: state._replace(clean=without(state.clean, [day]), bad=stale(state.bad, [day])))
        return day

    def reload(self):
        known = {row for state in self._states for row in (*state.raw, *(pair[0] for pair in state.bad))}
        day = self.expire()
        self.load(day, sorted(row for row in known if row.day == day)[:2])

    def add_to_output(self, day=None):
        day = day or self._random.choice(DAYS)
        new = self._new_rows(day, ["theirs"])
        self.log.append(f"add to the output {new}")
        self._world.add_all("clean", new)
        self._apply(
            lambda state: touched(state, {day})._replace(clean=state.clean | set(new), foreign=state.foreign | {day})
        )
        if self._world.is_committing:  # Once the history also has other changes, replay may have to leave the day out.
            self._states |= {state._replace(bad=stale(state.bad, [day])) for state in self._states}

    def reload_output(self):
        day = self._random.choice(DAYS)
        self.log.append(f"drop {day} from the output")
        self._world.drop("clean", day)
        self._apply(lambda state: state._replace(clean=without(state.clean, [day]), bad=stale(state.bad, [day])))
        self.add_to_output(day)

    def run(self):
        command, effect = self._choose_command()
        result = self._execute(command)
        outcomes = {state: effect(state) for state in self._states}
        if result.code == 0:
            self._states = set(filter(None, outcomes.values()))
        else:
            is_empty = any(
                words in result.error
                for words in ("no partition", "no data", "no rows in", "wrote nothing", "left to undo")
            )
            assert result.code == 2, result.error
            self._states = {state for state, after in outcomes.items() if after is None or is_empty}
        self._check()

    def kill(self):
        command, effect = self._choose_command()
        step = self._random.randrange(35)
        self.log.append(f"kill at step {step}:")
        with killed_at(step):
            self._execute(command)
        self._states |= set(filter(None, map(effect, self._states)))
        visible = {row[:2] for rows_of_one in self._observed() for row in rows_of_one}
        expected = [{row[:2] for rows_of_one in self._expected(state) for row in rows_of_one} for state in self._states]
        assert set.intersection(*expected) <= visible, self.log
        if self._random.random() < 0.5 and not command.startswith("undo"):
            self.upstream()
        # Under the run's own charsets a replay moves nothing, so it only finishes or undoes what was interrupted.
        result = self._execute(self._replay("--charsets utf-8,gbk"))
        assert result.code == 0 or "wrote nothing" in result.error, result.error
        self._check()

    def _choose_command(self):
        world, pick = self._world, self._random.random
        if world.in_place and pick() < 0.25:
            return f"undo --input {world.names['raw']} --quarantine {world.names['bad']}", undone
        days, scope = self._random.choice(
            [(DAYS, "")] * 4 + [([1], "1"), ([2], "2"), ([1, 2], "1..2"), ([2, 3], "2..9")]
        )
        is_dry = pick() < 0.1
        flags = f"--partition dt={scope}" * bool(scope) + " --route udf" * (pick() < 0.25) + " --dry-run" * is_dry
        if pick() < 0.35:
            flag, texts = self._random.choice(
                [("--charsets utf-8,gbk,big5", {BIG5: BIG5_TEXT}), (f"--corrections {CORRECTIONS}", {CUT: "轮回"})]
            )
            command, effect = self._replay(f"{flag} {flags}"), partial(replayed, days=days, texts=texts)
        else:
            prune, overwrite = pick() < 0.2, pick() < 0.4
            switches = {"prune": prune, "overwrite": overwrite, "new_only": not prune and pick() < 0.4}
            output = "--in-place" if world.in_place else f"--output {world.names['clean']}"
            flags += "".join(f" --{name.replace('_', '-')}" for name, is_on in switches.items() if is_on)
            command = f"clean --input {world.names['raw']} {output} --quarantine {world.names['bad']} --columns item"
            command += f" --max-quarantined 100% {flags}"
            effect = partial(cleaned, days=days, in_place=world.in_place, **switches)
        return command, (lambda state: effect(state) and state) if is_dry else effect

    def _replay(self, flags):
        return f"replay --output {self._world.names['clean']} --quarantine {self._world.names['bad']} {flags}"

    def _execute(self, command):
        self.log.append(command)
        result = self._decant(command, expect=None)
        self.log.append(f"exit {result.code} {result.error.strip()[-200:]}")
        return result

    def _new_rows(self, day, items):
        numbers = [next(self._ids) for _ in range(self._random.randint(1, 3))]
        return [Row(day, number, self._random.choice(items), f"%41 {number}") for number in numbers]

    def _apply(self, change):
        self._states = set(map(change, self._states))

    def _expected(self, state):
        bad = [(*row[:2], row.item.encode(), row.note) for row, _ in state.bad]
        sides = [[*state.raw, *state.clean], bad] if self._world.in_place else [state.raw, state.clean, bad]
        return [sorted(map(tuple, side)) for side in sides]

    def _observed(self):
        return [sorted(self._world.read(name)) for name in ("raw", "clean", "bad")[self._world.in_place :]]

    def _check(self):
        observed, possible = self._observed(), [self._expected(state) for state in self._states]
        assert observed in possible, "\n".join([*self.log, f"found {observed}", *map(repr, possible)])
        self._states = {state for state in self._states if self._expected(state) == observed}
