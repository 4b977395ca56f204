"""Splits JSON Lines into cells, once all keys are known.

A row has a block of cells, one for each key that lies in no array. So has each item of an array, for the keys in it.
"""

from typing import NamedTuple

from decant.udfs.kernel.buffers import Bytes, Offsets, Units
from decant.udfs.kernel.json_text import (
    OPEN_OBJECT,
    Token,
    TokenKind,
    ends_text,
    first_token,
    skip_blanks,
    unescape_string,
)
from decant.udfs.kernel.logs.cells import (
    ABSENT,
    NULL,
    Cursor,
    Dialect,
    Problem,
    Records,
    Spelling,
    add_record,
    cell,
    clear,
)
from decant.udfs.kernel.logs.keys import ROOT, Held, Keys, held_by, next_member, skip_value, slot_of
from decant.udfs.kernel.logs.lines import find_byte, record_start, without_return
from decant.udfs.kernel.syntax import Trait


class Tree(NamedTuple):
    """The columns and their fields. A node is the first of the entries whose spellings mean one key."""

    keys: Keys
    nodes: Offsets  # For each entry. The others are for each node.
    held: Offsets
    places: Offsets  # In its block.
    widths: Offsets  # For the root or an array: of its blocks.


class Blocks(NamedTuple):
    cells: Offsets
    starts: Offsets
    owners: Offsets  # The root, or the array.


def split_json_lines(
    dialect: Dialect,
    tree: Tree,
    data: Bytes,
    closers: Units,
    draft: Bytes,
    blocks: Blocks,
    records: Records,
    cursor: Cursor,
) -> None:
    """Stop when `records` or `blocks` is full. A line that is too much for all the blocks is malformed."""
    while cursor.at < len(data) and cursor.rows < len(records.problems):
        start = record_start(data, cursor.at)
        end = find_byte(data, start, dialect.line_end)
        stop = without_return(data, start, end)
        text, cells_before, blocks_before = data[start:stop], cursor.cells, cursor.blocks
        if skip_blanks(text, 0) < len(text):
            opener, row = first_token(text, closers), add_block(tree, ROOT, blocks, cursor)
            problem: int = Problem.TOO_MANY_VALUES if row < 0 else Problem.NOT_AN_OBJECT
            if row >= 0 and opener.kind == TokenKind.OPENER and text[opener.start] == OPEN_OBJECT:
                last, _, problem = read_members(tree, text, start, opener, ROOT, row, closers, draft, blocks, cursor)
                problem = problem or Problem.NOT_AN_OBJECT * (not ends_text(text, last))
            if problem == Problem.TOO_MANY_VALUES and cursor.rows:
                cursor.cells, cursor.blocks = cells_before, blocks_before
                return
            if problem:
                cursor.cells, cursor.blocks = row + dialect.width, blocks_before + 1
            add_record(start, stop, dialect.width, problem, blocks.cells[row : row + dialect.width], records, cursor)
        cursor.at = end + 1


def add_block(tree: Tree, owner: int, blocks: Blocks, cursor: Cursor) -> int:
    """Return where its cells start, or a negative number if there is no room."""
    start, end = cursor.cells, cursor.cells + tree.widths[owner]
    if end > len(blocks.cells):
        return -1
    clear(blocks.cells[start:end])
    blocks.starts[cursor.blocks], blocks.owners[cursor.blocks] = start, owner
    cursor.cells, cursor.blocks = end, cursor.blocks + 1
    return start


def read_members(
    tree: Tree,
    text: Bytes,
    offset: int,
    opener: Token,
    owner: int,
    block: int,
    closers: Units,
    draft: Bytes,
    blocks: Blocks,
    cursor: Cursor,
) -> tuple[Token, int, int]:
    """`offset` is where the text lies in the data. Return the closer, the number of members, and a problem."""
    token, count = opener, 0
    while True:
        parent, key, token = next_member(text, token, owner, closers)
        if token.kind <= TokenKind.CLOSER:
            return token, count, Problem.NOT_AN_OBJECT * (token.kind == TokenKind.BROKEN)
        node, start, kind = (
            tree.nodes[tree.keys.slots[slot_of(tree.keys, parent, key)]],
            token.start,
            held_by(text, token),
        )
        if not node or (kind and tree.held[node] != Held.TEXT and tree.held[node] != kind):
            return token, count, why_unknown(text, closers)
        block = add_block(tree, owner, blocks, cursor) if parent < 0 else block
        if block < 0:
            return token, count, Problem.TOO_MANY_VALUES
        place, problem = block + tree.places[node], 0
        if blocks.cells[place] != ABSENT:
            return token, count, Problem.REPEATED_KEY
        if token.kind == TokenKind.STRING:
            string, is_escaped = text[start + 1 : token.end - 1], token.traits & Trait.BARE_BACKSLASH != 0
            problem = Problem.DAMAGED_STRING * (is_escaped and unescape_string(string, True, draft)[1])
            blocks.cells[place] = cell(offset + start + 1, len(string), Spelling.ESCAPES * is_escaped)
        elif kind and tree.held[node] != Held.TEXT:
            token, items, problem = read_members(tree, text, offset, token, node, block, closers, draft, blocks, cursor)
            blocks.cells[place] = cell(0, items, Spelling.COUNT)
        else:
            if token.kind == TokenKind.OPENER:
                token = skip_value(text, token, closers)
                problem = nesting_problem(token)
            blocks.cells[place] = cell(offset + start, token.end - start, Spelling.PLAIN) if kind else NULL
        if problem:
            return token, count, problem
        count += 1


def nesting_problem(last: Token) -> int:
    if last.kind == TokenKind.OPENER:
        return Problem.TOO_DEEP
    return Problem.NOT_AN_OBJECT * (last.kind == TokenKind.BROKEN)


def why_unknown(text: Bytes, closers: Units) -> int:
    """The tree lacks the keys of lines that are not whole, and keys that are in no listed charset."""
    last = skip_value(text, first_token(text, closers), closers)
    return nesting_problem(last) or (Problem.UNREADABLE_KEY if ends_text(text, last) else Problem.NOT_AN_OBJECT)
