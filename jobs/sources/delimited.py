"""Split delimited text into fields with Spark's CSV parser, and notice the records that it would misread."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.config import Settings
from decant.jobs.errors import UsageError
from decant.jobs.rows.expressions import named, quoted
from decant.jobs.rows.targets import RECORD_PROBLEM
from decant.jobs.session import session_settings
from decant.jobs.sources.files import load_files, with_partitions
from decant.jobs.sources.header import Layout, find_layout
from decant.jobs.sources.lines import (
    BYTEWISE,
    LENIENT_CHARSETS,
    LINE,
    RAW,
    RECORD,
    Head,
    literal_pattern,
    read_lines,
    with_gbk_backslashes_escaped,
)
from decant.jobs.sources.source import FILE_NAME, Source

_CORRUPT, _PARTS = "_decant_corrupt", "_decant_parts"
# Unicode's two noncharacters. Spark's parser ends a line at the first; the second is our "no such text".
_PARSER_LINE_END, _NEVER = "\uffff", "\ufffe"


def parse_delimited(
    spark: SparkSession, source: Source, heads: Sequence[Head], settings: Settings, declared: list[str]
) -> tuple[DataFrame, list[str]]:
    """Add RECORD, a struct of strings, and RECORD_PROBLEM to the lines. Also return the fields' names."""
    layout = find_layout(heads, settings, "\t" if source.format == "tsv" else ",")
    names = declared if declared and not settings.header_line else layout.names
    schema = T.StructType([T.StructField(name, T.StringType()) for name in [*names, _CORRUPT]])
    options = {
        "sep": layout.delimiter.replace("\\", "\\\\"),
        "quote": settings.quote or _NEVER,
        "escape": "\\" if settings.backslash_escapes else settings.quote or _NEVER,
        "nullValue": settings.null_value or _NEVER,  # Never empty, so that a quoted empty field stays a string.
        "columnNameOfCorruptRecord": _CORRUPT,
    }
    problem = _count_problem(len(names), layout.delimiter, options, settings)
    if settings.multiline:
        return _read_whole_files(spark, source, heads[0], settings, schema, options).withColumn(
            RECORD_PROBLEM, problem
        ), names

    frame = _data_lines(read_lines(spark, source, heads[0]), layout)
    if settings.backslash_escapes:
        frame = frame.withColumn(LINE, with_gbk_backslashes_escaped(F.col(LINE)))
    # A line with no quote and the right number of fields needs no parser, and splitting it is quicker.
    line, parts = F.col(LINE), F.col(_PARTS)
    has_quote = line.contains(settings.quote) if settings.quote else F.lit(False)
    frame = frame.withColumn(_PARTS, F.when(~has_quote, F.split(line, literal_pattern(layout.delimiter))))
    is_simple = parts.isNotNull() & (F.size(parts) == len(names))
    values = [F.when(~parts[index].isin("", settings.null_value), parts[index]) for index in range(len(names))]
    values.append(F.lit(None).cast("string"))
    simple = F.struct(*(value.alias(name) for value, name in zip(values, schema.names, strict=True)))
    frame = frame.withColumn(RECORD, F.when(is_simple, simple).otherwise(_from_csv(line, schema.names, options)))

    has_noncharacter = line.contains(_PARSER_LINE_END) | line.contains(_NEVER)
    problems = [F.when(has_noncharacter, "The line holds U+FFFE or U+FFFF, which are not text."), problem]
    if settings.quote:
        problems.insert(0, _quote_problem(layout.delimiter, settings))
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


def _count_problem(width: int, delimiter: str, options: dict[str, str], settings: Settings) -> Column:
    line = F.col(LINE)
    # The parser only says that the count is wrong. Padding shows which way: it reaches the last field or not.
    padded = F.concat(line, F.lit(f"{delimiter}{_NEVER}." * width))
    last = _from_csv(padded, [f"f{index}" for index in range(width)], options).getField(f"f{width - 1}")
    too_few = None if settings.missing_fields == "fill" else f"The line has fewer than {width} fields."
    too_many = None if settings.extra_fields == "ignore" else f"The line has more than {width} fields."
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


def _quote_problem(delimiter: str, settings: Settings) -> Column:
    """Spark's parser makes something of any quoting, so check it here."""
    line, quote, between = F.col(LINE), literal_pattern(settings.quote), literal_pattern(delimiter)
    inside = rf"[^{quote}\\]++|\\." if settings.backslash_escapes else f"[^{quote}]++|{quote}{quote}"
    bare = f"(?!{quote})(?:(?!{between}).)*+"
    field = f"(?:{quote}(?:{inside})*+{quote}|{bare})"
    well_formed = line.rlike(rf"(?s)^{field}(?:{between}{field})*+\z")
    # The last line of a field that began on an earlier one: its first quote closes something.
    ends_earlier_line = line.rlike(rf"^[^{quote}]++(?<!{between}){quote}(?:{between}|\z)")
    detail = "A quote is out of place. See --multiline, --backslash-escapes and --quote ''."
    return F.when(line.contains(settings.quote) & (~well_formed | ends_earlier_line), detail)


def _read_whole_files(
    spark: SparkSession, source: Source, head: Head, settings: Settings, schema: T.StructType, options: dict[str, str]
) -> DataFrame:
    """Let quoted fields span lines. LINE and RAW are known only for a malformed record."""
    if settings.header_line > 1:
        raise UsageError("--multiline needs the header on the first line.")
    encoding = head.java_encoding or "ISO-8859-1"
    reader = spark.read.format("csv").schema(with_partitions(schema, source.partition_columns))
    reader = reader.options(**options, basePath=source.root, multiLine=True, header=bool(settings.header_line))
    with session_settings(spark, LENIENT_CHARSETS, force=True):
        frame = load_files(spark, reader.option("encoding", encoding), [file.path for file in source.files])
        fields = [named(name) for name in schema.names]
        fields[0] = F.regexp_replace(fields[0], "^(?:\ufeff|\xef\xbb\xbf)", "").alias(schema.names[0])
        frame = frame.select(
            F.struct(*fields).alias(RECORD),
            F.regexp_replace(_CORRUPT, r"\r?\n\z", "").alias(LINE),
            F.encode(_CORRUPT, encoding).alias(RAW),
            F.lit(not head.encoding).alias(BYTEWISE),
            F.input_file_name().alias(FILE_NAME),
            *map(named, source.partition_columns),
        )
    values = F.array(*(F.col(RECORD).getField(name) for name in schema.names[:-1]))
    header = F.array(*map(F.lit, schema.names[:-1]))
    repeats_header = (values == header) & F.lit(bool(settings.header_line) and len(schema) > 2)
    return frame.where(F.exists(values, lambda value: value.isNotNull()) & ~repeats_header)
