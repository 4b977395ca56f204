"""Write one task's rows for one partition, a row group at a time."""

import ctypes
import hashlib
import platform
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from decant.jobs.routes.arrow.batches import BATCH_BYTES
from decant.jobs.rows.nested import leaf_arrays
from decant.jobs.rows.slices import slices_around
from decant.jobs.storage.arrow_stores import ArrowStore
from decant.jobs.storage.field_ids import with_partition_values
from decant.jobs.storage.footers import Footer, StoredTypes
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.store import Entry

_ROW_GROUP_ROWS, _ROW_GROUP_BYTES = 1 << 20, 64 << 20
_MOST_SLICES = 512  # Counted over all columns. Up to here, slicing around rejected rows beats copying the others.
_DICTIONARY_SAMPLE = 8192


class Writing(NamedTuple):
    store: ArrowStore
    root: str  # Empty in a dry run.
    schema: pa.Schema  # With plain types.
    types: StoredTypes | None  # What a Parquet footer is to say. Without it, the files are ORC.
    options: Mapping[str, Any]  # For pyarrow's writer.
    notes: Mapping[bytes, bytes] | None = None  # If they are all that pyarrow's own footer lacks.


class PartitionWriter(ExitStack):
    """The file counts only once `finish` has returned it: a failed task leaves a valid, partial file."""

    def __init__(self, writing: Writing, partition: Partition) -> None:
        super().__init__()
        self._writing, self._partition = writing, partition
        folder = hashlib.sha256(ascii(partition.folder).encode()).hexdigest()[:16]
        # A name of its own for each attempt, so that a retry never meets an earlier one's file.
        self._path = f"{writing.root}/{folder}/{uuid.uuid4().hex}.{'parquet' if writing.types else 'orc'}"
        self._file: _ParquetFile | _OrcFile | None = None
        self._waiting: list[pa.RecordBatch] = []
        self._rows = self._bytes = 0

    def write(self, columns: dict[str, pa.Array], without: np.ndarray | None = None) -> None:
        """Write all rows but those at the ascending positions `without`."""
        if not self._writing.root:
            return
        schema = self._writing.schema
        batch = pa.RecordBatch.from_arrays(with_partition_values(columns, schema, self._partition), schema=schema)
        left_out = [] if without is None else without.tolist()
        if len(left_out) * len(schema) > _MOST_SLICES:
            parts = [batch.take(np.delete(np.arange(batch.num_rows), left_out))]
        else:
            parts = slices_around(batch, left_out)
        self._waiting += [part for part in parts if part.num_rows]
        self._rows += batch.num_rows
        self._bytes += batch.get_total_buffer_size()
        # ORC's writer collects its own stripes.
        if self._rows >= _ROW_GROUP_ROWS or self._bytes >= (_ROW_GROUP_BYTES if self._writing.types else BATCH_BYTES):
            self._flush()

    def finish(self) -> dict[DataFile, int]:
        """The file and its number of rows, if there were any."""
        self._flush()
        if not self._file:
            return {}
        rows, size = self._file.finish(), self._sink.tell()
        self.close()
        return {DataFile(Entry(self._path, False, size, 0), self._partition): rows}

    def _flush(self) -> None:
        waiting, self._waiting, self._rows, self._bytes = self._waiting, [], 0, 0
        if not waiting:
            return
        rows = pa.Table.from_batches(waiting)
        if self._file is None:
            system, location = self._writing.store.locate(self._path)
            if self._writing.store.scheme != "s3a":  # An object store has no folders.
                system.create_dir(location.rpartition("/")[0])
            self._sink = self.enter_context(system.open_output_stream(location))
            self._file = (_ParquetFile if self._writing.types else _OrcFile)(self._writing, self._sink, rows)
            self.callback(_release, self._file)
        self._file.write(rows)


def _release(file: "_ParquetFile | _OrcFile") -> None:
    with suppress(Exception):  # After a failure, closing fails too, with an error that would hide the cause.
        file.writer.close()
    file.writer.is_open = False
    del file.writer  # ORC's keeps its buffers even when closed.


def empty_file(writing: Writing) -> bytes:
    sink, rows = pa.BufferOutputStream(), writing.schema.empty_table()
    file = (_ParquetFile if writing.types else _OrcFile)(writing, sink, rows)
    if not writing.types:  # ORC's writer takes its schema from the rows.
        file.write(rows)
    file.finish()
    return bytes(sink.getvalue().to_pybytes())


def with_notes(writing: Writing) -> Writing:
    """Find out once whether the files need a second footer, which takes longer to make than a small file."""
    if not writing.types or not hasattr(pq.ParquetWriter, "add_key_value_metadata"):
        return writing
    own, wanted = (Footer.read(BytesIO(empty_file(one))) for one in (writing._replace(notes={}), writing))
    is_alike = (own.schema_bytes, own.metadata.created_by) == (wanted.schema_bytes, wanted.metadata.created_by)
    return writing._replace(notes=wanted.metadata.metadata or {}) if is_alike else writing


class _ParquetFile:
    """pyarrow writes the plain types. A second footer follows its own, and a reader looks only at the last."""

    def __init__(self, writing: Writing, sink: pa.NativeFile, first_rows: pa.Table) -> None:
        self._types, self._notes, self._sink, self._has_nan = writing.types, writing.notes, sink, False
        self._footers: list[pq.FileMetaData] = []
        self.writer = pq.ParquetWriter(
            sink,
            writing.schema,
            use_dictionary=_repetitive_columns(first_rows),
            store_schema=False,
            metadata_collector=self._footers,
            **writing.options,
        )

    def write(self, rows: pa.Table) -> None:
        leaves = leaf_arrays(
            chunk for column in rows.columns if _may_hold_floats(column.type) for chunk in column.chunks
        )
        self._has_nan |= any(
            pc.any(pc.is_nan(one)).as_py() for one in leaves if one.type in (pa.float32(), pa.float64())
        )
        self.writer.write_table(rows, row_group_size=rows.num_rows)

    def finish(self) -> int:
        """The number of rows."""
        assert self._types
        if self._notes:
            self.writer.add_key_value_metadata(self._notes)
        self.writer.close()
        if self._notes is None or self._has_nan:
            self._footers[0].write_metadata_file(content := pa.BufferOutputStream())
            footer = Footer.read(BytesIO(content.getvalue().to_pybytes()))
            self._sink.write(footer.with_types(self._types, has_nan=self._has_nan))
        return int(self._footers[0].num_rows)


class _OrcFile:
    def __init__(self, writing: Writing, sink: pa.NativeFile, first_rows: pa.Table) -> None:
        from pyarrow import orc

        repetitive, texts = _repetitive_columns(first_rows), {f.name for f in writing.schema if f.type == pa.string()}
        # The writer tries a dictionary for every string column or for none.
        threshold = 0.8 if repetitive is True or texts & set(repetitive or ()) else 0.0
        # Every reader knows this version. Its integers are quicker to write, and about as small once compressed.
        tuning = {"dictionary_key_size_threshold": threshold, "file_version": "0.11"}
        _return_freed_memory()
        self.writer, self._rows = orc.ORCWriter(sink, **tuning, **writing.options), 0

    def write(self, rows: pa.Table) -> None:
        self.writer.write(rows)
        self._rows += rows.num_rows

    def finish(self) -> int:
        _return_freed_memory()
        self.writer.close()
        return self._rows


def _return_freed_memory() -> None:
    """ORC takes most of a megabyte for each column, and glibc would let that add up from file to file."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _may_hold_floats(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_struct(kind))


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
