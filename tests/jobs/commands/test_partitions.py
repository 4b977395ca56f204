"""Ranges, `--new-only`, dry runs, and each partition's own counts."""

import shutil
from pathlib import Path

import pytest

from decant.jobs.errors import UsageError
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.ranges import parse_scope
from tests.databases import only
from tests.support import BIG5, CLEAN, CUT, GBK, IN_PLACE, REPLAY, UTF8, data_files, ids, snapshot, write_items


@pytest.fixture
def days(tmp_path):
    for day in (8, 9, 10, 11):
        write_items(tmp_path / f"in/dt={day}/a.parquet", GBK, BIG5, first_id=10 * day)


@pytest.mark.parametrize(
    ("flag", "inside", "outside"),
    [
        ("dt=2027-01-05..2027-02-01", ["2027-01-05", "2027-1-31", "2027-02-01"], ["2027-01-04", "2027-02-02"]),
        ("dt=-2..10", ["-2", "09", "10"], ["-3", "11", "100"]),
        ("dt=A..z", ["a"], ["__HIVE_DEFAULT_PARTITION__"]),
    ],
)
def test_what_a_range_holds(flag, inside, outside):
    ranges = parse_scope([flag])[1]
    assert [value for value in inside + outside if ranges.contains(Partition(f"dt={value}"))] == inside


@pytest.mark.parametrize("flag", ["dt=3..1", "dt=1..", "dt=1..2..3", "dt=1..2/dt=1"])
def test_a_wrong_range(flag):
    with pytest.raises(UsageError):
        parse_scope([flag])


def test_a_range_replaces_prunes_and_replays_only_its_own_days(decant, tmp_path, days):
    decant(CLEAN)
    for day in (9, 11):
        shutil.rmtree(tmp_path / f"in/dt={day}")
    decant(CLEAN, "--partition", "dt=9..10", "--prune")
    assert ids(tmp_path / "out") == [80, 100, 110]
    decant(REPLAY, "--partition", "dt=10..99")
    decant(REPLAY, "--partition", "dt=1..7")
    assert (ids(tmp_path / "out"), ids(tmp_path / "bad")) == ([80, 100, 101, 110, 111], [81])
    assert decant(REPLAY).summary["rows_clean"] == 1
    assert "It has dt=8 to dt=10" in decant(CLEAN, "--partition", "dt=20..30", expect=2).error


@pytest.mark.parametrize(("other", "code"), [("dt=11", 0), ("dt=10..11", 4), ("dt=09..9", 4), ("dt=11..12", 0)])
def test_a_range_yields_only_to_a_run_on_its_own_days(decant, days, before_publishing, other, code):
    before_publishing(lambda: decant(CLEAN, "--partition", other))
    decant(CLEAN, "--partition", "dt=8..10", expect=code)


def test_new_only_follows_the_files_the_options_and_the_output(decant, tmp_path, days):
    def cleaned(*flags):
        return list(decant(CLEAN, "--new-only", *flags).summary["partitions"])

    decant(CLEAN, "--partition", "dt=8")
    assert cleaned() == ["dt=9", "dt=10", "dt=11"]
    assert cleaned("--charsets", "UTF8,GBK", "--route", "udf") == []
    assert "Nothing is new" in decant(CLEAN, "--new-only").out
    write_items(tmp_path / "in/dt=8/a.parquet", UTF8, "a")
    shutil.rmtree(tmp_path / "out/dt=10")
    assert cleaned() == ["dt=8", "dt=10"]
    shutil.rmtree(tmp_path / "in/dt=9")
    assert (cleaned(), ids(tmp_path / "out")) == ([], [1, 2, 90, 100, 110])
    assert (len(cleaned("--prune")), ids(tmp_path / "out")) == (1, [1, 2, 100, 110])
    assert cleaned("--plus", "keep") == ["dt=8", "dt=10", "dt=11"]


def test_new_only_cleans_together_the_partitions_that_share_an_output(db):
    db.create("raw", "id INT, item STRING, dt INT, hour INT", "PARTITIONED BY (dt, hour)")
    db.create("clean", "id INT, item STRING, hour INT, dt INT", "PARTITIONED BY (dt)")
    db.sql("INSERT INTO @raw VALUES (1, 'a', 1, 1), (2, 'a', 2, 1)")
    db.clean("--new-only")
    db.sql("INSERT INTO @raw VALUES (3, 'a', 2, 2)")
    assert (db.clean("--new-only").summary["rows_in"], db.ids("clean")) == (2, [1, 2, 3])


@pytest.mark.parametrize("flags", [[], ["--partition", "dt=1..2"], ["--dry-run"]])
def test_a_bad_partition_cannot_hide_in_a_good_run(decant, tmp_path, route, flags):
    write_items(tmp_path / "in/dt=1/a.parquet", *[GBK] * 9000, UTF8)
    write_items(tmp_path / "in/dt=2/a.parquet", *[GBK] * 300, *[BIG5] * 100)
    result = decant(CLEAN, "--route", route, *flags, expect=3)
    assert "In dt=2, 100 of 400 rows" in result.error and not (tmp_path / "out").exists()
    assert [(one["rows_clean"], one["charsets"], one["reasons"]) for one in result.summary["partitions"].values()] == [
        (9001, {"gbk": 9000, "utf-8": 1}, {}),
        (300, {"gbk": 300}, {"unlisted_charset": 100}),
    ]


@pytest.mark.parametrize("command", [CLEAN, IN_PLACE])
def test_a_dry_run_shows_what_would_change_and_changes_nothing(decant, tmp_path, days, route, command):
    decant(command, "--partition", "dt=8")
    write_items(tmp_path / "in/dt=8/b.parquet", GBK, CUT)
    before, files = snapshot(tmp_path), {*data_files(tmp_path)}
    dry = decant(command, "--dry-run", "--route", route)
    assert snapshot(tmp_path) == before and "-> 轮回石" in dry.out
    real = decant(command).summary
    assert (dry.summary["status"], dry.summary["partitions"]) == ("dry_run", real["partitions"])
    assert set(dry.summary["would_replace"]) == {f"file:{path}" for path in files - {*data_files(tmp_path)}}


@only("hive")
def test_a_dry_run_knows_the_partitions_that_a_log_names_in_a_field(decant, tmp_path, db):
    db.create("clean", "item string", "PARTITIONED BY (dt int)")
    (tmp_path / "log.csv").write_text(f"item,dt\n{GBK},1\n{CUT},2\n{UTF8},\n")
    tables = f"--output table:{db.name}.clean --quarantine table:{db.name}.bad"
    command = f"clean --input {tmp_path}/log.csv {tables} --columns item"
    assert "with --schema" in decant(command, expect=2).error
    command += " --schema=`item`string,`dt`int"
    decant(command)
    db.sql("INSERT INTO @clean VALUES ('theirs', 2), ('kept', 3)")
    folders = [Path(db.details(table)["Location"].removeprefix("file:")) for table in ("clean", "bad")]
    before = {file for folder in folders for file in folder.glob("*=*/[!._]*")}
    dry = decant(command, "--overwrite", "--dry-run").summary["would_replace"]
    decant(command, "--overwrite")
    assert set(dry) == {f"file:{file}" for file in before if not file.exists()} != set()


def test_a_dry_run_does_not_stop_a_real_one(decant, days, before_publishing):
    before_publishing(lambda: decant(CLEAN, "--dry-run"))
    decant(CLEAN)
