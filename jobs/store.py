"""Files on any store that Hadoop can reach. Paths are strings in Hadoop's spelling, such as `file:/data/a b`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from decant.jobs.errors import DecantError


class Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int
    modified: int

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_hidden(name: str) -> bool:
    """Whether Spark skips this name when it reads a folder."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


class Store:
    def __init__(self, spark: SparkSession) -> None:
        self._jvm = cast(Any, spark._jvm)
        self._path_class = self._jvm.org.apache.hadoop.fs.Path
        self.configuration = spark._jsparkSession.sessionState().newHadoopConf()
        self._systems: dict[tuple[str, str], Any] = {}

    def qualified(self, path: str) -> str:
        """One spelling for each place, so that paths can be compared."""
        location = self._path_class(path)
        full: str = location.getFileSystem(self.configuration).makeQualified(location).toString()
        return f"file:{Path(full.removeprefix('file:')).resolve()}" if full.startswith("file:") else full.rstrip("/")

    def exists(self, path: str) -> bool:
        system, location = self._locate(path)
        return bool(system.exists(location))

    def entry(self, path: str) -> Entry | None:
        system, location = self._locate(path)
        status = _unless_missing(lambda: system.getFileStatus(location))
        return None if status is None else _entry(path, status)

    def entries(self, folder: str) -> list[Entry]:
        """What a folder holds, by name; nothing if it is missing."""
        system, location = self._locate(folder)
        statuses = _unless_missing(lambda: system.listStatus(location))
        found = [statuses[index] for index in range(len(statuses))] if statuses is not None else []
        return sorted(_entry(f"{folder}/{status.getPath().getName()}", status) for status in found)

    def walk(self, folder: str, enter: Callable[[str], bool] = lambda name: True) -> Iterator[Entry]:
        """The files that a reader sees, in the folders whose names `enter` accepts."""
        for entry in self.entries(folder):
            if is_hidden(entry.name):
                continue
            if not entry.is_folder:
                yield entry
            elif enter(entry.name):
                yield from self.walk(entry.path, enter)

    def read(self, path: str, most_bytes: int = 2**31 - 16, decompress: bool = False) -> bytes:
        system, location = self._locate(path)
        io = self._jvm.org.apache.commons.io
        stream = system.open(location)
        try:
            if decompress:
                codecs = self._jvm.org.apache.hadoop.io.compress.CompressionCodecFactory(self.configuration)
                if codec := codecs.getCodec(location):
                    stream = codec.createInputStream(stream)
            return bytes(io.IOUtils.toByteArray(io.input.BoundedInputStream(stream, most_bytes)))
        finally:
            stream.close()

    def write(self, path: str, content: bytes = b"") -> None:
        system, location = self._locate(path)
        if path.startswith("file:"):
            # No checksum file: it would litter the folder, and go stale if someone edits a summary.
            system = system.getRawFileSystem()
        stream = system.create(location, True)
        try:
            stream.write(bytearray(content))
        finally:
            stream.close()

    def make_folder(self, path: str) -> None:
        system, location = self._locate(path)
        if not system.mkdirs(location):
            raise DecantError(f"Cannot create the folder {path}.")

    def rename(self, source: str, destination: str) -> bool:
        """Rename a file, and say whether it happened. Never a folder: Hadoop would nest it in an existing one."""
        system, location = self._locate(source)
        return bool(_unless_missing(lambda: system.rename(location, self._path_class(destination))))

    def delete(self, path: str, recursive: bool = False) -> None:
        system, location = self._locate(path)
        if not system.delete(location, recursive) and system.exists(location):
            raise DecantError(f"Cannot delete {path}.")

    def delete_if_empty(self, folder: str) -> None:
        try:
            if not self.entries(folder):
                self.delete(folder)
        except (Py4JJavaError, DecantError):
            pass  # Something arrived in the meantime, or the folder is a root; an empty folder does no harm.

    def _locate(self, path: str) -> tuple[Any, Any]:
        scheme, _, rest = path.partition(":")
        key = (scheme, rest.split("/")[2] if rest.startswith("//") else "")
        location = self._path_class(path + "/" if rest == f"//{key[1]}" else path)  # A bucket's root needs its slash.
        if key not in self._systems:
            self._systems[key] = location.getFileSystem(self.configuration)
        return self._systems[key], location


def _entry(path: str, status: Any) -> Entry:
    return Entry(path, status.isDirectory(), status.getLen(), status.getModificationTime())


def _unless_missing(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except Py4JJavaError as error:
        if error.java_exception.getClass().getSimpleName() in (
            "FileNotFoundException",
            "NoSuchFileException",
            "ParentNotDirectoryException",
        ):
            return None
        raise
