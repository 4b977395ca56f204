"""A Hive or Spark table is files and a metastore, and each has its quirks."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from decant.jobs.storage.session import session_settings
from tests.databases import only
from tests.support import BIG5, CUT, GBK, TEXT, data_files, write, write_items

COLUMNS = "id BIGINT, item STRING, hour INT"


def put(db, path, *items, first_id=1):
    """Write a file of the table's format behind its back."""
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.table({"id": range(first_id, first_id + len(items)), "item": items})
    (orc if db.kind == "orc" else pq).write_table(table, path)


@only("spark")
def test_a_tables_own_static_overwrite_mode_loses_nothing(db):
    db.create("raw", COLUMNS, "PARTITIONED BY (hour)")
    db.create("clean", COLUMNS, "OPTIONS (partitionOverwriteMode 'static') PARTITIONED BY (hour)")
    db.sql("INSERT INTO @raw VALUES (1, 'a', 1), (2, 'b', 2)")
    for hour in (1, 2):
        db.clean(f"--partition hour={hour}")
    assert db.ids("clean") == [1, 2]


@only("hive", "spark")
def test_an_integer_partition_that_is_registered_with_a_leading_zero(db, tmp_path):
    for table in ("raw", "clean"):
        db.create(table, COLUMNS, f"PARTITIONED BY (hour) LOCATION '{tmp_path}/{table}'")
        (tmp_path / table / "hour=01").mkdir(parents=True)
        db.sql(f"MSCK REPAIR TABLE @{table}")
    assert db.sql("SHOW PARTITIONS @clean") == [("hour=01",)]
    put(db, tmp_path / "raw/hour=01/a", GBK, BIG5)
    for flags in ("", "--partition hour=1", "--partition hour=01 --prune"):
        db.clean(flags)
        assert db.sql("SELECT * FROM @clean") == [(1, TEXT, 1)]
    db.replay("--partition hour=01")
    assert (db.ids("clean"), len(db.sql("SHOW PARTITIONS @clean"))) == ([1, 2], 1)


@only("hive", "orc")
def test_a_half_written_file_is_not_skipped(db, tmp_path):
    db.create("raw", "id BIGINT, item STRING", f"LOCATION '{tmp_path}/raw'")
    for name in "ab":
        put(db, tmp_path / "raw" / name, GBK)
    (tmp_path / "raw/b").write_bytes((tmp_path / "raw/b").read_bytes()[:-30])
    with session_settings(db.spark, {"spark.sql.files.ignoreCorruptFiles": "true"}):
        assert "raw/b" in db.clean(expect=2).error


@only("hive", "orc")
def test_rows_in_the_folders_of_a_union_are_cleaned(db, tmp_path):
    db.create("raw", COLUMNS, f"PARTITIONED BY (hour) LOCATION '{tmp_path}/raw'")
    for number in (1, 2):
        put(db, tmp_path / f"raw/hour=1/HIVE_UNION_SUBDIR_{number}/000000_0", GBK, first_id=number)
    db.sql("ALTER TABLE @raw ADD PARTITION (hour = 1)")
    db.clean()
    assert db.sql("SELECT * FROM @clean") == [(1, TEXT, 1), (2, TEXT, 1)]


def test_rows_in_the_folders_of_a_union_of_text_are_cleaned(db, tmp_path):
    (tmp_path / "raw/HIVE_UNION_SUBDIR_1").mkdir(parents=True)
    (tmp_path / "raw/HIVE_UNION_SUBDIR_1/000000_0").write_text(f"1\x01{GBK}\n")
    db.sql(f"CREATE TABLE @raw (id INT, item STRING) STORED AS TEXTFILE LOCATION '{tmp_path}/raw'")
    db.clean()
    assert db.sql("SELECT * FROM @clean") == [(1, TEXT)]


def test_an_empty_file_does_not_wipe_a_partition(db, tmp_path):
    db.create("raw", COLUMNS, f"PARTITIONED BY (hour) LOCATION '{tmp_path}/raw'")
    db.sql("INSERT INTO @raw VALUES (1, 'a', 1), (2, 'b', 2)")
    db.clean()
    data_files(tmp_path / "raw/hour=1")[0].write_bytes(b"")
    db.clean()
    assert db.ids("clean") == [1, 2]


