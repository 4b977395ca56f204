"""A wrong command gets one line that names the cause, and changes nothing."""

import pytest

from tests.support import CLEAN, CUT, GBK, IN_PLACE, REPLAY, snapshot, write, write_items


@pytest.fixture
def refused(decant, tmp_path):
    def run(command, *arguments, code=2):
        before = snapshot(tmp_path)
        error = decant(command, *arguments, expect=code).error
        assert snapshot(tmp_path) == before
        assert error.count("\n") == 1
        return error

    write_items(tmp_path / "in/dt=1/a.parquet", GBK, CUT)
    return run


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (CLEAN.replace("item", "itme"), "no column 'itme'. Did you mean 'item'?"),
        (CLEAN.replace("item", "id"), "'id' is bigint, not text"),
        (CLEAN.replace("item", "dt"), "partition column"),
        (CLEAN + " --charsets utf-8,gkb", "Did you mean 'gbk'?"),
        (CLEAN + " --colums item", "Did you mean '--columns'?"),
        (CLEAN + " --plus spaces", "Did you mean 'space'?"),
        (CLEAN + " --route arow", "Did you mean 'arrow'?"),
        (CLEAN + " --on-undecodable kepe", "Did you mean 'keep'?"),
        (CLEAN + " --on-undecodable itme=keep", "not in --columns. Did you mean 'item'?"),
        (CLEAN + " --max-quarantined 0.05", "a count such as 1000 or a percentage"),
        (CLEAN + " --partition dt=2", "no partition dt=2"),
        (CLEAN + " --partition day=1", "no partition day=1"),
        (CLEAN + " --partition 2027", "name=value"),
        (CLEAN + " --in-place", "takes no --output"),
        (CLEAN.replace("clean", "claen"), "Did you mean 'clean'?"),
        ("clean --input IN --columns item", "Give --output and --quarantine"),
        (CLEAN.replace("OUT", "IN") + " --overwrite", "use --in-place"),
        (CLEAN.replace("BAD", "OUT"), "overlap"),
        (IN_PLACE.replace("BAD", "IN"), "overlap"),
        (REPLAY, "Decant wrote nothing"),
    ],
)
def test_wrong_commands(refused, command, words):
    assert words in refused(command)


def test_a_missing_input_suggests_its_neighbour(refused, tmp_path):
    assert "does not exist. Did you mean 'in'?" in refused(CLEAN, "--input", tmp_path / "inn")


def test_overlaps_are_seen_through_links_and_nesting(refused, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "in")
    assert "overlap" in refused(CLEAN, "--output", tmp_path / "link/clean", "--overwrite")
    assert "overlap" in refused(CLEAN, "--output", tmp_path, "--overwrite")
    assert "overlap" in refused(CLEAN, "--summary", tmp_path / "in/dt=1/a.parquet")


def test_a_folder_that_decant_did_not_write(refused, tmp_path):
    write_items(tmp_path / "out/theirs.parquet", "x")
    assert "was not written by Decant. Pass --overwrite" in refused(CLEAN)


def test_a_delta_folder_is_not_read_as_plain_files(refused, tmp_path):
    (tmp_path / "in/_delta_log").mkdir()
    assert "Delta table" in refused(CLEAN)


def test_files_outside_the_partition_layout_are_not_skipped(refused, tmp_path):
    write_items(tmp_path / "in/stray.parquet", "x")
    assert "not partitioned alike" in refused(CLEAN)


def test_a_column_that_decant_would_add(refused, tmp_path):
    write(tmp_path / "in/dt=1/a.parquet", item=[GBK], item_original=["x"])
    assert "already has a column 'item_original'" in refused(CLEAN, "--keep-original")


def test_a_damaged_file_is_named(refused, tmp_path):
    (tmp_path / "in/dt=1/b.parquet").write_bytes(b"PAR1 and then nothing")
    assert "b.parquet" in refused(CLEAN)


def test_a_partition_run_never_replaces_what_lies_outside_it(refused, tmp_path):
    write_items(tmp_path / "out/archive/2026.parquet", "x")
    assert "in no partition like dt=1" in refused(CLEAN, "--partition", "dt=1", "--overwrite")


@pytest.mark.parametrize(
    ("name", "columns", "words"),
    [
        ("b.parquet", {"id": [1.5]}, "'id' is int64 in"),
        ("0manifest.json", {"id": [1]}, "mixes formats"),
        ("10:00.parquet", {"id": [1]}, "':' in its name"),
    ],
)
def test_files_that_spark_cannot_read_together(refused, tmp_path, name, columns, words):
    write(tmp_path / "in/dt=1" / name, **columns)
    assert words in refused(CLEAN)
