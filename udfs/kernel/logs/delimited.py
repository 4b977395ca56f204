"""Splits delimited text. As in RFC 4180, a field that starts with a quote may hold delimiters and line ends."""

from typing import NamedTuple

from decant.udfs.kernel.buffers import Bytes, Offsets
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.logs.cells import (
    NULL,
    Cursor,
    Dialect,
    Problem,
    Records,
    Spelling,
    Texts,
    add_record,
    cell,
    count_problem,
    escape_width,
    text_of,
)
from decant.udfs.kernel.logs.lines import (
    CARRIAGE_RETURN,
    find_byte,
    is_same,
    record_start,
    stands_at,
    without_return,
)
from decant.udfs.kernel.syntax import BACKSLASH, SPACE, Trait, byte_at, traits_at
from decant.udfs.options import MAX_RECORD_BYTES


class Punctuation(NamedTuple):
    delimiter: Bytes
    null: Bytes  # The field that means null, if it is not empty.
    headings: Texts  # Titles and headers, which logs that were joined end to end repeat.


def split_delimited(
    dialect: Dialect, marks: Punctuation, data: Bytes, cells: Offsets, records: Records, cursor: Cursor
) -> None:
    """Stop when `records` is full, or before a record that may go on in the data that follows."""
    while cursor.at < len(data) and cursor.rows < len(records.problems):
        start = record_start(data, cursor.at)
        row = cells[cursor.rows * dialect.width : (cursor.rows + 1) * dialect.width]
        end, count, problem = split_record(dialect, marks, data[: start + MAX_RECORD_BYTES], start, row)
        if problem == Problem.OPEN_QUOTE and not dialect.is_final and len(data) < start + MAX_RECORD_BYTES:
            return
        problem = Problem.TOO_LONG if end >= start + MAX_RECORD_BYTES else problem
        # After a wrong quote, the next record starts on the line below the one where that field began.
        end = end if byte_at(data, end) == dialect.line_end else find_byte(data, end, dialect.line_end)
        stop = without_return(data, start, end)
        if is_row(dialect, marks, data[start:stop]):
            add_record(start, stop, count, problem or count_problem(dialect, count), row, records, cursor)
        cursor.at = end + 1


@inlined
def split_record(dialect: Dialect, marks: Punctuation, data: Bytes, at: int, row: Offsets) -> tuple[int, int, int]:
    """The record's end, or the start of a field with a wrong quote; the number of fields; and a problem."""
    count = filled = 0
    while True:
        start, spelling, is_quoted = at, 0, byte_at(data, at) == dialect.quote
        if is_quoted:
            stop, spelling = closing_quote(dialect, data, at + 1)
            if stop == len(data):
                return at, count, Problem.OPEN_QUOTE
            start, end = at + 1, stop + 1
            end += byte_at(data, end) == CARRIAGE_RETURN != dialect.line_end and ends_line(dialect, data, end + 1)
            if not (ends_line(dialect, data, end) or stands_at(data, end, marks.delimiter)):
                return at, count, Problem.STRAY_QUOTE
        else:
            end = field_end(data, at, marks.delimiter, dialect.line_end)
            stop = without_return(data, at, end) if ends_line(dialect, data, end) else end
        if count < len(row):
            is_null = is_same(data[start:stop], marks.null) if stop > start else not (is_quoted or dialect.keeps_empty)
            row[count] = NULL if is_null else cell(start, stop - start, spelling)
        count += 1
        filled = count if stop > start else filled
        if ends_line(dialect, data, end):
            return end, len(row) if filled <= len(row) < count <= len(row) + dialect.padding else count, Problem.NONE
        at = end + len(marks.delimiter)
        at += dialect.skips_space and byte_at(data, at) == SPACE


def ends_line(dialect: Dialect, data: Bytes, at: int) -> bool:
    return at >= len(data) or data[at] == dialect.line_end


@inlined
def field_end(data: Bytes, at: int, delimiter: Bytes, line_end: int) -> int:
    first = delimiter[0]
    while at < len(data):
        byte = data[at]
        if byte == line_end or (byte == first and stands_at(data, at, delimiter)):
            break
        at += 1
    return at


def closing_quote(dialect: Dialect, data: Bytes, at: int) -> tuple[int, int]:
    """Where it stands, or the end of the data; and the spelling of what lies before it."""
    spelling = 0
    while at < len(data):
        if data[at] == dialect.quote or data[at] == BACKSLASH:
            if escape_width(data, at, dialect.spelling, dialect.quote) > 1:
                spelling, at = dialect.spelling, at + 1
            elif data[at] == dialect.quote:
                break
        at += 1
    return at, spelling or Spelling.PLAIN


@inlined
def is_row(dialect: Dialect, marks: Punctuation, text: Bytes) -> bool:
    for index in range(len(marks.headings.offsets) - 1):
        if is_same(text, text_of(marks.headings, index)):
            return False
    if dialect.keeps_empty:
        return len(text) > 0 or dialect.width == 1
    at = 0
    while at < len(text):
        if stands_at(text, at, marks.delimiter):
            at += len(marks.delimiter)
        elif traits_at(text, at) & Trait.BLANK:
            at += 1
        else:
            return True
    return False
