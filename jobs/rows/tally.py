"""Count what happened to the values, and keep a few examples. Tallies add up across batches and tasks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from decant.udfs.arrays import DecodedColumn

EXAMPLE_LENGTH = 200
_EXAMPLES_PER_BATCH = 5
_EXAMPLES_KEPT = 50
# How many values of one kind in a batch are looked at to find the commonest.
_GLANCE, _SURVEY = 64, 2048


class Example(NamedTuple):
    before: str
    after: str  # The text, or for a refused value the detail.


@dataclass
class Tally:
    surveying: bool = False  # Look closer, as `profile` does.
    # The columns and kinds that a task has examples of. Outside a survey, it looks no further for those.
    illustrated: set[tuple[str, str]] = field(default_factory=set)
    rows: int = 0
    rejected: int = 0
    superseded: int = 0  # In a replay: rows that were left alone, and are not among `rows`.
    counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # By column and kind, such as ("item", "charset:gbk"), each with an estimate of how often it occurs.
    examples: defaultdict[tuple[str, str], Counter[Example]] = field(default_factory=lambda: defaultdict(Counter))

    def add_column(self, column: str, values: pa.Array, decoded: DecodedColumn) -> None:
        counts = decoded.counts()
        self.counts[column].update(counts)
        for group, chosen in (("charset:", decoded.changed), ("reason:", decoded.refused)):
            kinds = {(column, key) for key in counts if key.startswith(group)}
            if kinds and (self.surveying or not kinds <= self.illustrated):
                self._add_examples(column, values, decoded, np.flatnonzero(chosen))
                self.illustrated |= kinds & self.examples.keys()

    def add_refused(self, column: str, reason: str, values: pa.Array, details: pa.Array) -> None:
        self.counts[column][f"reason:{reason}"] += len(values)
        firsts = zip(values[:_GLANCE].cast(pa.binary()).to_pylist(), details[:_GLANCE].to_pylist(), strict=True)
        self._keep((column, f"reason:{reason}"), Counter(Example(_shown(value), detail) for value, detail in firsts))

    def add(self, other: "Tally") -> "Tally":
        self.rows += other.rows
        self.rejected += other.rejected
        self.superseded += other.superseded
        for column, counts in other.counts.items():
            self.counts[column].update(counts)
        for key, examples in other.examples.items():
            self._keep(key, examples)
        return self

    def _add_examples(self, column: str, values: pa.Array, decoded: DecodedColumn, positions: np.ndarray) -> None:
        stride = 1 + len(positions) // (_SURVEY if self.surveying else _GLANCE)
        positions = positions[::stride]
        sample = values.take(positions).cast(pa.binary())
        _, firsts, occurrences = np.unique(
            sample.dictionary_encode().indices.to_numpy(), return_index=True, return_counts=True
        )
        # The commonest of each outcome, so that a rare charset or reason has examples too.
        ranked = np.argsort(-occurrences, kind="stable")
        outcomes = decoded.outcomes[positions[firsts[ranked]]]
        top = np.concatenate([ranked[outcomes == outcome][:_EXAMPLES_PER_BATCH] for outcome in np.unique(outcomes)])
        shown = positions[firsts[top]]
        few = DecodedColumn(decoded.text.take(shown), decoded.outcomes[shown], decoded.options)
        rows = zip(
            sample.take(firsts[top]).to_pylist(), few.struct().to_pylist(), few.details().to_pylist(), strict=True
        )
        for (value, result, detail), count in zip(rows, occurrences[top], strict=True):
            if not (result["reason"] or result["charset"]):  # A parameter that was plain.
                continue
            kind = f"reason:{result['reason']}" if result["reason"] else f"charset:{result['charset']}"
            example = Example(_shown(value), _shown((detail or result["text"]).encode()))
            self._keep((column, kind), Counter({example: int(count) * stride}))

    def _keep(self, key: tuple[str, str], examples: Counter[Example]) -> None:
        self.examples[key].update(examples)
        if len(self.examples[key]) > 2 * _EXAMPLES_KEPT:
            self.examples[key] = Counter(dict(self.examples[key].most_common(_EXAMPLES_KEPT)))


def _shown(value: bytes) -> str:
    text = value[: 4 * EXAMPLE_LENGTH + 4].decode("utf-8", "backslashreplace")
    return text if len(text) <= EXAMPLE_LENGTH else text[:EXAMPLE_LENGTH] + "…"
