import json

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality

from tests.support import (
    BIG5,
    CLEAN,
    CUT,
    GBK,
    SHARED,
    TEXT,
    UTF8,
    data_files,
    items,
    leftovers,
    rows,
    write,
    write_items,
)


def test_rows_are_decoded_or_quarantined_and_counted(decant, spark, tmp_path, route):
    write_items(tmp_path / "in/a b.parquet", GBK, UTF8, "C++", None, "", CUT, "a%20b+c", "a%2C+b")
    result = decant(CLEAN, "--route", route)

    expected = [(1, TEXT), (2, TEXT), (3, "C++"), (4, None), (5, ""), (7, "a b+c"), (8, "a, b")]
    clean = spark.read.parquet(str(tmp_path / "out"))
    assert_df_equality(clean, spark.createDataFrame(expected, "id long, item string"), ignore_row_order=True)
    (rejected,) = rows(tmp_path / "bad")
    assert list(rejected) == ["id", "item", "_errors", "_run_id", "_source_file", "_quarantined_at"]
    assert (rejected["id"], rejected["item"]) == (6, CUT.encode())
    assert [(error["column"], error["reason"]) for error in rejected["_errors"]] == [("item", "truncated")]
    assert rejected["_run_id"] == result.summary["run_id"]
    assert rejected["_source_file"] == (tmp_path / "in/a b.parquet").as_uri()
    assert rejected["_quarantined_at"].isoformat() == result.summary["started_at"]

    counts = result.summary["columns"]["item"]
    assert [result.summary[key] for key in ("rows_in", "rows_clean", "rows_quarantined", "route")] == [8, 7, 1, route]
    assert (counts["null"], counts["plain"], counts["reasons"]) == (1, 2, {"truncated": 1})
    assert counts["charsets"] == {"utf-8": 3, "gbk": 1}
    assert counts["guesses"]["plus_as_space"] == 1
    assert "8 rows: 7 clean, 1 quarantined" in result.out
    assert not leftovers(tmp_path)


def test_raw_bytes_are_probed_in_string_and_binary_columns(decant, tmp_path, route):
    raw = pa.array([TEXT.encode("gbk"), TEXT.encode(), b"\xff\xff\xff", b"a\0b"])
    write(tmp_path / "in/a.parquet", id=range(4), item=raw.view(pa.string()), blob=raw)
    decant(CLEAN, "--columns", "blob", "--route", route)
    assert rows(tmp_path / "out") == [{"id": id, "item": TEXT, "blob": TEXT} for id in (0, 1)]
    assert items(tmp_path / "bad") == [b"\xff\xff\xff", b"a\0b"]
    assert [len(row["_errors"]) for row in rows(tmp_path / "bad")] == [2, 2]


def test_text_inside_structs_arrays_and_maps(decant, tmp_path, route):
    write(
        tmp_path / "in/a.parquet",
        id=[1, 2, 3, 4],
        item=[{"name": GBK, "code": GBK}, None, {"name": None, "code": "x"}, {"name": "a", "code": "b"}],
        tags=[[[UTF8, None], None, []], None, [], [["a"], None, [GBK, CUT]]],
        attrs=pa.array([[(GBK, GBK), ("b", None)], None, [], [("k", GBK)]], pa.map_(pa.string(), pa.string())),
        lines=[[{"sku": GBK, "n": 1}, None], None, [], []],
    )
    decant(CLEAN.replace("item", "item.NAME,tags,attrs,lines.sku"), "--route", route)
    first, nulls, empty = rows(tmp_path / "out")
    assert first["item"] == {"name": TEXT, "code": GBK}
    assert first["tags"] == [[TEXT, None], None, []]
    assert first["attrs"] == [(GBK, TEXT), ("b", None)]
    assert first["lines"] == [{"sku": TEXT, "n": 1}, None]
    assert nulls == {"id": 2, "item": None, "tags": None, "attrs": None, "lines": None}
    assert empty == {"id": 3, "item": {"name": None, "code": "x"}, "tags": [], "attrs": [], "lines": []}
    (rejected,) = rows(tmp_path / "bad")
    assert rejected["tags"] == [[b"a"], None, [GBK.encode(), CUT.encode()]]
    assert rejected["attrs"] == [("k", GBK.encode())]
    assert [error["column"] for error in rejected["_errors"]] == ["tags"]


def test_a_column_can_keep_or_null_what_it_cannot_decode(decant, tmp_path, route):
    referrers = pa.array([CUT.encode(), b"\xff\xff\xff", GBK.encode()]).view(pa.string())
    write(tmp_path / "in/a.parquet", id=[1, 2, 3], item=[GBK, "x", "y"], referrer=referrers, note=[CUT, "", GBK])
    choices = ["--columns", "referrer,note", "--on-undecodable", "referrer=keep", "--on-undecodable", "note=null"]
    summary = decant(CLEAN, *choices, "--keep-original", "--route", route).summary
    clean = rows(tmp_path / "out")
    assert list(clean[0]) == ["id", "item", "item_original", "referrer", "referrer_original", "note", "note_original"]
    assert [row["referrer"] for row in clean] == [CUT, r"\xff\xff\xff", TEXT]
    assert [row["note"] for row in clean] == [None, "", TEXT]
    assert [row["item_original"] for row in clean] == [GBK.encode(), b"x", b"y"]
    assert (summary["columns"]["referrer"]["kept"], summary["columns"]["note"]["nulled"]) == (2, 1)
    assert summary["rows_quarantined"] == 0


