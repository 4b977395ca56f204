"""What every parser writes: a cell for each value, which says where its bytes lie. `gather` makes columns of them."""

from ctypes import Structure
from enum import IntEnum
from typing import NamedTuple

from decant.udfs.kernel.buffers import Bytes, Offsets, ShortOffsets, copy
from decant.udfs.kernel.json_text import unescape_string
from decant.udfs.kernel.second_bytes import second_byte_width
from decant.udfs.kernel.syntax import BACKSLASH, byte_at
from decant.udfs.records import record

ABSENT, NULL = -1, -2  # In place of a cell.
NO_QUOTE = -1
STRIDE = 32  # Copying this many bytes takes one instruction, and no branch on the length.


class Spelling(IntEnum):
    """How a cell's bytes are to be read."""

    PLAIN = 0
    COUNT = 1  # It has none. Its size is the number of items in an array.
    DOUBLED_QUOTES = 2
    BACKSLASHED_QUOTES = 3
    ESCAPES = 4  # Those of JSON and of web servers.


class Problem(IntEnum):
    """Why a record is malformed."""

    NONE = 0
    TOO_FEW_FIELDS = 1
    TOO_MANY_FIELDS = 2
    STRAY_QUOTE = 3
    OPEN_QUOTE = 4
    NOT_THE_FORMAT = 5
    NOT_AN_OBJECT = 6
    TOO_DEEP = 7
    TOO_MANY_VALUES = 8
    REPEATED_KEY = 9
    UNREADABLE_KEY = 10
    DAMAGED_STRING = 11
    TOO_LONG = 12


@record
class Dialect(Structure):
    line_end: int
    width: int  # The number of cells in a row.
    quote: int
    spelling: Spelling  # Of a field that has escapes.
    fills_missing: bool
    ignores_extra: bool
    keeps_empty: bool  # An empty field is a string, and a line of them is a row.
    is_final: bool  # No more data follows.
    skips_space: bool  # After a delimiter.
    padding: int  # How many empty fields may follow the last one.


@record
class Cursor(Structure):
    """Where a parser starts, and where it stopped."""

    at: int
    rows: int
    cells: int  # For JSON, how many cells and blocks are in use.
    blocks: int


class Records(NamedTuple):
    """An item for each row."""

    starts: Offsets
    ends: Offsets
    field_counts: Offsets
    problems: Bytes


class Texts(NamedTuple):
    data: Bytes
    offsets: Offsets


def text_of(texts: Texts, index: int) -> Bytes:
    return texts.data[texts.offsets[index] : texts.offsets[index + 1]]


def cell(start: int, size: int, spelling: int) -> int:
    return start << 32 | size << 3 | spelling


def clear(cells: Offsets) -> None:
    for at in range(len(cells)):
        cells[at] = ABSENT


def count_problem(dialect: Dialect, count: int) -> int:
    if count < dialect.width and not dialect.fills_missing:
        return Problem.TOO_FEW_FIELDS
    return Problem.TOO_MANY_FIELDS if count > dialect.width and not dialect.ignores_extra else Problem.NONE


def add_record(start: int, end: int, count: int, problem: int, row: Offsets, records: Records, cursor: Cursor) -> None:
    """A malformed record has no values."""
    clear(row[0 if problem else count :])
    records.starts[cursor.rows], records.ends[cursor.rows] = start, end
    records.field_counts[cursor.rows], records.problems[cursor.rows] = count, problem
    cursor.rows += 1


def gather(
    dialect: Dialect,
    data: Bytes,
    cells: Offsets,
    blocks: Offsets,
    output: Bytes,
    bounds: Offsets,
    offsets: ShortOffsets,
    validity: Bytes,
) -> None:
    """Write columns in Arrow's layout, one after another. A block is where the cells of one row start.

    `bounds` gets where each column's bytes start and end, from its first item on. `output` needs STRIDE spare bytes.
    """
    rows, written = len(blocks), bounds[0]
    for column in range(len(bounds) - 1):
        ends, flags, total = offsets[column * (rows + 1) :], validity[column * rows :], 0
        ends[0] = 0
        for row in range(rows):
            found = cells[blocks[row] + column]
            flags[row] = found >= 0
            if found >= 0:
                start, size, spelling = found >> 32, found >> 3 & 0x1FFFFFFF, found & 7
                if spelling == Spelling.PLAIN and size <= STRIDE and start + STRIDE <= len(data):
                    output[written : written + STRIDE] = data[start : start + STRIDE]
                elif spelling != Spelling.COUNT:
                    size = write_value(data[start : start + size], spelling, dialect.quote, output[written:])
                total, written = total + size, written + size * (spelling != Spelling.COUNT)
            ends[row + 1] = total
        bounds[column + 1] = written


def write_value(text: Bytes, spelling: int, quote: int, output: Bytes) -> int:
    if spelling == Spelling.PLAIN:
        return copy(text, output)
    if spelling == Spelling.ESCAPES:
        return unescape_string(text, True, output)[0]
    size = at = 0
    while at < len(text):
        at += escape_width(text, at, spelling, quote)
        output[size] = text[at - 1]
        size += 1
    return size


def escape_width(text: Bytes, at: int, spelling: int, quote: int) -> int:
    """Inside quotes: 2 if the byte here only escapes the next one, and otherwise 1."""
    byte, following = text[at], byte_at(text, at + 1)
    if spelling == Spelling.DOUBLED_QUOTES:
        return 1 + (byte == quote and following == quote)
    if byte != BACKSLASH:
        return 1
    return second_byte_width(text, at) or 1 + (following == quote or following == BACKSLASH)  # noqa: SIM109


def unescape_all(data: Bytes, output: Bytes, cursor: Cursor) -> None:
    cursor.at = unescape_string(data, True, output)[0]
