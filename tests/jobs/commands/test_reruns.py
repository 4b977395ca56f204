"""The reject limit, reruns, partitions, in-place runs and replay, undisturbed."""

import shutil

import pytest

from tests.support import (
    BIG5,
    BIG5_TEXT,
    CLEAN,
    CUT,
    GBK,
    IN_PLACE,
    REPLAY,
    REPLAY_IN_PLACE,
    TEXT,
    contents,
    data_files,
    ids,
    items,
    leftovers,
    rows,
    snapshot,
    write,
    write_items,
)


def test_over_the_limit_nothing_changes_and_the_summary_says_why(decant, tmp_path, route):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    decant(CLEAN)
    write_items(tmp_path / "in/a.parquet", *[GBK] * 284, *[BIG5] * 16)
    before = snapshot(tmp_path)
    result = decant(CLEAN, "--route", route, expect=3)
    assert snapshot(tmp_path) == before
    column = result.summary["columns"]["item"]
    assert (result.summary["status"], column["reasons"]) == ("over_limit", {"unlisted_charset": 16})
    assert [example["before"] for example in column["examples"] if "reason" in example] == [BIG5]
    assert "16 of 300 rows" in result.error and "big5" in result.out


def test_a_rerun_replaces_both_outputs_and_drops_stale_quarantine_rows(decant, tmp_path):
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, BIG5)
    write_items(tmp_path / "in/dt=2/a.parquet", GBK, BIG5, first_id=3)
    decant(CLEAN)
    shutil.rmtree(tmp_path / "in/dt=2")
    decant(CLEAN, "--charsets", "utf-8,gbk,big5", "--prune")
    assert (items(tmp_path / "out"), ids(tmp_path / "bad")) == ([TEXT, BIG5_TEXT], [])
    assert not (tmp_path / "out/dt=2").exists()
    assert len(list((tmp_path / "out/.decant/runs").iterdir())) == 1


def test_another_inputs_result_needs_overwrite(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK)
    write_items(tmp_path / "other/a.parquet", "x")
    decant(CLEAN)
    assert "another job" in decant(CLEAN, "--input", tmp_path / "other", expect=2).error
    decant(CLEAN, "--input", tmp_path / "other", "--overwrite")
    assert items(tmp_path / "out") == ["x"]


def test_a_partition_run_touches_only_its_partition(decant, tmp_path, route):
    for day in (1, 2):
        write_items(tmp_path / f"in/dt={day}/hour=01/a.parquet", GBK, CUT, first_id=10 * day)
    decant(CLEAN)
    untouched = [snapshot(tmp_path / name / "dt=2") for name in ("out", "bad")]
    write_items(tmp_path / "in/dt=1/hour=01/a.parquet", "new", first_id=15)
    assert decant(CLEAN, "--partition", "dt=1", "--route", route).summary["rows_in"] == 1
    assert contents(tmp_path / "out") == [("dt=1/hour=01", 15, "new"), ("dt=2/hour=01", 20, TEXT)]
    assert ids(tmp_path / "bad") == [21]
    assert [snapshot(tmp_path / name / "dt=2") for name in ("out", "bad")] == untouched


def test_runs_on_different_partitions_go_side_by_side(decant, tmp_path, before_publishing):
    for day in (1, 2):
        write_items(tmp_path / f"in/dt={day}/a.parquet", GBK, CUT, first_id=10 * day)
    before_publishing(lambda: decant(CLEAN, "--partition", "dt=2"))
    decant(CLEAN, "--partition", "dt=1")
    assert (ids(tmp_path / "out"), ids(tmp_path / "bad")) == ([10, 20], [11, 21])


@pytest.mark.parametrize("newer_scope", [["--partition", "dt=1"], []], ids=["same partition", "whole table"])
def test_the_newest_run_takes_over(decant, tmp_path, before_publishing, newer_scope):
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, BIG5)
    before_publishing(lambda: decant(CLEAN, *newer_scope, "--charsets", "utf-8,gbk,big5"))
    assert "newer run" in decant(CLEAN, "--partition", "dt=1", expect=4).error
    assert (items(tmp_path / "out"), ids(tmp_path / "bad")) == ([TEXT, BIG5_TEXT], [])
    assert not leftovers(tmp_path)


def test_in_place_keeps_a_late_file_and_skips_what_is_clean(decant, tmp_path, route, before_publishing):
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, CUT)
    before_publishing(lambda: write_items(tmp_path / "in/dt=1/late.parquet", GBK, BIG5, first_id=3))
    decant(IN_PLACE, "--route", route)
    assert items(tmp_path / "in") == [TEXT, GBK, BIG5]
    assert decant(IN_PLACE, "--route", route).summary["rows_in"] == 2
    assert decant(IN_PLACE).summary["status"] == "already_clean"
    assert (items(tmp_path / "in"), ids(tmp_path / "bad")) == ([TEXT, TEXT], [2, 4])


def test_in_place_stops_if_a_file_it_read_is_rewritten(decant, tmp_path, before_publishing):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    before_publishing(lambda: write_items(tmp_path / "in/a.parquet", "x", "y", "z"))
    assert "changed during the run" in decant(IN_PLACE, expect=1).error
    assert (items(tmp_path / "in"), ids(tmp_path / "bad")) == (["x", "y", "z"], [])


