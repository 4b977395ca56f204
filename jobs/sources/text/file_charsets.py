"""Which charset a file's lines show as a whole. One short field can be misjudged, and its neighbours settle it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from decant.udfs.arrays import decode_column, from_pool
from decant.udfs.compiling.loader import bind_compiled
from decant.udfs.kernel.logs.cells import Cursor, unescape_all
from decant.udfs.kernel.logs.lines import MARK_LOOK_BEHIND, Sign, mark_signs
from decant.udfs.labels import charset_of
from decant.udfs.options import Options

_VOTERS = 16  # The first lines of each kind are decoded. All others are only checked for being UTF-8.
_MINORITY = 0.05  # With more lines of another charset than this, a file shows none.
_DAMAGE = 0.001  # Up to here, lines that are not UTF-8 cast no doubt on the others.
_BYTE_ESCAPE = re.compile(rb"\\(?<!\\\\)(?:\\\\)*x[89A-Fa-f]")


class FileCharset(NamedTuple):
    is_unicode: bool = False  # Whatever is valid UTF-8 is just that.
    favoured: str = ""  # Otherwise, the charset that a doubtful field is likely to have.

    def read_names(self, options: Options, names: Sequence[bytes]) -> list[str | None]:
        if all(name.isascii() and b"\0" not in name for name in names):
            return [name.decode() for name in names]
        plain = _for_charsets(options)
        values = pa.array(names, pa.binary())
        decoded = decode_column(values, plain, is_text=self.is_unicode, escapes=False, file_charset=self.favoured)
        return list(decoded.text.to_pylist())


UNICODE = FileCharset(is_unicode=True)


@dataclass
class Evidence:
    """Counts of lines that are not ASCII."""

    valid: int = 0  # As UTF-8.
    unmistakable: int = 0  # Those of them that no other charset is likely to spell.
    invalid: int = 0
    is_marked: bool = False  # By a byte-order mark or a \u escape, as written by a program that knows Unicode.
    valid_votes: list[str | None] = field(default_factory=list)
    invalid_votes: list[str | None] = field(default_factory=list)

    def look_at(self, chunk: bytes, line_end: str, has_escapes: bool, options: Options) -> None:
        has_escapes = has_escapes and b"\\" in chunk
        if has_escapes and _BYTE_ESCAPE.search(chunk):
            chunk = unescaped(chunk)
        elif chunk.isascii() and not has_escapes:
            return
        data = np.frombuffer(b"".join([bytes(MARK_LOOK_BEHIND), chunk, line_end.encode()]), np.uint8)
        signs = from_pool(len(chunk) + 1)
        bind_compiled(mark_signs, data, signs)()
        ends = np.flatnonzero(data[MARK_LOOK_BEHIND:] == ord(line_end))
        starts = np.append(0, ends[:-1] + 1)
        lines = np.bitwise_or.reduceat(signs, starts)
        is_invalid, escapes = lines & Sign.NOT_UTF8.value != 0, Sign.UNICODE_ESCAPE * has_escapes
        valid = np.where(is_invalid, 0, lines)
        self.invalid += int(np.count_nonzero(is_invalid))
        self.valid += int(np.count_nonzero(valid & (Sign.HIGH | escapes)))
        self.unmistakable += int(np.count_nonzero(valid & (Sign.WIDE | escapes)))
        self.is_marked |= bool((valid & escapes).any()) or chunk.startswith(b"\xef\xbb\xbf")
        for votes, chosen in ((self.valid_votes, valid & Sign.HIGH.value), (self.invalid_votes, is_invalid)):
            if len(votes) < _VOTERS and len(voters := np.flatnonzero(chosen)[: _VOTERS - len(votes)]):
                values = pa.array([chunk[starts[line] : ends[line]] for line in voters], pa.binary())
                decoded = decode_column(values, _for_charsets(options), escapes=False)
                votes += map(charset_of, decoded.outcomes.tolist())

    def add(self, later: "Evidence") -> None:
        self.valid += later.valid
        self.unmistakable += later.unmistakable
        self.invalid += later.invalid
        self.is_marked |= later.is_marked
        self.valid_votes = (self.valid_votes + later.valid_votes)[:_VOTERS]
        self.invalid_votes = (self.invalid_votes + later.invalid_votes)[:_VOTERS]

    def charset(self) -> FileCharset | None:
        """None for a file of ASCII, which goes with any."""
        if not (self.valid or self.invalid):
            return None
        if self.is_marked or "utf-8" in self.valid_votes:
            if self.invalid <= _DAMAGE * self.valid:
                return UNICODE
            if self.invalid <= max(_MINORITY * self.valid, 1) and self.valid > self.invalid:
                return FileCharset(favoured="utf-8")
        votes = self.invalid_votes or self.valid_votes
        name, count = Counter(votes).most_common(1)[0]
        # In a double-byte charset, a line with one or two characters is often valid UTF-8 by chance.
        is_mixed = self.unmistakable > _MINORITY * self.invalid or self.valid > self.invalid + _VOTERS
        return FileCharset(favoured=name if name and 2 * count > len(votes) and not is_mixed else "")


def _for_charsets(options: Options) -> Options:
    return Options.of(charsets=options.charsets, tie_break=options.tie_break)


def unescaped(text: bytes) -> bytes:
    """Without the escapes of JSON and of web servers."""
    output, cursor = from_pool(len(text)), Cursor()
    bind_compiled(unescape_all, memoryview(text), output, cursor)()
    return output[: cursor.at].tobytes()