def test_partition_folders_keep_their_spelling(decant, tmp_path, route):
    folders = ["dt=007/at=10%3A00", "dt=007/at=%E4%B8%AD", "dt=a b/at=x[1]", "dt=__HIVE_DEFAULT_PARTITION__/at=01"]
    for folder in folders:
        write_items(tmp_path / "in" / folder / "part-0", GBK, CUT)
    (tmp_path / "in" / folders[0] / "empty").touch()
    decant(CLEAN, "--route", route)
    for name in ("out", "bad"):
        assert {str(path.parent.relative_to(tmp_path / name)) for path in data_files(tmp_path / name)} == set(folders)
    assert {row["_source_file"] for row in rows(tmp_path / "bad")} == {
        (tmp_path / "in" / folder / "part-0").as_uri().replace("%3D", "=") for folder in folders
    }


@pytest.mark.parametrize("values", [[], [GBK], [CUT]], ids=["no rows", "none rejected", "all rejected"])
def test_both_outputs_are_readable_when_empty(decant, spark, tmp_path, route, values):
    write_items(tmp_path / "in/dt=__HIVE_DEFAULT_PARTITION__/a.parquet", *values)
    decant(CLEAN, "--route", route, "--max-quarantined", "100%")
    for name, count in (("out", values.count(GBK)), ("bad", values.count(CUT))):
        frame = spark.read.parquet(str(tmp_path / name))
        assert (frame.count(), frame.columns[:2], frame.columns[-1]) == (count, ["id", "item"], "dt")
        assert duckdb.sql(f"SELECT count(*) FROM '{tmp_path / name}/**/*.parquet'").fetchall() == [(count,)]


def test_a_column_that_only_some_files_have_is_kept(decant, tmp_path, route):
    write(tmp_path / "in/a.parquet", id=[1], item=[GBK])
    write(tmp_path / "in/b.parquet", id=[2], item=[GBK], late=[True])
    decant(CLEAN, "--route", route)
    assert [row["late"] for row in rows(tmp_path / "out")] == [None, True]


def test_awkward_column_names(decant, tmp_path, route):
    write(tmp_path / "in/a.parquet", **{"id": [1, 2], "a.b": [GBK, CUT], "商 `品`": [GBK, GBK], "_metadata": [1, 2]})
    decant(CLEAN.replace("item", "A.B"), "--columns", "商 `品`", "--route", route)
    assert rows(tmp_path / "out") == [{"id": 1, "a.b": TEXT, "商 `品`": TEXT, "_metadata": 1}]
    assert rows(tmp_path / "bad")[0]["a.b"] == CUT.encode()


def test_orc_stays_orc(decant, spark, tmp_path):
    spark.createDataFrame([(1, GBK), (2, BIG5)], "id long, item string").write.orc(str(tmp_path / "in"))
    decant(CLEAN)
    assert [row.item for row in spark.read.orc(str(tmp_path / "out")).collect()] == [TEXT]
    assert [row.item for row in spark.read.orc(str(tmp_path / "bad")).collect()] == [BIG5.encode()]


def test_the_record_says_how_the_quarantine_was_made(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    summary = decant(CLEAN, "--plus", "keep").summary
    record = json.loads((tmp_path / f"bad/.decant/runs/{summary['run_id']}.json").read_text())
    assert (record["format_version"], summary["format_version"]) == (2, 1)
    assert record["decant_version"] == summary["decant_version"]
    assert record["decoding"]["columns"][0]["options"] == summary["columns"]["item"]["options"]
    assert summary["columns"]["item"]["options"]["plus"] == "keep"


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared cases")
def test_the_real_cases_add_up_and_open_elsewhere(decant, tmp_path):
    cases = SHARED / "cases/real.parquet"
    command = "clean --output OUT --quarantine BAD --columns value --route udf --max-quarantined 100%"
    summary = decant(command, "--input", cases).summary
    assert summary["rows_clean"] + summary["rows_quarantined"] == summary["rows_in"] == pq.read_metadata(cases).num_rows
    for name, count in (("out", summary["rows_clean"]), ("bad", summary["rows_quarantined"])):
        assert len(pd.read_parquet(tmp_path / name)) == count > 0
        assert len(duckdb.sql(f"SELECT value FROM '{tmp_path / name}/*.parquet'").fetchall()) == count


def test_a_column_of_only_none_has_no_type(decant, tmp_path):
    write(tmp_path / "in/dt=1/a.parquet", id=[1], item=pa.nulls(1), note=["x"])
    write(tmp_path / "in/dt=2/a.parquet", id=[2], item=[GBK], note=pa.nulls(1))
    expected = [{"id": 1, "item": None, "note": "x"}, {"id": 2, "item": TEXT, "note": None}]
    for scope in ([], ["--partition", "dt=1"]):
        decant(CLEAN, *scope)
        assert rows(tmp_path / "out") == expected


def test_files_from_pandas_open_in_pandas_again(decant, tmp_path):
    (tmp_path / "in").mkdir()
    for start in (0, 100):
        frame = pd.DataFrame({"item": GBK, "kind": pd.Categorical(map(str, range(start, start + 100)))})
        frame.set_index(pd.RangeIndex(start + 7, start + 107)).to_parquet(tmp_path / f"in/{start}.csv.parquet")
    assert decant(CLEAN).summary["route"] == "arrow"
    assert list(pd.read_parquet(tmp_path / "out").kind) == list(map(str, range(200)))
