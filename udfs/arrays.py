"""Decode Arrow arrays."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from decant.udfs import labels
from decant.udfs.batch import Packed, decode_batch, find_shapes, spread_labels
from decant.udfs.kernel.outcomes import CHANGED, CORRECTED, NULL, REASON_BITS
from decant.udfs.options import Options
from decant.udfs.rules import rules_for

_MAX_STRING_ARRAY_BYTES = 2**31 - 1
_TEXT_TYPES = ("string", "large_string", "string_view", "null")
_BINARY_TYPES = ("binary", "large_binary", "binary_view", "fixed_size_binary")


@dataclass(frozen=True, eq=False)
class DecodedColumn:
    """The result for each value of a column."""

    text: pa.Array  # Null where the input is null or refused.
    outcomes: NDArray[np.uint32]  # See `decant.udfs.kernel.outcomes`.
    options: Options

    @cached_property
    def refused(self) -> NDArray[np.bool_]:
        reasons = self.outcomes & REASON_BITS
        return np.asarray((reasons != 0) & (reasons < CORRECTED))

    @cached_property
    def changed(self) -> NDArray[np.bool_]:
        """Where there is a text and it differs from the input's bytes."""
        return np.asarray(self.outcomes & CHANGED != 0)

    def struct(self) -> pa.StructArray:
        """The public form: `text`, `charset` and `reason`."""
        fields = [self.text, self._labelled(labels.charset_of), self._labelled(labels.reason_of)]
        return pa.StructArray.from_arrays(fields, names=["text", "charset", "reason"])

    def details(self) -> pa.Array:
        """A short sentence for each refused value, and null for the others."""
        return self._labelled(lambda outcome: labels.detail_of(outcome, self.options))

    def counts(self) -> Counter[str]:
        """Count the values by `labels.counter_keys`, such as "plain", "charset:NAME" and "reason:CODE"."""
        counts: Counter[str] = Counter()
        for outcome, count in self._outcome_counts.items():
            for key in labels.counter_keys(outcome):
                counts[key] += count
        return counts

    @cached_property
    def _outcome_counts(self) -> dict[int, int]:
        if not self.outcomes.any():
            return {0: len(self.outcomes)} if len(self.outcomes) else {}
        counts = np.bincount(self.outcomes)
        return {int(outcome): int(counts[outcome]) for outcome in np.flatnonzero(counts != 0)}

    def _labelled(self, label_for: Callable[[int], str | None]) -> pa.Array:
        """Make the label of each distinct outcome once, then copy it to the rows that have that outcome."""
        texts = {outcome: (label_for(outcome) or "").encode() for outcome in self._outcome_counts}
        size = sum(len(texts[outcome]) * count for outcome, count in self._outcome_counts.items())
        if not size:
            return pa.nulls(len(self.outcomes), pa.string())
        if size > _MAX_STRING_ARRAY_BYTES:
            raise OverflowError(f"{len(self.outcomes):,} values are too many to label at once; decode them in batches.")
        spread = spread_labels(self.outcomes, texts, size, from_pool)
        return _text_array(spread, spread.offsets[1:] != spread.offsets[:-1])


def decode_array(values: pa.Array | pa.ChunkedArray, **options: Any) -> pa.StructArray:
    """Decode an Arrow array of strings or bytes, in any layout, into a StructArray<text, charset, reason>."""
    return decode_column(values, Options.of(**options)).struct()


def decode_column(
    values: pa.Array | pa.ChunkedArray,
    options: Options,
    *,
    is_text: bool | None = None,
    escapes: bool = True,
    file_charset: str = "",
) -> DecodedColumn:
    """Decode a column. `is_text` tells strings from bytes that have no charset yet; by default the Arrow type does.

    Without `escapes`, raw bytes get their charset and nothing is unescaped. `file_charset` is favoured for raw bytes.
    """
    typed_as_text = _holds_text(values)
    values = _flattened(values)
    outcomes = np.zeros(len(values), np.uint32)
    if values.null_count:
        outcomes += ~_validity(values) * np.uint32(NULL)
    is_text = typed_as_text if is_text is None else is_text
    rules = rules_for(options, is_text, escapes, file_charset)
    decoded = decode_batch(rules, packed(values), outcomes, from_pool)
    return DecodedColumn(_text_array(decoded, outcomes & REASON_BITS == 0), outcomes, options)


def shapes_of(values: pa.Array) -> NDArray[np.uint8]:
    """The `Shape` of each value. A null is text."""
    return find_shapes(packed(values))


def from_pool(size: int) -> NDArray[np.uint8]:
    """Allocate from Arrow's pool, which is faster than NumPy because it reuses memory from batch to batch."""
    return np.frombuffer(pa.allocate_buffer(size), np.uint8)


def _holds_text(values: pa.Array | pa.ChunkedArray) -> bool:
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        raise TypeError(f"Expected a pyarrow array, not {type(values).__name__}. Pass pyarrow.array(values).")
    value_type = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    name = str(value_type).partition("[")[0]
    if name not in _TEXT_TYPES + _BINARY_TYPES:
        raise TypeError(f"Only strings and binary can be decoded, not {values.type}. Cast the array to string.")
    return name in _TEXT_TYPES


def _flattened(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Bring any layout to one run of bytes with offsets. Casts go to binary, which is not checked for UTF-8."""
    if isinstance(values, pa.ChunkedArray):
        chunks = [_flattened(chunk) for chunk in values.chunks] or [pa.nulls(0, pa.binary())]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays([chunk.cast(pa.large_binary()) for chunk in chunks])
    if pa.types.is_dictionary(values.type):
        return _flattened(values.dictionary).cast(pa.large_binary()).take(values.indices)
    if values.type in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        return values
    return values.cast(pa.large_binary())


def _validity(values: pa.Array) -> NDArray[np.bool_]:
    skipped_bytes, skipped_bits = divmod(values.offset, 8)
    bitmap = np.frombuffer(values.buffers()[0], np.uint8)[skipped_bytes:]
    return np.unpackbits(bitmap, count=skipped_bits + len(values), bitorder="little")[skipped_bits:].view(np.bool_)


def packed(values: pa.Array) -> Packed:
    values = _flattened(values)
    _, offsets, data = values.buffers()
    if not len(values):  # An empty array need not have buffers.
        return Packed(np.zeros(1, np.int64), np.zeros(0, np.uint8))
    width = np.int64 if values.type in (pa.large_string(), pa.large_binary()) else np.int32
    bounds = np.frombuffer(offsets, width, values.offset + len(values) + 1)[values.offset :]
    own_bytes = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    return Packed(bounds - bounds[0] if bounds[0] else bounds, own_bytes)


def _text_array(texts: Packed, is_valid: NDArray[np.bool_]) -> pa.Array:
    is_large = texts.offsets[-1] > _MAX_STRING_ARRAY_BYTES
    offsets = texts.offsets.astype(np.int64 if is_large else np.int32, copy=False)
    validity = None if is_valid.all() else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(texts.data)]
    return pa.Array.from_buffers(pa.large_string() if is_large else pa.string(), len(is_valid), buffers)
