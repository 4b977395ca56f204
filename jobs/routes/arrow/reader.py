"""Read row groups in batches of a bounded size, with each column as the plain type that it is stored as."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from decant.jobs.errors import UsageError
from decant.jobs.storage.arrow_stores import ArrowStore
from decant.jobs.storage.footers import Footer, Leaf
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import LeafPath

_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 16 << 20
_WORST_BATCH_BYTES = 64 << 20  # If every row had its column's longest value.
# A row group this large could hold all its bytes in a few rows, so it is read in small steps.
_HUGE_BYTES, _SMALL_STEP = 256 << 20, 256
_CHEAP_STEPS = 32  # Reading a row group in this many steps is faster than looking into its dictionaries first.


class Piece(NamedTuple):
    path: str
    partition: Partition
    row_groups: list[int]


class Reading(NamedTuple):
    store: ArrowStore
    leaves: Mapping[LeafPath, Leaf]  # The files' own.
    schema: pa.Schema  # What batches are to have. The files may lack a column, or store it in a narrower type.
    share: float = 1.0  # For a sample: how much of each row group to read.


class Batch(NamedTuple):
    columns: dict[str, pa.Array]
    paths: list[str]  # The files that the rows come from,
    ends: list[int]  # and the row at which each stops.


def read_batches(reading: Reading, pieces: Sequence[Piece]) -> Iterator[Batch]:
    """Join what small files give, since a batch has a fixed cost."""
    waiting: list[tuple[str, pa.RecordBatch]] = []
    rows = size = 0
    for piece in pieces:
        for part in _read(reading, piece):
            waiting.append((piece.path, part))
            rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
            if 2 * rows > _BATCH_ROWS or 2 * size > _BATCH_BYTES:
                yield _joined(waiting, reading.schema)
                waiting, rows, size = [], 0, 0
    if waiting:
        yield _joined(waiting, reading.schema)


def _joined(parts: list[tuple[str, pa.RecordBatch]], schema: pa.Schema) -> Batch:
    ends = np.cumsum([part.num_rows for _, part in parts]).tolist()
    positions = {name.lower(): index for index, name in enumerate(parts[0][1].schema.names)}
    columns = {}
    for field in schema:
        if (position := positions.get(field.name.lower())) is None:
            columns[field.name] = pa.nulls(ends[-1], field.type)
            continue
        chunks = [part.column(position) for _, part in parts]
        values = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
        columns[field.name] = values if values.type == field.type else values.cast(field.type)
    return Batch(columns, [path for path, _ in parts], ends)


def _read(reading: Reading, piece: Piece) -> Iterator[pa.RecordBatch]:
    with reading.store.open(piece.path) as source:
        try:
            yield from _read_open(reading, piece, source)
        except (OSError, pa.ArrowInvalid) as error:
            if getattr(error, "errno", None) or "AWS Error" in str(error):  # The store has failed, not the file.
                raise
            cause = str(error).strip().splitlines()[0].rstrip(".")
            raise UsageError(f"Cannot read {piece.path} as Parquet: {cause}. Repair or remove that file.") from None


def _read_open(reading: Reading, piece: Piece, source: pa.NativeFile) -> Iterator[pa.RecordBatch]:
    metadata = Footer.read(source).plain_metadata(reading.leaves)
    wanted = {field.name.lower(): field for field in reading.schema}
    kinds = {index: wanted[path[0]].type for index, path in enumerate(reading.leaves) if path[0] in wanted}
    indices, categories = list(kinds), [index for index, kind in kinds.items() if pa.types.is_dictionary(kind)]
    file = _opened(source, metadata, categories)
    for group in piece.row_groups:
        left, step = metadata.row_group(group).num_rows, _safe_rows(source, metadata, group, indices)
        if reading.share < 1:
            steps = ceil(reading.share * left / step)
            yield from islice(file.iter_batches(ceil(reading.share * left / steps), [group], indices, False), steps)
            continue
        for part in file.iter_batches(step, [group], indices, False):
            left -= part.num_rows
            yield part
        if left:
            raise pa.ArrowInvalid("it does not hold the rows that its footer promises")


def _opened(source: pa.NativeFile, metadata: pq.FileMetaData, as_dictionaries: list[int]) -> pq.ParquetReader:
    """The reader takes columns by their numbers. By name, a dot would be taken for a path into a struct."""
    # A read buffer keeps big row groups out of memory.
    file = pq.ParquetFile(
        source, metadata=metadata, read_dictionary=as_dictionaries, buffer_size=1 << 20, pre_buffer=False
    )
    return file.reader


def _safe_rows(source: pa.NativeFile, metadata: pq.FileMetaData, group: int, indices: list[int]) -> int:
    """How many rows to read at once. A dictionary lets a tiny file repeat one long value in any of its rows."""
    rows = metadata.row_group(group).num_rows
    chunks = {index: metadata.row_group(group).column(index) for index in indices}
    stored = sum(chunk.total_uncompressed_size for chunk in chunks.values())
    most = min(rows, _BATCH_ROWS, _BATCH_BYTES * rows // max(stored, 1))
    if stored > _HUGE_BYTES or any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks.values()):
        most = min(most, _SMALL_STEP)
    row_bytes = 1.0
    for index, chunk in chunks.items():
        longest = max(metadata.schema.column(index).length, 8)
        if chunk.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in name for name in chunk.encodings):
            longest = chunk.total_uncompressed_size
            if longest * len(chunks) * chunk.num_values > _WORST_BATCH_BYTES * _CHEAP_STEPS:
                longest = _longest_in_dictionary(source, metadata, group, index) or longest
        row_bytes += longest * chunk.num_values / rows
    return max(1, min(most, int(_WORST_BATCH_BYTES / row_bytes)))


def _longest_in_dictionary(source: pa.NativeFile, metadata: pq.FileMetaData, group: int, index: int) -> int | None:
    values = next(_opened(source, metadata, [index]).iter_batches(1, [group], [index], False)).column(0)
    while pa.types.is_nested(values.type):
        values = values.field(0) if pa.types.is_struct(values.type) else values.values
    longest = pc.max(pc.binary_length(values.dictionary)).as_py()
    return None if longest is None else int(longest) + 4
