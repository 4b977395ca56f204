"""Gives the kernel its buffers and runs it."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decant.udfs.compiling.loader import Call, bind_compiled
from decant.udfs.kernel.buffers import GROWTH, Scratch
from decant.udfs.kernel.outcomes import CHANGED
from decant.udfs.kernel.rows import LABEL_BITS, STRIDE, Progress, decode_rows, label_rows, shape_rows
from decant.udfs.kernel.skim import WINDOW_BYTES, Marks
from decant.udfs.kernel.tables import Rules
from decant.udfs.options import MOST_MISREADINGS
from decant.udfs.rules import TABLES

USUAL_BYTES = 4096  # Buffers start with room for a value of this size, and grow if one is larger.

Allocator = Callable[[int], NDArray[np.uint8]]
Binder = Callable[..., Call]


class Packed(NamedTuple):
    """Values end to end. The offsets start at zero."""

    offsets: NDArray[Any]
    data: NDArray[np.uint8]


def decode_batch(
    rules: Rules, values: Packed, outcomes: NDArray[np.uint32], allocate: Allocator, bind: Binder = bind_compiled
) -> Packed:
    """Fill `outcomes`, which is zero except for nulls, and return the texts. They are `values` if none changed."""
    offsets, output_offsets = allocate(2 * 8 * (len(outcomes) + 1)).view(np.int64).reshape(2, -1)
    offsets[:], output_offsets[0] = values.offsets, 0
    output, room, progress = allocate(len(values.data) + GROWTH * USUAL_BYTES), USUAL_BYTES, Progress()
    while True:
        results = output, output_offsets, outcomes, progress
        bind(decode_rows, TABLES, rules, values.data, offsets, *_working_memory(room), *results)()
        if progress.row == len(outcomes):
            break
        if progress.wanted > room:
            room = max(progress.wanted, 2 * room)
        needed = progress.written + int(offsets[progress.row]) - progress.copied + GROWTH * progress.wanted
        if needed > len(output):
            output = _resized(output, progress.written, needed + len(output), allocate)
    if not progress.copied:
        return values
    size = int(output_offsets[-1])
    if size > len(output):
        output = _resized(output, progress.written, size, allocate)
    output[progress.written : size] = values.data[progress.copied :]
    return Packed(output_offsets, output[:size])


def decode_alone(rules: Rules, value: bytes, bind: Binder = bind_compiled) -> tuple[bytes, int]:
    """Return the text, which means nothing if the value is refused, and the outcome."""
    values, outcomes = Packed(np.array([0, len(value)]), np.frombuffer(value, np.uint8)), np.zeros(1, np.uint32)
    texts = decode_batch(rules, values, outcomes, lambda size: np.empty(size, np.uint8), bind)
    return texts.data.tobytes(), int(outcomes[0])


class SingleValueDecoder(threading.local):
    """Like `decode_alone`, but each thread reuses its buffers, because making them takes longer than decoding."""

    def __init__(self, rules: Rules) -> None:
        data, output = np.empty(USUAL_BYTES, np.uint8), np.empty(GROWTH * USUAL_BYTES, np.uint8)
        offsets, outcomes, progress = np.zeros(2, np.int64), np.zeros(1, np.uint32), Progress()
        results = output, offsets.copy(), outcomes, progress
        run = bind_compiled(decode_rows, TABLES, rules, data, offsets, *_working_memory(USUAL_BYTES), *results)
        self._state = rules, run, progress, data.data, offsets.data, output.data, outcomes.data

    def decode(self, value: bytes) -> tuple[bytes, int]:
        rules, run, progress, data, offsets, output, outcomes = self._state
        if len(value) <= USUAL_BYTES:
            data[: len(value)], offsets[1] = value, len(value)
            outcomes[0] = progress.row = progress.copied = progress.written = 0
            run()
            if progress.row:
                return (output[: progress.written].tobytes() if outcomes[0] & CHANGED else value), outcomes[0]
        return decode_alone(rules, value)


def spread_labels(outcomes: NDArray[np.uint32], labels: Mapping[int, bytes], size: int, allocate: Allocator) -> Packed:
    """Give each row the label for its outcome, which depends only on the charset and reason. `size` is their total."""
    by_key = {outcome & LABEL_BITS: label for outcome, label in labels.items()}
    text = np.frombuffer(b"".join(by_key[key] for key in sorted(by_key)) + bytes(STRIDE), np.uint8)
    lengths = np.zeros(LABEL_BITS + 2, np.int64)
    for key, label in by_key.items():
        lengths[key + 1] = len(label)
    output, offsets = allocate(size + STRIDE), allocate(4 * (len(outcomes) + 1)).view(np.int32)
    bind_compiled(label_rows, np.ascontiguousarray(outcomes, np.uint32), text, lengths.cumsum(), output, offsets)()
    return Packed(offsets, output[:size])


def find_shapes(values: Packed) -> NDArray[np.uint8]:
    offsets = values.offsets.astype(np.int64)
    spare, shapes = np.empty(np.diff(offsets).max(initial=0), np.uint16), np.empty(len(offsets) - 1, np.uint8)
    bind_compiled(shape_rows, values.data, offsets, spare, shapes)()
    return shapes


def new_scratch(size: int) -> Scratch:
    return Scratch(
        np.empty(size, np.uint16).data,
        np.empty(size + 1, np.int32).data,
        np.empty(MOST_MISREADINGS * size, np.uint16).data,
    )


def _working_memory(size: int) -> tuple[Marks, NDArray[np.uint8], Scratch]:
    flags = np.empty(WINDOW_BYTES + 8, np.uint8)
    return Marks(flags.data, flags.view(np.int64).data), np.empty(size, np.uint8), new_scratch(size)


def _resized(array: NDArray[np.uint8], used: int, size: int, allocate: Allocator) -> NDArray[np.uint8]:
    larger = allocate(size)
    larger[:used] = array[:used]
    return larger
