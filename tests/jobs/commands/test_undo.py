import pytest

from decant.jobs.publishing import keeping
from tests.support import BIG5, CUT, GBK, IN_PLACE, REPLAY_IN_PLACE, data_files, ids, write_items

UNDO = "undo --input IN --quarantine BAD"


def files_in(root):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_mode) for path in data_files(root)}


@pytest.fixture
def before(decant, tmp_path):
    """Two in-place runs, and the files as they were between them."""
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, CUT)
    decant(IN_PLACE)
    write_items(tmp_path / "in/dt=1/b.parquet", GBK, BIG5, first_id=3)
    write_items(tmp_path / "in/dt=2/a.parquet", GBK, CUT, first_id=5)
    (tmp_path / "in/dt=2/a.parquet").chmod(0o640)
    files = files_in(tmp_path)
    decant(IN_PLACE)
    return files


def test_undo_takes_back_the_last_run_and_no_other(decant, tmp_path, before):
    assert not list(tmp_path.glob("in/.decant/**/*.parquet"))
    write_items(tmp_path / "in/dt=3/a.parquet", GBK, first_id=7)
    before |= files_in(tmp_path / "in/dt=3")
    assert [decant(UNDO).summary["status"] for _ in range(2)] == ["undone", "already_undone"]
    assert files_in(tmp_path) == before
    assert (decant(IN_PLACE).summary["rows_in"], ids(tmp_path / "bad")) == (5, [2, 4, 6])


def test_undo_of_a_run_on_more_columns_restores_the_earlier_runs_history(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, BIG5, note=[GBK, GBK])
    decant(IN_PLACE)
    other = f"--input IN --quarantine {tmp_path}/other"
    decant(f"clean --in-place {other} --columns note")
    assert "Name that" in decant(UNDO, expect=2).error
    decant(f"undo {other}")
    assert decant(IN_PLACE).summary["status"] == "already_clean"
    assert decant(REPLAY_IN_PLACE).summary["rows_clean"] == 1


CHANGES = {
    "has been added": lambda root, decant: write_items(root / "in/dt=2/late.parquet", GBK),
    "has been changed": lambda root, decant: write_items(data_files(root / "in/dt=2")[0], "edited"),
    "has been removed": lambda root, decant: decant(REPLAY_IN_PLACE),
    "kept copy": lambda root, decant: max(root.glob("in/.decant/replaced/*/*.replaced")).unlink(),
}


@pytest.mark.parametrize("words", CHANGES)
def test_undo_refuses_once_the_data_has_changed(decant, tmp_path, before, words):
    CHANGES[words](tmp_path, decant)
    files = files_in(tmp_path)
    assert words in decant(UNDO, expect=2).error
    assert files_in(tmp_path) == files


def test_originals_are_as_private_as_their_folder(decant, tmp_path):
    write_items(tmp_path / "in/dt=1/a.parquet", GBK)
    (tmp_path / "in/dt=1").chmod(0o750)
    decant(IN_PLACE)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("in/.decant/replaced/*")] == [0o750]


def test_originals_are_kept_only_for_as_long_as_asked(decant, tmp_path, before, monkeypatch):
    write_items(tmp_path / "in/dt=3/a.parquet", GBK)
    decant(IN_PLACE, "--keep-replaced", "0")
    assert "past their --keep-replaced" in decant(UNDO, expect=2).error
    assert len(list(tmp_path.glob("in/.decant/replaced/*"))) == 2
    monkeypatch.setattr(keeping.Keep, "has_expired", True)
    decant(IN_PLACE)
    assert not list(tmp_path.glob("in/.decant/replaced/*"))


def test_undo_with_a_table_as_the_quarantine(decant, tmp_path, db):
    sides = f"--input IN --quarantine table:{db.name}.bad"
    for day in (1, 2):
        write_items(tmp_path / f"in/dt={day}/a.parquet", GBK, BIG5, first_id=10 * day)
        write_items(tmp_path / f"in/dt=1/late-{day}.parquet", GBK, CUT, first_id=100 * day)
        decant(f"clean --in-place {sides} --columns item")
    decant(f"undo {sides}")
    assert (db.ids("bad"), ids(tmp_path / "in")) == ([11, 101], [10, 20, 21, 100, 200, 201])
    assert decant(REPLAY_IN_PLACE.replace("BAD", f"table:{db.name}.bad")).summary["rows_clean"] == 1
