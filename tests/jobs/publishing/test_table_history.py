"""Tables that expire, are reloaded and are written by others. tests/cluster/tables runs these on every kind."""

from tests.support import BIG5, BIG5_TEXT, CUT, GBK, TEXT, write_items

COLUMNS = "id BIGINT, item STRING, dt INT"


def load(db, partitioned=("raw", "clean")):
    for table in ("raw", "clean"):
        db.create(table, COLUMNS, "PARTITIONED BY (dt)" * (table in partitioned))
    db.sql(f"INSERT INTO @raw VALUES (1, '{GBK}', 1), (2, '{BIG5}', 1), (3, '{GBK}', 2), (4, '{BIG5}', 2)")


def test_cleaned_partitions_outlive_their_input_until_they_are_pruned(db):
    load(db)
    db.clean()
    db.drop_partition("raw", "dt = 1")
    db.clean()
    assert (db.ids("clean"), db.ids("bad")) == ([1, 3], [2, 4])
    db.clean("--prune")
    assert (db.ids("clean"), db.ids("bad")) == ([3], [4])


def test_an_unpartitioned_output_does_not_lose_what_expired(db):
    load(db, partitioned=["raw"])
    db.clean()
    db.replay()
    db.drop_partition("raw", "dt = 1")
    assert "no longer has dt=1" in db.clean(expect=2).error
    assert db.sql("SELECT id, dt FROM @clean") == [(1, 1), (2, 1), (3, 2), (4, 2)]


def test_replay_stays_out_of_a_partition_that_was_reloaded_with_as_many_rows(db):
    load(db)
    db.clean()
    db.sql(f"INSERT OVERWRITE @clean PARTITION (dt = 1) VALUES (2, '{BIG5_TEXT}')")
    summary = db.replay().summary
    assert (summary["rows_clean"], summary["rows_superseded"]) == (1, 1)
    assert (db.ids("clean"), db.ids("bad")) == ([2, 3, 4], [2])
    assert "--overwrite" in db.clean(expect=2).error


def test_a_write_by_someone_else_during_a_run_is_kept(db, before_publishing):
    load(db)
    db.clean()
    before_publishing(lambda: db.sql("INSERT INTO @clean VALUES (8, 'theirs', 3)"))
    db.clean()
    before_publishing(lambda: db.sql("INSERT INTO @clean VALUES (9, 'theirs', 1)"))
    assert "changed during the run" in db.clean(expect=1).error
    assert (db.ids("clean"), db.ids("bad")) == ([1, 3, 8, 9], [2, 4])
    db.replay()
    assert (db.ids("clean"), db.ids("bad")) == ([1, 2, 3, 4, 8, 9], [])
    assert "--overwrite" in db.clean(expect=2).error


def test_partitions_that_differ_in_one_byte_stay_apart(db):
    for table in ("raw", "clean"):
        db.create(table, "id BIGINT, item STRING, city STRING", "PARTITIONED BY (city)")
    db.sql("INSERT INTO @raw VALUES (1, 'a', '%B1%B1'), (2, 'b', '%B1%A6')")
    db.clean()
    assert db.clean("--partition city=%25B1%25B1").summary["rows_in"] == 1
    assert db.sql("SELECT * FROM @clean") == [(1, "a", "%B1%B1"), (2, "b", "%B1%A6")]


def test_columns_keep_names_that_spark_or_decant_could_take_for_their_own(db, decant, tmp_path):
    names = ["_raw_record", "${spark.app.name}"]
    write_items(tmp_path / "in/a.parquet", GBK, CUT, **{name: ["a", "b"] for name in names})
    decant(f"clean --input IN --output table:{db.name}.clean --quarantine table:{db.name}.bad --columns item")
    assert db.sql("SELECT id, item, _raw_record FROM @clean") == [(1, TEXT, "a")]
    assert [db.spark.table(f"{db.name}.{table}").columns[2:4] for table in ("clean", "bad")] == [names] * 2


def test_rows_that_move_between_partitions_of_the_output_are_not_doubled(db):
    db.create("raw", "id BIGINT, item STRING, status STRING, dt INT", "PARTITIONED BY (dt)")
    db.create("clean", "id BIGINT, item STRING, dt INT, status STRING", "PARTITIONED BY (status)")
    for status in ("new", "done"):
        db.sql(f"INSERT OVERWRITE @raw PARTITION (dt = 1) VALUES (1, 'a', '{status}')")
        db.clean()
    assert db.sql("SELECT id, status FROM @clean") == [(1, "done")]
