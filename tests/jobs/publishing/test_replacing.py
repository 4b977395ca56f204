"""On folders, a run removes only what it has replaced."""

import os
import shutil
import stat

import pyarrow as pa
import pytest
from pyarrow import orc

from decant.jobs.publishing.claims import Claims
from tests.support import (
    BIG5,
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


@pytest.fixture
def two_days(tmp_path):
    for day in (1, 2):
        write_items(tmp_path / f"in/dt={day}/a.parquet", GBK, CUT, first_id=10 * day)


def test_cleaned_partitions_outlive_their_input_until_they_are_pruned(decant, tmp_path, two_days, route):
    decant(CLEAN, "--route", route)
    shutil.rmtree(tmp_path / "in/dt=1")
    decant(CLEAN, "--route", route, "--overwrite")
    assert (ids(tmp_path / "out"), ids(tmp_path / "bad")) == ([10, 20], [11, 21])
    decant(CLEAN, "--prune")
    assert (ids(tmp_path / "out"), ids(tmp_path / "bad")) == ([20], [21])
    assert not (tmp_path / "out/dt=1").exists()


def test_an_expired_hour_of_orc_outlives_a_run_on_its_day(decant, tmp_path):
    for hour in (1, 2):
        (tmp_path / f"in/dt=1/hour={hour}").mkdir(parents=True)
        orc.write_table(pa.table({"id": [hour], "item": [GBK]}), tmp_path / f"in/dt=1/hour={hour}/a.orc")
    decant(CLEAN)
    shutil.rmtree(tmp_path / "in/dt=1/hour=1")
    decant(CLEAN, "--partition", "dt=1")
    assert [orc.read_table(path)["id"].to_pylist() for path in data_files(tmp_path / "out")] == [[1], [2]]


def test_a_new_layout_does_not_silently_replace_the_old(decant, tmp_path, two_days):
    decant(CLEAN)
    shutil.rmtree(tmp_path / "in")
    write_items(tmp_path / "in/day=2/a.parquet", GBK)
    assert "--prune" in decant(CLEAN, expect=2).error
    decant(CLEAN, "--prune")
    assert contents(tmp_path / "out") == [("day=2", 1, TEXT)]


@pytest.mark.parametrize("flags", [[], ["--prune"]])
def test_a_partition_of_only_empty_files_keeps_its_output(decant, tmp_path, two_days, flags):
    decant(CLEAN)
    (tmp_path / "in/dt=1/a.parquet").write_bytes(b"")
    decant(CLEAN, *flags)
    assert "holds no data" in decant(CLEAN, "--partition", "dt=1", expect=2).error
    assert (ids(tmp_path / "out"), ids(tmp_path / "bad")) == ([10, 20], [11, 21])


def test_a_file_that_lost_its_rows_stops_the_run(decant, tmp_path, two_days):
    write_items(tmp_path / "in/dt=1/b.parquet", GBK)
    decant(CLEAN)
    (tmp_path / "in/dt=1/b.parquet").write_bytes(b"")
    assert "b.parquet is empty, but had rows" in decant(CLEAN, expect=2).error
    assert ids(tmp_path / "out") == [1, 10, 20]


@pytest.mark.parametrize("link", ["dt=1", "dt=1/a.parquet"])
def test_a_dangling_link_stops_the_run(decant, tmp_path, two_days, link):
    decant(CLEAN)
    (tmp_path / "in" / link).rename(tmp_path / "moved")
    (tmp_path / "in" / link).symlink_to(tmp_path / "unmounted")
    assert f"{link} is a link" in decant(CLEAN, "--prune", expect=2).error
    assert ids(tmp_path / "out") == [10, 20]


def test_partitions_that_differ_in_one_byte_stay_apart(decant, tmp_path, route):
    folders = ["city=%B1%B1%BE%A9", "city=%B1%A6%BC%A6"]
    for number, folder in enumerate(folders):
        write_items(tmp_path / "in" / folder / "a.parquet", GBK, BIG5, first_id=10 * number)
    decant(CLEAN, "--route", route)
    assert decant(CLEAN, "--partition", folders[0], "--route", route).summary["rows_in"] == 2
    decant(REPLAY, "--partition", folders[1], "--route", route)
    assert sorted(row[:2] for row in contents(tmp_path / "out")) == [
        (folders[1], 10),
        (folders[1], 11),
        (folders[0], 0),
    ]


@pytest.mark.parametrize("side", ["out", "bad"])
@pytest.mark.parametrize(("link", "target"), [("{side}/dt=1", "in/dt=1"), ("in/dt=3", "{side}/dt=1")])
def test_a_link_between_the_input_and_an_output_is_refused(decant, tmp_path, two_days, side, link, target):
    link, target = (tmp_path / path.format(side=side) for path in (link, target))
    write_items(target / "a.parquet", GBK)
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(target)
    before = snapshot(tmp_path)
    assert "overlap" in decant(CLEAN, "--overwrite", expect=2).error
    assert snapshot(tmp_path) == before


def test_a_link_to_the_latest_partition_doubles_nothing(decant, tmp_path, two_days, route):
    (tmp_path / "in/dt=latest").symlink_to(tmp_path / "in/dt=2")
    for command in (IN_PLACE, CLEAN):
        assert "is a link to dt=2" in decant(command, "--partition", "dt=latest", expect=2).error
    assert decant(IN_PLACE, "--route", route).summary["rows_in"] == 4
    assert (ids(tmp_path / "in/dt=2"), ids(tmp_path / "bad")) == ([20], [11, 21])


def test_a_run_lists_its_input_after_it_has_claimed(decant, tmp_path, monkeypatch, two_days):
    held_by = Claims.held_by

    def after_another_run(*arguments):
        monkeypatch.setattr(Claims, "held_by", held_by)
        write_items(tmp_path / "in/dt=1/late.parquet", GBK)
        decant(CLEAN)
        return held_by(*arguments)

    monkeypatch.setattr(Claims, "held_by", after_another_run)
    decant(CLEAN)
    assert ids(tmp_path / "out") == [1, 10, 20]


def test_a_wrong_command_does_not_stop_a_running_one(decant, tmp_path, two_days, before_publishing):
    before_publishing(lambda: decant(CLEAN.replace("item", "itme"), expect=2))
    decant(CLEAN)
    assert ids(tmp_path / "out") == [10, 20]


def test_a_file_that_someone_adds_to_the_output_during_a_run_stops_it(decant, tmp_path, two_days, before_publishing):
    before_publishing(lambda: write_items(tmp_path / "out/dt=1/theirs.parquet", "theirs"))
    assert "changed during the run" in decant(CLEAN, expect=1).error
    assert (items(tmp_path / "out"), leftovers(tmp_path)) == (["theirs"], [])


def test_a_reload_during_a_replay_stops_it(decant, tmp_path, before_publishing):
    def reload():
        shutil.rmtree(tmp_path / "in/dt=1")
        write_items(tmp_path / "in/dt=1/b.parquet", GBK, BIG5)

    write_items(tmp_path / "in/dt=1/a.parquet", GBK, BIG5)
    decant(IN_PLACE)
    before_publishing(reload)
    decant(REPLAY_IN_PLACE, expect=1)
    assert (ids(tmp_path / "in"), ids(tmp_path / "bad")) == ([1, 2], [2])


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00.json", "Delta table"),
        ("metadata/00001-a.metadata.json", "Iceberg table"),
        (".hoodie/hoodie.properties", "Hudi table"),
        ("_spark_metadata/0", "streaming sink"),
    ],
)
def test_a_folder_inside_a_table_with_a_log_is_refused(decant, tmp_path, two_days, log, kind):
    write_items(tmp_path / "table/data/dt=1/a.parquet", GBK)
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).touch()
    before, folder = snapshot(tmp_path), tmp_path / "table/data/dt=1"
    for command, flag in ((IN_PLACE, "--input"), (CLEAN, "--input"), (CLEAN, "--output"), (CLEAN, "--quarantine")):
        assert f"{kind} file:{tmp_path}/table," in decant(command, flag, folder, "--overwrite", expect=2).error
    assert snapshot(tmp_path) == before