def test_in_place_notices_a_file_that_was_loaded_again(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK)
    decant(IN_PLACE)
    write_items(tmp_path / "in/a.parquet", GBK)
    assert "written again" in decant(IN_PLACE, expect=2).error


def test_no_later_run_drops_an_in_place_quarantine(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    decant(IN_PLACE)
    assert "only copy" in decant(CLEAN, "--overwrite", expect=2).error
    assert "only copy" in decant(CLEAN, "--overwrite", "--output", "BAD", "--quarantine", "OUT", expect=2).error
    assert ids(tmp_path / "bad") == [2]


def test_in_place_for_another_column_keeps_the_first_quarantine_replayable(decant, tmp_path):
    write(tmp_path / "in/a.parquet", id=[1, 2], item=[GBK, BIG5], query=[GBK, GBK])
    decant(IN_PLACE)
    assert "item cleaned already" in decant(IN_PLACE, "--columns", "query", expect=2).error
    more = (IN_PLACE.replace("item", "query"), "--quarantine", tmp_path / "bad2")
    decant(*more)
    decant(REPLAY_IN_PLACE)
    decant(*more)
    assert decant(IN_PLACE, "--columns", "query").summary["status"] == "already_clean"
    assert [(row["item"], row["query"]) for row in rows(tmp_path / "in")] == [(TEXT, TEXT), (BIG5_TEXT, TEXT)]


def test_replay_moves_what_now_passes_exactly_once(decant, spark, tmp_path, route):
    write_items(tmp_path / "in/dt=007/a.parquet", GBK, BIG5, CUT)
    write_items(tmp_path / "in/dt=008/a.parquet", BIG5, first_id=4)
    decant(CLEAN, "--route", route, "--keep-original")
    still_bad, before = rows(tmp_path / "bad")[1], snapshot(tmp_path)

    assert decant(REPLAY, "--dry-run").summary["rows_clean"] == 2
    assert snapshot(tmp_path) == before
    assert decant(REPLAY, "--partition", "dt=008").summary["rows_clean"] == 1
    assert [decant(REPLAY).summary["rows_clean"] for _ in range(2)] == [1, 0]
    assert contents(tmp_path / "out") == [("dt=007", 1, TEXT), ("dt=007", 2, BIG5_TEXT), ("dt=008", 4, BIG5_TEXT)]
    assert rows(tmp_path / "out")[1]["item_original"] == BIG5.encode()
    assert rows(tmp_path / "bad") == [still_bad]
    assert spark.read.option("mergeSchema", True).parquet(str(tmp_path / "out")).count() == 3

    decant(CLEAN, "--keep-original")
    assert (ids(tmp_path / "out"), ids(tmp_path / "bad")) == ([1], [2, 3, 4])


def test_replay_keeps_each_runs_own_options(decant, tmp_path):
    for day, plus in ((1, "keep"), (2, "space")):
        write(tmp_path / f"in/dt={day}/a.parquet", id=[day, 9], item=[f"{BIG5}+1", "x"])
        decant(CLEAN, "--partition", f"dt={day}", "--plus", plus)
    decant(REPLAY)
    assert items(tmp_path / "out")[:2] == [f"{BIG5_TEXT}+1", f"{BIG5_TEXT} 1"]
    assert not ids(tmp_path / "bad") and data_files(tmp_path / "bad")


def test_replay_leaves_out_the_rows_of_an_earlier_load(decant, tmp_path):
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, BIG5)
    write_items(tmp_path / "in/dt=2/a.parquet", BIG5, first_id=3)
    decant(IN_PLACE)
    shutil.rmtree(tmp_path / "in/dt=1")
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, BIG5)
    decant(IN_PLACE)
    summary = decant(REPLAY_IN_PLACE).summary
    assert (summary["rows_clean"], summary["rows_superseded"]) == (2, 1)
    decant(REPLAY_IN_PLACE)
    assert (ids(tmp_path / "in"), ids(tmp_path / "bad")) == ([1, 2, 3], [2])


def test_replay_refuses_another_outputs_quarantine(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, BIG5)
    decant(CLEAN)
    assert "is the quarantine of" in decant(REPLAY, "--output", tmp_path / "elsewhere", expect=2).error
    assert "not part of a quarantine" in decant(REPLAY, "--output", "BAD", "--quarantine", "OUT", expect=2).error


def test_replay_in_a_partition_that_pyarrow_escaped(decant, tmp_path):
    write_items(tmp_path / "in/city=%E5%8C%97%E4%BA%AC/a.parquet", GBK, BIG5)
    decant(CLEAN, "--partition", "city=北京")
    decant(REPLAY)
    assert [folder for folder, *_ in contents(tmp_path / "out")] == ["city=%E5%8C%97%E4%BA%AC"] * 2


@pytest.mark.parametrize(("first", "second"), [("in", "in/dt=1"), ("in/dt=1", "in")])
def test_a_table_and_its_partition_folder_cannot_both_be_rewritten(decant, tmp_path, first, second):
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, BIG5)
    decant(IN_PLACE, "--input", tmp_path / first)
    error = decant(IN_PLACE, "--input", tmp_path / second, "--quarantine", tmp_path / "bad2", expect=2).error
    assert f"{tmp_path / first}" in error and "name" in error
