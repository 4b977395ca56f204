"""Parquet footers: read how a file stores its columns, and give a rewritten file the same types.

Neither pyarrow nor Spark can write every Parquet type. So such a column travels as the plain integers or bytes that
it is stored as, and the new file's footer gets the column's type back.
"""

from __future__ import annotations

import base64
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from decant.jobs.storage.schemas import MAP_KEY, LeafPath
from decant.jobs.storage.thrift import BINARY, I32, LIST, STRUCT, Struct, encoded_fields, read_struct

SPARK_SCHEMA, SPARK_VERSION = b"org.apache.spark.sql.parquet.row.metadata", b"org.apache.spark.version"
ARROW_SCHEMA = b"ARROW:schema"
_MAGIC = b"PAR1"
# Field ids and constants of parquet.thrift.
_SCHEMA, _ROW_GROUPS, _NOTES, _CREATED_BY = 2, 4, 5, 6  # FileMetaData
_TYPE, _LENGTH, _CHILDREN, _LOGICAL = 1, 2, 5, 10  # SchemaElement
_TYPE_FIELDS = (_TYPE, _LENGTH, 6, 7, 8, _LOGICAL)  # Also the converted type, the scale and the precision.
_CHUNKS, _CHUNK_METADATA, _COLUMN_INDEX, _STATISTICS = 1, 3, (6, 7), 12  # RowGroup, ColumnChunk, ColumnMetaData
_SIZES, _TEXT_BYTES = 16, 1
_VALUES, _NULLS, _MOST, _LEAST = 5, 3, 5, 6  # ColumnMetaData, Statistics
_INT96, _FIXED = 3, 7
_FIRST_NEW_ANNOTATION = 15  # From FLOAT16 on, older versions of pyarrow refuse the file.
_WRITTEN_BY_PYARROW = ("NONE", "STRING", "INT", "DATE", "TIME", "TIMESTAMP", "UNKNOWN")


class Leaf(NamedTuple):
    """How a file stores one column, or one leaf of a nested column."""

    physical: str
    annotation: str
    arrow_type: pa.DataType
    element: Struct  # The type, as the footer spells it.

    @property
    def value_type(self) -> pa.DataType:
        return self.arrow_type.value_type if pa.types.is_dictionary(self.arrow_type) else self.arrow_type

    @property
    def is_instant(self) -> bool:
        """For a timestamp: whether it is in UTC, rather than a local time."""
        return bool(self.value_type.tz) or _LOGICAL not in self.element

    @property
    def signature(self) -> str:
        """The same for two leaves if every reader sees the same type in them."""
        kind = self.value_type
        length = f"({self.element[_LENGTH][1]})" if self.physical == "FIXED_LEN_BYTE_ARRAY" else ""
        annotation = "" if self.annotation in ("NONE", "INT") else f" {self.annotation}"
        return f"{str(kind).replace('large_', '').replace('_view', '')} ({self.physical}{length}{annotation})"

    @property
    def is_written_by_pyarrow(self) -> bool:
        if self.annotation == "DECIMAL":  # Always in the fewest bytes that hold the precision.
            fewest = math.ceil((self.arrow_type.precision * math.log2(10) + 1) / 8)
            return self.physical == "FIXED_LEN_BYTE_ARRAY" and self.element[_LENGTH][1] == fewest
        return self.physical != "INT96" and self.annotation in _WRITTEN_BY_PYARROW


INT96_LEAF = Leaf("INT96", "NONE", pa.timestamp("ns"), {_TYPE: (I32, _INT96)})


@dataclass(frozen=True)
class StoredTypes:
    """What a footer says about a file's columns."""

    leaves: Mapping[LeafPath, Leaf]
    schema: pa.Schema  # As Arrow's readers see the file.
    plain_schema: pa.Schema  # As pyarrow reads the file with `plain_metadata`.
    notes: Mapping[bytes, bytes]  # The key-value metadata.
    created_by: str
    has_new_groups: bool = False  # Such as a variant, whose annotation lies on no leaf.

    @property
    def spark_version(self) -> list[int] | None:
        """The first two numbers, if Spark wrote the file."""
        noted = self.notes.get(SPARK_VERSION)
        return None if noted is None else [int(part) for part in noted.split(b".")[:2] if part.isdigit()]

    @property
    def has_int96(self) -> bool:
        return any(leaf.physical == "INT96" for leaf in self.leaves.values())


