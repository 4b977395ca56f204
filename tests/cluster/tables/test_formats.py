"""What is peculiar to one kind of table."""

import pytest

from decant.jobs.storage import snapshots
from decant.jobs.storage.delta_log import DeltaLog
from decant.jobs.storage.iceberg_log import IcebergLog
from tests.databases import only
from tests.support import BIG5, BIG5_TEXT, CUT, GBK, TEXT, write_items


@only("iceberg")
def test_hidden_partitions_and_required_fields_stay(db):
    for table in ("raw", "clean"):
        columns = "id BIGINT NOT NULL, item STRING, place STRUCT<x: INT NOT NULL>, dt STRING"
        db.create(table, columns, "PARTITIONED BY (dt, bucket(2, id))")
    place = "named_struct('x', 7)"
    db.sql(f"INSERT INTO @raw VALUES (1, '{GBK}', {place}, 'a'), (2, '{BIG5}', {place}, 'a'), (3, '', {place}, 'b')")
    db.clean("--partition dt=a")
    db.replay()
    assert db.sql("SELECT id, item, place.x, dt FROM @clean") == [(1, TEXT, 7, "a"), (2, BIG5_TEXT, 7, "a")]
    assert db.details("clean")["Part 1"] == "bucket(2, id)"


@only("iceberg")
@pytest.mark.parametrize("partitioned", ["raw", "clean"])
def test_an_empty_partition_value_never_becomes_null(db, partitioned):
    for table in ("raw", "clean"):
        db.create(
            table, "id BIGINT, item STRING, shop STRING", "PARTITIONED BY (shop)" * (partitioned in ("raw", table))
        )
    db.sql("INSERT INTO @raw VALUES (1, 'a', '')")
    db.clean()
    assert db.sql("SELECT * FROM @clean") == [(1, "a", "")]


@only("delta")
def test_deleted_rows_stay_deleted_and_a_run_is_one_commit(db):
    properties = "'delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name'"
    for table in ("raw", "clean"):
        db.create(table, "`row id` BIGINT, item STRING", f"TBLPROPERTIES ({properties})")
    db.sql(f"INSERT INTO @raw SELECT /*+ COALESCE(1) */ * FROM VALUES (1, '{GBK}'), (2, 'gone'), (3, '{CUT}')")
    db.sql("DELETE FROM @raw WHERE item = 'gone'")
    db.clean()
    assert db.sql("SELECT * FROM @clean") == [(1, TEXT)]
    assert db.sql("SELECT `row id` FROM @bad") == [(3,)]
    assert len(db.sql("DESCRIBE HISTORY @clean")) == 2  # Its creation, and the run.


@only("hive")
def test_files_that_spark_does_not_read_stay_out_on_either_route(db, tmp_path):
    write_items(tmp_path / "raw/z.parquet", GBK)
    write_items(tmp_path / "raw/backup/a.parquet", "stray")
    db.create("raw", "id BIGINT, item STRING", f"LOCATION '{tmp_path}/raw'")
    assert db.sql("SELECT item FROM @raw") == [(GBK,)]
    db.clean()
    assert db.sql("SELECT item FROM @clean") == [(TEXT,)]


@only("hive")
def test_buckets_stay_and_an_empty_partition_does_not_cost_the_arrow_route(db):
    for table in ("raw", "clean"):
        columns = "id BIGINT, item STRING, dt INT"
        db.sql(f"CREATE TABLE @{table} ({columns}) USING parquet PARTITIONED BY (dt) CLUSTERED BY (id) INTO 3 BUCKETS")
    db.sql(f"INSERT INTO @raw PARTITION (dt = 1) SELECT id, '{GBK}' FROM range(9)")
    db.sql("ALTER TABLE @raw ADD PARTITION (dt = 2)")
    assert db.clean().summary["route"] == "arrow"
    buckets = r"SELECT id, regexp_extract(input_file_name(), '_(\\d+)\\.c0') FROM "
    assert db.sql(buckets + "@clean") == db.sql(buckets + "@raw")


@only("hive")
def test_an_output_partition_that_lies_in_the_input_is_refused(db, tmp_path):
    db.create("raw", "id BIGINT, item STRING, dt INT", f"PARTITIONED BY (dt) LOCATION '{tmp_path}/raw'")
    db.create("clean", "id BIGINT, item STRING, dt INT", "PARTITIONED BY (dt)")
    db.sql(f"INSERT INTO @raw PARTITION (dt = 1) VALUES (1, '{GBK}')")
    db.sql(f"ALTER TABLE @clean ADD PARTITION (dt = 1) LOCATION '{tmp_path}/raw/dt=1'")
    assert "overlap" in db.clean("--overwrite", expect=2).error
    assert db.sql("SELECT item FROM @raw") == [(GBK,)]


