"""What a run prints. Values come from logs, so nothing in them may reach the terminal as a control code."""

import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TextIO

from decant.jobs.reporting.summary import ColumnSummary, ExampleSummary, Status, Summary

_VALUE_WIDTH = 60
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
    affected = {
        name: column for name, column in summary.columns.items() if column.charsets or column.reasons or column.garbled
    }
    if affected:
        rows = [
            [name, f"{column.plain:,}", _listed(column.charsets), _undecodable(column)]
            for name, column in affected.items()
        ]
        yield from table([["column", "plain", "decoded", "undecodable"], *rows], right_aligned={1})
    if repaired := sum(column.guesses.get("repaired", 0) for column in affected.values()):
        yield f"  Repaired, among the decoded values: {repaired:,}"
    if plain := [name for name in summary.columns if name not in affected]:
        yield f"  All plain: {', '.join(plain)}"
    if summary.command == "profile" or summary.status is Status.OVER_LIMIT:
        for name, column in affected.items():
            examples = [example for example in column.examples if example.reason or summary.command == "profile"]
            if examples or column.contents:
                yield from [
                    "",
                    f"{name}: {column.contents}".strip(),
                    *table([_example_row(example) for example in examples]),
                ]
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
