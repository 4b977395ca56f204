"""Thrift's compact protocol, in which Parquet writes its footer.

It works without a schema, so that an edited footer keeps the fields that a newer Parquet has added.
"""

from io import BytesIO
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
# A type and a value for each field id. The value of a list is its items' type and the items.
Struct = dict[int, tuple[int, Any]]


def read_struct(stream: BytesIO, last_field: int | None = None) -> Struct:
    """Read to the struct's end, or only up to `last_field`."""
    fields: Struct = {}
    number = 0
    while number != last_field and (header := stream.read(1)[0]):
        number = number + (header >> 4) if header >> 4 else _read(stream, I16)
        kind = header & 15
        fields[number] = kind, None if kind in (TRUE, FALSE) else _read(stream, kind)
    return fields


def encoded_fields(fields: Struct) -> bytes:
    """A struct without the zero byte that ends it."""
    parts, previous = [], 0
    for number, (kind, value) in sorted(fields.items()):
        step, previous = number - previous, number
        parts.append(bytes([step << 4 | kind]) if 0 < step < 16 else bytes([kind]) + _encoded(I16, number))
        parts.append(b"" if kind in (TRUE, FALSE) else _encoded(kind, value))
    return b"".join(parts)


def _read(stream: BytesIO, kind: int) -> Any:
    if kind == STRUCT:
        return read_struct(stream)
    if kind in (I16, I32, I64):
        zigzag = read_varint(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind in (LIST, SET):
        size, item_kind = divmod(stream.read(1)[0], 16)
        return item_kind, [_read(stream, item_kind) for _ in range(size if size < 15 else read_varint(stream))]
    return stream.read(read_varint(stream) if kind == BINARY else 8 if kind == DOUBLE else 1)


def _encoded(kind: int, value: Any) -> bytes:
    if kind == STRUCT:
        return encoded_fields(value) + b"\0"
    if kind in (I16, I32, I64):
        return _varint(value << 1 ^ value >> 63)
    if kind in (LIST, SET):
        item_kind, items = value
        size = bytes([min(len(items), 15) << 4 | item_kind]) + (_varint(len(items)) if len(items) >= 15 else b"")
        return size + b"".join(_encoded(item_kind, item) for item in items)
    return bytes(_varint(len(value)) + value if kind == BINARY else value)


def read_varint(stream: BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | read_varint(stream) << 7


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
