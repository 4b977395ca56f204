"""Stop a run at every step that changes the store. No row may be lost, and a rerun must give the undisturbed result."""

import shutil

import pytest

from decant.jobs.storage.store import Store
from tests.scenarios import SCENARIOS
from tests.support import CLEAN, CUT, GBK, IN_PLACE, contents, ids, leftovers, snapshot, write_items

STEPS = ("write", "rename", "delete", "make_folder")


def before_each_step(patch, action):
    for name in STEPS:
        step = getattr(Store, name)

        def intercepted(store, *arguments, name=name, step=step, **keywords):
            action(name, *arguments)
            return step(store, *arguments, **keywords)

        patch.setattr(Store, name, intercepted)


def restore(copy, root):
    shutil.rmtree(root)
    shutil.copytree(copy, root)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_kill_at_any_step(decant, tmp_path, tmp_path_factory, name):
    """A kill runs no cleanup, so it leaves exactly the files that were there before the step."""
    scenario, copies, last = SCENARIOS[name], [], None
    scenario.set_up(tmp_path, decant)
    present = scenario.visible_ids(tmp_path)

    def copy_if_new(*_):
        nonlocal last
        if (state := snapshot(tmp_path)) != last:
            copies.append(shutil.copytree(tmp_path, tmp_path_factory.mktemp("killed") / "copy"))
        last = state

    with pytest.MonkeyPatch.context() as patch:
        before_each_step(patch, copy_if_new)
        decant(scenario.command)
    undisturbed = scenario.result(tmp_path)
    assert len(copies) > 12
    for step, copy in enumerate(copies):
        restore(copy, tmp_path)
        assert scenario.visible_ids(tmp_path) >= present, step
        decant(scenario.command)
        assert scenario.result(tmp_path) == undisturbed, step
        assert not leftovers(tmp_path), step


def fail_at(patch, kind, occurrence):
    seen = []

    def fail(name, *arguments):
        seen.append(name)
        if name == kind and seen.count(kind) == occurrence:
            raise OSError("No space left on device")

    before_each_step(patch, fail)


@pytest.mark.parametrize(
    ("kind", "occurrence"), [("write", 1), ("write", 5), ("rename", 1), ("rename", 4), ("delete", 3)]
)
def test_an_error_is_cleared_up_without_loss(decant, tmp_path, kind, occurrence):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    with pytest.MonkeyPatch.context() as patch:
        fail_at(patch, kind, occurrence)
        assert "No space left" in decant(IN_PLACE, expect=1).error
    assert {*ids(tmp_path / "in"), *ids(tmp_path / "bad")} == {1, 2}
    decant(IN_PLACE)
    assert (ids(tmp_path / "in"), ids(tmp_path / "bad"), leftovers(tmp_path)) == ([1], [2], [])


def interrupt_publish(decant, command, renames=4):
    with pytest.MonkeyPatch.context() as patch:
        fail_at(patch, "rename", renames)
        decant(command, expect=1)


def test_an_interrupted_in_place_run_is_undone_if_upstream_reloads(decant, tmp_path):
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, CUT)
    interrupt_publish(decant, IN_PLACE)
    shutil.rmtree(tmp_path / "in/dt=1")
    write_items(tmp_path / "in/dt=1/b.parquet", "reloaded", CUT)
    decant(IN_PLACE)
    assert (contents(tmp_path / "in"), ids(tmp_path / "bad")) == ([("dt=1", 1, "reloaded")], [2])


def test_an_interrupted_in_place_run_is_undone_if_its_quarantine_is_removed(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    interrupt_publish(decant, IN_PLACE)
    shutil.rmtree(tmp_path / "bad")
    decant(IN_PLACE)
    assert (ids(tmp_path / "in"), ids(tmp_path / "bad")) == ([1], [2])


def test_a_move_that_an_object_store_left_half_done(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)

    def copy_then_die(name, *paths):
        if name == "rename" and paths[1].endswith(".parquet"):
            shutil.copy(*(path.removeprefix("file:") for path in paths))
            raise OSError("Connection reset")

    with pytest.MonkeyPatch.context() as patch:
        before_each_step(patch, copy_then_die)
        decant(IN_PLACE, expect=1)
    decant(IN_PLACE)
    assert (ids(tmp_path / "in"), ids(tmp_path / "bad")) == ([1], [2])


def test_a_half_published_output_is_refused_as_an_input(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    interrupt_publish(decant, CLEAN)
    elsewhere = ["--output", tmp_path / "out2", "--quarantine", tmp_path / "bad2"]
    assert "not finished publishing" in decant(CLEAN, "--input", "OUT", *elsewhere, expect=2).error
