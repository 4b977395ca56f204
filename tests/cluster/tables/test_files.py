"""Delta and Iceberg tables are read by their files and take the staged ones, wherever that gives the same rows."""

import json
from datetime import date
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from decant.jobs.publishing import plan
from decant.jobs.storage import snapshots
from decant.jobs.storage.delta_log import DeltaLog
from decant.jobs.storage.iceberg_log import IcebergLog
from decant.jobs.storage.session import session_settings
from decant.jobs.storage.table_log import TableLog
from tests.databases import only
from tests.support import CUT, GBK, TEXT, write_items

both = only("delta", "iceberg")
COLUMNS = "id BIGINT, item STRING"
LOGS = {"delta": DeltaLog, "iceberg": IcebergLog}


def load(db, clean="", raw=""):
    db.create("raw", COLUMNS, raw)
    db.create("clean", COLUMNS, clean)
    db.sql(f"INSERT INTO @raw SELECT /*+ COALESCE(1) */ * FROM VALUES (1, '{GBK}'), (2, '{CUT}')")


def files(db, table):
    return [Path(unquote(urlsplit(name).path)) for (name,) in set(db.sql(f"SELECT input_file_name() FROM @{table}"))]


def took_files(db, table="clean"):
    (verdict,) = {file.name.startswith("decant-") for file in files(db, table)}
    return verdict


def is_cleaned(db):
    return (db.sql("SELECT id, item FROM @clean"), db.ids("bad")) == ([(1, TEXT)], [2])


def from_folder(db, decant, flags=""):
    tables = f"--output table:{db.name}.clean --quarantine table:{db.name}.bad"
    return decant(f"clean --input IN {tables} --columns item {flags}")


@both
def test_every_type_is_written_once_and_found_by_a_filter(db):
    values = {
        "id": "1L",
        "Count": "7",
        "flag": "true",
        "ratio": "1.5F",
        "amount": "-2.5D",
        "small": "1.25BD",
        "large": "1234567890123456789012.5BD",
        "raw": "X'FF'",
        "day": "DATE '1500-01-01'",
        "at": "TIMESTAMP '2027-01-01 01:02:03.456789'",
        "local": "TIMESTAMP_NTZ '2027-01-01 01:02:03.456789'",
        "note": f"'{'长' * 50}'",
        "place": "if(true, named_struct('x', 7, 'tags', array('a', NULL)), NULL)",
        "pairs": "map('k', array(1, NULL))",
    }
    others = ", ".join(f"{value} AS {name}" for name, value in values.items())
    with session_settings(db.spark, {"spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED"}):
        db.sql(
            f"CREATE TABLE @raw USING {db.kind} AS SELECT {others}, item FROM VALUES ('{GBK}'), ('{CUT}') AS t(item)"
        )
    for _ in ("creates", "replaces"):
        assert db.clean().summary["route"] == "arrow"
        assert took_files(db) and took_files(db, "bad")
    select = f"SELECT {', '.join(values)} FROM "
    assert db.sql(select + "@clean") == db.sql(select + "@bad") == db.sql(select + "@raw")[:1]
    tests = [f"{name} = {value}" for name, value in values.items() if name not in ("place", "pairs")]
    assert db.sql(f"SELECT item FROM @clean WHERE {' AND '.join(tests)} AND place.x = 7") == [(TEXT,)]
    assert db.sql("SELECT _errors[0].reason FROM @bad") == [("truncated",)]


@both
def test_statistics_let_a_reader_skip_a_file(db, tmp_path):
    db.create("raw", f"{COLUMNS}, at TIMESTAMP")
    db.sql(f"INSERT INTO @raw VALUES (1, '{GBK}', TIMESTAMP '2027-01-01')")
    db.clean()
    files(db, "clean")[0].write_bytes(b"unreadable")
    for test in ("id > 1", "id IS NULL", "item < 'a'", "at > TIMESTAMP '2027-01-02'"):
        assert db.sql(f"SELECT * FROM @clean WHERE {test}") == []


