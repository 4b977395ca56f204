"""What every format's parser offers, and the buffers that it hands to the kernel."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from decant.jobs.errors import UsageError
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.text.streams import Cut, Storage
from decant.udfs.arrays import from_pool
from decant.udfs.compiling.loader import bind_compiled
from decant.udfs.kernel.logs.cells import NO_QUOTE, STRIDE, Cursor, Dialect, Problem, Records, Spelling, Texts, gather
from decant.udfs.options import MAX_COLUMNS, MAX_JSON_DEPTH, MAX_RECORD_BYTES

MOST_ROWS, MOST_CELLS = 1 << 16, 1 << 22  # At a time.
_DETAILS = {
    Problem.TOO_FEW_FIELDS: "The line has fewer than {} fields.",
    Problem.TOO_MANY_FIELDS: "The line has more than {} fields.",
    Problem.STRAY_QUOTE: "A quote is out of place. See --backslash-escapes and --quote ''.",
    Problem.OPEN_QUOTE: "A quote is never closed. See --quote ''.",
    Problem.TOO_LONG: f"The record is longer than {MAX_RECORD_BYTES >> 20} MiB.",
    Problem.NOT_THE_FORMAT: "The line does not follow the log's format.",
    Problem.NOT_AN_OBJECT: "The line is not one whole JSON object.",
    Problem.TOO_DEEP: f"The line nests more than {MAX_JSON_DEPTH:,} deep.",
    Problem.TOO_MANY_VALUES: f"The line gives more than {MOST_CELLS:,} values.",
    Problem.REPEATED_KEY: "An object has a key twice.",
    Problem.UNREADABLE_KEY: "A key is in none of the listed charsets: pass --encoding.",
    Problem.DAMAGED_STRING: "A string has half of a \\u surrogate pair, or \\u beside bytes that are not UTF-8.",
}
Found = dict[Any, Any]  # What a survey learns of the columns. Each parser has its own keys and values.
NameReader = Callable[[Sequence[bytes]], list[str | None]]  # Gives None for a name that fits no listed charset.


class Rows(NamedTuple):
    """Parsed records. The malformed ones are null in every column."""

    columns: list[pa.Array]
    data: bytes
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    field_counts: NDArray[np.int64]
    problems: dict[int, str]  # By row.
    stop: int  # Where in the data the parser goes on.


class Column(NamedTuple):
    """An Arrow array's buffers."""

    rows: int
    validity: pa.Buffer | None
    offsets: pa.Buffer
    data: pa.Buffer

    def as_binary(self) -> pa.Array:
        return pa.Array.from_buffers(pa.binary(), self.rows, [self.validity, self.offsets, self.data])


class Parser(ABC):
    """The driver makes one from the start of the first file, and completes it with what a survey of all has found."""

    names: list[str]
    has_escapes = False  # Whether \xXX and \uXXXX stand for bytes and characters.

    def __init__(self, text: TextOptions, storage: Storage) -> None:
        self.text, self.storage = text, storage

    @abstractmethod
    def rows(self, chunks: Iterator[bytes], cut: Cut) -> Iterator[Rows]: ...

    def look_at(self, chunks: Iterator[bytes], cut: Cut, found: Found) -> bytes | None:
        """Add to `found`. Return the next cut's carry, or None if it is this cut's own. Chunks may be left unread."""
        return None

    def summary(self, found: Found) -> Found:
        """What a task sends to the driver."""
        return found

    def complete(self, findings: Sequence[Found], read_names: NameReader) -> None:  # noqa: B027
        """Settle the columns."""

    def may_carry(self, chunk: bytes) -> bool:
        """Whether these lines could bear on how later ones are read."""
        return False

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, pa.binary()) for name in self.names])

    def dialect(self, width: int, quote: int = NO_QUOTE, spelling: Spelling = Spelling.ESCAPES) -> Dialect:
        fills, ignores = self.text.missing_fields == "fill", self.text.extra_fields == "ignore"
        return Dialect(ord(self.storage.line_end), width, quote, spelling, fills, ignores, False, True)


def flat_rows(
    split: Callable[..., None], dialect: Dialect, marks: tuple[Any, ...], data: bytes, most_rows: int = MOST_ROWS
) -> Iterator[Rows]:
    """Run a parser whose rows are one block of cells each. It gives at least one batch, which may be empty."""
    cursor, content, is_full = Cursor(), np.frombuffer(data, np.uint8), True
    while is_full:
        room = min(most_rows, MOST_CELLS // dialect.width, len(data) - cursor.at + 1)
        cells, records, start = integers(room * dialect.width), new_records(room), cursor.at
        bind_compiled(split, dialect, marks, content, cells, records, cursor)()
        blocks = np.arange(cursor.rows, dtype=np.int64) * dialect.width
        columns = gathered(dialect, content, cursor.at - start, cells, blocks, dialect.width)
        is_full = cursor.rows == room and cursor.at < len(data)
        yield taken_rows([column.as_binary() for column in columns], data, records, cursor)


def taken_rows(columns: list[pa.Array], data: bytes, records: Records, cursor: Cursor) -> Rows:
    starts, ends, counts, problems = (np.asarray(items)[: cursor.rows] for items in records)
    malformed, cursor.rows = np.flatnonzero(problems), 0
    details = {code: _DETAILS[Problem(code)].format(len(columns)) for code in set(problems[malformed].tolist())}
    by_row = dict(zip(malformed.tolist(), map(details.__getitem__, problems[malformed].tolist()), strict=True))
    return Rows(columns, data, starts, ends, counts, by_row, cursor.at)


def gathered(
    dialect: Dialect,
    data: NDArray[np.uint8],
    size: int,
    cells: NDArray[np.int64],
    blocks: NDArray[np.int64],
    width: int,
) -> list[Column]:
    """The columns of the blocks, which hold at most `size` bytes."""
    rows, output, bounds = len(blocks), from_pool(size + STRIDE), np.zeros(width + 1, np.int64)
    offsets, flags = from_pool(4 * width * (rows + 1)).view(np.int32), from_pool(width * rows)
    bind_compiled(gather, dialect, data, cells, blocks, output, bounds, offsets, flags)()
    validity, edges = np.packbits(flags.reshape(width, rows), axis=1, bitorder="little"), bounds.tolist()
    return [
        Column(rows, *map(pa.py_buffer, (validity[number], own, output[edges[number] : edges[number + 1]])))
        for number, own in enumerate(offsets.reshape(width, rows + 1))
    ]


def integers(count: int) -> NDArray[np.int64]:
    return from_pool(8 * count).view(np.int64)


def new_records(count: int) -> Records:
    starts, ends, field_counts = integers(3 * count).reshape(3, count)
    return Records(starts.data, ends.data, field_counts.data, from_pool(count).data)


def packed_texts(texts: Iterable[bytes]) -> Texts:
    items = list(texts)
    return Texts(memoryview(b"".join(items)), np.cumsum([0, *map(len, items)], dtype=np.int64).data)


def refuse_width(count: int, path: str) -> None:
    if count > MAX_COLUMNS:
        raise UsageError(f"{path} has {count:,} fields, and Decant takes at most {MAX_COLUMNS:,}.")


def fitting_share(rows: Iterable[Rows]) -> float:
    """How many of the first rows are well formed."""
    first = next(iter(rows), None)
    return 1 - len(first.problems) / len(first.starts) if first and len(first.starts) else 0