class Footer:
    _last_head: tuple[bytes, Struct] = b"", {}  # Most files have the schema of the one before.

    def __init__(self, content: bytes) -> None:
        self.schema_bytes, self._head = Footer._last_head
        if not (self._head and content.startswith(self.schema_bytes)):
            head = read_struct(stream := BytesIO(content), last_field=_SCHEMA)  # pyarrow reads the rest faster.
            self.schema_bytes, self._head = Footer._last_head = content[: stream.tell()], head
        self._content, self._rest = content, content[len(self.schema_bytes) :]

    @staticmethod
    def read(file: BinaryIO) -> Footer:
        size = file.seek(0, 2)
        file.seek(max(0, size - 8))
        ending = file.read(8)
        if ending[4:] != _MAGIC or (length := int.from_bytes(ending[:4], "little")) > size - 12:
            raise pa.ArrowInvalid("it does not end in a Parquet footer")
        file.seek(size - 8 - length)
        return Footer(file.read(length))

    @cached_property
    def metadata(self) -> pq.FileMetaData:
        elements = [_without(part, _LOGICAL) if _has_new_annotation(part) else part for part in self._elements]
        return self._parsed(elements, self._rest)

    @cached_property
    def types(self) -> StoredTypes:
        schema, leaves = self.metadata.schema.to_arrow_schema(), {}
        if len(leaves_of(schema)) < len(self._leaves):
            raise pa.ArrowInvalid("two of its columns have the same name, or names that differ only in case")
        for index, ((path, kind), element) in enumerate(zip(leaves_of(schema).items(), self._leaves, strict=True)):
            column = self.metadata.schema.column(index)
            annotation = f"#{min(element[_LOGICAL][1])}" if _has_new_annotation(element) else column.logical_type.type
            spelling = {number: element[number] for number in _TYPE_FIELDS if number in element}
            leaves[path] = Leaf(column.physical_type, annotation, kind, spelling)
        has_new_groups = any(_has_new_annotation(part) and _TYPE not in part for part in self._elements)
        plain = self.plain_metadata(leaves).schema.to_arrow_schema().remove_metadata()
        notes, created_by = self.metadata.metadata or {}, self.metadata.created_by
        return StoredTypes(leaves, schema.remove_metadata(), plain, notes, created_by, has_new_groups)

    @cached_property
    def bounds(self) -> list[list[tuple[bytes, bytes] | None]]:
        """For each leaf, its least and greatest value in each row group that has any. None if one is not noted.

        Writers leave out a long one, which older versions of pyarrow then report as empty.
        """
        found: list[list[tuple[bytes, bytes] | None]] = [[] for _ in self._leaves]
        for group in self._chunks:
            for ends, metadata in zip(found, group, strict=True):
                noted = {number: value for number, (_, value) in metadata.get(_STATISTICS, (STRUCT, {}))[1].items()}
                if noted.get(_NULLS) != metadata[_VALUES][1]:
                    ends.append((noted[_LEAST], noted[_MOST]) if {_LEAST, _MOST} <= noted.keys() else None)
        return found

    def text_bytes(self, group: int, leaf: int) -> int | None:
        """The size of a chunk's values once they are read, if its writer noted that."""
        sizes: Struct = self._chunks[group][leaf].get(_SIZES, (STRUCT, {}))[1]
        return int(sizes[_TEXT_BYTES][1]) if _TEXT_BYTES in sizes else None

    def plain_metadata(self, leaves: Mapping[LeafPath, Leaf]) -> pq.FileMetaData:
        """For reading: the footer without the types that pyarrow could not write again, and without Arrow's own."""
        in_order, elements = iter(leaves.values()), []
        for element in self._elements:
            if not _is_leaf(element) and _has_new_annotation(element):
                element = _without(element, _LOGICAL)
            elif _is_leaf(element) and not next(in_order).is_written_by_pyarrow:
                # An INT96 is encoded exactly as 12 bytes are.
                as_bytes = {_TYPE: (I32, _FIXED), _LENGTH: (I32, 12)} if element[_TYPE][1] == _INT96 else {}
                element = _without(element, *_TYPE_FIELDS[2:]) | as_bytes
            elements.append(element)
        return self._parsed(elements, self._rest.replace(ARROW_SCHEMA, ARROW_SCHEMA.lower()))

    def with_types(self, original: StoredTypes, *, has_nan: bool = False) -> bytes:
        """A new end for this file, which gives the original's types to the leaves that can take them, and its notes."""
        footer, leaves = read_struct(BytesIO(self._content)), {}
        elements = [element for element in footer[_SCHEMA][1][1] if _is_leaf(element)]
        for index, (path, written) in enumerate(self.types.leaves.items()):
            chunks = [group[_CHUNKS][1][1][index] for group in footer[_ROW_GROUPS][1][1]]
            # pyarrow's bounds leave out NaN, so a filter in Spark would skip the rows that have it.
            for chunk in chunks if has_nan and written.physical in ("FLOAT", "DOUBLE") else []:
                chunk[_CHUNK_METADATA][1].pop(_STATISTICS, None)
            leaves[path] = leaf = original.leaves.get(path, written)
            if written.physical != leaf.physical and not (
                leaf.physical == "INT96" and written.arrow_type == pa.binary(12)
            ):
                leaves[path] = written
            elif leaf is not written:
                _retype(elements[index], chunks, leaf, written)
        notes = dict(original.notes)
        if ARROW_SCHEMA in notes:
            notes[ARROW_SCHEMA] = _arrow_note(self.types.schema, leaves, original)
        footer[_NOTES] = LIST, (STRUCT, [{1: (BINARY, key), 2: (BINARY, value)} for key, value in notes.items()])
        if original.has_int96 and original.created_by:  # Hive and Spark choose an INT96's time zone by its writer.
            footer[_CREATED_BY] = BINARY, original.created_by.encode()
        return _ending(encoded_fields(footer) + b"\0")

    @cached_property
    def _chunks(self) -> list[list[Struct]]:
        groups = read_struct(BytesIO(self._content))[_ROW_GROUPS][1][1]
        return [[chunk[_CHUNK_METADATA][1] for chunk in group[_CHUNKS][1][1]] for group in groups]

    @property
    def _elements(self) -> list[Struct]:
        return list(self._head[_SCHEMA][1][1])

    @property
    def _leaves(self) -> list[Struct]:
        return list(filter(_is_leaf, self._elements))

    def _parsed(self, elements: list[Struct], rest: bytes) -> pq.FileMetaData:
        is_same = elements == self._elements
        head = self.schema_bytes if is_same else encoded_fields(self._head | {_SCHEMA: (LIST, (STRUCT, elements))})
        return pq.read_metadata(pa.BufferReader(_MAGIC + _ending(head + rest)))