def test_a_column_named_like_its_folder_is_kept(decant, tmp_path, route):
    times = ["2027-01-01 10:00", "2027-01-01 11:00"]
    write(tmp_path / "in/date=2027-01-01/a.parquet", id=[1, 2], item=[GBK, BIG5], date=times)
    decant(IN_PLACE, "--route", route)
    decant(REPLAY_IN_PLACE, "--route", route)
    assert [row["date"] for row in rows(tmp_path / "in/date=2027-01-01")] == times


def test_in_place_refuses_the_buckets_of_a_table(decant, tmp_path):
    write_items(tmp_path / "in/part-00000-a1_00003.c000.snappy.parquet", GBK)
    assert "bucket" in decant(IN_PLACE, expect=2).error
    data_files(tmp_path / "in")[0].rename(tmp_path / "in/000000_0_copy_1")
    decant(IN_PLACE)
    assert items(tmp_path / "in") == [TEXT]


def test_private_files_stay_private(decant, tmp_path, route, before_publishing):
    def modes(paths):
        return {stat.S_IMODE(path.stat().st_mode) for path in paths}

    write_items(tmp_path / "in/a.parquet", GBK, BIG5, CUT)
    group = 4321 if os.geteuid() == 0 else os.getegid()
    os.chown(tmp_path / "in/a.parquet", -1, group)
    (tmp_path / "in/a.parquet").chmod(0o600)
    staging = []
    before_publishing(lambda: staging.extend(modes(tmp_path.glob("*/*/staging/*"))))
    decant(IN_PLACE, "--route", route, "--summary", "")
    decant(REPLAY_IN_PLACE, "--route", route, "--summary", "")
    written = [*data_files(tmp_path / "in"), *data_files(tmp_path / "bad"), *tmp_path.glob("in/*/summaries/*")]
    assert (modes(written), {path.stat().st_gid for path in written}, staging) == ({0o600}, {group}, [0o700])


