"""Shows how one value is decoded, by running the kernel as plain Python and watching each step."""

import re
from dataclasses import dataclass
from typing import Any

from decant.udfs import labels
from decant.udfs.batch import decode_alone, new_scratch
from decant.udfs.charsets import NAMES
from decant.udfs.compiling.loader import Call, bind_python
from decant.udfs.kernel.buffers import BYTE, GROWTH, Bytes, Scratch, Units, as_units
from decant.udfs.kernel.escapes import unescape
from decant.udfs.kernel.hooks import OBSERVER, Seen
from decant.udfs.kernel.judgement import is_listed
from decant.udfs.kernel.misreading import Misreading
from decant.udfs.kernel.outcomes import CHARSET_BITS, NULL, REASON_BITS, Guess, Reason
from decant.udfs.kernel.plausibility import UNLIMITED, score
from decant.udfs.kernel.stretch import write_text
from decant.udfs.kernel.syntax import BACKSLASH, PERCENT, RAW, Context, Trait
from decant.udfs.kernel.tables import Role, Rules
from decant.udfs.kernel.value import UTF8
from decant.udfs.kernel.weights import BIT
from decant.udfs.options import Options, TieBreak
from decant.udfs.rules import TABLES, rules_for
from decant.udfs.scalar import as_bytes

_KINDS = {RAW: "raw bytes", PERCENT: "percent escapes", BACKSLASH: "hex escapes"}
_MISREADINGS: dict[int, str] = {Misreading.LATIN: "Latin-1 or windows-1252", Misreading.GBK: "GBK"}
_LOOK_BACK = 400  # How far before a part its name is looked for.
_JSON_KEY = re.compile(r'("(?:[^"\\]|\\.)*")\s*:')
_FIELD = re.compile(r"(?:^|[\s?&;#\"]|%(?:25)*(?:26|3F))([\w.\[\]-]+)(?:=|%(?:25)*3D)$", re.IGNORECASE)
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
    """One layer of a value, or one part in that layer."""

    layer: int  # From 1.
    kind: str  # "raw bytes", "percent escapes", "hex escapes" or "repair".
    place: str  # Which part, such as 'JSON string "url", field q'. Empty for the whole value.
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
    rules = rules_for(options, isinstance(value, str), True)
    watcher = _Watcher(rules, options)
    token = OBSERVER.set(watcher.note)
    try:
        text, outcome = decode_alone(rules, as_bytes(value), watcher.bind)
    finally:
        OBSERVER.reset(token)
    reason, detail = labels.reason_of(outcome), labels.detail_of(outcome, options)
    charset = labels.charset_of(outcome)
    summary = f"Decoded as {charset}." if charset else "Plain text, left as it is."
    if outcome & Guess.REPAIRED:
        summary = f"Decoded as {charset}, with a repair."
    if outcome == NULL:
        summary = f"The value has no parameter named {' or '.join(options.parameter or ())}."
    return Explanation(
        steps=tuple(watcher.steps),
        text=None if outcome & REASON_BITS else text.decode(),
        charset=charset,
        reason=reason,
        detail=detail,
        guesses=labels.guesses_of(outcome),
        summary=f"Refused as {reason}: {detail}." if reason else summary,
    )