@both
def test_partitions_of_each_type_are_replaced_alone(db):
    for table in ("raw", "clean"):
        db.create(table, f"{COLUMNS}, Dt DATE, hour INT, shop STRING", "PARTITIONED BY (Dt, hour, shop)")
    db.sql("INSERT INTO @raw VALUES (1, 'a', DATE '2027-01-01', 1, 'a b/%41+:'), (2, 'b', NULL, NULL, NULL)")
    db.clean()
    assert db.clean("--partition hour=01").summary["rows_in"] == 1
    assert took_files(db) and db.sql("SELECT * FROM @clean") == db.sql("SELECT * FROM @raw")
    if db.kind == "iceberg":  # Its specification wants the partition columns in the files too.
        stored = [
            pq.ParquetFile(path).read().to_pylist()
            for (path,) in db.sql("SELECT substr(file_path, 6) FROM @clean.files")
        ]
        assert [{"id": 1, "item": "a", "Dt": date(2027, 1, 1), "hour": 1, "shop": "a b/%41+:"}] in stored


@only("delta")
def test_a_delta_table_too_large_for_the_short_cuts_is_served_alike(db, monkeypatch):
    monkeypatch.setattr(DeltaLog, "_listed_in_checksum", None)
    monkeypatch.setattr("decant.jobs.storage.delta_log._FEW_COMMITS", 0)
    db.create("raw", f"{COLUMNS}, dt INT", "PARTITIONED BY (dt)")
    db.sql("INSERT INTO @raw VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', NULL)")
    db.clean()
    summary = db.clean("--partition dt=2").summary
    assert (summary["route"], summary["rows_in"], db.ids("clean"), took_files(db)) == ("arrow", 1, [1, 2, 3], True)


@both
def test_an_added_column_is_null_and_a_replaced_file_is_not_read(db):
    db.create("raw", COLUMNS)
    db.sql("INSERT INTO @raw SELECT /*+ COALESCE(1) */ * FROM VALUES (1, 'a'), (2, 'gone')")
    db.sql("DELETE FROM @raw WHERE id = 2")
    db.sql("ALTER TABLE @raw ADD COLUMN note STRING")
    db.sql("INSERT INTO @raw VALUES (3, 'c', 'new')")
    assert db.clean().summary["route"] == "arrow"
    assert db.sql("SELECT * FROM @clean") == [(1, "a", None), (3, "c", "new")]


MAPPED = "'delta.columnMapping.mode' = 'name'"
REUSED = "ALTER TABLE @raw DROP COLUMN note; ALTER TABLE @raw ADD COLUMN note STRING"
DELETE = "DELETE FROM @raw WHERE id = 2"


@pytest.mark.parametrize(
    ("db", "properties", "statements"),
    [
        ("delta", "'delta.enableDeletionVectors' = 'true'", DELETE),
        ("delta", MAPPED, REUSED),
        ("iceberg", "'write.delete.mode' = 'merge-on-read'", DELETE),
        ("iceberg", "'a' = 'b'", REUSED),
        ("iceberg", "'a' = 'b'", "ALTER TABLE @raw RENAME COLUMN note TO remark"),
        ("iceberg", "'a' = 'b'", "ALTER TABLE @raw ADD PARTITION FIELD note"),
        ("iceberg", "'write.format.default' = 'orc'", DELETE),
    ],
    indirect=["db"],
)
def test_files_that_do_not_mean_what_they_hold_are_left_to_the_formats_reader(db, properties, statements):
    db.create("raw", f"{COLUMNS}, note STRING", f"TBLPROPERTIES ({properties})")
    db.sql("INSERT INTO @raw SELECT /*+ COALESCE(1) */ * FROM VALUES (1, 'a', 'x'), (2, 'b', 'y')")
    for statement in statements.split(";"):
        db.sql(statement)
    assert db.clean().summary["route"] == "udf"
    assert db.sql("SELECT * FROM @clean") == db.sql("SELECT * FROM @raw")


@pytest.mark.parametrize(
    ("db", "change"),
    [
        ("delta", "SET TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')"),
        ("delta", "SET TBLPROPERTIES ('delta.dataSkippingNumIndexedCols' = '0')"),
        ("delta", "SET TBLPROPERTIES ('delta.feature.domainMetadata' = 'supported')"),
        ("delta", "ADD CONSTRAINT positive CHECK (id > 0)"),
        ("iceberg", "WRITE ORDERED BY id"),
        ("iceberg", "ADD PARTITION FIELD bucket(2, id)"),
        ("iceberg", "SET TBLPROPERTIES ('write.format.default' = 'orc')"),
        ("iceberg", "SET TBLPROPERTIES ('write.parquet.bloom-filter-enabled.column.id' = 'true')"),
        ("iceberg", "SET TBLPROPERTIES ('format-version' = '3')"),
    ],
    indirect=["db"],
)
def test_a_table_that_asks_more_of_a_writer_is_written_by_its_own(db, change):
    load(db)
    db.sql(f"ALTER TABLE @clean {change}")
    db.clean()
    assert is_cleaned(db) and not took_files(db) and took_files(db, "bad")


