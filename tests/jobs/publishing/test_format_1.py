"""Folders that the first release wrote still rerun and replay."""

import pytest

from tests.format_1.stored import unpack
from tests.support import CLEAN, IN_PLACE, REPLAY, REPLAY_IN_PLACE, ids, leftovers, snapshot


def both(root, output="out"):
    return ids(root / output), ids(root / "bad")


def test_a_replay_and_a_rerun(decant, tmp_path, route):
    unpack("folders", tmp_path)
    before = snapshot(tmp_path)
    assert decant(REPLAY, "--dry-run").summary["rows_clean"] == 2
    assert snapshot(tmp_path) == before
    decant(REPLAY, "--partition", "dt=1", "--route", route)
    assert both(tmp_path) == ([10, 11, 20], [12, 21, 22])
    assert not list(tmp_path.glob("*/_decant"))
    decant(CLEAN, "--route", route)
    assert both(tmp_path) == ([10, 20], [11, 12, 21, 22])


@pytest.mark.parametrize("scenario", ["folders_killed", "replay_killed"])
def test_an_interrupted_publish_is_finished(decant, tmp_path, scenario):
    unpack(scenario, tmp_path)
    assert decant(REPLAY).summary["rows_clean"] == 0
    assert both(tmp_path) == ([10, 11, 20, 21], [12, 22])
    decant(CLEAN)
    assert (both(tmp_path), leftovers(tmp_path), list(tmp_path.glob("*/_decant"))) == (
        ([10, 20], [11, 12, 21, 22]),
        [],
        [],
    )


@pytest.mark.parametrize("scenario", ["in_place", "in_place_killed"])
def test_in_place(decant, tmp_path, scenario):
    unpack(scenario, tmp_path)
    assert decant(IN_PLACE).summary["status"] == "already_clean"
    decant(REPLAY_IN_PLACE)
    assert both(tmp_path, "in") == ([10, 11, 20, 21], [12, 22])
