"""The lines of a raw log, as strings from which every original byte can be recovered."""

import codecs
import re
from dataclasses import dataclass

from py4j.protocol import Py4JJavaError
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError, root_cause
from decant.jobs.rows.expressions import is_utf8
from decant.jobs.rows.policy import Columns
from decant.jobs.sources.options import TextOptions
from decant.jobs.storage.frames import load_files
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.schemas import named
from decant.jobs.storage.session import session_settings
from decant.jobs.storage.store import Store
from decant.udfs.charsets import CODECS, canonical_name

RAW, LINE, RECORD = "_decant_raw", "_decant_line", "_decant_record"
# True where a line is not UTF-8 and was read as ISO-8859-1, one character for each byte.
BYTEWISE = "_decant_bytewise"
_HEAD_BYTES = 64 * 1024
_MARKS = {codecs.BOM_UTF8: "", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_NOT_TEXT = {
    b"PAR1\x15": "Parquet",
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xfd7zXZ": "compressed with xz",
    b"\x04\x22\x4d\x18": "compressed with the lz4 tool",
    b"\xff\x06\0\0sNaP": "compressed with the snappy tool",
}
WIDE_ESCAPE = r"\\u(?!00[0-7])[0-9A-Fa-f]{4}"
_JAVA_NAMES = {"gbk": "GB18030", "latin-1": "ISO-8859-1", "windows-949": "MS949"}
# Spark 4 otherwise knows few charsets, and fails the whole job on one bad byte.
LENIENT_CHARSETS = {"spark.sql.legacy.javaCharsets": "true", "spark.sql.legacy.codingErrorAction": "true"}


@dataclass(frozen=True)
class RawLog:
    name: str
    format: str
    files: list[DataFile]
    text: TextOptions
    columns: Columns


@dataclass(frozen=True)
class Head:
    """The start of one file. Without an encoding, `text` reads one character for each byte."""

    path: str
    encoding: str
    line_end: str
    lines: list[bytes]
    # A byte-order mark, or ASCII with `\u` escapes, shows a writer of Unicode: its valid UTF-8 is not in doubt.
    is_unicode: bool = False

    @property
    def java_encoding(self) -> str:
        return _JAVA_NAMES.get(self.encoding, self.encoding)

    @property
    def python_encoding(self) -> str:
        return {"": "latin-1", "gbk": "gb18030"}.get(self.encoding) or CODECS[self.encoding]

    def text(self, line: bytes) -> str:
        return line.decode(self.python_encoding, "replace")

    def spelt(self, text: str) -> bytes:
        return text.encode(self.python_encoding if self.encoding else "utf-8")


def read_heads(store: Store, log: RawLog) -> list[Head]:
    try:
        encoding = log.text.encoding and canonical_name(log.text.encoding)
    except ValueError as error:
        raise UsageError(f"--encoding: {error}") from None
    heads = [_head(file.path, _start_of(store, file.path), encoding) for file in log.files]
    for head in heads:
        if (head.encoding, head.line_end) != (heads[0].encoding, heads[0].line_end):
            raise UsageError(f"{head.path} and {heads[0].path} differ in encoding or line ends; clean them apart.")
    return heads


def _start_of(store: Store, path: str) -> bytes:
    # Checked before decompressing: Hadoop takes some of these for its own framing, and runs out of memory.
    magic = store.read(path, most_bytes=8)
    for start, kind in _NOT_TEXT.items():
        if magic.startswith(start):
            raise UsageError(f"{path} is {kind}, which Spark cannot read as text. It takes plain text, gzip or bzip2.")
    try:
        return store.read(path, _HEAD_BYTES, decompress=True)
    except Py4JJavaError as error:
        if path.endswith((".gz", ".bz2", ".zst", ".lz4", ".snappy", ".deflate")):
            raise UsageError(f"Cannot decompress {path}: {root_cause(error)}") from error
        raise


def _head(path: str, content: bytes, encoding: str) -> Head:
    is_whole = len(content) < _HEAD_BYTES
    is_unicode = content.startswith(codecs.BOM_UTF8) or (content.isascii() and re.search(WIDE_ESCAPE.encode(), content))
    for mark, marked in _MARKS.items():
        if content.startswith(mark):
            if encoding and not encoding.startswith(marked[:6] or "utf-8"):
                raise UsageError(f"{path} starts with the byte-order mark of {marked or 'utf-8'}, not of {encoding}.")
            content, encoding = content.removeprefix(mark), marked or encoding
    if encoding == "utf-16" or (not encoding and content[:200].count(0) * 4 > len(content[:200])):
        raise UsageError(f"{path} is binary, or UTF-16 with no byte-order mark: pass --encoding utf-16le or utf-16be.")
    if content.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
        raise UsageError(f"{path} is compressed, and Spark can tell only by the name: end it in .gz or .zst.")
    spelling = Head(path, encoding, "", [])
    line_feed, carriage_return = spelling.spelt("\n"), spelling.spelt("\r")
    line_end = "\r" if carriage_return in content and line_feed not in content else "\n"
    lines = [line.removesuffix(carriage_return) for line in content.split(spelling.spelt(line_end))]
    return Head(path, encoding, line_end, lines if is_whole else lines[:-1] or lines, bool(is_unicode))


def read_lines(spark: SparkSession, log: RawLog, head: Head) -> DataFrame:
    """RAW, LINE, BYTEWISE and FILE_NAME."""
    schema = T.StructType([T.StructField(RAW, T.StringType())])
    # Naming the line end keeps a bare CR inside its field.
    reader = spark.read.format("text").schema(schema).options(lineSep=head.line_end)
    if head.encoding.startswith("utf-16"):
        reader = reader.option("encoding", head.java_encoding)
    frame = load_files(reader, [file.path for file in log.files])

    mark = head.spelt("\ufeff") if head.encoding.startswith("utf-16") else codecs.BOM_UTF8
    raw, ending = named(RAW).cast("binary"), head.spelt("\r")
    start = F.when(F.substring(raw, 1, len(mark)) == F.lit(bytearray(mark)), len(mark)).otherwise(0)
    end = F.when(F.substring(raw, -len(ending), len(ending)) == F.lit(bytearray(ending)), len(ending)).otherwise(0)
    frame = frame.withColumn(RAW, raw.substr(start + 1, F.length(raw) - start - end))
    if head.encoding:
        with session_settings(spark, LENIENT_CHARSETS, force=True):
            return frame.withColumns({BYTEWISE: F.lit(False), LINE: F.decode(RAW, head.java_encoding)})
    line = F.when(F.col(BYTEWISE), F.decode(RAW, "ISO-8859-1")).otherwise(F.col(RAW).cast("string"))
    return frame.withColumn(BYTEWISE, ~is_utf8(F.col(RAW))).withColumn(LINE, line)


def with_gbk_backslashes_escaped(line: Column) -> Column:
    """Double each backslash that is the second byte of a GBK character, so that it escapes nothing."""
    run_start, not_utf8 = r"(?<![\x80-\xFF])", r"(?!(?:[\xE0-\xEF][\x80-\xBF]{2})++\\)"
    odd_run, not_doubled_yet = r"((?:[\x80-\xFF]{2})*+[\x81-\xFE])", r'(?!\\[^"\\/bfnrtu])'
    escaped = F.regexp_replace(line, rf"{run_start}{not_utf8}{odd_run}\\{not_doubled_yet}", r"$1\\\\")
    return F.when(F.col(BYTEWISE) & line.contains("\\"), escaped).otherwise(line)


def literal_pattern(text: str) -> str:
    """A Java regular expression for exactly this text."""
    return re.sub(r"[^A-Za-z0-9]", r"\\\g<0>", text)
