"""What a task reads: sections of files, in any format, as batches of a bounded size."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.surveys import Section

BATCH_ROWS, BATCH_BYTES = 1 << 16, 16 << 20
# A section this large could hold all its bytes in a few rows, so it is read in small steps.
HUGE_BYTES, SMALL_STEP = 256 << 20, 256


class Piece(NamedTuple):
    path: str
    partition: Partition
    sections: list[Section]


class Reader(Protocol):
    def read(self, piece: Piece, schema: pa.Schema, share: float) -> Iterator[pa.RecordBatch]:
        """At least those of the schema's columns that the file has, from this share of each section."""


class Reading(NamedTuple):
    reader: Reader
    schema: pa.Schema  # What batches are to have. The files may lack a column, or store it in a narrower type.
    share: float = 1.0  # Less for a sample.


class Batch(NamedTuple):
    columns: dict[str, pa.Array]
    paths: list[str]  # The files that the rows come from,
    ends: list[int]  # and the row at which each stops.


def read_batches(reading: Reading, pieces: Sequence[Piece]) -> Iterator[Batch]:
    """Join what small files give, since a batch has a fixed cost."""
    waiting: list[tuple[str, pa.RecordBatch]] = []
    rows = size = 0
    for piece in pieces:
        for part in reading.reader.read(piece, reading.schema, reading.share):
            waiting.append((piece.path, part))
            rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
            if 3 * rows > BATCH_ROWS or 2 * size > BATCH_BYTES:
                yield _joined(waiting, reading.schema)
                waiting, rows, size = [], 0, 0
    if waiting:
        yield _joined(waiting, reading.schema)


def first_rows(batches: Iterator[pa.RecordBatch], section: Section, share: float) -> Iterator[pa.RecordBatch]:
    left = int(np.ceil(share * section.rows))
    for batch in batches:
        yield batch if share >= 1 else batch.slice(0, left)
        if share < 1 and (left := left - batch.num_rows) <= 0:
            return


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