@both
def test_a_name_with_a_dot_is_kept(db):
    db.create("raw", f"{COLUMNS}, `a.b` INT")
    db.sql("INSERT INTO @raw VALUES (1, 'a', 7)")
    db.clean()
    assert took_files(db) == (db.kind == "delta") and db.sql("SELECT id FROM @clean WHERE `a.b` = 7") == [(1,)]


@only("delta")
def test_padding_and_a_nested_not_null_are_not_bypassed(db):
    db.create("raw", f"{COLUMNS}, place STRUCT<x: INT>")
    db.sql("INSERT INTO @raw VALUES (1, 'a', named_struct('x', 1))")
    db.create("clean", "id BIGINT, item CHAR(3), place STRUCT<x: INT>")
    db.clean()
    assert not took_files(db) and db.sql("SELECT item FROM @clean") == [("a  ",)]
    db.sql("DROP TABLE @clean")
    db.create("clean", f"{COLUMNS}, place STRUCT<x: INT NOT NULL>")
    db.sql("INSERT INTO @raw VALUES (2, 'a', named_struct('x', NULL))")
    assert db.clean(expect=None).code and db.ids("clean") == []


@both
def test_a_narrower_type_is_written_again(db, decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, CUT, at=pa.array([1, 2], pa.timestamp("ms", "UTC")))
    db.create("clean", f"{COLUMNS}, at TIMESTAMP")
    from_folder(db, decant)
    assert not took_files(db) and db.sql("SELECT unix_millis(at) FROM @clean") == [(1,)]


@only("delta")
@pytest.mark.parametrize("year", [1500, 2027])
def test_an_early_date_gets_sparks_note_of_its_calendar(db, decant, tmp_path, year):
    write_items(tmp_path / "in/a.parquet", GBK, day=[date(year, 1, 1)])
    db.create("clean", f"{COLUMNS}, day DATE")
    from_folder(db, decant)
    assert took_files(db) == (year == 2027) and db.sql("SELECT year(day) FROM @clean") == [(year,)]


