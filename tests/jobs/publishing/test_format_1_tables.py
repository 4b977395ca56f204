"""Tables that the first release wrote still rerun and replay. It left no mark in them, so plain inserts stand in."""

import pytest

from tests.format_1.stored import unpack


def restore(db, root, scenario):
    unpack(scenario, root, db.name)
    for table in ("clean", "bad"):
        rows = db.spark.read.parquet(str(root / "db" / table))
        rows = rows.withColumn("dt", rows["dt"].cast("string"))
        db.create(table, ", ".join(f"{name} {kind}" for name, kind in rows.dtypes), "PARTITIONED BY (dt)")
        rows.write.insertInto(f"{db.name}.{table}")
    return f"--staging {root}/state"


def test_a_replay_and_a_rerun_of_first_release_tables(db, tmp_path):
    staging = restore(db, tmp_path, "tables")
    db.sql("INSERT OVERWRITE @clean PARTITION (dt = '2') VALUES (20, 'a'), (21, 'b'), (22, 'c')")
    db.replay(staging)
    assert (db.ids("clean"), db.ids("bad")) == ([10, 11, 20, 21, 22], [12, 21, 22])
    db.clean(f"--input IN --partition dt=1 {staging}")
    assert (db.ids("clean"), db.ids("bad")) == ([10, 20, 21, 22], [11, 12, 21, 22])


@pytest.mark.parametrize("scenario", ["tables_killed", "table_replay_killed"])
def test_an_interrupted_publish_to_first_release_tables_is_finished(db, tmp_path, scenario):
    staging = restore(db, tmp_path, scenario)
    assert db.replay(staging).summary["rows_clean"] == 0
    assert (db.ids("clean"), db.ids("bad")) == ([10, 11, 20, 21], [12, 22])
    db.clean(f"--input IN {staging}")
    assert (db.ids("clean"), db.ids("bad")) == ([10, 20], [11, 12, 21, 22])
