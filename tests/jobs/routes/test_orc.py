"""ORC on the Arrow route gives what Spark would, or is left to Spark."""

import pyarrow as pa
import pytest
from pyarrow import orc
from pyspark.sql import functions as F

from decant.jobs.routes.arrow import task
from tests.support import BIG5, BIG5_TEXT, CLEAN, CUT, GBK, REPLAY, TEXT, data_files, write_items

SHARED_TYPES = [
    "true", "1Y", "2S", "3", "4L", "float('nan')", "-0.0D", "1.50BD", "cast(1.5 AS decimal(38, 18))", "X'FF00'",
    "string(X'FF')", "DATE'1582-10-15'", "DATE'9999-12-31'", "TIMESTAMP'2027-01-01 01:02:03.456789'",
    "TIMESTAMP'1950-01-01'", "array(array(1), array(), NULL)", "map(1, named_struct('at', TIMESTAMP'2027-01-01'))",
]  # fmt: skip
LEFT_TO_SPARK = [
    "TIMESTAMP'9999-12-31 23:59:59'", "array(TIMESTAMP'1500-01-01')", "TIMESTAMP'1960-01-01 00:00:00.5'",
    "map(1, DATE'1500-01-01')", "TIMESTAMP_NTZ'2027-01-01'", "array(INTERVAL '1-2' YEAR TO MONTH)",
]  # fmt: skip


def check_comes_through(decant, spark, tmp_path, expressions):
    """Return the route."""
    columns = ", ".join(f"if(id = 3, NULL, {sql}) c{number}" for number, sql in enumerate(expressions))
    values = f"VALUES (1, '{GBK}'), (2, '{CUT}'), (3, NULL) t(id, item)"
    spark.sql(f"SELECT id, item, {columns} FROM {values}").coalesce(1).write.orc(str(tmp_path / "in"))
    route = decant(CLEAN).summary["route"]
    source, clean, bad = (spark.read.orc(str(tmp_path / name)) for name in ("in", "out", "bad"))
    assert clean.schema == source.schema and clean.where("id = 1").select("item").first()[0] == TEXT
    others = [name for name in source.columns if name != "item"]
    both = clean.select(others).union(bad.select(others))
    assert (
        len(
            {
                *map(
                    str,
                    (sorted(one.select(F.hex(F.struct(others).cast("string"))).collect()) for one in (source, both)),
                )
            }
        )
        == 1
    )
    assert bad.selectExpr("abs(bigint(now()) - bigint(_quarantined_at))").first()[0] < 600
    return route


def test_the_types_that_both_know_take_the_arrow_route(decant, spark, tmp_path, in_workers):
    assert check_comes_through(decant, spark, tmp_path, SHARED_TYPES) == "arrow"


def test_more_columns_than_pyarrow_can_write_in_its_memory_are_refused(decant, tmp_path):
    (tmp_path / "in").mkdir()
    orc.write_table(pa.table({"item": [GBK], **{f"c{n}": ["x"] for n in range(500)}}), tmp_path / "in/a.orc")
    assert "this many columns" in decant(CLEAN, "--route", "arrow", expect=2).error


@pytest.mark.parametrize("sql", LEFT_TO_SPARK)
def test_what_pyarrow_would_change_is_left_to_spark(decant, spark, tmp_path, in_workers, sql):
    assert check_comes_through(decant, spark, tmp_path, [sql]) == "udf"


@pytest.mark.parametrize(
    ("moment", "route"),
    [("2027-07-01 12:00:00Z", "arrow"), ("2027-11-07 05:30:00Z", "udf"), ("2038-11-07 05:30:00Z", "udf")],
)
def test_times_in_a_zone_whose_clocks_change(decant, spark, tmp_path, moment, route):
    zones = spark._jvm.java.util.TimeZone
    before = zones.getDefault()
    zones.setDefault(zones.getTimeZone("America/New_York"))
    try:
        assert check_comes_through(decant, spark, tmp_path, [f"TIMESTAMP'{moment}'"]) == route
    finally:
        zones.setDefault(before)


def test_parquet_to_orc_and_its_replay(decant, tmp_path):
    write_items(tmp_path / "in/dt=1/a.parquet", GBK, BIG5)
    write_items(tmp_path / "in/dt=2/a.parquet", CUT)
    for command in (f"{CLEAN} --output-format orc", REPLAY):
        decant(command, "--route", "arrow")
    texts = [row["item"] for file in data_files(tmp_path / "out") for row in orc.read_table(file).to_pylist()]
    assert sorted(texts) == [BIG5_TEXT, TEXT]


def test_a_small_file_of_long_repeated_values_is_read_in_small_batches(decant, tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    with orc.ORCWriter(tmp_path / "in/a.orc", dictionary_key_size_threshold=1, compression="zstd") as writer:
        for values in [["a"] * 200_000, *[["b" * 100_000] * 300] * 10]:
            writer.write(pa.table({"item": values}))
    sizes, clean = [], task.clean_batch
    monkeypatch.setattr("decant.jobs.storage.tasks._BYTES_FOR_DRIVER", 1 << 40)
    monkeypatch.setattr(
        task, "clean_batch", lambda batch, *rest: sizes.append(batch.columns["item"].nbytes) or clean(batch, *rest)
    )
    assert decant(CLEAN).summary["rows_in"] == 203_000
    assert max(sizes) < 64 << 20