def test_files_in_an_unregistered_partition_folder_count(db, tmp_path):
    for table in ("raw", "clean"):
        db.create(table, COLUMNS, f"PARTITIONED BY (hour) LOCATION '{tmp_path}/{table}'")
    db.sql(f"INSERT INTO @raw VALUES (1, '{GBK}', 1)")
    put(db, tmp_path / "clean/hour=1/left-behind", "theirs", first_id=9)
    assert "left-behind was not written by Decant" in db.clean(expect=2).error
    (tmp_path / "clean/hour=1").rename(tmp_path / "moved")
    (tmp_path / "clean/hour=1").symlink_to(tmp_path / "raw/hour=1")
    assert "overlap" in db.clean("--overwrite", expect=2).error
    assert db.ids("raw") == [1]


@pytest.mark.parametrize("source", ["table", "folder"])
def test_a_table_gets_timestamps_that_hive_can_read(db, decant, tmp_path, route, source):
    db.create("raw", "id BIGINT, item STRING, at TIMESTAMP")
    db.create("clean", "id BIGINT, item STRING, at TIMESTAMP", f"LOCATION '{tmp_path}/clean'")
    db.sql(f"INSERT INTO @raw VALUES (1, '{GBK}', TIMESTAMP '2027-01-01'), (2, '{CUT}', TIMESTAMP '2027-01-01')")
    write(tmp_path / "in/a.parquet", id=[1], item=[GBK], at=pa.array([1798761600 * 10**9], pa.timestamp("ns", "UTC")))
    db.clean(f"--route {route}" if source == "table" else "--input IN")
    assert {pq.read_metadata(path).schema.column(2).physical_type for path in data_files(tmp_path / "clean")} == {
        "INT96"
    }
    assert db.sql("SELECT unix_date(date(at)) FROM @clean") == [(20819,)]
    assert all(year > 2000 for (year,) in db.sql("SELECT year(_quarantined_at) FROM @bad"))


def test_statistics_of_the_old_rows_are_forgotten(db):
    for table in ("raw", "clean"):
        db.create(table, COLUMNS, "PARTITIONED BY (hour)")
    db.sql("INSERT INTO @raw VALUES (1, 'a', 1)")
    db.clean()
    for part in ("", "PARTITION (hour = 1)"):
        db.sql(f"ANALYZE TABLE @clean {part} COMPUTE STATISTICS")
    db.sql("INSERT INTO @raw VALUES (2, 'b', 1)")
    db.clean()
    assert "1 rows" not in repr(db.sql("DESCRIBE EXTENDED @clean PARTITION (hour = 1)"))


def test_what_a_partition_of_a_table_cannot_hold_is_refused(db, tmp_path):
    write_items(tmp_path / "in/p=/a.parquet", GBK)
    assert "into null" in db.clean("--input IN", expect=2).error
    write(tmp_path / "in/p=/a.parquet", item=[GBK], p=["other"])
    assert "both a column and a partition" in db.clean("--input IN", expect=2).error


@only("spark")
def test_a_table_over_a_streaming_sink_is_read_by_its_log(db, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK)
    stream = db.spark.readStream.schema("id long, item string").parquet(str(tmp_path / "in")).writeStream
    stream.trigger(availableNow=True).start(
        f"{tmp_path}/sink", checkpointLocation=f"{tmp_path}/marks"
    ).awaitTermination()
    write_items(tmp_path / "sink/of-a-failed-batch.parquet", GBK)
    db.create("raw", "id BIGINT, item STRING", f"LOCATION '{tmp_path}/sink'")
    db.clean()
    assert db.ids("clean") == [1]


def test_a_table_over_hudi_files_is_refused(db, tmp_path):
    db.create("raw", COLUMNS, f"PARTITIONED BY (hour) LOCATION '{tmp_path}/raw'")
    db.sql("INSERT INTO @raw VALUES (1, 'a', 1)")
    (tmp_path / "raw/.hoodie").mkdir()
    assert "Hudi table" in db.clean(expect=2).error
