"""The JSON summary of a run."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from enum import Enum
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from decant import __version__
from decant.jobs.errors import DecantError
from decant.jobs.routes.options import Route
from decant.jobs.storage.ranges import natural_key
from decant.jobs.storage.run_ids import new_run_id, started_at

if TYPE_CHECKING:
    import pyarrow as pa

    from decant.jobs.rows.tally import Tally
    from decant.jobs.rows.targets import Target

FORMAT_VERSION = 1
_EXAMPLES_SHOWN = 3
_PARAMETERS_SHOWN = 10
_UNMATCHED_SHOWN = 100
_SHAPES = {"text": "text", "address": "addresses", "json": "JSON"}


class Status(str, Enum):
    RUNNING = "running"  # Or killed.
    PUBLISHED = "published"
    ALREADY_CLEAN = "already_clean"
    DRY_RUN = "dry_run"
    OVER_LIMIT = "over_limit"
    UNDONE = "undone"
    ALREADY_UNDONE = "already_undone"
    FAILED = "failed"


class ExampleSummary(msgspec.Struct, omit_defaults=True):
    before: str
    charset: str | None = None
    after: str | None = None
    reason: str | None = None
    detail: str | None = None


class ColumnSummary(msgspec.Struct):
    """Counts of values. Each is in `null`, `plain`, `corrected`, `charsets` or `reasons`; the others say more."""

    options: dict[str, Any] = {}
    null: int = 0
    plain: int = 0
    corrected: int = 0
    charsets: dict[str, int] = {}
    reasons: dict[str, int] = {}
    likely_charsets: dict[str, int] = {}
    guesses: dict[str, int] = {}
    # Profile only. The first two are estimated from a sample.
    shapes: dict[str, int] = {}
    encoded_parameters: dict[str, int] = {}
    garbled: int = 0
    kept: int = 0
    nulled: int = 0
    examples: list[ExampleSummary] = []

    @property
    def contents(self) -> str:
        """What a profile found beyond bare text, in sentences."""
        total, sentences = sum(self.shapes.values()), []
        if self.shapes.keys() - {"text"}:
            kinds = (f"{max(count / total, 0.01):.0%} {_SHAPES[name]}" for name, count in self.shapes.items())
            sentences.append(f"Holds {', '.join(kinds)}.")
        if self.encoded_parameters:
            sentences.append(f"Parameters with encoded text: {', '.join(self.encoded_parameters)}.")
        if self.garbled:
            sentences.append(f"Values stored as mojibake: {self.garbled:,}.")
        return " ".join(sentences)

    def add(self, counts: Counter[str]) -> None:
        self.null += counts["null"]
        self.plain += counts["plain"]
        self.corrected += counts["corrected"]
        groups = {
            "charset": self.charsets,
            "reason": self.reasons,
            "likely": self.likely_charsets,
            "guess": self.guesses,
            "shape": self.shapes,
            "parameter": self.encoded_parameters,
        }
        _add_to_groups(groups, counts)
        self.encoded_parameters = dict(Counter(self.encoded_parameters).most_common(_PARAMETERS_SHOWN))
        self.garbled += counts["garbled"]
        self.kept += counts["kept"]
        self.nulled += counts["nulled"]


class PartitionSummary(msgspec.Struct):
    """Rows, and the values of all columns together."""

    rows_in: int = 0
    rows_clean: int = 0
    rows_quarantined: int = 0
    corrected: int = 0
    charsets: dict[str, int] = {}
    reasons: dict[str, int] = {}

    def add(self, counts: Counter[str]) -> None:
        self.rows_in += counts["rows"]
        self.rows_quarantined += counts["rejected"]
        self.rows_clean = self.rows_in - self.rows_quarantined
        self.corrected += counts["corrected"]
        _add_to_groups({"charset": self.charsets, "reason": self.reasons}, counts)


class CorrectionsSummary(msgspec.Struct):
    given: int
    unmatched: int
    unmatched_values: list[str]  # The first few.


def _add_to_groups(groups: dict[str, dict[str, int]], counts: Counter[str]) -> None:
    for key, count in counts.most_common():
        group, _, name = key.partition(":")
        if group in groups and count:
            groups[group][name] = groups[group].get(name, 0) + count


class Summary(msgspec.Struct, kw_only=True):
    rows_in: int = 0
    rows_clean: int = 0
    rows_quarantined: int = 0
    rows_superseded: int = 0  # Replay only: rows of a load that the output no longer holds.
    columns: dict[str, ColumnSummary] = {}
    partitions: dict[str, PartitionSummary] = {}  # By folder, in their order.
    partitions_unchanged: int = 0  # Those that `--new-only` left alone.
    partitions_over_limit: list[str] = []
    corrections: CorrectionsSummary | None = None
    would_replace: list[str] | None = None  # In a dry run of `clean`.
    undone_run: str | None = None
    status: Status = Status.RUNNING
    error: str | None = None
    exit_code: int | None = None  # Only if the status is `failed`.
    command: str
    format_version: int = FORMAT_VERSION
    decant_version: str = __version__
    run_id: str
    started_at: str
    seconds: float = 0
    input: str
    output: str | None = None
    quarantine: str | None = None
    partition: dict[str, str] = {}
    route: Route | None = None
    route_reason: str | None = None
    max_quarantined: str | None = None
    config: str | None = None  # Profile only.

    def add(self, tally: Tally, targets: Sequence[Target]) -> None:
        self.rows_in += tally.rows
        self.rows_clean += tally.rows - tally.rejected
        self.rows_quarantined += tally.rejected
        self.rows_superseded += tally.superseded
        for target in targets:
            self.columns.setdefault(target.name, ColumnSummary(target.policy.keywords()))
        for name, counts in tally.counts.items():
            self.columns.setdefault(name, ColumnSummary()).add(counts)
        for folder in filter(None, tally.partitions):
            self.partitions.setdefault(folder, PartitionSummary()).add(tally.partitions[folder])
        self.partitions = {folder: self.partitions[folder] for folder in sorted(self.partitions, key=natural_key)}
        for (name, key), examples in sorted(
            tally.examples.items(), key=lambda item: -tally.counts[item[0][0]][item[0][1]]
        ):
            group, _, kind = key.partition(":")
            self.columns[name].examples += [
                ExampleSummary(before, reason=kind, detail=after)
                if group == "reason"
                else ExampleSummary(before, kind, after)
                for (before, after), _ in sorted(examples.items(), key=lambda item: (-item[1], item[0]))[
                    :_EXAMPLES_SHOWN
                ]
            ]

    def add_corrections(self, values: pa.Array, used: set[int]) -> None:
        unused = list(islice((number for number in range(len(values)) if number not in used), _UNMATCHED_SHOWN))
        shown = [values[number].as_py().decode(errors="backslashreplace") for number in unused]
        self.corrections = CorrectionsSummary(len(values), len(values) - len(used), shown)

    def fail(self, error: DecantError) -> None:
        self.status, self.error, self.exit_code = Status.FAILED, str(error), error.exit_code

    def encoded(self) -> bytes:
        # A path may hold bytes that are not UTF-8.
        text = json.dumps(msgspec.to_builtins(self), ensure_ascii=False, indent=2)
        return text.encode("utf-8", "backslashreplace") + b"\n"

    def replaces(self, content: bytes) -> bool:
        """Whether a file holds the summary of this run or an earlier one. A failure overwrites nothing else."""
        try:
            return not content or msgspec.json.decode(content, type=_AnySummary).run_id <= self.run_id
        except msgspec.DecodeError:
            return False


class _AnySummary(msgspec.Struct):
    status: str
    run_id: str = ""


def new_summary(command: str, source: str) -> Summary:
    run_id = new_run_id()
    return Summary(command=command, run_id=run_id, started_at=started_at(run_id).isoformat(), input=source)
