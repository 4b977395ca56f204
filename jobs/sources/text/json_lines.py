"""JSON Lines. Objects become structs and arrays lists; every other value stays the text that it was written as."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from decant.jobs.errors import UsageError
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.text.file_charsets import unescaped
from decant.jobs.sources.text.parser import (
    MOST_CELLS,
    MOST_ROWS,
    Column,
    Found,
    NameReader,
    Parser,
    Rows,
    gathered,
    integers,
    new_records,
    packed_texts,
    taken_rows,
)
from decant.jobs.sources.text.streams import Cut, Storage
from decant.udfs.arrays import from_pool
from decant.udfs.compiling.loader import bind_compiled
from decant.udfs.kernel.logs.cells import Cursor, Texts
from decant.udfs.kernel.logs.json_lines import Blocks, Tree, split_json_lines
from decant.udfs.kernel.logs.keys import ROOT, Census, Held, Keys, index_keys, learn_keys
from decant.udfs.options import MAX_COLUMNS, MAX_JSON_DEPTH

EMPTY_KEY = "_empty_key"
_MOST_ENTRIES, _KEY_BYTES = 3 * MAX_COLUMNS, 4 << 20
_TOO_MANY = f"has more than {MAX_COLUMNS:,} different keys. If some keys are data, such as ids, make them values."
Path = tuple[bytes | None, ...]  # The spellings of the keys that lead to a value. None is a step into an array.


@dataclass
class _Node:
    number: int
    held: int = 0
    children: dict[str, "_Node"] = field(default_factory=dict)  # An array's items are under "".
    owner: int = ROOT  # Whose blocks hold its cell, and at which place.
    place: int = 0

    @property
    def kind(self) -> Held:
        """What is not always an object with keys, or always an array, stays text."""
        is_nested = self.held == Held.ARRAY or (self.held == Held.OBJECT and bool(self.children.keys() - {""}))
        return Held(self.held) if is_nested else Held.TEXT

    @property
    def fields(self) -> dict[str, "_Node"]:
        return {name: self.children[name] for name in sorted(self.children) if name}


class JsonLines(Parser):
    has_escapes = True

    def __init__(self, text: TextOptions, storage: Storage, path: str, head: bytes) -> None:
        super().__init__(text, storage)
        if re.match(rb"(?:\xef\xbb\xbf)?\s*(?:\{[ \t]*[\r\n]\s*\"|\[\s*\{)", head):
            raise UsageError(f"{path} is one JSON document, not JSON Lines, which has one object on each line.")
        self._path, self._root = path, _Node(ROOT, Held.OBJECT)
        self._entries: list[tuple[int, bytes, _Node]] = [(ROOT, b"", self._root)]
        self._widths: dict[int, int] = defaultdict(int)

    def look_at(self, chunks: Iterator[bytes], cut: Cut, found: Found) -> None:
        if not found:
            spellings = Texts(from_pool(_KEY_BYTES).data, np.zeros(_MOST_ENTRIES + 1, np.int64).data)
            keys = Keys(spellings, np.zeros(_MOST_ENTRIES, np.int64).data, _new_slots(_MOST_ENTRIES))
            found.update(keys=keys, held=np.zeros(_MOST_ENTRIES, np.uint8), census=Census(1))
        for chunk in chunks:
            bind_compiled(learn_keys, self.dialect(0), memoryview(chunk), _new_closers(), *found.values())()
            if found["census"].is_full:
                raise UsageError(f"{cut.path} {_TOO_MANY}")

    def summary(self, found: Found) -> Found:
        paths: list[Path] = [()]
        for entry in range(1, found["census"].entries if found else 0):
            (data, offsets), parent = found["keys"].spellings, found["keys"].parents[entry]
            key = bytes(data[offsets[entry] : offsets[entry + 1]])
            paths.append((*paths[~parent], None) if parent < 0 else (*paths[parent], key))
        return {path: int(found["held"][entry]) for entry, path in enumerate(paths) if path}

    def complete(self, findings: Sequence[Found], read_names: NameReader) -> None:
        keys = list({path[-1] for found in findings for path in found if path[-1]})
        texts = list(map(unescaped, keys))
        # A key that is spelt in ASCII with escapes is Unicode, whatever the file's charset.
        names: dict[bytes | None, str | None] = {None: "", b"": EMPTY_KEY} | {
            key: text.decode() if b"\\u" in key and key.isascii() and b"\\x" not in key and name else name
            for key, text, name in zip(keys, texts, read_names(texts), strict=True)
        }
        nodes: dict[Path, _Node] = {(): self._root}
        for path, held in (item for found in findings for item in found.items()):
            parent, name = nodes.get(path[:-1]), names[path[-1]]
            if parent and name is not None:
                if path not in nodes:
                    nodes[path] = parent.children.setdefault(name, _Node(len(self._entries)))
                    self._entries.append((parent.number if name else ~parent.number, path[-1] or b"", nodes[path]))
                nodes[path].held |= held
        if not self._root.children:
            raise UsageError(f"{self._path} is not JSON Lines: no line of it is one whole JSON object with a key.")
        self.names, self.schema = list(self._root.fields), pa.schema(list(self._placed(self._root, ROOT)))
        if sum(self._widths.values()) > MAX_COLUMNS:
            raise UsageError(f"The input {_TOO_MANY}")

    def rows(self, chunks: Iterator[bytes], cut: Cut) -> Iterator[Rows]:
        dialect = self.dialect(self._widths[ROOT])
        for chunk in chunks:
            cursor, content, draft = Cursor(), np.frombuffer(chunk, np.uint8), from_pool(len(chunk))
            while cursor.at < len(chunk):
                start, cursor.cells, cursor.blocks = cursor.at, 0, 0
                # Every block but a row's takes a byte of the text.
                room = min(MOST_CELLS, (len(chunk) + 1) * max(self._widths.values()))
                cells, starts, owners = integers(room), integers(room), integers(room)
                blocks, records = Blocks(cells.data, starts.data, owners.data), new_records(min(MOST_ROWS, len(chunk)))
                work = _new_closers(), draft, blocks, records, cursor
                bind_compiled(split_json_lines, dialect, self._tree, content, *work)()
                order = np.argsort(owners[: cursor.blocks], kind="stable")
                owners, starts, columns = owners[order], starts[order], {}
                for owner, width in self._widths.items():
                    own = starts[np.searchsorted(owners, owner) : np.searchsorted(owners, owner + 1)]
                    columns[owner] = gathered(dialect, content, cursor.at - start, cells, own, width)
                pairs = zip(self._root.fields.values(), self.schema.types, strict=True)
                yield taken_rows([_array(node, kind, columns) for node, kind in pairs], chunk, records, cursor)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_tree"}

    def _placed(self, node: _Node, owner: int) -> pa.DataType:
        """Give each value inside the node its cell, and return the node's type."""
        if node.kind == Held.TEXT:
            return pa.binary()
        if node.kind == Held.ARRAY:
            node.children, owner = {"": node.children.get("") or _Node(ROOT)}, node.number
        for child in node.children.values():
            child.owner, child.place = owner, self._widths[owner]
            self._widths[owner] += 1
        if node.kind == Held.ARRAY:
            return pa.list_(self._placed(node.children[""], owner))
        spelt: dict[str, str] = {}
        for name in node.fields:
            if (first := spelt.setdefault(name.lower(), name)) != name:
                raise UsageError(f"The keys {first!r} and {name!r} differ only in case, as columns cannot.")
        return pa.struct([(name, self._placed(child, owner)) for name, child in node.fields.items()])

    @cached_property
    def _tree(self) -> Tree:
        parents, spellings, nodes = zip(*self._entries, strict=True)
        keys = Keys(packed_texts(spellings), np.array(parents, np.int64).data, _new_slots(len(parents)))
        bind_compiled(index_keys, keys)()
        facts = [(node.number, node.kind, node.place, self._widths.get(node.number, 0)) for node in nodes]
        return Tree(keys, *(np.array(column, np.int64).data for column in zip(*facts, strict=True)))


def _array(node: _Node, kind: pa.DataType, columns: dict[int, list[Column]]) -> pa.Array:
    own = columns[node.owner][node.place]
    if pa.types.is_struct(kind):
        children = [_array(child, field.type, columns) for child, field in zip(node.fields.values(), kind, strict=True)]
        return pa.Array.from_buffers(kind, own.rows, [own.validity], children=children)
    if pa.types.is_list(kind):
        items = _array(node.children[""], kind.value_type, columns)
        return pa.Array.from_buffers(kind, own.rows, [own.validity, own.offsets], children=[items])
    return own.as_binary()


def _new_slots(entries: int) -> memoryview:
    return np.zeros(4 << entries.bit_length(), np.int64).data


def _new_closers() -> memoryview:
    return np.empty(MAX_JSON_DEPTH + 2, np.uint16).data
