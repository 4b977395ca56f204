"""Work out the columns of delimited text from the start of its files, or say why that is unclear."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from decant.jobs.errors import UsageError
from decant.jobs.rows.policy import Policy
from decant.jobs.sources.text.lines import Head, RawLog
from decant.udfs.arrays import decode_column

_LINES_LOOKED_AT = 50


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    skipped_lines: list[bytes]  # The header, and any title above it.


def find_layout(heads: Sequence[Head], log: RawLog) -> Layout:
    delimiter = _unescaped(log.text.delimiter or ("\t" if log.format == "tsv" else ","))
    layouts = [(head.path, layout) for head in heads if (layout := _layout(head, log, delimiter))]
    if not layouts:
        raise UsageError(f"{heads[0].path} has no header or rows where they should be.")
    first_path, first = layouts[0]
    for path, layout in layouts if log.text.header_line else []:
        if [name.casefold() for name in layout.names] != [name.casefold() for name in first.names]:
            raise UsageError(f"{path} and {first_path} have different headers; clean them apart.")
    return Layout(delimiter, first.names, sorted({line for _, layout in layouts for line in layout.skipped_lines}))


def _layout(head: Head, log: RawLog, delimiter: str) -> Layout | None:
    text = log.text
    start = max(text.header_line - 1, 0)
    lines = dict(enumerate(map(head.text, head.lines[start : start + _LINES_LOOKED_AT]), start))
    rows = {number: _fields(line, head.text(head.spelt(delimiter)), text.quote) for number, line in lines.items()}
    rows = {number: fields for number, fields in rows.items() if any(field.strip() for field in fields)}
    if not rows:
        return None
    first, width = min(rows), Counter(map(len, rows.values())).most_common(1)[0][0]
    if not text.delimiter and len(rows[first]) == 1:
        _suspect_delimiter(head, [lines[number] for number in rows], delimiter)
    if text.quote and not text.multiline:
        _suspect_line_ends(head, head.text(head.spelt(delimiter)), text.quote, len(rows[first]))
    if not text.header_line:
        return Layout(delimiter, [f"_c{index}" for index in range(width)], [])
    _suspect_title(head, rows, log.columns.read)
    names = [
        name.strip() or f"_c{index}"
        for index, name in enumerate(_names(head, rows[first], Policy.of(**log.columns.shared)))
    ]
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise UsageError(f"The header of {head.path} has {name!r} twice. If it is no header, pass --no-header.")
    return Layout(delimiter, names, [line for line in head.lines[: first + 1] if line])


def _fields(line: str, delimiter: str, quote: str) -> list[str]:
    # Python's reader takes only one character as the delimiter, and no line ends or NUL.
    text = re.sub("[\r\n\0]", " ", line).replace(delimiter, "\uffff")
    fields = next(csv.reader([text], delimiter="\uffff", quotechar=quote or "\ufffe"), [])
    return [field.replace("\uffff", delimiter) for field in fields]


def _suspect_delimiter(head: Head, lines: list[str], delimiter: str) -> None:
    candidates = Counter(found for line in lines for found in set(re.findall(r"\|[^\w\s\"]*\||[\t;|,\x01]", line)))
    del candidates[delimiter]
    for candidate, count in candidates.most_common(1):
        if 2 * count > len(lines):
            raise UsageError(f"{head.path} seems to be separated by {candidate!r}: pass --delimiter {candidate!r}.")


def _suspect_line_ends(head: Head, delimiter: str, quote: str, width: int) -> None:
    """Lines that make one whole record together. Read apart, a middle one could pass for a row."""
    lines = [re.sub("[\r\0]", " ", head.text(line)).replace(delimiter, "\uffff") for line in head.lines]
    records, start = csv.reader(lines, delimiter="\uffff", quotechar=quote, strict=True), 1
    with suppress(csv.Error):
        for fields in records:
            if records.line_num > start and len(fields) == width:
                raise UsageError(
                    f"A quoted field spans lines {start} to {records.line_num} of {head.path}: pass --multiline, "
                    "or --quote '' if quotes mean nothing there."
                )
            start = records.line_num + 1


def _suspect_title(head: Head, rows: dict[int, list[str]], columns: Sequence[str]) -> None:
    filled = {number: {field.strip().casefold() for field in fields} - {""} for number, fields in rows.items()}
    first, wanted = min(rows), {column.casefold() for column in columns}
    if wanted and wanted <= filled[first]:
        return
    likelier = [number for number, names in filled.items() if wanted and wanted <= names]
    if len(filled[first]) == 1:
        likelier += [number for number, names in filled.items() if len(names) > 1]
    if likelier:
        line = likelier[0] + 1
        raise UsageError(f"{head.path} seems to have a title above its header: pass --header-line {line}.")


def _names(head: Head, fields: list[str], policy: Policy) -> list[str]:
    if head.encoding or all(field.isascii() for field in fields):
        return fields
    values = pa.array([field.encode("latin-1") for field in fields])
    names = decode_column(values, policy.options, escapes=False).text.to_pylist()
    if None in names:
        raise UsageError(f"The header of {head.path} is in none of the listed charsets: pass --encoding.")
    return list(names)


def _unescaped(delimiter: str) -> str:
    """A tab or a control character is hard to type, so `\\t`, `\\x01` and `\\001` stand for them."""
    return re.sub(
        r"\\t|\\(x[0-7]|u00[0-7])[0-9A-Fa-f]|\\[01][0-7]{2}",
        lambda match: match[0].encode().decode("unicode_escape"),
        delimiter,
    )
