"""Files on any store that Hadoop can reach. Paths are strings in Hadoop's spelling, such as `file:/data/a b`."""

import errno
import io
import os
import re
import stat
import unicodedata
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast
from urllib.parse import quote

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from decant.jobs.errors import DecantError

LOCAL = "file:"
DANGLING = -1  # The size of a link that leads nowhere.
_MISSING = ("FileNotFoundException", "NoSuchFileException", "ParentNotDirectoryException")


class Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int
    modified: int
    link: str = ""  # Where it leads, if it is a symbolic link.

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def join(*parts: str) -> str:
    return "/".join(part for part in parts if part)


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def is_hidden(name: str) -> bool:
    """Whether Spark skips this name when it reads a folder."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def resolved(path: str) -> str:
    """The path without symbolic links."""
    return LOCAL + os.path.realpath(path.removeprefix(LOCAL)) if path.startswith(LOCAL) else path


def file_uri(path: str) -> str:
    """A path as Spark's `input_file_name` spells it."""

    def escaped(match: re.Match[str]) -> str:
        is_legal = not match[0].isascii() and unicodedata.category(match[0]) not in ("Cc", "Zs", "Zl", "Zp")
        return match[0] if is_legal else quote(unicodedata.normalize("NFC", match[0]), safe="")

    return re.sub(r"[^A-Za-z0-9_.~/:@!$&'()*+,;=-]", escaped, re.sub("^file:/", "file:///", path))


class Store:
    def __init__(self, spark: SparkSession) -> None:
        self.spark, self.jvm = spark, cast(Any, spark._jvm)
        self._path_class = self.jvm.org.apache.hadoop.fs.Path
        self.configuration = spark._jsparkSession.sessionState().newHadoopConf()
        self._systems: dict[str, Any] = {}

    def qualified(self, path: str) -> str:
        """One spelling for each place, so that paths can be compared."""
        location = self._path_class(path)
        return resolved(location.getFileSystem(self.configuration).makeQualified(location).toString()).rstrip("/")

    def exists(self, path: str) -> bool:
        return self.entry(path) is not None

    def entry(self, path: str) -> Entry | None:
        if path.startswith(LOCAL):
            return _local_entry(path)
        system, location = self.locate(path)
        status = _unless(_MISSING, lambda: system.getFileStatus(location))
        return None if status is None else _entry(path, status)

    def entries(self, folder: str) -> list[Entry]:
        """What a folder holds, by name; nothing if it is missing."""
        if folder.startswith(LOCAL):  # Hadoop would leave out dangling links, and names that Java cannot spell.
            with suppress(FileNotFoundError, NotADirectoryError):
                children = Path(folder.removeprefix(LOCAL)).iterdir()
                return sorted(filter(None, (_local_entry(f"{folder}/{child.name}") for child in children)))
            return []
        system, location = self.locate(folder)
        statuses = _unless(_MISSING, lambda: system.listStatus(location))
        found = [statuses[index] for index in range(len(statuses))] if statuses is not None else []
        return sorted(_entry(f"{folder}/{status.getPath().getName()}", status) for status in found)

    def open(self, file: Entry) -> BinaryIO:
        if file.path.startswith(LOCAL):
            return Path(file.path.removeprefix(LOCAL)).open("rb")
        return io.BufferedReader(_HadoopFile(self, file), 1 << 16)

    def read(self, path: str, most_bytes: int = 2**31 - 16, *, start: int = 0, decompress: bool = False) -> bytes:
        system, location = self.locate(path)
        commons = self.jvm.org.apache.commons.io
        stream = system.open(location)
        try:
            stream.seek(start)
            if decompress:
                codecs = self.jvm.org.apache.hadoop.io.compress.CompressionCodecFactory(self.configuration)
                if codec := codecs.getCodec(location):
                    stream = codec.createInputStream(stream)
            return bytes(commons.IOUtils.toByteArray(commons.input.BoundedInputStream(stream, most_bytes)))
        finally:
            stream.close()

    def write(self, path: str, content: bytes = b"", *, after: str = "") -> None:
        """Write a file. It starts with the bytes of the file `after`, if one is named."""
        if path.startswith(LOCAL) and not after:
            # Hadoop would add a checksum file, which litters the folder and goes stale if someone edits a summary.
            Path(parent_of(path).removeprefix(LOCAL)).mkdir(parents=True, exist_ok=True)
            Path(path.removeprefix(LOCAL)).write_bytes(content)
            return
        system, location = self.locate(path)
        with closing(system.create(location, True)) as stream:
            if after:
                source_system, source = self.locate(after)
                with closing(source_system.open(source)) as start:
                    self.jvm.org.apache.commons.io.IOUtils.copyLarge(start, stream)
            stream.write(bytearray(content))

    def make_folder(self, path: str) -> None:
        if path.startswith(LOCAL):  # Hadoop would not say why it failed.
            Path(path.removeprefix(LOCAL)).mkdir(parents=True, exist_ok=True)
            return
        system, location = self.locate(path)
        if not system.mkdirs(location):
            raise DecantError(f"Cannot create the folder {path}.")

    def check_writable(self, folder: str) -> None:
        """A folder that is missing is left to `make_folder`, and an object store has no permissions to ask about."""
        if folder.startswith(LOCAL):
            if self.exists(folder) and not os.access(folder.removeprefix(LOCAL), os.W_OK):
                raise PermissionError(errno.EACCES, "Permission denied", folder)
        elif folder.startswith("hdfs:"):
            system, location = self.locate(folder)
            _unless(_MISSING, lambda: system.access(location, self.jvm.org.apache.hadoop.fs.permission.FsAction.WRITE))

    def rename(self, source: str, destination: str) -> bool:
        """Rename a file, and say whether it happened. Never a folder: Hadoop would nest it in an existing one."""
        if _is_lone_local_file(source) and destination.startswith(LOCAL) and not _has_checksum(destination):
            with suppress(OSError):  # Hadoop then copies it to another disk, or says why not.
                Path(source.removeprefix(LOCAL)).rename(destination.removeprefix(LOCAL))
                return True
        system, location = self.locate(source)
        if store_of(source) != store_of(destination):  # A table's partition can lie on any store.
            hidden = f"{parent_of(destination)}/.decant-{uuid.uuid4().hex}"
            _unless(_MISSING, lambda: self.write(hidden, after=source))
            if not (self.exists(source) and self.rename(hidden, destination)):
                self.delete(hidden)
                return False
            self.delete(source)
            return True
        # Where HDFS returns false, S3A throws.
        refusals = (*_MISSING, "FileAlreadyExistsException", "RemoteFileChangedException")
        return bool(_unless(refusals, lambda: system.rename(location, self._path_class(destination))))

    def delete(self, path: str, recursive: bool = False) -> None:
        if _is_lone_local_file(path):
            with suppress(OSError):
                Path(path.removeprefix(LOCAL)).unlink()
                return
        system, location = self.locate(path)
        if not system.delete(location, recursive) and system.exists(location):
            raise DecantError(f"Cannot delete {path}.")

    def delete_if_empty(self, folder: str) -> None:
        # Something may arrive in the meantime, or the folder may be a root; an empty folder does no harm.
        with suppress(Py4JJavaError, DecantError):
            if (entry := self.entry(folder)) and not entry.link and not self.entries(folder):
                self.delete(folder)

    def locate(self, path: str) -> tuple[Any, Any]:
        """Hadoop's FileSystem and Path."""
        root = store_of(path)
        location = self._path_class(f"{path}/" if path == root else path)  # A bucket's root needs its slash.
        if root not in self._systems:
            self._systems[root] = location.getFileSystem(self.configuration)
        return self._systems[root], location


