"""A raw log as the input: choose its parser, survey it, and group its files by the charset that they show."""

import codecs
import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.policy import Columns, Policy
from decant.jobs.rows.targets import RAW_RECORD
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.source import Part
from decant.jobs.sources.text.access_logs import AccessLog
from decant.jobs.sources.text.delimited import STYLES, Delimited
from decant.jobs.sources.text.feeds import read_head
from decant.jobs.sources.text.file_charsets import UNICODE, Evidence, FileCharset
from decant.jobs.sources.text.header import lay_out
from decant.jobs.sources.text.json_lines import JsonLines
from decant.jobs.sources.text.parser import NameReader, Parser
from decant.jobs.sources.text.parts import LogFiles
from decant.jobs.sources.text.reader import LogParser
from decant.jobs.sources.text.streams import Cut, Storage, chunks_of
from decant.jobs.sources.text.survey import Finding, survey_with_arrow, survey_with_spark
from decant.jobs.sources.text.w3c import W3c
from decant.jobs.storage.arrow_stores import UnsuitableError, arrow_store
from decant.jobs.storage.arrow_types import arrow_type, spark_struct
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.schemas import retyped, without
from decant.jobs.storage.session import time_zone
from decant.jobs.storage.store import Store
from decant.jobs.storage.surveys import Cohort, Section
from decant.udfs.charsets import canonical_name
from decant.udfs.suggest import did_you_mean

_TEXT_TYPES = (T.StringType, T.BinaryType, T.VarcharType, T.CharType)


class RawLog(NamedTuple):
    name: str
    format: str
    files: list[DataFile]
    text: TextOptions
    columns: Columns


def raw_log_parts(store: Store, log: RawLog) -> list[Part]:
    spark, options, entries = store.spark, Policy.of(**log.columns.shared).options, [file.entry for file in log.files]
    declared = _parsed_schema(store, log.text.schema) if log.text.schema else T.StructType()
    parser, obstacle = _parser(store, log, declared.names, partial(FileCharset().read_names, options)), ""
    try:
        survey = survey_with_arrow(spark, arrow_store(store, entries[0].path), entries, parser, options)
    except UnsuitableError as error:
        survey, obstacle = survey_with_spark(spark, entries, parser, options), str(error)
    findings: dict[str, list[Finding]] = defaultdict(list)
    for finding in survey.findings:
        findings[finding.cut.path].append(finding)
    groups: dict[FileCharset | None, list[DataFile]] = defaultdict(list)
    for file in log.files:
        groups[_charset(store, file, findings[file.path], parser, is_fed=bool(obstacle))].append(file)
    in_ascii = groups.pop(None, [])
    groups[first := next(iter(groups), None) or UNICODE] += in_ascii

    parser.complete(survey.columns, partial((first if len(groups) == 1 else FileCharset()).read_names, options))
    _refuse_names(parser.names, log)
    zone = time_zone(spark, str(spark.conf.get("spark.sql.session.timeZone"))) if declared else ""
    reader = LogParser(parser, _declared_types(declared, parser.schema), zone)
    schema = without(spark_struct(reader.schema), reader.schema.names[-2:])
    as_text = retyped(schema, lambda _, kind: T.StringType() if isinstance(kind, T.BinaryType) else kind)
    parts = []
    for charset, files in groups.items():
        assert charset
        own = {file.path: findings[file.path] for file in files}
        sections = {path: [Section(one.lines, one.size, one.cut) for one in cuts] for path, cuts in own.items()}
        may_carry = any(one.may_carry for cuts in own.values() for one in cuts)
        log_files = LogFiles(reader, charset.favoured, obstacle, may_carry)
        if obstacle and len(groups) == 1:
            log_files.spark_cuts = [finding.cut for finding in survey.findings]
        # The decoder trusts a string that is valid UTF-8, where it would weigh the same bytes against GBK.
        parts.append(
            Part(as_text if charset.is_unicode else schema, files, Cohort(None, True, sections), log=log_files)
        )
    return parts


def _parsed_schema(store: Store, definition: str) -> T.StructType:
    return T.StructType.fromJson(json.loads(store.jvm.org.apache.spark.sql.types.StructType.fromDDL(definition).json()))


def _parser(store: Store, log: RawLog, declared: list[str], read_names: NameReader) -> Parser:
    """By the start of the first file that has text. The tasks check that the others are like it."""
    text = log.text
    try:
        encoding = text.encoding and canonical_name(text.encoding)
    except ValueError as error:
        raise UsageError(f"--encoding: {error}") from None
    for file in log.files:
        path, start = file.path, read_head(store, file.entry)
        storage = Storage.of(path, start, encoding)
        head = b"".join(chunks_of([start], Cut(path, 0, 0), storage))
        if not head.removeprefix(codecs.BOM_UTF8).strip():
            continue
        if log.format == "jsonl":
            return JsonLines(text, storage, path, head)
        if log.format == "nginx":
            return AccessLog.fitting(text, storage, path, head)
        if log.format == "w3c":
            return W3c(text, storage, head)
        parser = Delimited(text, storage, STYLES[log.format].under(text))
        if lay_out(parser, path, head, log.columns.read, declared, read_names):
            return parser
    raise UsageError(f"{log.files[0].path} has no header or rows where they should be.")


def _charset(store: Store, file: DataFile, cuts: list[Finding], parser: Parser, is_fed: bool) -> FileCharset | None:
    evidence = Evidence()
    for finding in cuts:
        evidence.add(finding.evidence)
    if is_fed and not evidence.invalid and evidence.charset() not in (None, UNICODE):  # Spark drops the mark.
        evidence.is_marked = read_head(store, file.entry).startswith(codecs.BOM_UTF8)
    return UNICODE if parser.storage.encoding else evidence.charset()


def _refuse_names(names: Sequence[str], log: RawLog) -> None:
    for name in (name for name in names if name in log.files[0].partition):
        raise UsageError(f"{name!r} is both a field and a partition folder of {log.name}. Point --input at one folder.")
    if RAW_RECORD in map(str.lower, names):
        raise UsageError(
            f"{log.name} has a field {RAW_RECORD!r}, which the quarantine needs for broken lines. Rename it."
        )


def _declared_types(declared: T.StructType, schema: pa.Schema) -> dict[str, tuple[pa.DataType, str]]:
    """The fields that `--schema` makes something other than text."""
    by_folded_name, types = {field.name.casefold(): field for field in schema}, {}
    for field in declared:
        if not (own := by_folded_name.get(field.name.casefold())):
            hint = did_you_mean(field.name, schema.names)
            raise UsageError(f"--schema names {field.name!r}, which the input lacks.{hint}")
        if not isinstance(field.dataType, T.AtomicType) or pa.types.is_nested(own.type):
            raise UsageError(f"--schema sets the types of plain top-level fields, and {own.name!r} is nested.")
        if not isinstance(field.dataType, _TEXT_TYPES):
            try:
                types[own.name] = arrow_type(field.dataType), field.dataType.simpleString()
            except UnsuitableError:
                raise UsageError(
                    f"--schema takes text, numbers, booleans, dates and timestamps, and {own.name!r} is none of these."
                ) from None
    return types
