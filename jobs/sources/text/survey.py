"""The first pass over a raw log. It finds the columns, each file's charset, and what each cut leaves to the next."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import SparkSession

from decant.jobs.sources.text.feeds import HADOOP_ONLY, cuts_of, fed_blocks, read_blocks, spark_lines
from decant.jobs.sources.text.file_charsets import Evidence
from decant.jobs.sources.text.parser import Found, Parser
from decant.jobs.sources.text.streams import Cut, chunks_of
from decant.jobs.storage.arrow_stores import ARROW_FAILURES, ArrowStore, UnsuitableError, out_of_reach
from decant.jobs.storage.store import Entry, file_uri
from decant.jobs.storage.tasks import FILE_COST_BYTES, in_shares, is_for_driver, run_tasks
from decant.udfs.options import Options


@dataclass
class Finding:
    cut: Cut
    size: int = 0  # Of its text, uncompressed.
    lines: int = 0
    may_carry: bool = False
    leftover: bytes | None = None
    evidence: Evidence = field(default_factory=Evidence)


class Survey(NamedTuple):
    findings: list[Finding]  # In the order of the files and their cuts.
    columns: list[Found]


def survey_with_arrow(
    spark: SparkSession, store: ArrowStore, files: Sequence[Entry], parser: Parser, options: Options
) -> Survey:
    """Raise UnsuitableError if the executors cannot read the files."""
    if any(file.path.endswith(HADOOP_ONLY) for file in files):
        raise UnsuitableError("pyarrow cannot read Hadoop's lz4 and snappy files")

    def look_at(cuts: list[Cut]) -> list[Survey]:
        costs = [cut.end - cut.start + FILE_COST_BYTES // 4 for cut in cuts]
        work = partial(_read_and_look_at, store, parser, options)
        return run_tasks(spark, work, in_shares(spark, cuts, costs), is_for_driver(spark, [files[0].path], sum(costs)))

    return _chained(look_at([cut for file in files for cut in cuts_of(file, parser.storage)]), look_at)


def survey_with_spark(spark: SparkSession, files: Sequence[Entry], parser: Parser, options: Options) -> Survey:
    """Spark makes the cuts, and makes them alike each time that it reads the same files."""
    paths = {file_uri(file.path): file.path for file in files}
    lines = spark_lines(spark, paths.values(), parser.storage)

    def look_at(cuts: list[Cut] | None) -> list[Survey]:
        known = {(cut.path, cut.start): cut for cut in cuts or []}

        def work(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            fed = ((paths[uri], start, blocks) for uri, start, blocks in fed_blocks(batches, parser.storage))
            wanted = (
                (known.get((path, start)) or Cut(path, start, start, False), blocks)
                for path, start, blocks in fed
                if cuts is None or (path, start) in known
            )
            yield pa.record_batch([pa.array([pickle.dumps(_look_at(parser, options, wanted))])], ["survey"])

        return [pickle.loads(row.survey) for row in lines.mapInArrow(work, "survey binary").collect()]

    return _chained(look_at(None), look_at)


def _chained(results: list[Survey], look_again: Callable[[list[Cut]], list[Survey]]) -> Survey:
    """Every cut was read as if it began with a record. Where one did not, it is read again with that record's start."""
    findings = sorted((one for result in results for one in result.findings), key=lambda one: one.cut)
    by_place = {one.cut[:2]: one for one in findings}
    while True:
        stale = []
        for _, group in groupby(findings, lambda one: one.cut.path):
            carry, in_file = b"", list(group)
            for one in in_file:
                was, one.cut = one.cut.carry, one.cut._replace(carry=carry, is_last=one is in_file[-1])
                if carry != was and one.leftover is not None and not one.cut.is_last:
                    stale.append(one.cut)
                carry = carry if one.leftover is None else one.leftover
        if not stale:
            in_order = sorted((one for one in results if one.findings), key=lambda one: one.findings[0].cut)
            return Survey(findings, [found for result in in_order for found in result.columns])
        for again in (one for result in look_again(stale) for one in result.findings):
            by_place[again.cut[:2]].leftover = again.leftover


def _read_and_look_at(store: ArrowStore, parser: Parser, options: Options, cuts: list[Cut]) -> Survey:
    try:
        return _look_at(parser, options, ((cut, read_blocks(store, cut, parser.storage)) for cut in cuts))
    except ARROW_FAILURES as error:
        raise out_of_reach(error) from None


def _look_at(parser: Parser, options: Options, cuts: Iterable[tuple[Cut, Iterator[bytes]]]) -> Survey:
    def noting(chunks: Iterable[bytes], finding: Finding) -> Iterator[bytes]:
        for chunk in chunks:
            finding.size += len(chunk)
            finding.lines += _estimated_lines(chunk, parser.storage.line_end.encode())
            finding.may_carry = finding.may_carry or parser.may_carry(chunk)
            finding.evidence.look_at(chunk, parser.storage.line_end, parser.has_escapes, options)
            yield chunk

    findings, found = [], Found()
    for cut, blocks in cuts:
        findings.append(finding := Finding(cut))
        chunks = noting(chunks_of(blocks, cut, parser.storage), finding)
        finding.leftover = parser.look_at(chunks, cut, found)
        deque(chunks, 0)
    return Survey(findings, [parser.summary(found)])


def _estimated_lines(chunk: bytes, line_end: bytes) -> int:
    """It only sizes the sample of `profile`."""
    start = chunk[: 1 << 16]
    return 1 + start.count(line_end) * len(chunk) // len(start)
