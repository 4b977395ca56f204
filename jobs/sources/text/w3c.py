"""The W3C extended format of IIS and CloudFront, in which each `#Fields` line names the fields of those below it."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from decant.jobs.errors import UsageError
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.text.delimited import Delimited, Style, header_names
from decant.jobs.sources.text.parser import Found, NameReader, Parser, Rows, fitting_share, refuse_width
from decant.jobs.sources.text.streams import Cut, Storage

_DIRECTIVE = re.compile(rb"#[A-Za-z-]+:[^\r\n]*")
_BEFORE_DIRECTIVE = (b"\n", b"\r", b"\xef\xbb\xbf")


class W3c(Parser):
    def __init__(self, text: TextOptions, storage: Storage, head: bytes) -> None:
        super().__init__(text, storage)
        self._layouts: dict[bytes, list[int]] = {}  # For each `#Fields` line, its fields' places among the columns.
        self.names = []
        fields, lines = next(((fields, lines) for fields, lines in _sections(head, b"") if lines.strip()), (b"", b""))
        # IIS never quotes, and other servers quote the fields that have spaces.
        styles = [Style("\t", "", "-", 0), Style(" ", "", "-", 0), Style(" ", '"', "-", 0)]
        parsers = [Delimited(TextOptions(), storage, style.under(text)) for style in styles]
        best = max(parsers, key=lambda one: fitting_share(one.split(lines, max(len(_names_in(fields)), 1))))
        self._delimited = Delimited(text, storage, best.style)

    def rows(self, chunks: Iterator[bytes], cut: Cut) -> Iterator[Rows]:
        fields = cut.carry
        for chunk in chunks:
            for fields, lines in _sections(chunk, fields):  # noqa: B020
                places = self._layouts.get(fields, [])
                for rows in self._delimited.split(lines, max(len(places), 1)):
                    count = len(rows.starts)
                    columns, nothing = dict(zip(places, rows.columns, strict=False)), pa.nulls(count, pa.binary())
                    problems = rows.problems if places else dict.fromkeys(range(count), "No #Fields line is above it.")
                    filled = [columns.get(place, nothing) for place in range(len(self.names))]
                    yield rows._replace(columns=filled, problems=problems)

    def look_at(self, chunks: Iterator[bytes], cut: Cut, found: Found) -> bytes | None:
        last = None
        for chunk in chunks:
            for last in (one[0] for one in _directives(chunk) if _names_in(one[0])):
                found.setdefault(last, cut.path)
        return last

    def complete(self, findings: Sequence[Found], read_names: NameReader) -> None:
        places: dict[str, int] = {}
        for fields, path in (item for found in findings for item in found.items()):
            names = header_names(_names_in(fields), path, read_names)
            self.names += [name for name in names if name.casefold() not in places]
            self._layouts[fields] = [places.setdefault(name.casefold(), len(places)) for name in names]
            refuse_width(len(places), path)
        if not places:
            raise UsageError("The input has no #Fields line, so it is not in the W3C format. Check --format.")

    def may_carry(self, chunk: bytes) -> bool:
        return True


def _directives(chunk: bytes) -> Iterator[re.Match[bytes]]:
    at = 0
    while found := _DIRECTIVE.search(chunk, at):
        if not found.start() or chunk.endswith(_BEFORE_DIRECTIVE, 0, found.start()):
            yield found
        at = found.end()


def _sections(chunk: bytes, fields: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The runs of lines between directives, each with the `#Fields` line that holds for it."""
    start = 0
    for directive in _directives(chunk):
        if (lines := chunk[start : directive.start()]).strip(b"\r\n\xef\xbb\xbf"):
            yield fields, lines
        fields, start = directive[0] if _names_in(directive[0]) else fields, directive.end()
    yield fields, chunk[start:]


def _names_in(directive: bytes) -> list[bytes]:
    name, _, names = directive.partition(b":")
    return names.split() if name.lower() == b"#fields" else []
