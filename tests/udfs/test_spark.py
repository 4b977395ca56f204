import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F

from decant import decode, decode_udf, register
from decant.jobs.storage.session import session_settings
from tests.support import GBK, TEXT

RULES = [
    json.loads(line)
    for path in sorted(Path(__file__).parent.glob("*.jsonl"))
    for line in path.read_text(encoding="utf-8").splitlines()
]


def test_the_rule_cases_through_the_udf(spark):
    by_options = defaultdict(list)
    for index, case in enumerate(RULES):
        by_options[json.dumps(case.get("options", {}))].append(index)
    frame = spark.createDataFrame([(case["value"],) for case in RULES], "value string").coalesce(1)
    results = frame.select(*(decode_udf(**json.loads(options))("value") for options in by_options)).collect()
    for column, indices in enumerate(by_options.values()):
        for index in indices:
            case, result = RULES[index], results[index][column]
            assert result.text == case["expected"], case
            assert result.text is not None or result.reason == case.get("reason", result.reason), case


def test_strings_of_invalid_utf8_and_binary_columns(spark):
    frame = spark.createDataFrame([(TEXT.encode("gbk"),), ("图片".encode("gbk"),), (None,)], "raw binary")
    rows = frame.select(decode_udf()("raw").text, decode_udf()(F.col("raw").cast("string")).text).collect()
    # A string of valid UTF-8 is plain by definition; the same bytes have no charset yet.
    assert [tuple(row) for row in rows] == [(TEXT, TEXT), ("图片", "ͼƬ"), (None, None)]


def test_the_udf_can_be_registered_for_sql(spark):
    spark.udf.register("decant", decode_udf())
    assert tuple(spark.sql(f"SELECT decant('{GBK}')").first()[0]) == (TEXT, "gbk", None)


def test_a_number_column_is_refused(spark):
    with pytest.raises(Exception, match="Only strings and binary"):
        spark.range(1).coalesce(1).select(decode_udf()("id")).collect()


@pytest.fixture
def sql(spark):
    register(spark)
    return lambda query: [tuple(row) for row in spark.sql(query).collect()]


def test_the_sql_functions_on_strings_invalid_utf8_and_binary(spark, sql):
    values = [GBK.encode(), TEXT.encode("gbk"), "图片".encode("gbk"), b"\xff", b"C++", b"", None] * 3
    spark.createDataFrame([(value,) for value in values], "raw binary").coalesce(1).createOrReplaceTempView("raws")
    as_strings = [value and value.decode(errors="surrogateescape") for value in values]
    with session_settings(spark, {"spark.sql.execution.arrow.maxRecordsPerBatch": "4"}, force=True):
        for column, inputs in {"raw": values, "string(raw)": as_strings}.items():
            rows = sql(f"SELECT decant_text({column}), decant_decode({column}) FROM raws")
            assert rows == [(decode(value).text, decode(value)) for value in inputs]


def test_the_sql_functions_on_literals(sql):
    assert sql("SELECT decant_text(NULL), decant_decode(NULL)") == [(None, (None, None, None))]
    assert sql(f"SELECT decant_text(decant_text(CAST('{GBK}' AS VARCHAR(30))))") == [(TEXT,)]


def test_the_sql_functions_in_filters_groups_and_joins(sql):
    logs = f"VALUES ('{GBK}'), ('{TEXT}'), ('%FF%FF%FF') AS logs(item)"
    grouped = f"SELECT decant_text(item), count(*) FROM {logs} WHERE decant_decode(item).reason IS NULL GROUP BY 1"
    assert sql(grouped) == [(TEXT, 2)]
    joined = f"{logs} JOIN VALUES ('{TEXT}') AS items(name) ON decant_text(item) = name"
    assert sql(f"SELECT count(*), count(DISTINCT decant_text(item)) FROM {joined}") == [(2, 1)]


def test_registering_again_replaces_the_options(spark, sql):
    register(spark, charsets=["utf-8", "big5"])
    with pytest.raises(ValueError, match="charsets"):
        register(spark, charset=["gbk"])
    assert sql("SELECT decant_text('%BBO%C6W%A4j%BE%C7')") == [("臺灣大學",)]


@pytest.mark.parametrize("value", ["1", "named_struct('item', 'x')"])
def test_the_sql_functions_refuse_other_types(sql, value):
    with pytest.raises(Exception, match="Only strings and binary"):
        sql(f"SELECT decant_text({value})")


def test_other_pandas_udfs_still_get_pandas_beside_the_sql_functions(spark, sql):
    def shout(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        return (values.str.upper() for values in batches)

    spark.udf.register("shout", F.pandas_udf(shout, "string"))
    assert sql("SELECT shout('a'), decant_text(shout('b')), shout(decant_text('c'))") == [("A", "B", "C")]


@pytest.fixture(scope="module")
def java_encode(spark):
    return spark._jvm.java.net.URLEncoder.encode


# No %, backslash or slash: text that is itself encoded, or a URL, is decoded further by design.
CHINESE_AND_ASCII = st.text(st.sampled_from("轮回石華峯价格€ abcXYZ019+*~-_.&=,:@'\"()"))
ANY_TEXT = st.text(st.characters(exclude_categories=["Cc", "Cs", "Co", "Cn"], exclude_characters="%\\/\ufffd\ufeff"))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(case=st.tuples(ANY_TEXT, st.just("utf-8")) | st.tuples(CHINESE_AND_ASCII, st.sampled_from(["gbk", "gb18030"])))
def test_what_java_encodes_comes_back(java_encode, case):
    text, charset = case
    assert decode(java_encode(text, charset), charsets=[charset], plus="space", tie_break="order").text == text


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    words=st.lists(st.sampled_from(["轮回石", "图片", "学习", "手机", "C++", "VIP", "2027"]), min_size=1, max_size=4),
    charset=st.sampled_from(["utf-8", "gbk"]),
)
def test_java_encoded_words_come_back_under_the_defaults(java_encode, words, charset):
    text = " ".join(["中国", *words])
    assert decode(java_encode(text, charset)).text == text
