"""The rows of a raw log, as both routes take them: fields keep their bytes, and a malformed record keeps its own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decant.jobs.rows.targets import RAW_RECORD, RECORD_PROBLEM
from decant.jobs.sources.text.declared_types import converted
from decant.jobs.sources.text.parser import Parser, Rows
from decant.jobs.sources.text.streams import BLOCK_BYTES, Cut, chunks_of

# Each column of a batch has a fixed cost, so a wide file is read in larger steps.
_BYTES_PER_COLUMN, _MOST_BYTES = 16 << 10, 32 << 20


@dataclass(frozen=True)
class LogParser:
    parser: Parser
    types: Mapping[str, tuple[pa.DataType, str]]  # By column, each with Spark's name for it.
    zone: str

    @cached_property
    def schema(self) -> pa.Schema:
        own = [one.with_type(self.types[one.name][0]) if one.name in self.types else one for one in self.parser.schema]
        return pa.schema([*own, (RECORD_PROBLEM, pa.string()), (RAW_RECORD, pa.binary())])

    def batches(self, blocks: Iterable[bytes], cut: Cut) -> Iterator[pa.RecordBatch]:
        step = min(max(BLOCK_BYTES, _BYTES_PER_COLUMN * len(self.parser.names)), _MOST_BYTES)
        for rows in self.parser.rows(chunks_of(blocks, cut, self.parser.storage, step), cut):
            if len(rows.starts):
                yield self._batch(rows)

    def _batch(self, rows: Rows) -> pa.RecordBatch:
        count, columns, storage = len(rows.starts), list(rows.columns), self.parser.storage
        late: dict[int, str] = {}
        for place, name in enumerate(self.parser.names if self.types else []):
            if name in self.types:
                columns[place], failed = converted(columns[place], self.types[name][0], self.zone)
                late = dict.fromkeys(failed, f"{name} is not a valid {self.types[name][1]}.") | late
        if storage.encoding:
            late |= dict.fromkeys(self._invalid(rows), f"The line is not valid {storage.encoding}.")
        if late:
            is_malformed = np.isin(np.arange(count), list(late))
            columns = [values.take(pa.array(np.arange(count), mask=is_malformed)) for values in columns]
        added = [pa.nulls(count, pa.string()), pa.nulls(count, pa.binary())]
        if problems := rows.problems | late:
            places = np.full(count, -1)
            places[list(problems)] = np.arange(len(problems))
            records = [storage.original(rows.data[rows.starts[row] : rows.ends[row]]) for row in problems]
            added = [pa.array(few).take(pa.array(places, mask=places < 0)) for few in (problems.values(), records)]
        return pa.RecordBatch.from_arrays(columns + added, schema=self.schema)

    def _invalid(self, rows: Rows) -> list[int]:
        bounds = np.stack([rows.starts, rows.ends], axis=1).ravel()
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(rows.data)]
        records_and_gaps = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)
        is_invalid = pc.match_substring_regex(records_and_gaps, self.parser.storage.invalid_pattern)
        return list(np.flatnonzero(is_invalid.to_numpy(zero_copy_only=False)[::2]).tolist())
