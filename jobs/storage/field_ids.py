"""Iceberg finds a file's columns by their ids, and wants the partition columns in the file too."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.storage.partitions import Partition

FieldPath = tuple[str, ...]  # Exact names, with `element`, `key` and `value` for the steps into collections.
_FIELD_ID = b"PARQUET:field_id"
# The formats, Spark and a folder's name all spell these alike, whatever the time zone.
PARTITION_TYPES = {"string": pa.string(), "int": pa.int32(), "bigint": pa.int64(), "date": pa.date32()}


class Field(NamedTuple):
    id: int | None
    is_required: bool
    kind: str = ""  # Iceberg's name of the type.
    has_default: bool = False


class Layout(NamedTuple):
    """What files need for an Iceberg table to take them as they are."""

    ids: Mapping[FieldPath, int | None]
    partition_types: Mapping[str, str]


def fields_in_table(kind: Any, path: FieldPath = ()) -> dict[FieldPath, Field]:
    """From Iceberg's JSON of a schema."""
    if isinstance(kind, str):
        return {}
    children = kind.get("fields") or [
        {"name": step, "id": kind[f"{step}-id"], "type": kind[step], "required": kind.get(f"{step}-required", True)}
        for step in ("element", "key", "value")
        if step in kind
    ]
    fields = {}
    for child in children:
        inner, own = child["type"], (*path, child["name"])
        has_default = "initial-default" in child or "write-default" in child
        fields[own] = Field(
            child["id"], child["required"], inner if isinstance(inner, str) else inner["type"], has_default
        )
        fields |= fields_in_table(inner, own)
    return fields


def fields_in_file(schema: pa.Schema) -> dict[FieldPath, Field]:
    def walk(kind: pa.DataType, path: FieldPath) -> Iterator[tuple[FieldPath, Field]]:
        for name, field in _children(kind):
            number = int((field.metadata or {}).get(_FIELD_ID, -1))
            yield (*path, name), Field(number if number >= 0 else None, not field.nullable)
            yield from walk(field.type, (*path, name))

    return dict(walk(pa.struct(list(schema)), ()))


def fresh_ids(schema: T.StructType) -> dict[FieldPath, int]:
    """The ids that Iceberg gives a new table: a type's own fields first, then what is inside each."""
    ids, numbers = dict[FieldPath, int](), count(1)

    def assign(kind: T.DataType, path: FieldPath) -> None:
        children = {field.name: field.dataType for field in kind} if isinstance(kind, T.StructType) else {}
        children |= {"element": kind.elementType} if isinstance(kind, T.ArrayType) else {}
        children |= {"key": kind.keyType, "value": kind.valueType} if isinstance(kind, T.MapType) else {}
        ids.update({(*path, name): next(numbers) for name in children})
        for name, child in children.items():
            assign(child, (*path, name))

    assign(schema, ())
    return ids


def laid_out(fields: Sequence[pa.Field], layout: Layout | None) -> pa.Schema:
    """The schema to write. Its added columns come from `with_partition_values`."""
    if not layout:
        return pa.schema(fields)

    def numbered(field: pa.Field, path: FieldPath) -> pa.Field:
        kind, children = field.type, [numbered(child, (*path, name)) for name, child in _children(field.type)]
        if children:
            is_struct, is_map = pa.types.is_struct(kind), pa.types.is_map(kind)
            kind = pa.struct(children) if is_struct else pa.map_(*children) if is_map else pa.list_(*children)
        return pa.field(field.name, kind, field.nullable, {_FIELD_ID: str(layout.ids.get(path) or -1)})

    stored = {field.name.lower() for field in fields}
    added = [
        pa.field(name, PARTITION_TYPES[kind])
        for name, kind in layout.partition_types.items()
        if kind in PARTITION_TYPES and name.lower() not in stored
    ]
    return pa.schema([numbered(field, (field.name,)) for field in (*fields, *added)])


def with_partition_values(columns: Mapping[str, pa.Array], schema: pa.Schema, partition: Partition) -> list[pa.Array]:
    """The schema's columns in order. One that is not given has the partition's value in every row."""

    def repeated(field: pa.Field) -> pa.Array:
        text = partition.value(field.name)
        parse = date.fromisoformat if field.type == pa.date32() else str if field.type == pa.string() else int
        return pa.repeat(
            pa.scalar(None if text is None else parse(text), field.type), len(next(iter(columns.values())))
        )

    return [columns[field.name] if field.name in columns else repeated(field) for field in schema]


def _children(kind: pa.DataType) -> list[tuple[str, pa.Field]]:
    if pa.types.is_struct(kind):
        return [(field.name, field) for field in kind]
    if pa.types.is_map(kind):
        return [("key", kind.key_field), ("value", kind.item_field)]
    return [("element", kind.value_field)] if pa.types.is_list(kind) else []
