"""What a run prints. Values come from logs, so nothing in them may reach the terminal as a control code."""

import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TextIO

from decant.jobs.reporting.summary import ColumnSummary, ExampleSummary, Status, Summary

_VALUE_WIDTH, _LISTED = 60, 5
_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")


def printable(text: str) -> str:
    """Spell out control and formatting characters, such as an escape or a change of direction."""
    return "".join(
        character.encode("unicode_escape").decode() if unicodedata.category(character) in _UNSAFE else character
        for character in text
    )


def show(lines: Iterable[str], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    text = "".join(f"{printable(line)}\n" for line in lines)
    with suppress(BrokenPipeError):  # A reader such as `head` has seen enough, and the run has not failed.
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="", file=stream, flush=True)


def table(rows: Sequence[Sequence[str]], right_aligned: Collection[int] = ()) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        paddings = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [
            padding + cell if index in right_aligned else cell + padding
            for index, (cell, padding) in enumerate(zip(row, paddings, strict=True))
        ]
        yield ("  " + "  ".join(padded)).rstrip()


def headline(summary: Summary) -> str:
    rows, clean, rejected = (f"{count:,}" for count in (summary.rows_in, summary.rows_clean, summary.rows_quarantined))
    share = f" ({summary.rows_quarantined / summary.rows_in:.2%})" if summary.rows_quarantined else ""
    if summary.status is Status.UNDONE:
        return (
            f"Run {summary.undone_run} is undone: the original files are back, and its rows have left the quarantine."
        )
    if summary.status is Status.ALREADY_UNDONE:
        return f"Run {summary.undone_run} was already undone."
    if summary.status is Status.ALREADY_CLEAN and summary.partitions_unchanged:
        return f"Nothing is new. Partitions that are as their last run saw them: {summary.partitions_unchanged:,}."
    if summary.status is Status.ALREADY_CLEAN:
        return "Every file is already clean."
    if summary.command == "replay":
        moved = "would move" if summary.status is Status.DRY_RUN else "moved"
        return f"{rows} rows replayed: {clean} {moved} to the output, {rejected} still quarantined."
    if summary.status is Status.PUBLISHED:
        return f"{rows} rows: {clean} clean, {rejected} quarantined{share}."
    return f"{rows} rows: {clean} would be clean, {rejected} quarantined{share}."


def summary_lines(summary: Summary) -> Iterator[str]:
    yield headline(summary)
    if summary.rows_superseded:
        yield f"{summary.rows_superseded:,} more stay in quarantine: their load is no longer in the output."
    yield from _partition_lines(summary)
    affected = {
        name: column
        for name, column in summary.columns.items()
        if column.charsets or column.reasons or column.garbled or column.corrected
    }
    if affected:
        rows = [
            [
                name,
                f"{column.plain:,}",
                _listed(column.charsets | ({"corrected": column.corrected} if column.corrected else {})),
                _undecodable(column),
            ]
            for name, column in affected.items()
        ]
        yield from table([["column", "plain", "decoded", "undecodable"], *rows], right_aligned={1})
    if repaired := sum(column.guesses.get("repaired", 0) for column in affected.values()):
        yield f"  Repaired, among the decoded values: {repaired:,}"
    if plain := [name for name in summary.columns if name not in affected]:
        yield f"  All plain: {', '.join(plain)}"
    if (corrections := summary.corrections) and corrections.unmatched:
        some = ", ".join(value[:_VALUE_WIDTH] for value in corrections.unmatched_values[:_LISTED])
        yield f"  Corrections that match no value: {corrections.unmatched:,} of {corrections.given:,}, such as {some}"
    if summary.status in (Status.DRY_RUN, Status.OVER_LIMIT):
        is_preview = summary.status is Status.DRY_RUN or summary.would_replace is not None
        for name, column in affected.items():
            examples = [example for example in column.examples if example.reason or is_preview]
            if examples or column.contents:
                yield from [
                    "",
                    f"{name}: {column.contents}".strip(),
                    *table([_example_row(example) for example in examples]),
                ]
    if (old := summary.would_replace) is not None:
        yield from ["", f"Would replace {len(old):,} files or partitions:" if old else "Would replace nothing."]
        yield from (f"  {label}" for label in [*old[:_LISTED], *["..."] * (len(old) > _LISTED)])
    if summary.command == "profile":
        yield ""
        yield from (
            ["# Suggested config", *summary.config.splitlines()] if summary.config else ["Nothing needs decoding."]
        )
    elif summary.status is Status.PUBLISHED:
        where = f" ({'/'.join(map('='.join, summary.partition.items()))})" if summary.partition else ""
        yield f"Output:     {summary.output}{where}"
        yield f"Quarantine: {summary.quarantine}{where}"
        if summary.route and summary.route_reason:
            yield f"Took {summary.seconds:.1f} s on the {summary.route.value} route: {summary.route_reason}."


def _partition_lines(summary: Summary) -> Iterator[str]:
    """With many partitions, only those that reject the largest share."""
    partitions = summary.partitions
    if summary.partitions_unchanged and partitions:
        yield f"Partitions: {len(partitions):,} new or changed, {summary.partitions_unchanged:,} unchanged."
    worst = sorted(partitions, key=lambda name: -partitions[name].rows_quarantined / partitions[name].rows_in)[:_LISTED]
    if len(partitions) > 1:
        rows = [
            [name, f"{one.rows_in:,}", f"{one.rows_quarantined:,}", f"{one.rows_quarantined / one.rows_in:.2%}"]
            for name, one in partitions.items()
            if name in worst
        ]
        title = "partition" if len(rows) == len(partitions) else f"worst of {len(partitions):,} partitions"
        yield from table([[title, "rows", "quarantined", "share"], *rows], right_aligned={1, 2, 3})


def _example_row(example: ExampleSummary) -> list[str]:
    before = example.before if len(example.before) <= _VALUE_WIDTH else example.before[: _VALUE_WIDTH - 1] + "…"
    return [
        example.charset or example.reason or "",
        before,
        f"-> {example.after}" if example.charset else f"({example.detail})",
    ]


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "-"


def _undecodable(column: ColumnSummary) -> str:
    notes = [f"likely {', '.join(list(column.likely_charsets)[:3])}"] if column.likely_charsets else []
    notes += [f"{count:,} {fate}" for fate, count in (("kept", column.kept), ("nulled", column.nulled)) if count]
    return _listed(column.reasons) + (f" ({'; '.join(notes)})" if notes else "")


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
