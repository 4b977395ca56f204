"""Other columns come through unchanged for every reader, down to how the file stores them."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from tests.support import (
    BIG5,
    CLEAN,
    CUT,
    GBK,
    IN_PLACE,
    REPLAY_IN_PLACE,
    TEXT,
    contents,
    data_files,
    rows,
    write,
    write_items,
)

NANOSECONDS = 1_798_761_600_123_456_789


def stored(path):
    """Each column's physical and logical type, as DuckDB sees them, and its type in Arrow."""
    query = f"SELECT name, type, converted_type, logical_type FROM parquet_schema('{path}') WHERE type IS NOT NULL"
    leaves = [leaf for leaf in duckdb.sql(query).fetchall() if leaf[0] != "item"]
    return leaves, {field.name: str(field.type) for field in pq.read_schema(path) if field.name != "item"}


def assert_unchanged_in_place(decant, tmp_path, route):
    """The input has the items GBK and BIG5, so each row takes one of the two ways."""
    before, values = stored(tmp_path / "in/a.parquet"), pq.read_table(tmp_path / "in/a.parquet").drop(["item"])
    decant(IN_PLACE, "--route", route)
    decant(REPLAY_IN_PLACE, "--route", route)
    files = data_files(tmp_path / "in")
    assert [stored(path) for path in files] == [before] * 2
    assert pa.concat_tables(pq.read_table(path).drop(["item"]).cast(values.schema) for path in files) == values


def test_types_that_spark_would_change(decant, tmp_path, route):
    write(
        tmp_path / "in/a.parquet",
        item=[GBK, BIG5],
        nanos=pa.array([NANOSECONDS, -1], pa.timestamp("ns")),
        zoned=pa.array([1, 2], pa.timestamp("ms", "Asia/Shanghai")),
        took=pa.array([1, 2], pa.duration("s")),
        clock=pa.array([1, 2], pa.time32("ms")),
        byte=pa.array([255, 0], pa.uint8()),
        word=pa.array([2**32 - 1, 1], pa.uint32()),
        big=pa.array([2**64 - 1, 1], pa.uint64()),
        price=[Decimal("1.10"), Decimal("-2.00")],
        inner=pa.array([{"at": NANOSECONDS}, None], pa.struct([("at", pa.timestamp("ns", "UTC"))])),
        nothing=pa.nulls(2),
    )
    assert_unchanged_in_place(decant, tmp_path, route)


def test_int96_stays_int96(decant, tmp_path, route):
    (tmp_path / "in").mkdir()
    table = pa.table({"item": [GBK, BIG5], "at": [dt.datetime(2027, 1, 1, 1, 2, 3, 4), dt.datetime(1969, 1, 1)]})
    pq.write_table(table, tmp_path / "in/a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert_unchanged_in_place(decant, tmp_path, route)


def test_enum_and_integer_decimals_from_another_writer(decant, spark, tmp_path, route):
    jvm, columns = (
        spark._jvm,
        "optional binary item (STRING); optional binary kind (ENUM); optional int64 price (DECIMAL(12,2));",
    )
    schema = jvm.org.apache.parquet.schema.MessageTypeParser.parseMessageType(f"message m {{ {columns} }}")
    path = jvm.org.apache.hadoop.fs.Path(str(tmp_path / "in/a.parquet"))
    writer = jvm.org.apache.parquet.hadoop.example.ExampleParquetWriter.builder(path).withType(schema).build()
    for item in (GBK, BIG5):
        row = jvm.org.apache.parquet.example.data.simple.SimpleGroup(schema)
        writer.write(row.append("item", item).append("kind", "RED").append("price", 2**32))
    writer.close()
    assert_unchanged_in_place(decant, tmp_path, route)


@pytest.mark.parametrize(
    ("column", "options"),
    [
        (pa.array([NANOSECONDS] * 2, pa.timestamp("ns")), {"use_deprecated_int96_timestamps": True}),
        (pa.array([b"ab", b"cd"], pa.binary(2)), {}),
    ],
    ids=["nanoseconds in INT96", "fixed binary"],
)
def test_what_spark_cannot_keep_is_refused_and_the_arrow_route_keeps_it(decant, tmp_path, column, options):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"item": [GBK, BIG5], "other": column}), tmp_path / "in/a.parquet", **options)
    assert "Column 'other' of" in decant(IN_PLACE, "--route", "udf", expect=2).error
    assert_unchanged_in_place(decant, tmp_path, "auto")


