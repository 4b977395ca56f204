"""Split JSON Lines into fields with Spark's JSON parser, keeping every value as the text it was written in."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from jobs.errors import UsageError
from jobs.rows.targets import RECORD_PROBLEM
from jobs.sources.lines import BYTEWISE, LINE, RECORD, Head, read_lines, with_gbk_backslashes_escaped
from jobs.sources.source import Source

_CORRUPT = "_decant_corrupt"
_OPTIONS = {"primitivesAsString": "true", "allowUnquotedControlChars": "true", "columnNameOfCorruptRecord": _CORRUPT}
_NEXT_NUMBER = r'\G((?:"(?:[^"\\]++|\\.)*+"|[^"\d-]++)*+)(-?\d[\d.eE+-]*+)'


def parse_json_lines(spark: SparkSession, source: Source, heads: Sequence[Head]) -> tuple[DataFrame, list[str]]:
    """Add RECORD, a struct whose leaves are strings, and RECORD_PROBLEM to the lines. Also return the fields' names."""
    line = F.col(LINE)
    frame = read_lines(spark, source, heads[0]).where(line.rlike(r"\S"))
    frame = frame.withColumn(LINE, with_gbk_backslashes_escaped(line))
    # Spark would pass a fraction through a double, making 1.10 into 1.1 and dropping digits.
    quoted_numbers = F.when(line.rlike(r"\d[.eE]"), F.regexp_replace(line, _NEXT_NUMBER, '$1"$2"')).otherwise(line)
    frame = frame.withColumn(LINE, quoted_numbers).withColumn(RECORD_PROBLEM, _unparsable(line))

    schema = _schema_of(spark, frame.where(F.col(RECORD_PROBLEM).isNull()).select(LINE))
    if not schema.fields:
        raise UsageError(f"{source.name} is not JSON Lines: no line of it is one whole JSON object.")
    # Inside an array, text after the object is an error; on its own, Spark would drop it.
    wrapper = T.StructType().add("objects", T.ArrayType(schema)).add(_CORRUPT, T.StringType())
    parsed = F.from_json(F.concat(F.lit('{"objects":['), line, F.lit("]}")), wrapper, _OPTIONS)
    objects = F.col(RECORD).getField("objects")
    is_broken = F.col(RECORD).getField(_CORRUPT).isNotNull() | objects.isNull() | (F.size(objects) != 1)
    problem = F.coalesce(F.col(RECORD_PROBLEM), F.when(is_broken, "The line is not one whole JSON object."))
    return frame.withColumn(RECORD, parsed).withColumns(
        {RECORD_PROBLEM: problem, RECORD: F.get(objects, 0)}
    ), schema.names


def _unparsable(line: Column) -> Column:
    """In a line read byte by byte, only values can be turned back into bytes, and only if no `\\u` joined them."""
    wide_escape, wide_key = r"\\u(?!00[0-7])[0-9A-Fa-f]{4}", r'[\x80-\xFF][^"\x80-\xFF]*+"\s*:'
    return (
        F.when(~line.rlike(r"^\s*\{"), "The line is not one whole JSON object.")
        .when(F.col(BYTEWISE) & line.rlike(wide_key), "A key is not UTF-8: pass --encoding.")
        .when(F.col(BYTEWISE) & line.rlike(wide_escape), "The line has \\u escapes and is not UTF-8: pass --encoding.")
    )


def _schema_of(spark: SparkSession, lines: DataFrame) -> T.StructType:
    """Look at every line, since a key that a sample missed would be dropped."""
    # PySpark's reader takes strings only as an RDD, which would carry each line through Python.
    jvm: Any = spark._jvm
    strings = getattr(lines._jdf, "as")(jvm.org.apache.spark.sql.Encoders.STRING())
    inferred = DataFrame(spark.read.options(**_OPTIONS)._jreader.json(strings), spark).schema
    return T.StructType([field for field in inferred if field.name != _CORRUPT])
