"""Check the start of delimited text against the options, and say what to pass if it seems to be laid out otherwise."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence

from decant.jobs.errors import UsageError
from decant.jobs.sources.text.delimited import Delimited, Record, Style, header_names
from decant.jobs.sources.text.parser import NameReader

_RECORDS_LOOKED_AT = 50


def lay_out(
    parser: Delimited, path: str, head: bytes, columns: Sequence[str], declared: list[str], read_names: NameReader
) -> bool:
    """Give the parser its columns, and say whether the head has any record."""
    head, style, line_end = head.removeprefix(codecs.BOM_UTF8), parser.style, parser.storage.line_end.encode()
    data = parser.below_title(head)
    if not (records := parser.records(data, path, _RECORDS_LOOKED_AT)):
        return False
    lines = [data[start:end] for start, end, _ in records]
    if not parser.text.delimiter and len(records[0].fields) <= 1:
        _suspect_delimiter(path, lines, style.delimiter)
    if not parser.text.delimiter and style.header_line and _has_spaces(lines, style, parser.text.backslash_escapes):
        parser.style = style._replace(skips_space=True)
        records = parser.records(data, path, _RECORDS_LOOKED_AT)
    if not style.header_line:
        width = Counter(len(record.fields) for record in records).most_common(1)[0][0]
        parser.names = declared or [f"_c{index}" for index in range(max(width, 1))]
        return True
    if likelier := _likelier_header(records, columns, read_names):
        line = style.header_line + data.count(line_end, 0, likelier.start)
        raise UsageError(f"{path} seems to have a title above its header: pass --header-line {line}.")
    # A last column without a name or any values comes from a delimiter at the end of each line.
    filled = max((place for record in records for place, field in enumerate(record.fields, 1) if field), default=1)
    parser.style = parser.style._replace(padding=max(len(records[0].fields) - filled, 0))
    parser.names = header_names(parser.unpadded(records[0].fields), path, read_names)
    title = head[: len(head) - len(data)]
    parser.headings = [title[start:end] for start, end, _ in parser.records(title, path, _RECORDS_LOOKED_AT)]
    return True


def _has_spaces(lines: list[bytes], style: Style, has_backslashes: bool) -> bool:
    """Whether a space follows every delimiter, in the header and below it. Before a quote, people may leave it out."""
    quote = re.escape(style.quote.encode())
    inside = rb"\\.|[^\\%b]" % quote if has_backslashes else b"[^%b]" % quote
    quoted = b"(?s)%b(?:%b)*%b" % (quote, inside, quote)
    bare = (re.sub(quoted, b"", one) if quote else one for one in lines)
    later = [list(filter(None, line.split(style.delimiter.encode())[1:])) for line in bare]
    return bool(later[0]) and all(field.startswith(b" ") for fields in later for field in fields)


def _suspect_delimiter(path: str, lines: list[bytes], delimiter: str) -> None:
    found = (set(re.findall(rb"\|[^\w\s\"\x80-\xff]*\||[\t;|,\x01]", line)) for line in lines)
    candidates = Counter(candidate.decode() for in_line in found for candidate in in_line)
    del candidates[delimiter]
    for candidate, count in candidates.most_common(1):
        if 2 * count > len(lines):
            raise UsageError(f"{path} seems to be separated by {candidate!r}: pass --delimiter {candidate!r}.")


def _likelier_header(records: list[Record], columns: Sequence[str], read_names: NameReader) -> Record | None:
    def filled(record: Record) -> set[str]:
        return {(name or "?").strip().casefold() for name in read_names(list(filter(None, record.fields)))} - {""}

    first, wanted = filled(records[0]), {column.casefold() for column in columns}
    if wanted and wanted <= first:
        return None
    others = [(record, filled(record)) for record in records[1:]]
    likelier = [record for record, names in others if wanted and wanted <= names]
    likelier += [record for record, names in others if len(first) == 1 < len(names)]
    return next(iter(likelier), None)
