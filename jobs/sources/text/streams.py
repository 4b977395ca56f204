"""A raw log's bytes as chunks of whole lines, in UTF-8 if the file's encoding is known."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from decant.jobs.errors import UsageError
from decant.udfs.charsets import CHARSETS
from decant.udfs.options import MAX_RECORD_BYTES

BLOCK_BYTES = 2 << 20
HEAD_BYTES = 64 << 10
TOO_LONG = f"has a line of {MAX_RECORD_BYTES >> 20} MiB or more. Check that it is a log, or remove that line."
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_NOT_TEXT = {
    b"PAR1\x15": "Parquet",
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\xfd7zXZ": "compressed with xz",
    b"\x04\x22\x4d\x18": "compressed with the lz4 tool",
    b"\xff\x06\0\0sNaP": "compressed with the snappy tool",
}
_COMPRESSED = re.compile(rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh\d1AY&SY")
_STAND_IN = 0xDC00  # A byte that is not valid in the encoding travels as this surrogate plus the byte.
_KEEP_BYTES = "decant-keep-bytes"


class Cut(NamedTuple):
    """The lines that start within a range of a file's bytes."""

    path: str
    start: int
    end: int
    is_last: bool = True
    carry: bytes = b""  # What earlier cuts leave to this one, such as a record that they only began.


class Storage(NamedTuple):
    """How all files of a log store their text."""

    encoding: str  # Empty if it is not known.
    line_end: str
    is_declared: bool = False  # By `--encoding`, and not by a byte-order mark.

    @staticmethod
    def of(path: str, start: bytes, encoding: str) -> "Storage":
        """By the first bytes of a file, and by `--encoding`."""
        refuse_other_formats(path, start)
        is_declared = encoding not in ("", "utf-16")
        if _COMPRESSED.match(start):
            raise UsageError(f"{path} is compressed, and its name does not say so: end it in .gz, .bz2 or .zst.")
        for mark, marked in _MARKS.items():
            if start.startswith(mark):
                if encoding and not marked.startswith(encoding):
                    raise UsageError(f"{path} starts with the byte-order mark of {marked}, not of {encoding}.")
                encoding = encoding if marked == "utf-8" else marked
        if encoding == "utf-16" or (not encoding and start[:200].count(0) * 4 > len(start[:200])):
            raise UsageError(
                f"{path} is binary, or UTF-16 with no byte-order mark: pass --encoding utf-16le or utf-16be."
            )
        text = start[:HEAD_BYTES].decode(Storage(encoding, "").codec, "replace")
        ends_in_return = re.match(r"[^\r\n]*\r[^\n]", text) and text.count("\r") >= text.count("\n")
        return Storage(encoding, "\r" if ends_in_return and "\r\r\n" not in text else "\n", is_declared)

    @property
    def codec(self) -> str:
        charset = CHARSETS[self.encoding or "latin-1"]
        return charset.read_as or charset.codec

    @property
    def is_utf16(self) -> bool:
        return self.encoding.startswith("utf-16")

    @property
    def invalid_pattern(self) -> bytes:
        """Finds in converted text what was not valid. A legacy charset's unassigned codes give private use."""
        private_use = b"" if self.encoding.startswith("utf") else rb"|\xee|\xef[\x80-\xa3]"
        return rb"\xed[\xb0-\xb3]" + private_use

    def original(self, record: bytes) -> bytes:
        """The file's own bytes for a record."""
        if not self.encoding:
            return record
        runs = re.split("([\udc00-\udcff])", record.decode("utf-8", "surrogatepass"))
        return b"".join(
            bytes([ord(run) - _STAND_IN]) if index % 2 else run.encode(self.codec) for index, run in enumerate(runs)
        )

    def check(self, path: str, start: bytes) -> None:
        own = Storage.of(path, start, self.encoding if self.is_declared else "")
        has_lines = own.line_end.encode() in start.rstrip(b"\r\n\0")
        if own.encoding != self.encoding or (has_lines and own.line_end != self.line_end):
            raise UsageError(f"{path} differs from the first file in its encoding or line ends. Clean them apart.")


def refuse_other_formats(path: str, start: bytes) -> None:
    for magic, kind in _NOT_TEXT.items():
        if start.startswith(magic):
            raise UsageError(f"{path} is {kind}, which is not a text log. Use plain text, gzip, bzip2 or zstd.")


def chunks_of(blocks: Iterable[bytes], cut: Cut, storage: Storage, least_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
    line_end, waiting, size, line_size = storage.line_end.encode(), list[bytes](), 0, 0
    for block in _converted(_checked(blocks, cut, storage), storage):
        end = block.rfind(line_end) + 1
        if line_size + (block.find(line_end) if end else len(block)) >= MAX_RECORD_BYTES:
            raise UsageError(f"{cut.path} {TOO_LONG}")
        line_size, size = len(block) - end + (0 if end else line_size), size + len(block)
        if end and size >= least_bytes:
            yield b"".join([*waiting, memoryview(block)[:end]])
            waiting, size = [block[end:]], line_size
        else:
            waiting.append(block)
    if size:
        yield b"".join(waiting)


def _checked(blocks: Iterable[bytes], cut: Cut, storage: Storage) -> Iterator[bytes]:
    for number, block in enumerate(blocks):
        if not (number or cut.start):
            storage.check(cut.path, block)
        yield block


def _converted(blocks: Iterator[bytes], storage: Storage) -> Iterator[bytes]:
    if not storage.encoding:
        yield from blocks
        return
    for text in codecs.iterdecode(blocks, storage.codec, _KEEP_BYTES):
        yield text.encode("utf-8", "surrogatepass")


def _keep_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    # Outside UTF-16, the byte after a bad one may be a delimiter or a line end.
    end = error.end if error.encoding.startswith("utf-16") else error.start + 1
    return "".join(chr(_STAND_IN + byte) for byte in error.object[error.start : end]), end


codecs.register_error(_KEEP_BYTES, _keep_bytes)
