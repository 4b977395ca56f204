"""Split JSON Lines into fields with Spark's JSON parser, keeping every value as the text it was written in."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.targets import RECORD_PROBLEM
from decant.jobs.sources.text.lines import (
    BYTEWISE,
    LINE,
    RECORD,
    WIDE_ESCAPE,
    Head,
    RawLog,
    literal_pattern,
    read_lines,
    with_gbk_backslashes_escaped,
)
from decant.jobs.storage.session import session_settings

Type = TypeVar("Type", bound=T.DataType)
_CORRUPT = "_decant_corrupt"
_OPTIONS = {"primitivesAsString": "true", "allowUnquotedControlChars": "true", "columnNameOfCorruptRecord": _CORRUPT}
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_NEXT_FLOAT = rf'\G((?:{_STRING}|-?\d++(?![.eE])|[^"\dNI-]++)*+)(-?\d[\d.eE+-]*+|-?Infinity|NaN)'
_SURROGATE_PAIR = r"\\u[dD][89abAB]..\\u[dD][c-fC-F].."
_LONE_SURROGATE = rf"^(?:[^\\]++|{_SURROGATE_PAIR}|\\(?!u[dD][89a-fA-F]).)*+\\u"
_BROKEN = "The line is not one whole JSON object."


def parse_json_lines(spark: SparkSession, log: RawLog, heads: Sequence[Head]) -> tuple[DataFrame, list[str]]:
    """Add RECORD, a struct whose leaves are strings, and RECORD_PROBLEM to the lines. Also return the fields' names."""
    for head in heads:
        start = next((text for text in (head.text(line).strip() for line in head.lines) if text), "")
        if start == "{" or re.match(r"\[\s*(\{|$)", start):
            raise UsageError(f"{head.path} is one JSON document, not JSON Lines, which has one object on each line.")
    line = F.col(LINE)
    frame = read_lines(spark, log, heads[0]).where(line.rlike(r"\S"))
    frame = frame.withColumn(LINE, with_gbk_backslashes_escaped(line))
    # Spark would pass a fraction through a double, making 1.10 into 1.1 and dropping digits.
    quoted_numbers = F.when(line.rlike(r"\d[.eE]|NaN|Inf"), F.regexp_replace(line, _NEXT_FLOAT, '$1"$2"')).otherwise(
        line
    )
    frame = frame.withColumn(LINE, quoted_numbers).withColumn(RECORD_PROBLEM, _unparsable(line))

    repeated: set[str] = set()
    inferred = _schema_of(spark, frame.where(F.col(RECORD_PROBLEM).isNull()).select(LINE))
    schema = _with_unique_keys(inferred, repeated)
    if not schema.fields:
        raise UsageError(f"{log.name} is not JSON Lines: no line of it is one whole JSON object.")
    # Inside an array, text after the object is an error; on its own, Spark would drop it.
    wrapper = T.StructType().add("objects", T.ArrayType(schema)).add(_CORRUPT, T.StringType())
    parsed = F.from_json(F.concat(F.lit('{"objects":['), line, F.lit("]}")), wrapper, _OPTIONS)
    objects = F.col(RECORD).getField("objects")
    is_broken = F.col(RECORD).getField(_CORRUPT).isNotNull() | objects.isNull() | (F.size(objects) != 1)
    problem = F.coalesce(
        F.col(RECORD_PROBLEM),
        F.when(is_broken, f"{_BROKEN[:-1]}, or has text where other lines have an object."),
        *(F.when(_repeats(line, key), f"The line has the key {key!r} twice.") for key in sorted(repeated)),
    )
    return frame.withColumn(RECORD, parsed).withColumns(
        {RECORD_PROBLEM: problem, RECORD: F.get(objects, 0)}
    ), schema.names


def _unparsable(line: Column) -> Column:
    """In a line read byte by byte, only values can be turned back into bytes, and only if no `\\u` joined them."""
    wide_key = r'[\x80-\xFF][^"\x80-\xFF]*+"\s*:'
    return (
        F.when(~line.rlike(r"^\s*\{"), _BROKEN)
        .when(line.contains("\\u") & line.rlike(_LONE_SURROGATE), "The line has half of a \\u surrogate pair.")
        .when(F.col(BYTEWISE) & line.rlike(wide_key), "A key is not UTF-8: pass --encoding.")
        .when(F.col(BYTEWISE) & line.rlike(WIDE_ESCAPE), "The line has \\u escapes and is not UTF-8: pass --encoding.")
    )


def _schema_of(spark: SparkSession, lines: DataFrame) -> T.StructType:
    """Look at every line, since a key that a sample missed would be dropped."""
    # PySpark's reader takes strings only as an RDD, which would carry each line through Python.
    jvm: Any = spark._jvm
    strings = getattr(lines._jdf, "as")(jvm.org.apache.spark.sql.Encoders.STRING())
    # The parser matches keys exactly, so spellings that inference merged would lose their values.
    with session_settings(spark, {"spark.sql.caseSensitive": "true"}, force=True):
        inferred = DataFrame(spark.read.options(**_OPTIONS)._jreader.json(strings), spark).schema
    return T.StructType([field for field in inferred if field.name != _CORRUPT])


def _with_unique_keys(kind: Type, repeated: set[str]) -> Type:
    """A key that one object has twice is inferred twice. Add such keys to `repeated`, and keep the first."""
    if isinstance(kind, T.ArrayType):
        kind.elementType = _with_unique_keys(kind.elementType, repeated)
    if not isinstance(kind, T.StructType):
        return kind
    fields: dict[str, T.StructField] = {}
    for field in kind:
        first = fields.get(field.name.lower())
        if first is None:
            fields[field.name.lower()] = T.StructField(field.name, _with_unique_keys(field.dataType, repeated))
        elif first.name == field.name:
            repeated.add(field.name)
        else:
            raise UsageError(f"The keys {first.name!r} and {field.name!r} differ only in case, as columns cannot.")
    return type(kind)(list(fields.values()))


def _repeats(line: Column, key: str) -> Column:
    spelt = rf'"{literal_pattern(key)}"\s*:'
    at_the_top = F.size(F.filter(F.json_object_keys(line), lambda found: found == key)) > 1
    return at_the_top | line.rlike(f"{spelt}[^{{}}]*{spelt}")
