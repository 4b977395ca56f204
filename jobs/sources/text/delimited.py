"""Delimited text: CSV, TSV and Hive's text files."""

import codecs
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from decant.jobs.errors import UsageError
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.text.parser import (
    MOST_ROWS,
    Found,
    NameReader,
    Parser,
    Rows,
    flat_rows,
    packed_texts,
    refuse_width,
)
from decant.jobs.sources.text.streams import Cut, Storage
from decant.udfs.kernel.logs.cells import NO_QUOTE, Spelling
from decant.udfs.kernel.logs.delimited import Punctuation, split_delimited


class Style(NamedTuple):
    delimiter: str
    quote: str = '"'
    null_value: str = ""
    header_line: int = 1
    keeps_empty: bool = False
    skips_space: bool = False
    padding: int = 0

    def under(self, text: TextOptions) -> "Style":
        """With the user's options on top."""
        given = {name: value for name in self._fields if (value := getattr(text, name, None)) is not None}
        return self._replace(**given)._replace(delimiter=_unescaped(text.delimiter or self.delimiter))


STYLES = {"csv": Style(","), "tsv": Style("\t"), "hive": Style("\x01", "", "\\N", 0, keeps_empty=True)}


class Record(NamedTuple):
    start: int
    end: int
    fields: list[bytes]


