"""Count what happened to the values, and keep a few examples. Tallies add up across batches and tasks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from decant.udfs import labels
from decant.udfs.arrays import DecodedColumn

EXAMPLE_LENGTH = 200
_EXAMPLES_PER_BATCH = 5
_EXAMPLES_KEPT = 50
# How many values of one kind in a batch are looked at to find the commonest.
_GLANCE, _SURVEY = 64, 2048
MOST_DOUBTS = 100_000
_LONGEST_DOUBT = 16_000  # Its key is twice as long, and must fit a cell in Excel.


class Example(NamedTuple):
    before: str
    after: str  # The text, or for a refused value the detail.


class Doubt(NamedTuple):
    """A value that was refused, or decoded by a close guess."""

    value: bytes
    column: str
    reason: str
    text: str
    likely_charset: str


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
    partitions: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # By folder.
    doubts: Counter[Doubt] = field(default_factory=Counter)
    used_corrections: set[int] = field(default_factory=set)
    _folders: Sequence[str] = ("",)
    _folder_of_row: np.ndarray | None = None

    def begin_batch(self, folders: Sequence[str], folder_of_row: np.ndarray | None = None) -> None:
        """Name the partitions of the rows that are counted next."""
        self._folders, self._folder_of_row = folders, folder_of_row if len(folders) > 1 else None

    def end_batch(self, rejected: np.ndarray) -> None:
        self.rows, self.rejected = self.rows + len(rejected), self.rejected + int(np.count_nonzero(rejected))
        for folder, own in self._by_folder(rejected, lambda rows: rows):
            self.partitions[folder].update(rows=len(own), rejected=int(np.count_nonzero(own)))
        self.begin_batch([""])

    def add_column(
        self, column: str, values: pa.Array, decoded: DecodedColumn, rows_of: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        counts = decoded.counts()
        self.counts[column].update(counts)
        for folder, own in self._by_folder(decoded.outcomes, rows_of):
            is_all = own is decoded.outcomes
            self.partitions[folder].update(counts if is_all else replace(decoded, outcomes=own).counts())
        for group, chosen in (("charset:", decoded.changed), ("reason:", decoded.refused)):
            kinds = {(column, key) for key in counts if key.startswith(group)}
            if kinds and (self.surveying or not kinds <= self.illustrated):
                self._add_examples(column, values, decoded, np.flatnonzero(chosen))
                self.illustrated |= kinds & self.examples.keys()

    def add_refused(self, column: str, reason: str, rows: np.ndarray, values: pa.Array, details: pa.Array) -> None:
        for folder, own in self._by_folder(rows, rows.take):
            self.partitions[folder][f"reason:{reason}"] += len(own)
        self.counts[column][f"reason:{reason}"] += len(values)
        firsts = zip(values[:_GLANCE].cast(pa.binary()).to_pylist(), details[:_GLANCE].to_pylist(), strict=True)
        self._keep((column, f"reason:{reason}"), Counter(Example(_shown(value), detail) for value, detail in firsts))

    def add_doubts(self, column: str, values: pa.Array, decoded: DecodedColumn, rows: np.ndarray) -> None:
        distinct = values.take(rows).cast(pa.large_binary()).dictionary_encode()
        _, firsts, counts = np.unique(distinct.indices.to_numpy(), return_index=True, return_counts=True)
        texts, outcomes = decoded.text.take(rows[firsts]).to_pylist(), decoded.outcomes[rows[firsts]].tolist()
        for value, text, outcome, count in zip(
            distinct.dictionary.to_pylist(), texts, outcomes, counts.tolist(), strict=True
        ):
            if len(value) <= _LONGEST_DOUBT:
                reason, likely = labels.reason_of(outcome) or "close_guess", labels.likely_charset_of(outcome)
                self.doubts[Doubt(value, column, reason, text or "", likely or "")] += count
        self._trim_doubts()

    def add(self, other: "Tally") -> "Tally":
        self.rows += other.rows
        self.rejected += other.rejected
        self.superseded += other.superseded
        for column, counts in other.counts.items():
            self.counts[column].update(counts)
        for key, examples in other.examples.items():
            self._keep(key, examples)
        for folder, counts in other.partitions.items():
            self.partitions[folder].update(counts)
        self.used_corrections |= other.used_corrections
        self.doubts.update(other.doubts)
        self._trim_doubts()
        return self

    def _by_folder(
        self, items: np.ndarray, rows_of: Callable[[np.ndarray], np.ndarray]
    ) -> list[tuple[str, np.ndarray]]:
        if self._folder_of_row is None:
            return [(self._folders[0], items)] if len(items) else []
        numbers = self._folder_of_row[rows_of(np.arange(len(items)))]
        ends = np.cumsum(np.bincount(numbers, minlength=len(self._folders)))
        return list(zip(self._folders, np.split(items[np.argsort(numbers, kind="stable")], ends[:-1]), strict=True))

    def _trim_doubts(self) -> None:
        if len(self.doubts) > 3 * MOST_DOUBTS:
            self.doubts = Counter(dict(self.doubts.most_common(MOST_DOUBTS)))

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