def test_state_is_kept_where_impala_does_not_look(decant, tmp_path, two_days):
    decant(IN_PLACE)
    assert sorted(path.name for path in (tmp_path / "in").iterdir()) == [".decant", "dt=1", "dt=2"]


def test_a_new_quarantine_is_as_private_as_the_rows_beside_it(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    (tmp_path / "in").chmod(0o700)
    decant(IN_PLACE, "--quarantine", tmp_path / "first")
    assert stat.S_IMODE((tmp_path / "first").stat().st_mode) == 0o700
    decant(CLEAN)
    shutil.rmtree(tmp_path / "bad")
    data_files(tmp_path / "out")[0].chmod(0o600)
    decant(CLEAN)
    assert {stat.S_IMODE(data_files(tmp_path / name)[0].stat().st_mode) for name in ("out", "bad")} == {0o600}


def test_a_partition_that_cannot_be_written_is_found_before_any_file_moves(decant, tmp_path, two_days, monkeypatch):
    decant(CLEAN)
    before = snapshot(tmp_path)
    monkeypatch.setattr(os, "access", lambda path, _: not path.endswith("out/dt=2"))
    assert "out/dt=2" in decant(CLEAN, expect=2).error
    assert snapshot(tmp_path) == before


def test_in_place_goes_on_when_new_files_have_another_field(decant, tmp_path):
    write(tmp_path / "in/a.parquet", id=[1, 2], item=[{"name": GBK}, {"name": CUT}])
    decant(IN_PLACE)
    write(tmp_path / "in/b.parquet", id=[3, 4], item=[{"name": GBK, "shop": GBK}, {"name": "a", "shop": CUT}])
    decant(IN_PLACE)
    assert (ids(tmp_path / "in"), ids(tmp_path / "bad")) == ([1, 3], [2, 4])
