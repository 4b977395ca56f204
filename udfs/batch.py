"""Gives the kernel its buffers, and runs it."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, REASON_BITS
from decant.udfs.kernel.rows import STRIDE, WINDOW_BYTES, WORD_BYTES, decode_rows, word_rows
from decant.udfs.kernel.state import Wording, Work
from decant.udfs.kernel.value import GROWTH
from decant.udfs.native.loader import bind
from decant.udfs.options import MAX_VALUE_BYTES, Options
from decant.udfs.plan import plan_for

# Buffers for values up to this size are kept between calls; larger ones are given back.
USUAL_BYTES = 4096

Allocator = Callable[[int], NDArray[np.uint8]]


class Packed(NamedTuple):
    """Values end to end. The offsets start at zero."""

    offsets: NDArray[Any]
    data: NDArray[np.uint8]


def _from_numpy(size: int) -> NDArray[np.uint8]:
    return np.empty(size, np.uint8)


class Workbench:
    """One thread's `Work`, and the arrays that it points at."""

    def __init__(self, work: Work, run_kernel: Callable[[], None]) -> None:
        self._work, self._run_kernel = work, run_kernel
        self._options: Options | None = None
        self._marks = np.zeros(WINDOW_BYTES // WORD_BYTES + 1, np.int64)
        work.mark_words.point_at(self._marks)
        work.marks.point_at(self._marks.view(np.uint8))
        self._make_room(USUAL_BYTES)
        self._single = _SingleValue()

    def decode_batch(
        self,
        values: Packed,
        outcomes: NDArray[np.uint16],
        options: Options,
        is_text: bool,
        allocate: Allocator,
        escapes: bool = True,
    ) -> Packed:
        """Fill `outcomes`, which is zero but for nulls, and return the texts: `values` itself if none changed."""
        work, rows = self._work, len(outcomes)
        self._begin(options, is_text, rows, escapes)
        input_offsets, output_offsets = allocate(2 * 8 * (rows + 1)).view(np.int64).reshape(2, -1)
        input_offsets[:], output_offsets[0] = values.offsets, 0
        output = allocate(len(values.data) + GROWTH * USUAL_BYTES)
        self._single.is_attached = False
        work.input.point_at(values.data)
        work.input_offsets.point_at(input_offsets)
        work.output_offsets.point_at(output_offsets)
        work.outcomes.point_at(outcomes)
        while True:
            work.output.point_at(output)
            self._run_kernel()
            if work.row == rows:
                break
            output = self._grow(output, int(input_offsets[work.row + 1] - input_offsets[work.row]), allocate)
        if work.text.size > USUAL_BYTES:
            self._make_room(USUAL_BYTES)
        if not work.copied:
            return values
        size = int(output_offsets[-1])
        if size > len(output):
            output = _resized(output, work.written, size, allocate)
        output[work.written : size] = values.data[work.copied :]
        return Packed(output_offsets, output[:size])

    def decode_one(self, value: bytes, options: Options, is_text: bool) -> tuple[bytes, int]:
        """Return the text, which means nothing if the value is refused, and the outcome."""
        work, single = self._work, self._single
        if len(value) <= USUAL_BYTES:
            self._begin(options, is_text, 1)
            single.attach(work, value)
            self._run_kernel()
            if work.row:
                outcome = single.outcome[0]
                return (single.output[: work.written].tobytes() if outcome & CHANGED else value), outcome
        outcomes = np.zeros(1, np.uint16)
        values = Packed(np.array([0, len(value)]), np.frombuffer(value, np.uint8))
        return self.decode_batch(values, outcomes, options, is_text, _from_numpy).data.tobytes(), int(outcomes[0])

    def _begin(self, options: Options, is_text: bool, rows: int, escapes: bool = True) -> None:
        work = self._work
        if options is not self._options:
            self._plan = plan_for(options)
            work.plan, self._options = self._plan.plan, options
        work.is_text, work.rows, work.reads_escapes = is_text, rows, escapes
        work.row = work.copied = work.written = work.wanted = 0

    def _make_room(self, size: int) -> None:
        self._text, self._units = np.empty(size, np.uint8), np.empty(size, np.uint16)
        self._origins = np.empty(size + 1, np.int32)
        self._work.text.point_at(self._text)
        self._work.units.point_at(self._units)
        self._work.origins.point_at(self._origins)

    def _grow(self, output: NDArray[np.uint8], length: int, allocate: Allocator) -> NDArray[np.uint8]:
        """Make room for the layer that the kernel stopped at, in a value of this length, and return the output."""
        work = self._work
        length = max(min(length, MAX_VALUE_BYTES), work.wanted)
        if length > work.text.size:
            self._make_room(max(length, 2 * work.text.size))
        waiting = work.input_offsets[work.row] - work.copied
        needed = work.written + waiting + GROWTH * length
        return output if needed <= len(output) else _resized(output, work.written, needed + len(output), allocate)


class _SingleValue:
    """A batch of one whose arrays are reused, since making them would take longer than decoding."""

    def __init__(self) -> None:
        sizes = {"input": USUAL_BYTES, "output": GROWTH * USUAL_BYTES}
        self._arrays: dict[str, NDArray[Any]] = {
            **{name: np.empty(size, np.uint8) for name, size in sizes.items()},
            **{name: np.zeros(2, np.int64) for name in ("input_offsets", "output_offsets")},
            "outcomes": np.zeros(1, np.uint16),
        }
        self._input, self.output, self._offsets, _, self.outcome = (array.data for array in self._arrays.values())
        self.is_attached = False

    def attach(self, work: Work, value: bytes) -> None:
        if not self.is_attached:
            for name, array in self._arrays.items():
                getattr(work, name).point_at(array)
            self.is_attached = True
        self._input[: len(value)] = value
        self._offsets[1] = work.input.size = len(value)
        self.outcome[0] = 0


def _resized(array: NDArray[np.uint8], used: int, size: int, allocate: Allocator) -> NDArray[np.uint8]:
    larger = allocate(size)
    larger[:used] = array[:used]
    return larger


def spread_words(outcomes: NDArray[np.uint16], words: Mapping[int, bytes], size: int, allocate: Allocator) -> Packed:
    """Give each row the word for its outcome, which depends on the charset and reason alone. They total `size`."""
    vocabulary = [b""] * ((REASON_BITS | CHARSET_BITS) + 1)
    for outcome, word in words.items():
        vocabulary[outcome & (REASON_BITS | CHARSET_BITS)] = word
    text = np.frombuffer(b"".join(vocabulary) + bytes(STRIDE), np.uint8)
    bounds = np.cumsum([0, *map(len, vocabulary)], dtype=np.int64)
    output, offsets = allocate(size + STRIDE), allocate(4 * (len(outcomes) + 1)).view(np.int32)
    job = Wording()
    job.outcomes.point_at(outcomes)
    job.words.point_at(text)
    job.word_offsets.point_at(bounds)
    job.output.point_at(output)
    job.output_offsets.point_at(offsets)
    bind(word_rows, job)()
    return Packed(offsets, output[:size])


_THREAD = threading.local()


def workbench() -> Workbench:
    """This thread's workbench, on the compiled kernel."""
    if not hasattr(_THREAD, "workbench"):
        work = Work()
        _THREAD.workbench = Workbench(work, bind(decode_rows, work))
    return _THREAD.workbench  # type: ignore[no-any-return]
