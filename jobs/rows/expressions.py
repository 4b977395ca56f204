"""Spark expressions that reach the leaves of nested columns."""

from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.rows.targets import Each, Steps
from decant.jobs.storage.schemas import quoted


def leaves_of(value: Column, steps: Steps, convert: Callable[[Column], Column]) -> Column:
    """The converted leaf, inside one array for each collection on the way to it."""
    if not steps:
        return convert(value)
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        return leaves_of(value.getField(step), rest, convert)
    items = F.map_values(value) if step is Each.MAP_VALUE else value
    return F.transform(items, lambda item: leaves_of(item, rest, convert))


def with_leaves(value: Column, steps: Steps, leaves: Column) -> Column:
    """The inverse of `leaves_of`: the value, with `leaves` in place of its own."""
    if not steps:
        return leaves
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        return value.withField(quoted(step), with_leaves(value.getField(step), rest, leaves))
    items = F.map_values(value) if step is Each.MAP_VALUE else value
    replaced = F.zip_with(items, leaves, lambda item, inner: with_leaves(item, rest, inner))
    return F.map_from_arrays(F.map_keys(value), replaced) if step is Each.MAP_VALUE else replaced


def conforming(value: Column, field: T.StructField) -> Column:
    return value.cast(field.dataType).alias(field.name, metadata=field.metadata)


def flattened(leaves: Column, depth: int) -> Column:
    """What `leaves_of` gave for a leaf under this many collections, as one array."""
    for _ in range(depth - 1):
        leaves = F.flatten(F.filter(leaves, lambda inner: inner.isNotNull()))
    return leaves if depth else F.array(leaves)