class Delimited(Parser):
    def __init__(self, text: TextOptions, storage: Storage, style: Style) -> None:
        super().__init__(text, storage)
        self.style, self.names = style, []
        self.headings: list[bytes] = []  # The lines to skip wherever they stand.
        self._last_top = b"", b""  # Most files start like the one before, and parsing that has a fixed cost.

    def rows(self, chunks: Iterator[bytes], cut: Cut) -> Iterator[Rows]:
        rest = cut.carry
        for number, chunk in enumerate(chunks):
            data = rest + chunk if number or cut.start else self._below_header(chunk)[1]
            for rows in self.split(data, len(self.names), is_final=False):
                yield rows
            rest = data[rows.stop :]
        if rest and cut.is_last:
            yield from self.split(rest, len(self.names))

    def look_at(self, chunks: Iterator[bytes], cut: Cut, found: Found) -> bytes:
        rest = cut.carry
        for number, chunk in enumerate(chunks):
            if not (number or cut.start):
                header, chunk = self._below_header(chunk)
                found.setdefault(header, cut.path)
            if not cut.is_last and (rest or self.may_carry(chunk)):
                *_, last = self.split(rest + chunk, 1, is_final=False, is_lenient=True)
                rest = last.data[last.stop :]
        return rest

    def complete(self, findings: Sequence[Found], read_names: NameReader) -> None:
        headers = [(header, path) for found in findings for header, path in found.items() if header]
        for number, (header, path) in enumerate(headers):
            names = header_names(self.unpadded(self.records(header, path)[0].fields), path, read_names)
            if not number:
                self.names = names
            elif [name.casefold() for name in names] != [name.casefold() for name in self.names]:
                raise UsageError(f"{path} and {headers[0][1]} have different headers; clean them apart.")
        # A lone value may well equal its column's name.
        self.headings = list({*self.headings, *dict(headers)}) if len(self.names) > 1 else []

    def may_carry(self, chunk: bytes) -> bool:
        return bool(self.style.quote) and self.style.quote.encode() in chunk

    def split(
        self, data: bytes, width: int, *, is_final: bool = True, is_lenient: bool = False, most_rows: int = MOST_ROWS
    ) -> Iterator[Rows]:
        style = self.style
        spelling = Spelling.BACKSLASHED_QUOTES if self.text.backslash_escapes else Spelling.DOUBLED_QUOTES
        dialect = self.dialect(width, ord(style.quote) if style.quote else NO_QUOTE, spelling)
        dialect.keeps_empty, dialect.is_final = style.keeps_empty, is_final
        dialect.skips_space, dialect.padding = style.skips_space, 0 if is_lenient else style.padding
        dialect.fills_missing |= is_lenient
        dialect.ignores_extra |= is_lenient
        null, headings = (b"", []) if is_lenient else (style.null_value.encode(), self.headings)
        marks = Punctuation(memoryview(style.delimiter.encode()), memoryview(null), packed_texts(headings))
        return map(self._with_hints, flat_rows(split_delimited, dialect, marks, data, most_rows))

    def records(self, data: bytes, path: str, most: int = 1) -> list[Record]:
        """The first records, each with as many fields as it has. One with a wrong quote has none."""
        counted = next(self.split(data, 1, is_lenient=True, most_rows=most))
        refuse_width(width := int(counted.field_counts.max(initial=1)), path)
        rows = next(self.split(data, width, is_lenient=True, most_rows=most))
        values = zip(*(column.to_pylist() for column in rows.columns), strict=True)
        return [
            Record(start, end, [] if row in rows.problems else [field or b"" for field in fields[:count]])
            for row, (start, end, count, fields) in enumerate(
                zip(rows.starts.tolist(), rows.ends.tolist(), rows.field_counts.tolist(), values, strict=True)
            )
        ]

    def unpadded(self, header: list[bytes]) -> list[bytes]:
        named = len(list(dropwhile(b"".__eq__, reversed(header))))
        return header[: max(named, len(header) - self.style.padding)]

    def below_title(self, chunk: bytes) -> bytes:
        above = max(self.style.header_line - 1, 0)
        lines = chunk.removeprefix(codecs.BOM_UTF8).split(self.storage.line_end.encode(), above)
        return b"".join(lines[above:])

    def _below_header(self, chunk: bytes) -> tuple[bytes, bytes]:
        """A file's header, and the rest of its first chunk."""
        if not self.style.header_line:
            return b"", chunk
        data = self.below_title(chunk)
        top, header = self._last_top
        if not (top.endswith(self.storage.line_end.encode()) and data.startswith(top)):
            first = next(self.split(data, 1, is_lenient=True, most_rows=1))
            if not len(first.starts):
                return b"", b""
            top, header = self._last_top = data[: first.stop], data[first.starts[0] : first.ends[0]]
        return header, data[len(top) :]

    def _with_hints(self, rows: Rows) -> Rows:
        delimiter = self.style.delimiter
        if rows.problems and len(delimiter) == 1 and "@" <= delimiter <= "~" and not self.storage.encoding:
            second_byte = re.compile(rb"(?<![\x80-\xFF])(?:[\x80-\xFF]{2})*[\x81-\xFE]" + re.escape(delimiter.encode()))
            for row, detail in rows.problems.items():
                if rows.field_counts[row] > len(rows.columns) and second_byte.search(
                    rows.data, rows.starts[row], rows.ends[row]
                ):
                    rows.problems[row] = f"{detail} A GBK character may end in the delimiter: try --encoding gbk."
        return rows


def header_names(fields: Sequence[bytes], path: str, read_names: NameReader) -> list[str]:
    if not fields:
        raise UsageError(f"A quote is out of place in the header of {path}. See --backslash-escapes and --quote ''.")
    names: dict[str, str] = {}
    for index, name in enumerate(read_names(fields)):
        if name is None:
            raise UsageError(f"The header of {path} is in none of the listed charsets: pass --encoding.")
        name = name.strip() or f"_c{index}"
        if name.casefold() in names:
            raise UsageError(f"The header of {path} has {name.casefold()!r} twice. If it is none, pass --no-header.")
        names[name.casefold()] = name
    return list(names.values())


def _unescaped(delimiter: str) -> str:
    """A tab or a control character is hard to type, so `\\t`, `\\x01` and `\\001` stand for them."""
    return re.sub(
        r"\\t|\\(x[0-7]|u00[0-7])[0-9A-Fa-f]|\\[01][0-7]{2}",
        lambda match: match[0].encode().decode("unicode_escape"),
        delimiter,
    )