@only("hive")
def test_raw_gbk_in_a_text_table_is_decoded_and_the_tables_own_null_is_kept_out(db, tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/log").write_bytes(f"1\t{TEXT}\n2\tnil\n3\ta%2Cb\n".encode("gbk"))
    text = "(id INT, item STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY"
    db.sql(rf"CREATE TABLE @raw {text} '\t' LOCATION '{tmp_path}/raw'")
    db.sql(f"CREATE TABLE @clean {text} ',' TBLPROPERTIES ('serialization.null.format' = 'nil')")
    db.clean()
    assert db.sql("SELECT * FROM @clean") == [(1, TEXT)]
    assert db.sql("SELECT id, _errors[0].reason FROM @bad") == [(2, "unmappable"), (3, "unmappable")]


@only("hive")
@pytest.mark.parametrize(
    ("storage", "complaint"),
    [
        ("STORED AS TEXTFILE TBLPROPERTIES ('serialization.encoding' = 'GBK')", "GBK"),
        ("STORED AS TEXTFILE TBLPROPERTIES ('skip.header.line.count' = '1')", "skip rows"),
        ("CLUSTERED BY (item) INTO 2 BUCKETS STORED AS ORC TBLPROPERTIES ('transactional' = 'true')", "ACID"),
        ("STORED AS AVRO", "milliseconds"),
        ("USING csv", "faithfully"),
    ],
)
def test_storage_that_would_lose_data_is_refused(db, storage, complaint):
    db.create("raw", "item STRING, at TIMESTAMP")
    db.sql(f"CREATE TABLE @clean (item STRING, at TIMESTAMP) {storage}")
    assert complaint in db.clean(expect=2).error


@only("iceberg")
def test_days_that_expired_from_hidden_partitions_are_not_dropped(db):
    for table in ("raw", "clean"):
        db.create(table, "id BIGINT, item STRING, at TIMESTAMP", "PARTITIONED BY (days(at))")
    db.sql("INSERT INTO @raw VALUES (1, 'a', TIMESTAMP '2027-01-01 12:00'), (2, 'b', TIMESTAMP '2027-01-02 12:00')")
    db.clean()
    db.sql("DELETE FROM @raw WHERE id = 1")
    assert "no longer has at_day=2027-01-01" in db.clean(expect=2).error
    assert db.ids("clean") == [1, 2]


@only("delta", "iceberg")
def test_a_commit_names_its_run_and_a_compaction_changes_no_owner(db):
    db.create("raw", "id BIGINT, item STRING")
    db.sql(f"INSERT INTO @raw VALUES (1, '{GBK}'), (2, '{BIG5}'), (3, 'x')")
    run_id = db.clean().summary["run_id"]
    history = "DESCRIBE HISTORY @clean" if db.kind == "delta" else "SELECT summary FROM @clean.snapshots"
    assert run_id in repr(db.sql(history))
    db.sql("INSERT OVERWRITE @clean SELECT * FROM @clean")
    assert db.replay().summary["rows_clean"] == 1
    db.clean()


@only("delta", "iceberg")
@pytest.mark.parametrize("takes_files", [False, True])
def test_a_write_at_the_last_moment_stops_the_commit_itself(db, monkeypatch, takes_files):
    db.create("raw", "id BIGINT, item STRING")
    db.sql(f"INSERT INTO @raw VALUES (1, '{GBK}'), (2, '{CUT}')")
    db.clean()
    log = DeltaLog if db.kind == "delta" else IcebergLog
    monkeypatch.setattr(log, "takes_files", takes_files)
    owner, name = (log, "swap") if takes_files else (snapshots, "overwrite")
    commit = getattr(owner, name)

    def after_someone_else(*arguments):
        db.sql("INSERT INTO @clean VALUES (9, 'theirs')")
        commit(*arguments)

    monkeypatch.setattr(owner, name, after_someone_else)
    assert "changed during the run" in db.clean(expect=1).error
    assert (db.ids("clean"), db.ids("bad")) == ([1, 9], [2])


@only("delta", "iceberg")
def test_a_partition_folder_of_a_real_table_is_refused(db, decant):
    db.create("raw", "id BIGINT, item STRING, dt INT", "PARTITIONED BY (dt)")
    db.sql(f"INSERT INTO @raw VALUES (1, '{GBK}', 1)")
    folder = db.sql("SELECT input_file_name() FROM @raw")[0][0].rpartition("/")[0]
    error = decant("clean --in-place --quarantine BAD --columns item --input", folder, expect=2).error
    assert f"{db.kind.title()} table" in error and "/raw," in error
