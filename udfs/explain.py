"""Show how one value is decoded, by running the kernel's own functions uncompiled and watching each step."""

import ctypes
from dataclasses import dataclass

import numpy as np

from decant.udfs import labels
from decant.udfs.batch import Workbench
from decant.udfs.charsets import NAMES
from decant.udfs.kernel.characters import BYTE
from decant.udfs.kernel.escapes import load_bytes, unescape
from decant.udfs.kernel.judgement import takes_part
from decant.udfs.kernel.layer import write_winner
from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, REASON_BITS, Guess, Reason
from decant.udfs.kernel.plausibility import UNLIMITED, read
from decant.udfs.kernel.rows import decode_rows
from decant.udfs.kernel.state import Role, Work
from decant.udfs.kernel.syntax import BACKSLASH, PERCENT, RAW, Trait
from decant.udfs.kernel.value import GROWTH, take_text
from decant.udfs.kernel.weights import BIT
from decant.udfs.native.language import Bytes
from decant.udfs.options import Options
from decant.udfs.scalar import as_bytes

_KINDS = {RAW: "raw bytes", PERCENT: "percent escapes", BACKSLASH: "hex escapes"}
_PROBLEMS: dict[int, str] = {
    Reason.INVALID_BYTES: "has invalid bytes",
    Reason.TRUNCATED: "ends inside a character",
    Reason.ILLEGAL_CHARACTER: "gives an illegal character",
}


@dataclass(frozen=True)
class CharsetReading:
    """What one charset makes of a step's bytes."""

    charset: str
    listed: bool  # False for a decoy, which can only refuse a value.
    text: str  # With "?" for each byte that does not fit.
    problem: str | None  # Why the charset does not fit, or None if it does.
    cost: float  # In bits of surprise: the lowest is the most believable.
    chosen: bool


@dataclass(frozen=True)
class Step:
    """One layer of a value, or one part of a URL in that layer."""

    layer: int  # From 1.
    kind: str  # "raw bytes", "percent escapes", "hex escapes" or "URL part".
    source: str  # What the step started from.
    data: bytes  # The bytes that its escapes stand for.
    readings: tuple[CharsetReading, ...]  # Listed charsets in order, then decoys by cost.
    text: str | None  # What the step gave, or None if it refused.
    why: str  # One sentence.


@dataclass(frozen=True)
class Explanation:
    """The steps, of which a value without escapes has none, and the result that `decode` gives."""

    steps: tuple[Step, ...]
    text: str | None
    charset: str | None
    reason: str | None
    detail: str | None
    guesses: tuple[str, ...]
    summary: str  # One sentence on the result.


def explain(value: str | bytes, options: Options) -> Explanation:
    """Decode a value step by step. Nothing is compiled, so this is quick to start and slow on long values."""
    work = Work()
    watcher = _Watcher(work, options)
    work.observer = watcher.note

    def run_kernel() -> None:
        watcher.restart()  # The kernel starts the value again if it needs larger buffers.
        decode_rows(work)

    text, outcome = Workbench(work, run_kernel).decode_one(as_bytes(value), options, isinstance(value, str))
    reason, detail = labels.reason_of(outcome), labels.detail_of(outcome, options)
    charset = labels.charset_of(outcome)
    summary = f"Decoded as {charset}." if charset else "Plain text, left as it is."
    return Explanation(
        steps=tuple(watcher.steps),
        text=None if reason else text.decode(),
        charset=charset,
        reason=reason,
        detail=detail,
        guesses=labels.guesses_of(outcome),
        summary=f"Refused as {reason}: {detail}." if reason else summary,
    )


class _Watcher:
    def __init__(self, work: Work, options: Options) -> None:
        self._work, self._options = work, options
        self.restart()

    def restart(self) -> None:
        self.steps: list[Step] = []
        self._layers: list[tuple[bool, bytes]] = []

    def note(self, start: int, end: int, written: int, outcome: int) -> None:
        if not outcome:
            return
        # The kernel has finished with the units, but not with its place in the output.
        work = Work.from_buffer_copy(self._work)
        if outcome & CHANGED:  # A clear value, decoded straight from the input.
            take_text(work, work.input, start, end)
        layer = (work.escape == RAW, _read(work.text, 0, work.length))
        if layer not in self._layers:
            self._layers.append(layer)
        source = _read(work.text, start, end).decode(errors="backslashreplace")
        text = _read(work.output, written, work.written).decode() if labels.charset_of(outcome) else source
        if work.escape == RAW:
            load_bytes(work, start, end, 0)
        else:
            unescape(work, start, end)
        readings = _readings(work, outcome)
        step = Step(
            layer=len(self._layers),
            kind="URL part" if work.in_url else _KINDS[work.escape],
            source=source,
            data=bytes(work.units[at] & BYTE for at in range(work.count)),
            readings=readings,
            text=None if outcome & REASON_BITS else text,
            why=_why(outcome, readings, self._options),
        )
        self.steps.append(step)


def _readings(work: Work, outcome: int) -> tuple[CharsetReading, ...]:
    """Each charset's cheapest reading, whether or not the kernel needed it to decide."""
    output = np.empty(GROWTH * work.text.size, np.uint8)
    work.output.point_at(output)
    has_decoys = work.traits & Trait.HIGH and not work.plan.by_order
    chosen = labels.charset_of(outcome) or labels.likely_charset_of(outcome)
    best: dict[str, CharsetReading] = {}
    for place in range(work.plan.candidates.size):
        candidate = work.plan.candidates[place]
        is_listed = takes_part(work, candidate)
        if not is_listed and not (has_decoys and candidate.role == Role.DECOY):
            continue
        read(work, candidate, UNLIMITED)
        work.winner, work.written = place, 0
        write_winner(work)
        name, text = str(NAMES[candidate.charset]), _read(work.output, 0, work.written).decode()
        problem, cost = _PROBLEMS.get(work.reading.fault), work.reading.cost / BIT
        if name not in best or cost < best[name].cost:
            best[name] = CharsetReading(name, is_listed, text, problem, cost, name == chosen)
    return tuple(sorted(best.values(), key=lambda reading: -1 if reading.listed else reading.cost))


def _why(outcome: int, readings: tuple[CharsetReading, ...], options: Options) -> str:
    if outcome & REASON_BITS:
        return f"Refused: {labels.detail_of(outcome, options)}."
    if not outcome & CHARSET_BITS:
        return "The text is more believable as it stands than decoded, so the escapes are taken for a coincidence."
    chosen = next(reading for reading in readings if reading.chosen)
    fitting = [reading for reading in readings if reading.listed and not reading.problem]
    rivals = [reading.charset for reading in fitting if reading.text != chosen.text]
    if outcome & Guess.REPLACED_BYTE:
        return f"{chosen.charset} is the nearest fit, and on_illegal replaces what is left over."
    if options.tie_break == "order":
        return f"{chosen.charset} is the first listed charset that fits."
    if any(reading.cost < chosen.cost and not reading.problem for reading in readings):
        return f"Its characters are common enough in {chosen.charset} that the readings were not compared."
    if rivals:
        return f"The bytes also fit {' and '.join(rivals)}, but the {chosen.charset} reading is more believable."
    if len(fitting) > 1:
        return "Every listed charset that fits gives this text."
    return f"{chosen.charset} is the only listed charset that fits, and its reading is believable."


def _read(buffer: Bytes, start: int, end: int) -> bytes:
    return ctypes.string_at(buffer.address_of(start, end - start), end - start)
