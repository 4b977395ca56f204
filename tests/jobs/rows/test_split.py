import pytest
from chispa import assert_df_equality
from pyspark.sql import types as T

from decant import split
from tests.support import BIG5, BIG5_TEXT, CUT, GBK, TEXT, ids, items, write_items


def test_each_row_goes_to_one_side(spark):
    df = spark.createDataFrame([(1, GBK), (2, CUT)], "id long, item string")
    clean, quarantine = split(df, columns=["item"])
    assert_df_equality(clean, spark.createDataFrame([(1, TEXT)], df.schema))
    (row,) = quarantine.collect()
    assert (row.id, row.item, row._errors[0].reason, row._source_file) == (2, CUT.encode(), "truncated", None)


def test_options_for_all_columns_and_for_one(spark):
    df = spark.createDataFrame([(BIG5, CUT)], "item string, referrer string")
    clean, _ = split(df, {"item": {}, "referrer": {"on_undecodable": "null"}}, charsets=["utf-8", "big5"])
    assert_df_equality(clean, spark.createDataFrame([(BIG5_TEXT, None)], df.schema))


def test_metadata_and_nullability_of_other_columns_survive(spark):
    payload = T.StructType().add("item", "string", metadata={"comment": "inner"}).add("n", "long", metadata={"a": 1})
    schema = T.StructType().add("id", "long", False).add("payload", payload, metadata={"comment": "outer"})
    clean, _ = split(spark.createDataFrame([(1, (GBK, 2))], schema), ["payload.item"])
    assert_df_equality(clean, spark.createDataFrame([(1, (TEXT, 2))], schema))
    assert clean.schema == schema


def test_a_filter_does_not_decode_twice(spark):
    clean, _ = split(spark.createDataFrame([(GBK,)], "item string"), ["item"])
    assert clean.where("item > ''")._jdf.queryExecution().executedPlan().toString().count("ArrowEvalPython") == 1


def test_a_wrong_name_fails_before_any_job(spark):
    df = spark.createDataFrame([], "item string")
    with pytest.raises(ValueError, match="Did you mean 'item'"):
        split(df, ["itme"])
    with pytest.raises(ValueError, match="Did you mean 'keep_original'"):
        split(df, ["item"], keep_originals=True)


def test_structured_streaming(spark, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    stream = spark.readStream.schema("id long, item string").parquet(str(tmp_path / "in"))
    for name, side in zip(("out", "bad"), split(stream, ["item"]), strict=True):
        writer = side.writeStream.option("checkpointLocation", str(tmp_path / f"{name}-checkpoint"))
        writer.trigger(availableNow=True).start(str(tmp_path / name)).awaitTermination()
    assert (items(tmp_path / "out"), ids(tmp_path / "bad")) == ([TEXT], [2])
