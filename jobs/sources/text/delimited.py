"""Split delimited text into fields with Spark's CSV parser, and notice the records that it would misread."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.targets import RECORD_PROBLEM
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.text.header import Layout, find_layout
from decant.jobs.sources.text.lines import (
    BYTEWISE,
    LENIENT_CHARSETS,
    LINE,
    RAW,
    RECORD,
    Head,
    RawLog,
    literal_pattern,
    read_lines,
    with_gbk_backslashes_escaped,
)
from decant.jobs.storage.frames import FILE_NAME, load_files
from decant.jobs.storage.schemas import named, quoted
from decant.jobs.storage.session import session_settings

_CORRUPT, _PARTS = "_decant_corrupt", "_decant_parts"
# Unicode's two noncharacters. Spark's parser ends a line at the first; the second is our "no such text".
_PARSER_LINE_END, _NEVER = "\uffff", "\ufffe"


def parse_delimited(
    spark: SparkSession, log: RawLog, heads: Sequence[Head], declared: list[str]
) -> tuple[DataFrame, list[str]]:
    """Add RECORD, a struct of strings, and RECORD_PROBLEM to the lines. Also return the fields' names."""
    layout, text = find_layout(heads, log), log.text
    names = declared if declared and not text.header_line else layout.names
    schema = T.StructType([T.StructField(name, T.StringType()) for name in [*names, _CORRUPT]])
    options = {
        "sep": layout.delimiter.replace("\\", "\\\\"),
        "quote": text.quote or _NEVER,
        "escape": "\\" if text.backslash_escapes else text.quote or _NEVER,
        "nullValue": text.null_value or _NEVER,  # Never empty, so that a quoted empty field stays a string.
        "columnNameOfCorruptRecord": _CORRUPT,
    }
    problem = _count_problem(len(names), layout.delimiter, options, text)
    if text.multiline:
        return _read_whole_files(spark, log, heads[0], schema, options).withColumn(RECORD_PROBLEM, problem), names

    frame = _data_lines(read_lines(spark, log, heads[0]), layout)
    if text.backslash_escapes:
        frame = frame.withColumn(LINE, with_gbk_backslashes_escaped(F.col(LINE)))
    # A line with no quote and the right number of fields needs no parser, and splitting it is quicker.
    line, parts = F.col(LINE), F.col(_PARTS)
    has_quote = line.contains(text.quote) if text.quote else F.lit(False)
    frame = frame.withColumn(_PARTS, F.when(~has_quote, F.split(line, literal_pattern(layout.delimiter))))
    is_simple = parts.isNotNull() & (F.size(parts) == len(names))
    values = [F.when(~parts[index].isin("", text.null_value), parts[index]) for index in range(len(names))]
    values.append(F.lit(None).cast("string"))
    simple = F.struct(*(value.alias(name) for value, name in zip(values, schema.names, strict=True)))
    frame = frame.withColumn(RECORD, F.when(is_simple, simple).otherwise(_from_csv(line, schema.names, options)))

    has_noncharacter = line.contains(_PARSER_LINE_END) | line.contains(_NEVER)
    problems = [F.when(has_noncharacter, "The line holds U+FFFE or U+FFFF, which are not text."), problem]
    if text.quote:
        problems.insert(0, _quote_problem(layout.delimiter, text))
    return frame.withColumn(RECORD_PROBLEM, F.when(~is_simple, F.coalesce(*problems))), names


def _from_csv(line: Column, names: Sequence[str], options: dict[str, str]) -> Column:
    fields = ", ".join(f"{quoted(name)} STRING" for name in names)
    return F.from_csv(line, fields, options)


def _data_lines(lines: DataFrame, layout: Layout) -> DataFrame:
    """Drop empty rows, and the header wherever it stands: logs that were joined end to end repeat it."""
    # The first byte rules out nearly every line, and spares it the regular expression. UTF-16 may put NUL first.
    starts = [b"", *(character.encode()[:1] for character in f"{layout.delimiter[0]} \t\r\0")]
    may_be_empty = F.substring(RAW, 1, 1).isin([bytearray(start) for start in starts])
    lines = lines.where(~(may_be_empty & F.col(LINE).rlike(rf"^(?:{literal_pattern(layout.delimiter)}|\s)*+\z")))
    if not layout.skipped_lines:
        return lines
    is_header = F.col(RAW).isin([bytearray(line) for line in layout.skipped_lines])
    if len(layout.names) > 1:
        return lines.where(~is_header)
    # A lone value may well equal its column's name, so drop only the first of each file.
    occurrence = F.row_number().over(Window.partitionBy(FILE_NAME, RAW).orderBy(RAW))
    repeats = lines.where(is_header).withColumn(RECORD, occurrence).where(F.col(RECORD) > 1).drop(RECORD)
    return lines.where(~is_header).unionByName(repeats)


