"""Read row groups in batches of a bounded size, with each column as the plain type that it is stored as."""

from collections.abc import Iterator, Mapping
from itertools import islice
from math import ceil
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from decant.jobs.routes.arrow.batches import BATCH_BYTES, BATCH_ROWS, HUGE_BYTES, SMALL_STEP, Piece
from decant.jobs.storage.arrow_stores import ArrowStore, naming_unreadable
from decant.jobs.storage.footers import Footer, Leaf
from decant.jobs.storage.schemas import LeafPath

_WORST_BATCH_BYTES = 64 << 20  # If every row had its column's longest value.
_CHEAP_STEPS = 32  # Reading a row group in this many steps is faster than looking into its dictionaries first.


class ParquetReader(NamedTuple):
    store: ArrowStore
    leaves: Mapping[LeafPath, Leaf]  # The files' own.

    def read(self, piece: Piece, schema: pa.Schema, share: float) -> Iterator[pa.RecordBatch]:
        wanted = {field.name.lower(): field for field in schema}
        kinds = {index: wanted[path[0]].type for index, path in enumerate(self.leaves) if path[0] in wanted}
        indices, categories = list(kinds), [index for index, kind in kinds.items() if pa.types.is_dictionary(kind)]
        with self.store.open(piece.path) as source, naming_unreadable(piece.path, "Parquet"):
            metadata = (footer := Footer.read(source)).plain_metadata(self.leaves)
            file = _opened(source, metadata, categories)
            for group in (section.place for section in piece.sections):
                left, step = metadata.row_group(group).num_rows, _safe_rows(source, footer, metadata, group, indices)
                if share < 1:
                    steps = ceil(share * left / step)
                    yield from islice(file.iter_batches(ceil(share * left / steps), [group], indices, False), steps)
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


def _safe_rows(source: pa.NativeFile, footer: Footer, metadata: pq.FileMetaData, group: int, indices: list[int]) -> int:
    """How many rows to read at once. A dictionary lets a tiny file repeat one long value in any of its rows."""
    rows = metadata.row_group(group).num_rows
    chunks = {index: metadata.row_group(group).column(index) for index in indices}
    stored = sum(chunk.total_uncompressed_size for chunk in chunks.values())
    most = min(rows, BATCH_ROWS, BATCH_BYTES * rows // max(stored, 1))
    if stored > HUGE_BYTES or any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks.values()):
        most = min(most, SMALL_STEP)
    row_bytes = 1.0
    for index, chunk in chunks.items():
        longest = max(metadata.schema.column(index).length, 8)
        if chunk.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in name for name in chunk.encodings):
            longest = chunk.total_uncompressed_size
            if (whole := footer.text_bytes(group, index)) is not None and whole * len(chunks) <= _WORST_BATCH_BYTES:
                longest = 4 + whole // max(chunk.num_values, 1)
            elif longest * len(chunks) * chunk.num_values > _WORST_BATCH_BYTES * _CHEAP_STEPS:
                longest = _longest_in_dictionary(source, metadata, group, index) or longest
        row_bytes += longest * chunk.num_values / rows
    return max(1, min(most, int(_WORST_BATCH_BYTES / row_bytes)))


def _longest_in_dictionary(source: pa.NativeFile, metadata: pq.FileMetaData, group: int, index: int) -> int | None:
    values = next(_opened(source, metadata, [index]).iter_batches(1, [group], [index], False)).column(0)
    while pa.types.is_nested(values.type):
        values = values.field(0) if pa.types.is_struct(values.type) else values.values
    longest = pc.max(pc.binary_length(values.dictionary)).as_py()
    return None if longest is None else int(longest) + 4
