"""The access logs of nginx and Apache, whose fields a format line lays out. Columns get nginx's names."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator

import numpy as np

from decant.jobs.errors import UsageError
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.text.parser import Parser, Rows, fitting_share, flat_rows, packed_texts
from decant.jobs.sources.text.streams import HEAD_BYTES, Cut, Storage
from decant.udfs.kernel.logs.cells import Spelling
from decant.udfs.kernel.logs.templates import FREE_TEXT, LIST, Template, split_by_template

_COMMON = '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent'
_COMBINED = f'{_COMMON} "$http_referer" "$http_user_agent"'
# What servers write unless they are told otherwise. nginx's own packages add the last field of `main`.
_USUAL = {"combined": _COMBINED, "main": f'{_COMBINED} "$http_x_forwarded_for"', "common": _COMMON}
_APACHE = {
    "a": "client_addr",
    "A": "server_addr",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "D": "request_microseconds",
    "f": "request_filename",
    "h": "remote_addr",
    "H": "server_protocol",
    "I": "request_length",
    "k": "connection_requests",
    "l": "remote_logname",
    "L": "request_id",
    "m": "request_method",
    "O": "bytes_sent",
    "p": "server_port",
    "P": "pid",
    "q": "query_string",
    "r": "request",
    "R": "handler",
    "s": "status",
    "S": "bytes_transferred",
    "t": "time_local",
    "T": "request_time",
    "u": "remote_user",
    "U": "uri",
    "v": "server_name",
    "V": "host",
    "X": "connection_status",
}
_APACHE_PREFIXES = {"i": "http_", "o": "sent_http_", "C": "cookie_", "e": "", "n": "", "x": ""}
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))", re.ASCII)
_DIRECTIVE = re.compile(r"%!?[\d,]*[<>]?(?:\{([^}]*)\})?[<>]?([A-Za-z%])")
# How many spaces a field holds, where that is known. It finds the end of a field that is not in quotes.
_SPACES = {
    "time_local": 1,
    "request": 2,
    "upstream_(addr|status|.*_time|.*_length|bytes_.*)|.*forwarded_for": LIST,
    ".*_(addr|port|length|method|protocol|time|microseconds)|.*bytes_.*|status|msec|time_iso8601|pid|scheme": 0,
}


class AccessLog(Parser):
    def __init__(self, text: TextOptions, storage: Storage, log_format: str) -> None:
        super().__init__(text, storage)
        pattern, self.has_escapes = _unquoted(_USUAL.get(log_format, log_format))
        self._literals, names = _fields_of(pattern if _VARIABLE.search(pattern) else _as_nginx_writes(pattern))
        if not names:
            raise UsageError(f"--log-format has no field such as $request or %r: {log_format!r}.")
        self._spaces = [
            FREE_TEXT
            if before.endswith('"')
            else next((n for p, n in _SPACES.items() if re.fullmatch(p, name)), FREE_TEXT)
            for name, before in zip(names, self._literals, strict=False)
        ]
        seen = Counter[str]()
        self.names = []
        for name in names:
            seen[name] += 1
            self.names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")

    @staticmethod
    def fitting(text: TextOptions, storage: Storage, path: str, head: bytes) -> "AccessLog":
        """The format that was given, or else the usual one that the first lines follow."""
        strict, start = TextOptions(), [head[:HEAD_BYTES].rpartition(b"\n")[0] or head]
        formats = [text.log_format] if text.log_format else list(_USUAL)
        for options in (strict, text):
            shares = {
                one: fitting_share(AccessLog(options, storage, one).rows(iter(start), Cut(path, 0, 0)))
                for one in formats
            }
            best = max(shares, key=shares.__getitem__)
            if shares[best] or text.log_format:
                return AccessLog(text, storage, best)
        raise UsageError(f"{path} is not in the combined format. Pass the server's own line as --log-format.")

    def rows(self, chunks: Iterator[bytes], cut: Cut) -> Iterator[Rows]:
        dialect = self.dialect(len(self.names), spelling=Spelling.ESCAPES if self.has_escapes else Spelling.PLAIN)
        template = Template(packed_texts(map(str.encode, self._literals)), np.array(self._spaces, np.int64).data)
        for chunk in chunks:
            yield from flat_rows(split_by_template, dialect, template, chunk)


def _unquoted(line: str) -> tuple[str, bool]:
    """The pattern in a whole `log_format` or `LogFormat` directive, and whether the server escapes its values."""
    has_escapes = True
    if re.match(r"\s*(log_format|LogFormat)\s", line):
        try:
            directive, *words = shlex.split(line.strip().removesuffix(";"), comments=True)
        except ValueError as error:
            raise UsageError(f"--log-format: {error}. Copy the whole directive.") from None
        has_escapes = "escape=none" not in words
        parts = [word for word in words[1:] if not word.startswith("escape=")] if directive.islower() else words[:1]
        line = "".join(parts)
    return line.replace('\\"', '"').replace("\\t", "\t"), has_escapes


def _as_nginx_writes(pattern: str) -> str:
    def variable(directive: re.Match[str]) -> str:
        argument, letter = directive.groups("")
        if letter == "%":
            return "%"
        if letter in _APACHE_PREFIXES and argument:
            return f"${{{_APACHE_PREFIXES[letter]}{re.sub('[^a-z0-9]', '_', argument.lower())}}}"
        if letter not in _APACHE:
            raise UsageError(f"--log-format has {directive[0]!r}, which Apache does not define.")
        if letter == "t":  # A format of its own has a field for each word.
            return re.sub(r"\S+", "${time}", argument) or "[${time_local}]"
        return f"${{{_APACHE[letter]}}}"

    return _DIRECTIVE.sub(variable, pattern)


def _fields_of(pattern: str) -> tuple[list[str], list[str]]:
    """The literals and the names. Nothing shows where one of two adjacent variables ends, so they make one column."""
    first, *rest = _VARIABLE.split(pattern)
    literals, names = [first], list[str]()
    for braced, bare, literal in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if names and not literals[-1]:
            names[-1], literals[-1] = f"{names[-1]}_{braced or bare}".lower(), literal
        else:
            names.append((braced or bare).lower())
            literals.append(literal)
    return literals, names
