"""One task of the Arrow route: stream row groups through the decoder into staged files."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from decant.jobs.errors import DecantError
from decant.jobs.partitions import file_uri
from decant.jobs.routes.arrow_stores import ArrowStore
from decant.jobs.routes.arrow_writer import FolderWriter, Writing
from decant.jobs.routes.footers import open_parquet
from decant.jobs.routes.staging import StagedFile
from decant.jobs.rows import targets as schemas
from decant.jobs.rows.cleaning import Refusal, as_binary, clean_leaves, errors_of, rejected_mask
from decant.jobs.rows.nested import open_leaves
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.run_ids import started_at

_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 16 << 20
_PROBE_ROWS = 256


class Piece(NamedTuple):
    path: str
    folder: str
    row_groups: list[int]


class Reading(NamedTuple):
    store: ArrowStore
    schema: pa.Schema  # As it is to be stored.
    share: float = 1.0  # For a sample: how much of each row group to read.


class Batch(NamedTuple):
    columns: dict[str, pa.Array]
    paths: list[str]  # The files that the rows come from,
    ends: list[int]  # and the row at which each stops.


def convert(
    reading: Reading, targets: list[Target], run_id: str, clean: Writing, quarantine: Writing, pieces: list[Piece]
) -> tuple[Tally, dict[StagedFile, int], dict[StagedFile, int]]:
    """Return the tally, then the clean and the quarantine files with their row counts."""
    tally = Tally()
    written: tuple[dict[StagedFile, int], dict[StagedFile, int]] = {}, {}
    for folder, group in groupby(pieces, lambda piece: piece.folder):
        with (
            FolderWriter(clean, folder, reading.schema, written[0]) as clean_rows,
            FolderWriter(quarantine, folder, reading.schema, written[1]) as rejected_rows,
        ):
            for batch in _batches(reading, list(group), reading.schema.names):
                cleaned, refusals, rejected = _clean(batch, targets, tally)
                clean_rows.write(_with_originals(cleaned, batch, targets), without=rejected)
                if len(rejected):
                    rejected_rows.write(_quarantined(batch, targets, rejected, refusals, run_id))
    return tally, *written


def profile(reading: Reading, targets: list[Target], pieces: list[Piece]) -> Tally:
    tally = Tally(surveying=True)
    for batch in _batches(reading, pieces, list(dict.fromkeys(target.column for target in targets))):
        _clean(batch, targets, tally)
    return tally


def _clean(batch: Batch, targets: list[Target], tally: Tally) -> tuple[dict[str, pa.Array], list[Refusal], np.ndarray]:
    columns, refusals = dict(batch.columns), []
    for target in targets:
        leaves = open_leaves(columns[target.column], target.steps)
        text, refused = clean_leaves(leaves, target, tally)
        columns[target.column] = leaves.replaced_by(text)
        refusals += refused
    rejected = np.flatnonzero(rejected_mask(batch.ends[-1], refusals))
    tally.rows += batch.ends[-1]
    tally.rejected += len(rejected)
    return columns, refusals, rejected


def _with_originals(cleaned: dict[str, pa.Array], batch: Batch, targets: list[Target]) -> dict[str, pa.Array]:
    copies, columns = schemas.kept_originals(targets), {}
    for name, values in cleaned.items():
        columns[name] = values
        if name in copies:
            columns[copies[name]] = _as_bytes(name, batch.columns[name], targets)
    return columns


def _quarantined(
    batch: Batch, targets: list[Target], rows: np.ndarray, refusals: list[Refusal], run_id: str
) -> dict[str, pa.Array]:
    files = pa.array(map(file_uri, batch.paths), pa.string())
    return {name: _as_bytes(name, values, targets).take(rows) for name, values in batch.columns.items()} | {
        schemas.ERRORS: errors_of(rows, refusals),
        schemas.RUN_ID: pa.repeat(run_id, len(rows)),
        schemas.SOURCE_FILE: files.take(np.searchsorted(batch.ends, rows, side="right")),
        schemas.QUARANTINED_AT: pa.repeat(pa.scalar(started_at(run_id), pa.timestamp("us", "UTC")), len(rows)),
    }


def _as_bytes(column: str, values: pa.Array, targets: list[Target]) -> pa.Array:
    for target in schemas.rewritten(targets):
        if target.column == column:
            leaves = open_leaves(values, target.steps)
            values = leaves.replaced_by(as_binary(leaves.values))
    return values


def _batches(reading: Reading, pieces: Sequence[Piece], names: list[str]) -> Iterator[Batch]:
    """Join what small files give, since a batch has a fixed cost."""
    waiting: list[tuple[str, pa.RecordBatch]] = []
    rows = size = 0
    for piece in pieces:
        for part in _read(reading, piece, names):
            waiting.append((piece.path, part))
            rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
            if 2 * rows > _BATCH_ROWS or 2 * size > _BATCH_BYTES:
                yield _joined(waiting, reading.schema, names)
                waiting, rows, size = [], 0, 0
    if waiting:
        yield _joined(waiting, reading.schema, names)


def _joined(parts: list[tuple[str, pa.RecordBatch]], schema: pa.Schema, names: list[str]) -> Batch:
    columns = {}
    for name in names:
        kind, chunks = schema.field(name).type, [part.column(name) for _, part in parts]
        chunks = [chunk if chunk.type == kind else chunk.cast(kind) for chunk in chunks]
        columns[name] = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    return Batch(columns, [path for path, _ in parts], np.cumsum([part.num_rows for _, part in parts]).tolist())


def _read(reading: Reading, piece: Piece, names: list[str]) -> Iterator[pa.RecordBatch]:
    if not piece.row_groups:
        return
    file = open_parquet(reading.store, piece.path)
    try:
        # pyarrow takes a dot in a name for a path into a struct.
        columns = None if names == reading.schema.names or any("." in name for name in names) else names
        expected = sum(file.metadata.row_group(index).num_rows for index in piece.row_groups)
        batch_rows = _batch_rows(file, piece, columns) if expected > 16 * _PROBE_ROWS else _BATCH_ROWS
        if reading.share < 1:
            for index in piece.row_groups:
                wanted = ceil(reading.share * file.metadata.row_group(index).num_rows)
                steps = ceil(wanted / batch_rows)
                yield from islice(file.iter_batches(ceil(wanted / steps), [index], columns, use_threads=False), steps)
            return
        for part in file.iter_batches(batch_rows, piece.row_groups, columns, use_threads=False):
            expected -= part.num_rows
            yield part
        if expected:
            raise DecantError(f"{piece.path} does not hold the rows that its footer promises.")
    finally:
        file.close(force=True)


def _batch_rows(file: pq.ParquetFile, piece: Piece, columns: list[str] | None) -> int:
    """Size batches by bytes. The footer alone understates rows that repeat a long value, so read a few too."""
    probe = next(file.iter_batches(_PROBE_ROWS, piece.row_groups[:1], columns, use_threads=False))
    groups = [file.metadata.row_group(index) for index in piece.row_groups]
    row_bytes = max(probe.nbytes / probe.num_rows, *(group.total_byte_size / group.num_rows for group in groups))
    return max(1, min(_BATCH_ROWS, int(_BATCH_BYTES / max(row_bytes, 1))))
