"""Step around a few rows of an array or a batch without copying the others."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa


def slices_around(values: pa.Array | pa.RecordBatch, rows: Sequence[int]) -> list[Any]:
    """What lies before, between and after these ascending rows. Some slices may be empty."""
    bounds = zip([-1, *rows], [*rows, len(values)], strict=True)
    return [values.slice(after + 1, before - after - 1) for after, before in bounds]
