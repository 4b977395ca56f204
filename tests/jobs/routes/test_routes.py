"""The two routes must be indistinguishable, as Spark reads their results."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F

from decant import decode
from decant.jobs.routes.arrow import route as arrow
from decant.jobs.rows import frames
from decant.jobs.storage import tasks
from decant.jobs.storage.session import session_settings
from tests.support import BIG5, CLEAN, CUT, GBK, TEXT, UTF8, data_files, dying_once, ids, rows, write, write_items

EVERY_TYPE = [
    "true", "1Y", "2S", "3", "4L", "float('nan')", "-0.0D", "1.50BD", "cast(1.5 AS decimal(15, 3))",
    "cast(1.5 AS decimal(38, 18))", "X'FF00'", "string(X'FF')", "cast('a' AS varchar(3))", "DATE'0001-01-01'",
    "TIMESTAMP'9999-12-31 23:59:59.999999'", "TIMESTAMP'1500-01-01'", "TIMESTAMP_NTZ'2027-01-01 01:02:03'",
    "INTERVAL '1-2' YEAR TO MONTH", "INTERVAL '1 02:03:04' DAY TO SECOND", "array(TIMESTAMP'2300-01-01', NULL)",
    "map(1, array(named_struct('at', TIMESTAMP'2027-01-01')))", "array(array(1), array())",
    "named_struct('text', item, 'at', TIMESTAMP'9999-01-01', 'local', TIMESTAMP_NTZ'2027-01-01')",
]  # fmt: skip
MODERN_CALENDAR = {f"spark.sql.parquet.{kind}RebaseModeInWrite": "CORRECTED" for kind in ("datetime", "int96")}


def as_spark_reads(spark, folder):
    frame = spark.read.parquet(str(folder)).drop("_run_id", "_quarantined_at")
    # Compared in the JVM, since Python's types cannot hold every value.
    return frame.schema, sorted(frame.select(F.hex(F.struct("*").cast("string"))).collect())


def results(decant, spark, tmp_path, *arguments):
    decant(CLEAN, *arguments)
    return [as_spark_reads(spark, tmp_path / name) for name in ("out", "bad")]


def write_every_type(spark, folder, expressions):
    frame = spark.createDataFrame([(1, GBK, "a"), (2, CUT, "a"), (3, None, "b")], "id long, item string, dt string")
    columns = [
        F.expr(f"if(id = 3, NULL, {sql})").alias(f"c{n}", metadata={"comment": sql})
        for n, sql in enumerate(expressions)
    ]
    with session_settings(spark, MODERN_CALENDAR):
        frame.select("*", *columns).coalesce(1).write.partitionBy("dt").parquet(str(folder))


def test_every_spark_type_comes_through_both_routes_unchanged(decant, spark, tmp_path):
    collated = ["'a' COLLATE UTF8_LCASE"] if spark.version >= "4" else []
    write_every_type(spark, tmp_path / "in", EVERY_TYPE + collated)
    nested = f"c{len(EVERY_TYPE) - 1}"
    columns = ["--columns", ",".join([f"{nested}.text", *[f"c{len(EVERY_TYPE)}"] * len(collated)])]
    by_udf = results(decant, spark, tmp_path, *columns, "--route", "udf")
    assert results(decant, spark, tmp_path, *columns, "--route", "arrow") == by_udf

    source, clean = (spark.read.parquet(str(tmp_path / name)).where("id != 2") for name in ("in", "out"))
    assert clean.schema == source.schema
    others = F.hex(
        F.struct(*(name for name in source.columns if name not in ("item", nested)), f"{nested}.at").cast("string")
    )
    assert sorted(clean.select(others).collect()) == sorted(source.select(others).collect())


@pytest.mark.parametrize(
    "sql",
    [
        "parse_json('{\"a\": 1}')",
        "TIME'01:02:03'",
        "NULL",
        "st_geomfromwkb(X'0101000000000000000000F03F0000000000000040')",
    ],
)
def test_newer_types_come_through(decant, spark, tmp_path, sql):
    try:
        write_every_type(spark, tmp_path / "in", [sql])
    except Exception:
        pytest.skip("this Spark cannot store the type")
    decant(CLEAN)
    source, clean = (spark.read.parquet(str(tmp_path / name)).where("id = 1").select("c0") for name in ("in", "out"))
    assert (clean.schema, repr(clean.collect())) == (source.schema, repr(source.collect()))


def test_files_from_other_writers(decant, spark, tmp_path):
    values = [GBK, CUT, None]
    write(
        tmp_path / "in/a.parquet",
        item=pa.array(values).dictionary_encode(),
        large=pa.array(values, pa.large_string()),
        lists=pa.array([values[:1], [], None], pa.large_list(pa.large_string())),
        category=pa.array(["a", "b", "a"]).dictionary_encode(),
        unsigned=pa.array([2**64 - 1, 0, None], pa.uint64()),
        millis=pa.array([dt.datetime(2027, 1, 1)] * 3, pa.timestamp("ms", "Asia/Shanghai")),
        naive=pa.array([dt.datetime(1000, 1, 1)] * 3, pa.timestamp("us")),
        price=[Decimal("1.10")] * 3,
        view=pa.array(values, pa.string_view() if int(pa.__version__.split(".")[0]) > 20 else pa.string()),
        fixed=pa.array([b"ab"] * 3, pa.binary(2)),
    )
    columns = ["--columns", "large,lists,fixed"]
    by_udf = results(decant, spark, tmp_path, *columns, "--route", "udf")
    assert results(decant, spark, tmp_path, *columns, "--route", "arrow") == by_udf


def test_the_legacy_calendar_is_kept(decant, spark, tmp_path, route):
    with session_settings(spark, {"spark.sql.parquet.int96RebaseModeInWrite": "LEGACY"}):
        spark.sql(f"SELECT '{GBK}' item, TIMESTAMP'1000-01-01' at").write.parquet(str(tmp_path / "in"))
    decant(CLEAN, "--route", route)
    stored = [pq.read_table(data_files(tmp_path / name)[0], coerce_int96_timestamp_unit="us") for name in ("in", "out")]
    assert stored[0]["at"] == stored[1]["at"]
    assert spark.read.parquet(str(tmp_path / "out")).selectExpr("string(at)").first()[0] == "1000-01-01 00:00:00"


def test_large_files_are_split_and_small_ones_joined(decant, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "_SMALLEST_TASK_BYTES", 1)
    (tmp_path / "in").mkdir()
    table = pa.table({"id": range(90_000), "item": [GBK] * 89_000 + [CUT] * 1000})
    pq.write_table(table, tmp_path / "in/large.parquet", row_group_size=10_000)
    decant(CLEAN)
    assert (len(data_files(tmp_path / "out")), ids(tmp_path / "out")) == (2, list(range(89_000)))

    (tmp_path / "in/large.parquet").unlink()
    for number in range(40):
        write_items(tmp_path / f"in/{number}.parquet", GBK, CUT, first_id=2 * number)
    decant(CLEAN)
    assert len(data_files(tmp_path / "out")) == 2
    assert [row["_source_file"].rpartition("/")[2] for row in rows(tmp_path / "bad")] == [
        f"{n}.parquet" for n in range(40)
    ]


def test_a_killed_worker_changes_nothing(decant, spark, tmp_path, monkeypatch, route, in_workers):
    write_items(tmp_path / "in/a.parquet", GBK, CUT, "x")
    undisturbed, marker, cleaner = (
        results(decant, spark, tmp_path, "--route", "udf"),
        tmp_path / "died",
        frames._batch_cleaner,
    )
    monkeypatch.setattr(arrow, "convert", dying_once(arrow.convert, marker))
    monkeypatch.setattr(frames, "_batch_cleaner", lambda *arguments: dying_once(cleaner(*arguments), marker))
    summary = decant(CLEAN, "--route", route).summary
    assert marker.exists()
    assert [as_spark_reads(spark, tmp_path / name) for name in ("out", "bad")] == undisturbed
    assert (summary["rows_in"], summary["columns"]["item"]["charsets"]) == (3, {"gbk": 1})


def test_rows_that_go_missing_stop_the_run(decant, tmp_path, monkeypatch):
    stage = arrow.stage

    def lossy(*arguments):
        staged = stage(*arguments)
        staged.clean.rows -= 1
        return staged

    monkeypatch.setattr(arrow, "stage", lossy)
    write_items(tmp_path / "in/a.parquet", GBK, GBK)
    assert "Nothing was published" in decant(CLEAN, expect=1).error
    assert not (tmp_path / "out").exists()


PIECES = [GBK, UTF8, CUT, BIG5, TEXT, "%", "%25", "+", " ", "\\xE4", "\0", "a", "/", "%EF%BB%BF", ":", "\ufffd"]
VALUES = st.lists(st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=2), max_size=4).map(
    b"".join
)


@settings(derandomize=True, deadline=None, max_examples=2, suppress_health_check=list(HealthCheck))
@given(values=st.lists(VALUES, min_size=300, max_size=300), files=st.integers(1, 3))
def test_every_row_is_in_one_output_with_the_decoders_own_result(decant, tmp_path, route, values, files):
    """The promises about values, for a whole run: the result is that of `decode`, whatever the file, batch or route."""
    for old in data_files(tmp_path / "in"):
        old.unlink()
    table = pa.table({"id": range(len(values)), "item": pa.array(values, pa.binary()), "other": values})
    for number in range(files):
        write(tmp_path / f"in/{number}.parquet", table.take(list(range(number, len(values), files))))
    decant(CLEAN, "--route", route, "--max-quarantined", "100%")
    texts = [decode(value).text for value in values]
    expected = [
        (id, value if text is None else text, value) for id, (value, text) in enumerate(zip(values, texts, strict=True))
    ]
    found = [(row["id"], row["item"], row["other"]) for name in ("out", "bad") for row in rows(tmp_path / name)]
    assert sorted(found) == expected
    assert ids(tmp_path / "bad") == [id for id, text in enumerate(texts) if text is None]


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_a_filter_finds_nan(decant, spark, tmp_path, file_format):
    amounts = [1.0, float("nan"), 2.0]
    write(tmp_path / "in/a.parquet", item=[GBK] * 3, amount=amounts, inner=[{"amount": one} for one in amounts])
    decant(CLEAN, "--route", "arrow", "--output-format", file_format)
    clean = spark.read.format(file_format).load(str(tmp_path / "out"))
    assert [clean.where(f"{name} > 5").count() for name in ("amount", "inner.amount")] == [1, 1]