def store_of(path: str) -> str:
    """The scheme and the host or bucket. A file can be renamed only within these."""
    scheme, _, rest = path.partition(":")
    return f"{scheme}://{rest.split('/')[2]}" if rest.startswith("//") else f"{scheme}:"


class _HadoopFile(io.RawIOBase):
    """Lets pyarrow read a footer from a store that only Hadoop can reach."""

    def __init__(self, store: Store, file: Entry) -> None:
        self._store, self._file, self._position = store, file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        is_inside = self._position < self._file.size
        content = self._store.read(self._file.path, len(buffer), start=self._position) if is_inside else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


def _is_lone_local_file(path: str) -> bool:
    """Such a file needs no call to the JVM, which would take most of a small file's time."""
    return path.startswith(LOCAL) and Path(path.removeprefix(LOCAL)).is_file() and not _has_checksum(path)


def _has_checksum(path: str) -> bool:
    folder, _, name = path.removeprefix(LOCAL).rpartition("/")
    return os.path.lexists(f"{folder}/.{name}.crc")


def _entry(path: str, status: Any) -> Entry:
    return Entry(path, status.isDirectory(), status.getLen(), status.getModificationTime())


def _local_entry(path: str) -> Entry | None:
    local = Path(path.removeprefix(LOCAL))
    link = resolved(path) if local.is_symlink() else ""
    if link and not local.exists():
        return Entry(path, False, DANGLING, 0, link)
    try:
        status = local.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Entry(path, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime_ns // 10**6, link)


def _unless(exceptions: tuple[str, ...], call: Callable[[], Any]) -> Any:
    """The call's result, or None if Java throws one of these."""
    try:
        return call()
    except Py4JJavaError as error:
        if error.java_exception.getClass().getSimpleName() in exceptions:
            return None
        raise