@both
def test_nan_is_neither_skipped_nor_deleted_with_its_file(db, decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", "a", "b", amount=[1.0, float("nan")])
    db.create("clean", f"{COLUMNS}, amount DOUBLE")
    from_folder(db, decant)
    assert db.sql("SELECT id FROM @clean WHERE amount = double('NaN')") == [(2,)]
    db.sql("DELETE FROM @clean WHERE amount < 5")
    assert db.ids("clean") == [2]


@both
def test_a_value_too_long_for_the_footer_is_still_found(db, decant, tmp_path):
    rows = 1_100_000  # Two row groups, of which only the first notes its bounds.
    write_items(tmp_path / "in/a.parquet", *["a"] * rows, "z" * 5000)
    pq.write_table(pq.read_table(tmp_path / "in/a.parquet"), tmp_path / "in/a.parquet", row_group_size=2 * rows)
    db.create("clean", COLUMNS)
    from_folder(db, decant)
    assert db.sql("SELECT id FROM @clean WHERE item > 'y'") == [(rows + 1,)]


@both
def test_a_hive_output_still_gets_its_own_timestamps(db, decant):
    db.create("raw", f"{COLUMNS}, at TIMESTAMP")
    db.sql("INSERT INTO @raw VALUES (1, 'a', TIMESTAMP '2027-01-01')")
    name = f"default.{db.name.removeprefix('ice.')}"
    db.sql(f"CREATE TABLE {name} ({COLUMNS}, at TIMESTAMP) STORED AS PARQUET")
    decant(f"clean --input table:{db.name}.raw --output table:{name} --quarantine BAD --columns item")
    file = urlsplit(db.sql(f"SELECT input_file_name() FROM {name}")[0][0]).path
    assert pq.read_metadata(file).schema.column(2).physical_type == "INT96"


@both
def test_a_fork_without_the_classes_is_served_by_sql(db, monkeypatch):
    java = TableLog._java
    monkeypatch.setattr(TableLog, "_java", lambda log, name: java(log, name.replace("org.apache", "com.vendor")))
    load(db)
    assert db.clean().summary["route"] == "udf"
    assert is_cleaned(db) and not took_files(db)


@both
def test_a_fork_that_cannot_commit_files_writes_them_again(db, monkeypatch):
    monkeypatch.setattr(LOGS[db.kind], "swap", lambda log, *_: log._java("com.vendor.Missing").commit())
    load(db)
    db.clean()
    assert is_cleaned(db) and not took_files(db)


@only("delta")
def test_a_constraint_added_during_the_run_is_enforced(db, before_publishing):
    load(db)
    before_publishing(lambda: db.sql("ALTER TABLE @clean ADD CONSTRAINT large CHECK (id > 5)"))
    assert db.clean(expect=None).code and db.ids("clean") == []


@both
@pytest.mark.parametrize(
    ("theirs", "code", "ids"),
    [
        ("INSERT INTO @clean VALUES (9, 'x', 2)", 0, [1, 9]),
        ("INSERT INTO @clean VALUES (9, 'x', 1)", 1, [1, 9]),
        ("DELETE FROM @clean WHERE dt = 1", 1, []),
    ],
)
def test_the_commit_itself_yields_only_to_a_write_in_its_partitions(db, monkeypatch, theirs, code, ids):
    db.create("raw", f"{COLUMNS}, dt INT", "PARTITIONED BY (dt)")
    db.sql("INSERT INTO @raw VALUES (1, 'a', 1)")
    db.clean()
    swap = LOGS[db.kind].swap

    def after_someone_else(*arguments):
        db.sql(theirs)
        swap(*arguments)

    monkeypatch.setattr(LOGS[db.kind], "swap", after_someone_else)
    monkeypatch.setattr(snapshots, "overwrite", None)
    db.clean(expect=code)
    assert db.ids("clean") == ids


def killed(db, monkeypatch, *, after_commit):
    swap = snapshots.swap_files

    def dying(*arguments):
        if after_commit:
            swap(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "swap_files", dying)
        db.clean(expect=130)


def finish(db):
    """Under the run's own charsets a replay moves nothing."""
    db.replay("--charsets utf-8,gbk")


@both
@pytest.mark.parametrize("after_commit", [False, True])
def test_a_run_killed_with_its_files_in_the_table_is_finished(db, monkeypatch, after_commit):
    load(db)
    killed(db, monkeypatch, after_commit=after_commit)
    finish(db)
    assert is_cleaned(db) and took_files(db) and took_files(db, "bad")


@both
def test_a_killed_run_whose_files_were_vacuumed_is_undone(db, monkeypatch):
    load(db)
    db.clean()
    (live,) = files(db, "clean")
    killed(db, monkeypatch, after_commit=False)
    (orphan,) = set(live.parent.glob("decant-*")) - {live}
    orphan.unlink()
    finish(db)
    assert is_cleaned(db) and files(db, "clean") == [live]


@both
def test_discarding_a_publish_deletes_no_file_of_a_commit(db, monkeypatch):
    load(db)
    killed(db, monkeypatch, after_commit=True)
    monkeypatch.setattr("decant.jobs.publishing.claims.bring_in", lambda *_: 1 / 0)
    db.clean("--overwrite --max-quarantined 0", expect=3)
    assert db.sql("SELECT * FROM @clean") == [(1, TEXT)]


@both
def test_a_plan_of_an_earlier_release_is_finished(db, monkeypatch, tmp_path):
    load(db)
    with monkeypatch.context() as patch:
        patch.setattr(plan.Commit, "land", lambda *_: 1 / 0)
        db.clean(f"--staging {tmp_path}", expect=1)
    (path,) = tmp_path.rglob("plan.json")
    stored = json.loads(path.read_text())
    assert all(commit.pop("adoption") for commit in stored["commits"])
    path.write_text(json.dumps(stored))
    db.replay(f"--charsets utf-8,gbk --staging {tmp_path}")
    assert is_cleaned(db) and not took_files(db)


@both
def test_a_cached_table_shows_the_new_rows(db):
    load(db)
    db.sql("CACHE TABLE @clean")
    db.clean()
    assert is_cleaned(db)
    db.sql("UNCACHE TABLE @clean")
    assert took_files(db)