def leaves_of(schema: pa.Schema) -> dict[LeafPath, pa.DataType]:
    """In the order of the file's columns."""
    leaves: dict[LeafPath, pa.DataType] = {}
    with_leaves(pa.struct(list(schema)), leaves.setdefault)
    return leaves


def with_leaves(
    kind: pa.DataType, convert: Callable[[LeafPath, pa.DataType], pa.DataType], path: LeafPath = ()
) -> pa.DataType:
    def inner(field: pa.Field, *step: str) -> pa.Field:
        return field.with_type(with_leaves(field.type, convert, (*path, *step)))

    if isinstance(kind, pa.BaseExtensionType) and pa.types.is_nested(kind.storage_type):
        kind = kind.storage_type
    if pa.types.is_struct(kind):
        return pa.struct([inner(field, field.name.lower()) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field, MAP_KEY), inner(kind.item_field))
    return pa.list_(inner(kind.value_field)) if hasattr(kind, "value_field") else convert(path, kind)


def _retype(element: Struct, chunks: list[Struct], leaf: Leaf, written: Leaf) -> None:
    for number in _TYPE_FIELDS:
        element.pop(number, None)
    element.update(leaf.element)
    # The minimum and maximum were found in the plain type's order, which only a signed integer is sure to share.
    is_signed = leaf.physical in ("INT32", "INT64") and not pa.types.is_unsigned_integer(leaf.arrow_type)
    for chunk in chunks:
        metadata = chunk[_CHUNK_METADATA][1]
        metadata[_TYPE] = leaf.element[_TYPE]
        if (not is_signed and leaf.annotation != written.annotation) or leaf.physical != written.physical:
            metadata.pop(_STATISTICS, None)
            for number in _COLUMN_INDEX:
                chunk.pop(number, None)


def _arrow_note(written: pa.Schema, leaves: Mapping[LeafPath, Leaf], original: StoredTypes) -> bytes:
    """Arrow's readers take durations, time zones and categories from this."""
    fields, known = [], {field.name.lower(): field for field in original.schema}
    for field in written:
        own = known.get(field.name.lower(), field).with_name(field.name).with_nullable(field.nullable)
        kind = with_leaves(field.type, lambda path, _: _roomy(leaves[path].arrow_type), (field.name.lower(),))
        fields.append(own if with_leaves(own.type, lambda _, leaf: leaf) == kind else own.with_type(kind))
    notes = {key: value for key, value in original.notes.items() if key != ARROW_SCHEMA}
    return base64.b64encode(pa.schema(fields, notes).serialize().to_pybytes())


def _roomy(kind: pa.DataType) -> pa.DataType:
    """Joined files may have more categories than narrow indices can count."""
    return pa.dictionary(pa.int32(), kind.value_type, kind.ordered) if pa.types.is_dictionary(kind) else kind


def _is_leaf(element: Struct) -> bool:
    return _TYPE in element and not element.get(_CHILDREN, (I32, 0))[1]


def _has_new_annotation(element: Struct) -> bool:
    return _LOGICAL in element and min(element[_LOGICAL][1], default=0) >= _FIRST_NEW_ANNOTATION


def _without(element: Struct, *numbers: int) -> Struct:
    return {number: field for number, field in element.items() if number not in numbers}


def _ending(footer: bytes) -> bytes:
    return footer + len(footer).to_bytes(4, "little") + _MAGIC