def test_a_conversion_that_would_lose_something_is_refused(decant, tmp_path):
    write(tmp_path / "in/a.parquet", item=[GBK], took=pa.array([1], pa.duration("s")))
    assert "'took' of" in decant(CLEAN, "--output-format", "orc", expect=2).error
    write(tmp_path / "in/a.parquet", item=[GBK], at=pa.array([NANOSECONDS], pa.timestamp("ns")))
    assert "has nanoseconds" in decant(CLEAN, "--output-format", "orc", expect=2).error


def test_nanoseconds_in_orc_are_not_cut_off(decant, tmp_path):
    (tmp_path / "in").mkdir()
    for nanoseconds, code in ((NANOSECONDS, 2), (NANOSECONDS - 789, 0)):
        table = pa.table({"item": [GBK], "at": pa.array([nanoseconds], pa.timestamp("ns"))})
        orc.write_table(table, tmp_path / "in/a.orc")
        decant(IN_PLACE, expect=code)
        assert orc.read_table(data_files(tmp_path / "in")[0])["at"] == table["at"]


def test_columns_keep_names_that_spark_or_decant_could_take_for_their_own(decant, tmp_path, route):
    others = {"_raw_record": ["a", "b"], "${spark.app.name}": ["c", "d"]}
    write_items(tmp_path / "in/a.parquet", GBK, BIG5, **others)
    decant(IN_PLACE, "--route", route)
    decant(REPLAY_IN_PLACE, "--route", route)
    assert {name: [row[name] for row in rows(tmp_path / "in")] for name in others} == others


