"""Write one task's rows for one partition folder, a row group at a time."""

import uuid
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from decant.jobs.partitions import join
from decant.jobs.routes.arrow_stores import ArrowStore
from decant.jobs.routes.staging import StagedFile

_ROW_GROUP_ROWS, _ROW_GROUP_BYTES = 1 << 20, 64 << 20
_MOST_SLICES = 128  # Up to here, slicing around rejected rows beats copying the others.
_DICTIONARY_SAMPLE = 8192


class Writing(NamedTuple):
    store: ArrowStore
    root: str
    footer: dict[bytes, bytes]
    compression: str
    rewritten: set[str]  # Columns that may gain nulls.


class FolderWriter:
    """Adds its file to `written` only if the `with` block ends well: a failed one leaves a valid, partial file."""

    def __init__(self, writing: Writing, folder: str, source: pa.Schema, written: dict[StagedFile, int]) -> None:
        self._writing, self._source, self._written = writing, source, written
        # A name of its own for each attempt, so that a retry never meets an earlier one's file.
        self._file = StagedFile(join(writing.root, folder, f"{uuid.uuid4().hex}.parquet"), folder)
        self._system, self._location = writing.store.locate(self._file.path)
        self._writer: pq.ParquetWriter | None = None
        self._schema: pa.Schema | None = None
        self._waiting: list[pa.RecordBatch] = []
        self._rows = self._bytes = 0

    def __enter__(self) -> "FolderWriter":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._flush()
        if self._writer and failure is None:
            self._writer.close()
            self._written[self._file] = pq.read_metadata(self._location, filesystem=self._system).num_rows
        elif self._writer:
            with suppress(OSError):
                self._writer.close()

    def write(self, columns: dict[str, pa.Array], without: np.ndarray | None = None) -> None:
        """Write all rows but those at the ascending positions `without`."""
        if self._schema is None:
            self._schema = pa.schema([self._field(*column) for column in columns.items()], self._writing.footer)
        batch = pa.RecordBatch.from_arrays(list(columns.values()), schema=self._schema)
        left_out = [] if without is None else without.tolist()
        if len(left_out) > _MOST_SLICES:
            parts = [batch.take(np.delete(np.arange(batch.num_rows), left_out))]
        else:
            bounds = zip([-1, *left_out], [*left_out, batch.num_rows], strict=True)
            parts = [batch.slice(after + 1, before - after - 1) for after, before in bounds]
        self._waiting += [part for part in parts if part.num_rows]
        self._rows += batch.num_rows
        self._bytes += batch.get_total_buffer_size()
        if self._rows >= _ROW_GROUP_ROWS or self._bytes >= _ROW_GROUP_BYTES:
            self._flush()

    def _field(self, name: str, values: pa.Array) -> pa.Field:
        if name not in self._source.names:
            return pa.field(name, values.type)
        field = self._source.field(name)
        return field.with_type(values.type).with_nullable(field.nullable or name in self._writing.rewritten)

    def _flush(self) -> None:
        waiting, self._waiting, self._rows, self._bytes = self._waiting, [], 0, 0
        # A folder whose rows were all rejected still gets a file, in the same types as the others.
        if self._schema is None or (self._writer and not waiting):
            return
        rows = pa.Table.from_batches(waiting, self._schema)
        if self._writer is None:
            if self._writing.store.scheme != "s3a":  # An object store has no folders.
                self._system.create_dir(self._location.rpartition("/")[0])
            self._writer = pq.ParquetWriter(
                self._location,
                self._schema,
                filesystem=self._system,
                compression=self._writing.compression,
                use_dictionary=_repetitive_columns(rows),
            )
        self._writer.write_table(rows, row_group_size=max(rows.num_rows, 1))


def _repetitive_columns(rows: pa.Table) -> list[str] | bool:
    """A dictionary costs time to build and then saves nothing, unless values repeat."""
    if any(pa.types.is_nested(field.type) for field in rows.schema) or rows.num_rows < _DICTIONARY_SAMPLE:
        return True
    sample = rows.slice(0, _DICTIONARY_SAMPLE)
    return [
        name
        for name, values in zip(sample.column_names, sample.columns, strict=True)
        if pa.types.is_dictionary(values.type) or len(values.unique()) < 0.9 * _DICTIONARY_SAMPLE
    ]
