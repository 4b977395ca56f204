"""Spark and Hive tables, in an embedded metastore. Delta and Iceberg need jars, and are in tests/cluster."""

import uuid

import pytest

from tests.support import BIG5, BIG5_TEXT, CUT, GBK, TEXT, contents, write_items


@pytest.fixture
def sql(spark):
    database = f"db_{uuid.uuid4().hex}"
    spark.sql(f"CREATE DATABASE {database}")
    spark.sql(f"USE {database}")
    yield lambda statement: sorted(map(tuple, spark.sql(statement).collect()))
    spark.sql("USE default")


TABLES = "--output table:clean --quarantine table:bad"
CLEAN_TABLES = f"clean --input table:raw {TABLES} --columns item"


@pytest.mark.parametrize("storage", ["USING parquet", "STORED AS PARQUET"])
def test_partition_run_rerun_and_replay(decant, sql, storage):
    for name in ("raw", "clean"):
        sql(
            f"CREATE TABLE {name} (id BIGINT, item STRING COMMENT 'what') {storage} "
            "PARTITIONED BY (dt INT) TBLPROPERTIES ('team' = 'a')"
        )
    sql(f"INSERT INTO raw PARTITION (dt = 1) VALUES (1, '{GBK}'), (2, '{BIG5}'), (3, '{CUT}')")
    sql(f"INSERT INTO raw PARTITION (dt = 2) VALUES (4, '{GBK}'), (5, '{CUT}')")

    assert decant(CLEAN_TABLES).summary["route"] == "arrow"
    sql(f"INSERT OVERWRITE raw PARTITION (dt = 2) VALUES (6, '{GBK}')")
    decant(CLEAN_TABLES, "--partition", "dt=2", "--route", "udf")
    assert sql("SELECT id, dt FROM bad") == [(2, 1), (3, 1)]
    assert [decant(f"replay {TABLES} --charsets utf-8,gbk,big5").summary["rows_clean"] for _ in range(2)] == [1, 0]
    assert sql("SELECT * FROM clean") == [(1, TEXT, 1), (2, BIG5_TEXT, 1), (6, TEXT, 2)]
    assert sql("SELECT id FROM bad") == [(3,)]
    assert sql("SHOW TBLPROPERTIES clean ('team')") == [("team", "a")]
    assert dict(sql("DESCRIBE clean item"))["comment"] == "what"

    sql("INSERT INTO clean PARTITION (dt = 2) VALUES (7, 'theirs')")
    assert "--overwrite" in decant(CLEAN_TABLES, expect=2).error


def test_a_text_table_never_gets_what_it_would_corrupt(decant, sql):
    sql("CREATE TABLE raw (id INT, item STRING, note STRING) USING parquet")
    sql(
        "CREATE TABLE clean (id INT, item VARCHAR(4), note STRING) "
        "ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' STORED AS TEXTFILE"
    )
    sql(
        rf"INSERT INTO raw VALUES (1, '{GBK}', 'a'), (2, 'a%0Ab', ''), (3, 'a', 'b|c'), "
        rf"(4, 'a', '\\N'), (5, '{GBK * 2}', '')"
    )
    summary = decant(CLEAN_TABLES).summary
    assert sql("SELECT * FROM clean") == [(1, TEXT, "a")]
    found = sql("SELECT id, _errors[0].column, _errors[0].reason, note FROM bad")
    assert found == [
        (2, "item", "unmappable", ""),
        (3, "note", "unmappable", "b|c"),
        (4, "note", "unmappable", "\\N"),
        (5, "item", "unmappable", ""),
    ]
    assert decant(CLEAN_TABLES, "--route", "udf").summary["columns"]["note"] == summary["columns"]["note"]
    assert sql("SELECT id, _errors[0].column, _errors[0].reason, note FROM bad") == found


def test_paths_and_tables_mix(decant, sql, tmp_path):
    write_items(tmp_path / "in/dt=2027-01-01/a.parquet", GBK, CUT)
    sql("CREATE TABLE clean (id BIGINT, item STRING, dt DATE) USING orc PARTITIONED BY (dt)")
    decant("clean --input IN --output table:clean --quarantine BAD --columns item")
    decant("clean --input table:clean --output OUT --quarantine table:bad --columns item")
    assert contents(tmp_path / "bad") == [("dt=2027-01-01", 2, CUT.encode())]
    assert [path.parent.name for path in (tmp_path / "out").rglob("*.orc")] == ["dt=2027-01-01"]
    assert sql("SELECT count(*) FROM bad") == [(0,)]


def test_a_table_that_does_not_fit_is_refused(decant, sql, tmp_path):
    write_items(tmp_path / "in/hour=01/a.parquet", GBK)
    sql("CREATE TABLE narrow (id INT, item STRING, hour STRING) USING parquet PARTITIONED BY (hour)")
    sql("CREATE TABLE numbered (id BIGINT, item STRING, hour INT) USING parquet PARTITIONED BY (hour)")
    command = "clean --input IN --quarantine BAD --columns item --output"
    assert "'id' of" in decant(command, "table:narrow", expect=2).error
    assert "hour=01 into 1" in decant(command, "table:numbered", expect=2).error
    assert "Did you mean" in decant(command, "OUT", "--input", "table:narow", expect=2).error
    assert "overlap" in decant(command, "table:NARROW", "--input", "table:narrow", expect=2).error
