"""Runs on Hive, Delta and Iceberg tables behave as they do on paths."""

import pytest

from decant.jobs.storage import snapshots
from tests.support import BIG5, BIG5_TEXT, CUT, GBK, TEXT

COLUMNS = "id BIGINT, item STRING COMMENT 'what was bought', dt DATE"
FIRST, SECOND = "DATE '2027-01-01'", "DATE '2027-01-02'"
transactional = pytest.mark.parametrize("db", ["delta", "iceberg"], indirect=True)


def load(db, rows, table="raw"):
    db.sql(f"INSERT OVERWRITE @{table} VALUES {rows}")


def test_partition_run_rerun_limit_and_replay(db):
    db.create("raw", COLUMNS, "PARTITIONED BY (dt)")
    db.create("clean", COLUMNS, "PARTITIONED BY (dt) COMMENT 'purchases' TBLPROPERTIES ('team' = 'growth')")
    load(db, f"(1, '{GBK}', {FIRST}), (2, '{BIG5}', {FIRST}), (3, '{CUT}', {FIRST}), (4, 'C++', {SECOND})")
    db.sql(f"INSERT INTO @raw VALUES (5, '{CUT}', {SECOND})")

    def contents():
        return db.sql("SELECT id, item, day(dt) FROM @clean"), db.sql("SELECT id, string(item), day(dt) FROM @bad")

    summary = db.clean("--partition dt=2027-01-01").summary
    assert (summary["rows_in"], summary["route"]) == (3, "arrow")
    assert contents() == ([(1, TEXT, 1)], [(2, BIG5, 1), (3, CUT, 1)])
    assert all("/raw/" in file for (file,) in db.sql("SELECT _source_file FROM @bad"))
    db.clean("--partition dt=2027-01-02")
    both_days = [(1, TEXT, 1), (4, "C++", 2)], [(2, BIG5, 1), (3, CUT, 1), (5, CUT, 2)]
    assert contents() == both_days

    load(db, f"(6, '{CUT}', {SECOND}), (7, 'a', {SECOND})")
    db.clean("--partition dt=2027-01-02 --max-quarantined 0", expect=3)
    assert contents() == both_days

    load(db, f"(8, '{GBK}', {SECOND})")
    db.clean("--partition dt=2027-01-02")
    assert contents() == ([(1, TEXT, 1), (8, TEXT, 2)], [(2, BIG5, 1), (3, CUT, 1)])

    assert [db.replay().summary["rows_clean"] for _ in range(2)] == [1, 0]
    assert contents() == ([(1, TEXT, 1), (2, BIG5_TEXT, 1), (8, TEXT, 2)], [(3, CUT, 1)])
    assert ("team", "growth") in db.sql("SHOW TBLPROPERTIES @clean")
    assert db.details("clean")["Comment"] == "purchases"
    assert ("item", "string", "what was bought") in db.sql("DESCRIBE @clean")


def test_missing_tables_are_created_and_prune_drops_stale_partitions(db):
    db.create("raw", "id BIGINT, item STRING COMMENT 'what was bought', shop STRING", "PARTITIONED BY (shop)")
    odd = r"o'k/a=b\c %41"
    literal = "'" + odd.replace("\\", "\\\\").replace("'", r"\'") + "'"
    load(db, f"(1, '{GBK}', {literal}), (2, '{BIG5}', {literal}), (3, '{GBK}', NULL), (4, '{CUT}', NULL), (5, '', 'a')")
    db.clean()
    db.replay()
    assert db.sql("SELECT * FROM @clean") == [(1, TEXT, odd), (2, BIG5_TEXT, odd), (3, TEXT, None), (5, "", "a")]
    assert db.sql("SELECT id, shop FROM @bad") == [(4, None)]
    provider = "parquet" if db.kind == "hive" else db.kind
    assert [db.details(table)["Provider"] for table in ("clean", "bad")] == [provider] * 2
    assert ("item", "string", "what was bought") in db.sql("DESCRIBE @clean")

    db.sql("DROP TABLE @raw")
    db.create("raw", "id BIGINT, item STRING, shop STRING", "PARTITIONED BY (shop)")
    load(db, "(6, 'b', 'a')")
    db.clean("--prune")
    assert db.sql("SELECT * FROM @clean") == [(6, "b", "a")]
    assert db.sql("SELECT * FROM @bad") == []


@transactional
def test_a_replay_that_dies_between_the_two_tables_is_finished_by_the_next(db, monkeypatch):
    db.create("raw", "id BIGINT, item STRING")
    load(db, f"(1, '{GBK}'), (2, '{BIG5}')")
    db.clean()
    overwrite = snapshots.overwrite

    def overwrite_and_die(*arguments):
        overwrite(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "overwrite", overwrite_and_die)
        db.replay(expect=130)
    assert db.sql("SELECT id FROM @clean UNION SELECT id FROM @bad") == [(1,), (2,)]
    db.replay()
    assert (db.sql("SELECT * FROM @clean"), db.sql("SELECT * FROM @bad")) == ([(1, TEXT), (2, BIG5_TEXT)], [])


@transactional
def test_a_broken_constraint_changes_neither_table_and_blocks_no_later_run(db):
    db.create("raw", "id BIGINT, item STRING")
    db.create("clean", "id BIGINT NOT NULL, item STRING")
    load(db, f"(1, '{GBK}'), (2, '{CUT}')")
    db.clean()
    load(db, "(NULL, 'a')")
    assert "id NOT NULL" in db.clean(expect=2).error
    if db.kind == "delta":
        db.sql("ALTER TABLE @clean ADD CONSTRAINT positive CHECK (id > 0)")
        load(db, "(-1, 'a')")
        assert "id > 0" in db.clean(expect=2).error
    assert (db.sql("SELECT id FROM @clean"), db.sql("SELECT id FROM @bad")) == ([(1,)], [(2,)])
    load(db, "(3, 'a')")
    db.clean()
    assert (db.sql("SELECT id FROM @clean"), db.sql("SELECT id FROM @bad")) == ([(3,)], [])