def _count_problem(width: int, delimiter: str, options: dict[str, str], text: TextOptions) -> Column:
    line = F.col(LINE)
    # The parser only says that the count is wrong. Padding shows which way: it reaches the last field or not.
    padded = F.concat(line, F.lit(f"{delimiter}{_NEVER}." * width))
    last = _from_csv(padded, [f"f{index}" for index in range(width)], options).getField(f"f{width - 1}")
    too_few = None if text.missing_fields == "fill" else f"The line has fewer than {width} fields."
    too_many = None if text.extra_fields == "ignore" else f"The line has more than {width} fields."
    may_be_second_byte = len(delimiter) == 1 and "@" <= delimiter <= "~"
    odd_run_before_delimiter = rf"(?<![\x80-\xFF])(?:[\x80-\xFF]{{2}})*+[\x81-\xFE]{literal_pattern(delimiter)}"
    split_character = F.lit(may_be_second_byte) & F.col(BYTEWISE) & line.rlike(odd_run_before_delimiter)
    hint = f"The line has more than {width} fields, and a GBK character may end in the delimiter: try --encoding gbk."
    return (
        F.when(F.col(RECORD).getField(_CORRUPT).isNull(), F.lit(None).cast("string"))
        .when(last == f"{_NEVER}.", too_few)
        .when(split_character, hint)
        .otherwise(too_many)
    )


def _quote_problem(delimiter: str, text: TextOptions) -> Column:
    """Spark's parser makes something of any quoting, so check it here."""
    line, quote, between = F.col(LINE), literal_pattern(text.quote), literal_pattern(delimiter)
    inside = rf"[^{quote}\\]++|\\." if text.backslash_escapes else f"[^{quote}]++|{quote}{quote}"
    bare = f"(?!{quote})(?:(?!{between}).)*+"
    field = f"(?:{quote}(?:{inside})*+{quote}|{bare})"
    well_formed = line.rlike(rf"(?s)^{field}(?:{between}{field})*+\z")
    # The last line of a field that began on an earlier one: its first quote closes something.
    ends_earlier_line = line.rlike(rf"^[^{quote}]++(?<!{between}){quote}(?:{between}|\z)")
    detail = "A quote is out of place. See --multiline, --backslash-escapes and --quote ''."
    return F.when(line.contains(text.quote) & (~well_formed | ends_earlier_line), detail)


def _read_whole_files(
    spark: SparkSession, log: RawLog, head: Head, schema: T.StructType, options: dict[str, str]
) -> DataFrame:
    """Let quoted fields span lines. LINE and RAW are known only for a malformed record."""
    text = log.text
    if text.header_line > 1:
        raise UsageError("--multiline needs the header on the first line.")
    encoding = head.java_encoding or "ISO-8859-1"
    reader = spark.read.format("csv").schema(schema)
    reader = reader.options(**options, multiLine=True, header=bool(text.header_line))
    with session_settings(spark, LENIENT_CHARSETS, force=True):
        frame = load_files(reader.option("encoding", encoding), [file.path for file in log.files])
        fields = [named(name) for name in schema.names]
        fields[0] = F.regexp_replace(fields[0], "^(?:\ufeff|\xef\xbb\xbf)", "").alias(schema.names[0])
        frame = frame.select(
            F.struct(*fields).alias(RECORD),
            F.regexp_replace(_CORRUPT, r"\r?\n\z", "").alias(LINE),
            F.encode(_CORRUPT, encoding).alias(RAW),
            F.lit(not head.encoding).alias(BYTEWISE),
            FILE_NAME,
        )
    values = F.array(*(F.col(RECORD).getField(name) for name in schema.names[:-1]))
    header = F.array(*map(F.lit, schema.names[:-1]))
    repeats_header = (values == header) & F.lit(bool(text.header_line) and len(schema) > 2)
    return frame.where(F.exists(values, lambda value: value.isNotNull()) & ~repeats_header)
