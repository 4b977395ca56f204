"""The tree of all keys in JSON Lines, as a hash table, and how it is learnt from the lines."""

from ctypes import Structure
from enum import IntEnum
from typing import NamedTuple

from decant.udfs.kernel.buffers import Bytes, Offsets, Units, copy
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.json_text import OPEN_OBJECT, Token, TokenKind, ends_text, first_token, next_token
from decant.udfs.kernel.logs.cells import Dialect, Texts, text_of
from decant.udfs.kernel.logs.lines import find_byte, is_same
from decant.udfs.kernel.syntax import LOWER_N
from decant.udfs.options import MAX_COLUMN_DEPTH, MAX_JSON_DEPTH
from decant.udfs.records import record

ROOT = 0  # The first entry stands for a whole line.


class Held(IntEnum):
    """What a key holds. Null is none of these."""

    TEXT = 1
    OBJECT = 2
    ARRAY = 4


class Keys(NamedTuple):
    """An entry for each spelling of a key under a parent. An array's items have the parent `~array`, and no key."""

    spellings: Texts
    parents: Offsets
    slots: Offsets  # The hash table. Its size is a power of two, and zero is a free slot.


@record
class Census(Structure):
    entries: int
    objects: int  # The lines that are one whole object.
    is_full: bool


def word_at(text: Bytes, at: int) -> int:
    return text[at] | text[at + 1] << 8 | text[at + 2] << 16 | text[at + 3] << 24


@inlined
def slot_of(keys: Keys, parent: int, key: Bytes) -> int:
    """The key's slot, or the free one that it would take."""
    digest, last = parent & 0xFFFFFFFF, len(keys.slots) - 1
    for word in range(len(key) >> 2):
        digest = digest * 0x2F0B4C47 + word_at(key, 4 * word)
        digest = (digest ^ digest >> 29) & 0xFFFFFFFF
    for at in range(len(key) & ~3, len(key)):
        digest = (digest * 1_000_003 + key[at]) & 0xFFFFFFFF
    slot = (digest * 0x45D9F3B >> 24) & last
    while keys.slots[slot]:
        entry = keys.slots[slot]
        if keys.parents[entry] == parent and is_same(key, text_of(keys.spellings, entry)):
            break
        slot = (slot + 1) & last
    return slot


def index_keys(keys: Keys) -> None:
    """Fill the slots from the entries."""
    for entry in range(1, len(keys.parents)):
        keys.slots[slot_of(keys, keys.parents[entry], text_of(keys.spellings, entry))] = entry


@inlined
def next_member(text: Bytes, last: Token, node: int, closers: Units) -> tuple[int, Bytes, Token]:
    """The parent and the key of the next value in an object or array, and its first token, or else the closer."""
    token = next_token(text, last, closers)
    if token.kind == TokenKind.KEY:
        return node, text[token.start + 1 : token.end - 1], next_token(text, token, closers)
    return ~node, text[:0], token


def skip_value(text: Bytes, opener: Token, closers: Units) -> Token:
    """The closer. Past the limit on depth, it is an opener instead."""
    token = opener
    while token.kind != TokenKind.BROKEN and opener.depth <= token.depth <= MAX_JSON_DEPTH:
        token = next_token(text, token, closers)
    return token


def learn_keys(dialect: Dialect, data: Bytes, closers: Units, keys: Keys, held: Bytes, census: Census) -> None:
    """Only a whole object counts, so a line that has something new is walked again once that is clear."""
    at = 0
    while at < len(data) and not census.is_full:
        end = find_byte(data, at, dialect.line_end)
        text, at = data[at:end], end + 1
        opener = first_token(text, closers)
        if opener.kind == TokenKind.OPENER and text[opener.start] == OPEN_OBJECT:
            last, is_new = walk_members(text, opener, ROOT, False, closers, keys, held, census)
            if ends_text(text, last):
                census.objects += 1
                if is_new:
                    walk_members(text, opener, ROOT, True, closers, keys, held, census)


def walk_members(
    text: Bytes, opener: Token, node: int, learns: bool, closers: Units, keys: Keys, held: Bytes, census: Census
) -> tuple[Token, bool]:
    """Return the closer, and whether anything was new."""
    token, is_new = opener, False
    while True:
        parent, key, token = next_member(text, token, node, closers)
        if token.kind <= TokenKind.CLOSER:
            return token, is_new
        slot = slot_of(keys, parent, key)
        if learns and not keys.slots[slot]:
            keys.slots[slot] = add_entry(parent, key, keys, census)
        entry, kind = keys.slots[slot], held_by(text, token)
        is_new |= not entry or held[entry] & kind != kind
        if learns:
            held[entry] |= kind
        if token.kind == TokenKind.OPENER:
            if entry and kind != Held.TEXT:
                token, has_news = walk_members(text, token, entry, learns, closers, keys, held, census)
                is_new |= has_news
            else:
                token = skip_value(text, token, closers)
            if token.kind != TokenKind.CLOSER:
                return token, False


def held_by(text: Bytes, token: Token) -> int:
    if token.kind != TokenKind.OPENER or token.depth > MAX_COLUMN_DEPTH:
        return Held.TEXT * (text[token.start] != LOWER_N)
    return Held.OBJECT if text[token.start] == OPEN_OBJECT else Held.ARRAY


def add_entry(parent: int, key: Bytes, keys: Keys, census: Census) -> int:
    entry, spellings = census.entries, keys.spellings
    if entry == len(keys.parents) or spellings.offsets[entry] + len(key) > len(spellings.data):
        census.is_full = True
        return 0
    spellings.offsets[entry + 1] = spellings.offsets[entry] + copy(key, spellings.data[spellings.offsets[entry] :])
    keys.parents[entry], census.entries = parent, entry + 1
    return entry
