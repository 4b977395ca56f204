"""Reach the leaves of a nested Arrow array as one flat array, and put new ones in their place."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from decant.jobs.rows.targets import Each, Steps

Indices = NDArray[np.intp]


class Leaves(NamedTuple):
    values: pa.Array
    rows_of: Callable[[Indices], Indices]  # From positions in `values` to the rows they belong to.
    replaced_by: Callable[[pa.Array], pa.Array]  # The whole array, around other values.


def open_leaves(array: pa.Array, steps: Steps) -> Leaves:
    if not steps:
        return Leaves(array, lambda positions: positions, lambda values: values)
    step = steps[0]
    outer = _items(array) if isinstance(step, Each) else _field(array, step)
    # A map is a list of (key, value) structs.
    inner_steps = (array.type.item_field.name, *steps[1:]) if step is Each.MAP_VALUE else steps[1:]
    inner = open_leaves(outer.values, inner_steps)
    return Leaves(
        inner.values,
        lambda positions: outer.rows_of(inner.rows_of(positions)),
        lambda values: outer.replaced_by(inner.replaced_by(values)),
    )


def leaf_arrays(columns: Iterable[pa.Array]) -> Iterator[pa.Array]:
    for values in columns:
        if pa.types.is_nested(values.type):
            yield from leaf_arrays(values.flatten() if pa.types.is_struct(values.type) else [values.values])
        else:
            yield values


def _field(array: pa.StructArray, name: str) -> Leaves:
    index = array.type.get_field_index(name)

    def replaced_by(values: pa.Array) -> pa.Array:
        fields, children = list(array.type), [array.field(i) for i in range(array.type.num_fields)]
        fields[index], children[index] = _holding(fields[index], values), values
        return pa.StructArray.from_arrays(children, fields=fields, mask=array.is_null() if array.null_count else None)

    # Unlike `field`, `flatten` hides whatever lies under a null struct.
    return Leaves(array.flatten()[index], lambda positions: positions, replaced_by)


def _items(array: pa.Array) -> Leaves:
    bounds = array.offsets.to_numpy()
    offsets = bounds - bounds[0]

    def replaced_by(values: pa.Array) -> pa.Array:
        if pa.types.is_map(array.type):
            kind = pa.map_(*values.type)
        else:
            list_of = pa.large_list if pa.types.is_large_list(array.type) else pa.list_
            kind = list_of(_holding(array.type.value_field, values))
        validity = np.packbits(array.is_valid().to_numpy(zero_copy_only=False), bitorder="little")
        buffers = [pa.py_buffer(validity), pa.py_buffer(offsets)]
        return pa.Array.from_buffers(kind, len(array), buffers, children=[values])

    values = array.values.slice(bounds[0], offsets[-1])
    return Leaves(values, lambda positions: np.searchsorted(offsets, positions, side="right") - 1, replaced_by)


def _holding(field: pa.Field, values: pa.Array) -> pa.Field:
    """Decoding can yield nulls, even where the original field allowed none."""
    return field.with_type(values.type).with_nullable(True)