def test_a_field_of_a_raw_log_keeps_a_name_that_spark_would_substitute(decant, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text(f'item,${{spark.app.name}}\n"{GBK}",1\n')
    decant(CLEAN, "--schema", "`${spark.app.name}` INT")
    assert rows(tmp_path / "out") == [{"item": TEXT, "${spark.app.name}": 1}]


def test_odd_partition_folders(decant, tmp_path, route):
    folders = ["a.b=1/p=", "a.b=1/p=x", "a.b=2/p=1=2"]
    for number, folder in enumerate(folders):
        write_items(tmp_path / "in" / folder / "a.parquet", GBK, CUT, first_id=10 * number)
    decant(CLEAN, "--route", route)
    decant(CLEAN, "--route", route, "--partition", "a.b=1", "--partition", "p=")
    for name in ("out", "bad"):
        assert [folder for folder, *_ in contents(tmp_path / name)] == folders


def test_columns_whose_type_grew(decant, spark, tmp_path, route):
    old = {
        "id": pa.array([1, 2], pa.int32()),
        "item": [GBK, CUT],
        "note": ["a", "b"],
        "share": pa.array([0.5, 1], pa.float32()),
    }
    write(tmp_path / "in/a.parquet", **old, tags=pa.array([[], None], pa.list_(pa.null())), place=pa.nulls(2))
    write(
        tmp_path / "in/b.parquet",
        id=[2**40],
        item=[GBK.encode()],
        note=[b"\xff"],
        share=[0.1],
        tags=[[GBK]],
        place=[{"x": 1}],
    )
    decant(CLEAN, "--route", route, "--columns", "tags")
    assert sorted(map(tuple, spark.read.parquet(str(tmp_path / "out")).collect())) == [
        (1, TEXT, b"a", 0.5, [], None),
        (2**40, TEXT, b"\xff", 0.1, [TEXT], (1,)),
    ]
    assert len({str(pq.read_schema(path).types) for path in data_files(tmp_path / "out")}) == 1


def test_orc_columns_whose_type_grew(decant, spark, tmp_path):
    (tmp_path / "in").mkdir()
    orc.write_table(pa.table({"id": pa.array([1], pa.int32()), "item": [GBK]}), tmp_path / "in/a.orc")
    orc.write_table(pa.table({"id": [2**40], "item": [GBK.encode()]}), tmp_path / "in/b.orc")
    decant(CLEAN)
    assert sorted(map(tuple, spark.read.orc(str(tmp_path / "out")).collect())) == [(1, TEXT), (2**40, TEXT)]


def test_lists_and_structs_of_only_nulls(decant, tmp_path, route):
    nested = {"tags": [[], [None]], "place": [{"name": None}, None]}
    write(
        tmp_path / "in/a.parquet",
        id=[1, 2],
        item=[GBK, GBK],
        **nested,
        other_tags=nested["tags"],
        words=pa.array(nested["tags"], pa.list_(pa.string())),
    )
    decant(CLEAN, "--route", route, "--columns", "tags,place,words")
    assert {name: [row[name] for row in rows(tmp_path / "out")] for name in nested} == nested
    assert pq.read_schema(data_files(tmp_path / "out")[0]).field("other_tags").type == pa.list_(pa.null())


def test_a_frame_from_pandas(decant, tmp_path, route):
    sizes = pd.Categorical(["S", "L", None, "S"] * 50, categories=["S", "M", "L"], ordered=True)
    frame = pd.DataFrame(
        {"item": pd.Categorical([GBK, "x", None, CUT] * 50), "size": sizes, "none": pd.Categorical([None] * 200, ["a"])}
    )
    frame["at"] = pd.Series([NANOSECONDS] * 200).astype("datetime64[ns]")
    (tmp_path / "in").mkdir()
    for name in "ab":
        frame.to_parquet(tmp_path / f"in/{name}.parquet", row_group_size=70)
    decant(CLEAN, "--route", route, "--keep-original", "--max-quarantined", "25%")
    clean = pd.read_parquet(tmp_path / "out")
    assert (clean["item"].value_counts().to_dict(), set(clean["at"])) == ({TEXT: 100, "x": 100}, set(frame["at"]))
    assert clean["size"].dropna().astype(str).value_counts().to_dict() == {"S": 100, "L": 100}
    if route == "arrow":
        assert clean["size"].dtype == sizes.dtype


def worker_peaks(spark):
    """The most memory that each of Spark's Python workers has used, in bytes."""
    jvm = spark._jvm.java.lang.ProcessHandle.current().pid()

    def children(pid):
        return [
            int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()
        ]

    statuses = [Path(f"/proc/{worker}/status").read_text() for daemon in children(jvm) for worker in children(daemon)]
    return [int(status.split("VmHWM:")[1].split()[0]) * 1024 for status in statuses if "VmHWM" in status]


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux")
def test_a_tiny_file_that_holds_a_gigabyte_stays_out_of_memory(decant, spark, tmp_path, route):
    item = pa.DictionaryArray.from_arrays(pa.array([0] * 10_000 + [1] * 20_000, pa.int32()), [GBK, "x" * 50_000])
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"item": item}), tmp_path / "in/a.parquet", store_schema=False)
    assert decant(CLEAN, "--route", route).summary["rows_clean"] == 30_000
    assert 0 < max(worker_peaks(spark)) < 2**30


def test_an_orc_column_keeps_a_name_that_spark_would_substitute(decant, tmp_path):
    (tmp_path / "in").mkdir()
    table = pa.table({"item": ["a"], "${spark.app.name}": [1], "inner": [{"${user.name}": 2}]})
    orc.write_table(table, tmp_path / "in/a.orc")
    decant(IN_PLACE)
    assert orc.read_table(data_files(tmp_path / "in")[0]) == table
