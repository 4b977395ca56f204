"""Bring a raw log's bytes to a task: pyarrow reads them, or else Spark hands over the lines."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from decant.jobs.errors import REFUSAL_MARK, UsageError, root_cause
from decant.jobs.sources.text.streams import BLOCK_BYTES, HEAD_BYTES, TOO_LONG, Cut, Storage, refuse_other_formats
from decant.jobs.storage.arrow_stores import ArrowStore, naming_unreadable
from decant.jobs.storage.frames import FILE_NAME, load_files
from decant.jobs.storage.store import Entry, Store
from decant.udfs.options import MAX_RECORD_BYTES

HADOOP_ONLY = (".lz4", ".snappy")  # Hadoop puts these in frames of its own.
_COMPRESSIONS = {"gz": "gzip", "deflate": "gzip", "bz2": "bz2", "zst": "zstd"}
_CUT_BYTES = 16 << 20


def cuts_of(file: Entry, storage: Storage) -> list[Cut]:
    count = 1 if _compression(file.path) or storage.is_utf16 else -(-file.size // _CUT_BYTES)
    bounds = [file.size * number // count for number in range(count + 1)]
    return [Cut(file.path, start, end, end == file.size) for start, end in pairwise(bounds)]


def read_head(store: Store, file: Entry) -> bytes:
    """The first block of a file, for the driver."""
    with store.open(file) as content:
        # Before decompressing: Hadoop takes some of these for its own framing, and runs out of memory.
        refuse_other_formats(file.path, content.read(8))
        content.seek(0)
        if not file.path.endswith(HADOOP_ONLY):
            with naming_unreadable(file.path, "text"):
                return bytes(_decompressed(content, file.path).read(BLOCK_BYTES))
    try:
        return store.read(file.path, BLOCK_BYTES, decompress=True)
    except Py4JJavaError as error:
        raise UsageError(f"Cannot decompress {file.path}: {root_cause(error)}") from error


def read_blocks(store: ArrowStore, cut: Cut, storage: Storage) -> Iterator[bytes]:
    with store.open(cut.path) as file, naming_unreadable(cut.path, "text"):
        if _compression(cut.path):
            stream = _decompressed(file, cut.path)
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
            return
        start, end = _line_start(file, cut, cut.start, storage), cut.end
        end = end if cut.is_last else _line_start(file, cut, end, storage)
        for at in range(start, end, BLOCK_BYTES):
            yield file.read_at(min(BLOCK_BYTES, end - at), at)


def spark_lines(spark: SparkSession, paths: Iterable[str], storage: Storage) -> DataFrame:
    """Each line's bytes, its file, and where its cut starts."""
    # Naming the line end keeps a bare CR inside its field.
    reader = spark.read.format("text").schema("value string").options(lineSep=storage.line_end)
    frame = load_files(reader.option("encoding", storage.encoding if storage.is_utf16 else "utf-8"), paths)
    refusal = F.raise_error(F.concat(F.lit(REFUSAL_MARK), FILE_NAME, F.lit(f" {TOO_LONG}")))
    line = F.when(F.octet_length("value") >= MAX_RECORD_BYTES, refusal).otherwise(F.col("value").cast("binary"))
    return frame.select(line.alias("line"), FILE_NAME, F.input_file_block_start().alias("start"))


def fed_blocks(batches: Iterable[pa.RecordBatch], storage: Storage) -> Iterator[tuple[str, int, Iterator[bytes]]]:
    """From the batches of `spark_lines`: each cut's file and start, with its bytes."""
    for (uri, start), blocks in groupby(_fed(batches, storage.line_end.encode(storage.codec)), lambda one: one[0]):
        yield uri, start, (block for _, block in blocks)


def _fed(batches: Iterable[pa.RecordBatch], line_end: bytes) -> Iterator[tuple[tuple[str, int], bytes]]:
    for lines, files, starts in (batch.columns for batch in batches if batch.num_rows):
        is_first = pc.or_(pc.not_equal(files[1:], files[:-1]), pc.not_equal(starts[1:], starts[:-1]))
        bounds = [0, *(np.flatnonzero(is_first.to_numpy(zero_copy_only=False)) + 1).tolist(), len(lines)]
        ended = pc.binary_join_element_wise(lines.cast(pa.binary()), b"", line_end)
        offsets, data = np.frombuffer(ended.buffers()[1], np.int32).tolist(), ended.buffers()[2]
        for first, after in pairwise(bounds):
            for at in range(offsets[first], offsets[after], BLOCK_BYTES):
                block = data[at : min(at + BLOCK_BYTES, offsets[after])].to_pybytes()
                yield (files[first].as_py(), starts[first].as_py()), block


def _compression(path: str) -> str | None:
    return _COMPRESSIONS.get(path.rpartition(".")[2].lower())


def _decompressed(content: BinaryIO, path: str) -> pa.NativeFile:
    return pa.CompressedInputStream(content, kind) if (kind := _compression(path)) else content


def _line_start(file: pa.NativeFile, cut: Cut, position: int, storage: Storage) -> int:
    """Of the first line that starts at this position or later."""
    if not position:
        return 0
    for at in range(position - 1, position + MAX_RECORD_BYTES, HEAD_BYTES):
        block = file.read_at(HEAD_BYTES, at)
        if (end := block.find(storage.line_end.encode()) + 1) or len(block) < HEAD_BYTES:
            return at + (end or len(block))
    raise UsageError(f"{cut.path} {TOO_LONG}")