class _Watcher:
    def __init__(self, rules: Rules, options: Options) -> None:
        self._rules, self._options = rules, options

    def bind(self, *call: Any) -> Call:
        """Forget the steps so far, because the kernel starts the value again when it needs larger buffers."""
        self.steps: list[Step] = []
        self._places: list[str] = []
        self._chain: dict[str, str] = {}
        self._layers: list[list[tuple[bool, bytes]]] = [[]]  # Those seen so far, for each JSON string that is open.
        return bind_python(*call)

    def note(self, seen: Seen, *details: Any) -> None:
        getattr(self, seen.name.lower())(*details)

    def string(self, document: Bytes, start: int) -> None:
        keys = _JSON_KEY.findall(_before(document, start))
        self._places.append(f"JSON string under {keys[-1]}" if keys else "JSON string")
        self._layers.append(list(self._layers[-1]))

    def string_end(self) -> None:
        del self._places[-1], self._layers[-1]

    def parameter(self, address: Bytes, start: int) -> None:
        self._places.append(_part_name(address, start))

    def stretch(self, whole: Bytes, start: int, end: int, context: Context, outcome: int, output: Bytes) -> None:
        if not outcome:
            return
        text, layer, layers = whole[start:end], (context.escape == RAW, bytes(whole)), self._layers[-1]
        if layer not in layers:
            layers.append(layer)
        source = bytes(text).decode(errors="backslashreplace")
        result = bytes(output).decode() if labels.charset_of(outcome) else source
        scratch = new_scratch(len(text))
        if context.escape == RAW:
            count, traits = len(as_units(text, 0, scratch.units)), Trait.HIGH * (max(text) >= 0x80)
        else:
            count, traits, _ = unescape(text, context, scratch)
        filled = scratch._replace(units=scratch.units[:count])
        readings = _readings(self._rules, text, context, filled, traits, UTF8 if self._chain else outcome)
        step = Step(
            layer=len(layers) + context.depth - 1,
            kind=_KINDS[context.escape],
            place=", ".join(self._places + [_part_name(whole, start)] * context.in_address),
            source=source,
            data=bytes(unit & BYTE for unit in filled.units),
            readings=readings,
            text=None if outcome & REASON_BITS else result,
            why=self._repair_story(outcome) or _why(outcome, readings, self._options),
        )
        self.steps.append(step)

    def misreading(self, misreading: int, units: Units) -> None:
        text = bytes(unit & BYTE for unit in units).decode()
        self._chain[text] = _MISREADINGS[misreading]

    def repair(self, whole: Bytes, start: int, end: int, in_address: bool, outcome: int, output: Bytes) -> None:
        step = Step(
            layer=len(self._layers[-1]) + 1,
            kind="repair",
            place=", ".join(self._places + [_part_name(whole, start)] * in_address),
            source=bytes(whole[start:end]).decode(),
            data=b"",
            readings=(),
            text=None if outcome & REASON_BITS else bytes(output).decode(),
            why=self._repair_story(outcome) or _why(outcome, (), self._options),
        )
        self.steps.append(step)

    def _repair_story(self, outcome: int) -> str:
        """The chain of misreadings behind this step, from the last to the first."""
        chain, self._chain = [f'"{text}" was misread as {charset}' for text, charset in self._chain.items()], {}
        if chain and outcome & REASON_BITS:
            return f"{chain[0]}. {_why(outcome, (), self._options)}"
        if not outcome & Guess.REPAIRED:
            return ""
        if not chain:
            return "A character that was spelt as a reference or as two halves is written as itself."
        return f"{', and before that '.join(chain)}. The bytes were {labels.charset_of(outcome)}."


def _before(text: Bytes, end: int) -> str:
    return bytes(text[max(0, end - _LOOK_BACK) : end]).decode(errors="backslashreplace")


def _part_name(address: Bytes, start: int) -> str:
    field = _FIELD.search(_before(address, start))
    return f"field {field[1]}" if field else "part of an address"


def _readings(
    rules: Rules, text: Bytes, context: Context, filled: Scratch, traits: int, outcome: int
) -> tuple[CharsetReading, ...]:
    """Each charset's cheapest reading, whether or not the kernel needed it to decide."""
    output = memoryview(bytearray(GROWTH * len(text)))
    has_decoys = traits & Trait.HIGH and rules.switches.tie_break != TieBreak.ORDER
    chosen = labels.charset_of(outcome) or labels.likely_charset_of(outcome)
    best: dict[str, CharsetReading] = {}
    for candidate in rules.candidates[: rules.candidate_count]:
        name, listed = NAMES[candidate.charset], is_listed(candidate, traits)
        if not listed and not (has_decoys and candidate.role == Role.DECOY):
            continue
        cost, fault, _ = score(TABLES, candidate, filled.units, context, UNLIMITED)
        _, size = write_text(
            TABLES.charsets[candidate.table], candidate, text, context, len(filled.units), filled, output
        )
        reading = bytes(output[:size]).decode() + ("?" if traits & Trait.CUT_ESCAPE else "")
        if name not in best or cost / BIT < best[name].cost:
            best[name] = CharsetReading(name, listed, reading, _PROBLEMS.get(fault), cost / BIT, name == chosen)
    return tuple(sorted(best.values(), key=lambda reading: -1 if reading.listed else reading.cost))


def _why(outcome: int, readings: tuple[CharsetReading, ...], options: Options) -> str:
    if outcome & REASON_BITS:
        return f"Refused: {labels.detail_of(outcome, options)}."
    if not outcome & CHARSET_BITS:
        return "The text is more believable undecoded, so what looks like escapes is kept as plain text."
    chosen = next(reading for reading in readings if reading.chosen)
    fitting = [reading for reading in readings if reading.listed and not reading.problem]
    rivals = [reading.charset for reading in fitting if reading.text != chosen.text]
    if outcome & Guess.REPLACED_BYTE:
        return f"{chosen.charset} is the nearest fit, and on_illegal replaces the bytes that do not fit it."
    if options.tie_break == "order":
        return f"{chosen.charset} is the first listed charset that fits."
    if any(reading.cost < chosen.cost and not reading.problem for reading in readings):
        return f"Its characters are common enough in {chosen.charset} that the readings were not compared."
    if rivals:
        return f"The bytes also fit {' and '.join(rivals)}, but the {chosen.charset} reading is more believable."
    if len(fitting) > 1:
        return "Every listed charset that fits gives this text."
    return f"{chosen.charset} is the only listed charset that fits, and its reading is believable."
