"""Splits the lines of an access log by its format: the fixed texts that stand between the fields."""

from typing import NamedTuple

from decant.udfs.kernel.buffers import Bytes, Offsets
from decant.udfs.kernel.json_text import MINUS, skip_blanks
from decant.udfs.kernel.logs.cells import (
    NULL,
    Cursor,
    Dialect,
    Problem,
    Records,
    Texts,
    add_record,
    cell,
    count_problem,
    text_of,
)
from decant.udfs.kernel.logs.lines import find_byte, record_start, stands_at, without_return
from decant.udfs.kernel.syntax import BACKSLASH, COLON, COMMA, SPACE, byte_at

# In place of a field's number of spaces.
FREE_TEXT = -1
LIST = -2  # As nginx writes the servers that it tried: `a, b : c`.


class Template(NamedTuple):
    literals: Texts  # What stands before the first field, and after each.
    spaces: Offsets  # How many each field holds.


def split_by_template(
    dialect: Dialect, template: Template, data: Bytes, cells: Offsets, records: Records, cursor: Cursor
) -> None:
    while cursor.at < len(data) and cursor.rows < len(records.problems):
        start = record_start(data, cursor.at)
        end = find_byte(data, start, dialect.line_end)
        stop = without_return(data, start, end)
        if skip_blanks(data[:stop], start) < stop:
            row = cells[cursor.rows * dialect.width : (cursor.rows + 1) * dialect.width]
            count, problem = split_line(dialect, template, data[:stop], start, row)
            add_record(start, stop, count, problem or count_problem(dialect, count), row, records, cursor)
        cursor.at = end + 1


def split_line(dialect: Dialect, template: Template, data: Bytes, at: int, row: Offsets) -> tuple[int, int]:
    """The line ends with the data. Return the number of fields, which is one more if text is left, and a problem."""
    if not stands_at(data, at, text_of(template.literals, 0)):
        return 0, Problem.NOT_THE_FORMAT
    at += template.literals.offsets[1]
    for field in range(len(row)):
        literal = text_of(template.literals, field + 1)
        end, spelling = variable_end(dialect, data, at, literal, template.spaces[field])
        row[field] = NULL if end == at + 1 and data[at] == MINUS else cell(at, end - at, spelling)
        if not stands_at(data, end, literal):
            is_short = field + 1 < len(row) and stands_at(literal, 0, data[end:])
            return field + 1, Problem.NONE if is_short else Problem.NOT_THE_FORMAT
        at = end + len(literal)
    return len(row) + (skip_blanks(data, at) < len(data)), Problem.NONE


def variable_end(dialect: Dialect, data: Bytes, at: int, literal: Bytes, spaces: int) -> tuple[int, int]:
    """Where the literal starts, or as much of it as the line has, or a space too many. Also returns the spelling."""
    spelling, first = 0, literal[0] if len(literal) else -1
    while at < len(data):
        byte = data[at]
        if byte == BACKSLASH and dialect.spelling and at + 1 < len(data):
            spelling, at = dialect.spelling, at + 1
        elif byte == SPACE and spaces != FREE_TEXT:
            is_joint = byte_at(data, at + 1) == COLON and byte_at(data, at + 2) == SPACE
            if spaces > 0:
                spaces -= 1
            elif spaces == LIST and (is_joint or byte_at(data, at - 1) == COMMA):
                at += 2 * is_joint
            else:
                break
        elif byte == first and stands_at(data, at, literal[: len(data) - at]):
            break
        at += 1
    return at, spelling
