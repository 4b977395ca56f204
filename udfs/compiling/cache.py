"""Keeps compiled code between processes, in a folder that no other user can write."""

import hashlib
import os
import stat
import tempfile
import uuid
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib import resources
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def load(name: str) -> bytes | None:
    """Return what was stored under this name, unless it is missing, damaged or writable by another user."""
    with closing(_private_folders()) as folders:
        for folder in folders:
            with suppress(OSError), open(name, "rb", opener=partial(_open_in, folder)) as file:
                if _is_private(file.fileno()) and (content := _verified(file.read())):
                    return content
    # tools/dist.py puts a copy beside this module. Anyone who can write there can change Decant's source anyway.
    shipped = resources.files(__package__).joinpath(name)
    return _verified(shipped.read_bytes()) if shipped.is_file() else None


def store(name: str, content: bytes) -> None:
    """Store in the first folder that can be written. If there is none, every process compiles for itself."""
    draft = f"{name}.{uuid.uuid4().hex}"
    with closing(_private_folders()) as folders:
        for folder in folders:
            try:
                with open(draft, "xb", opener=partial(_open_in, folder)) as file:
                    file.write(hashlib.sha256(content).digest() + content)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
                return
            except OSError:
                with suppress(OSError):
                    os.unlink(draft, dir_fd=folder)


@contextmanager
def lock() -> Iterator[None]:
    """Let one process at a time fill the cache, so that workers which start together do not all compile."""
    with closing(_private_folders()) as folders:
        if (folder := next(folders, None)) is not None:
            import fcntl  # Windows has neither this module nor a private folder.

            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def _verified(stored: bytes) -> bytes | None:
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return content if digest == hashlib.sha256(content).digest() else None


def _private_folders() -> Generator[int, None, None]:
    """Yield open descriptors, so that nobody can swap a folder between the check and the use."""
    if not hasattr(os, "geteuid"):  # Windows has no owner and mode to check.
        return
    for path in _candidate_folders():
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            continue
        try:
            if _is_private(folder):
                yield folder
        finally:
            os.close(folder)


def _candidate_folders() -> Iterator[Path]:
    own_name = f"decant-{os.geteuid()}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, own_name)
        return
    if caches := os.environ.get("XDG_CACHE_HOME"):
        yield Path(caches, own_name)
    elif (home := os.environ.get("HOME")) and Path(home).is_dir():
        yield Path(home, ".cache", own_name)
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), own_name)


def _open_in(folder: int, name: str, flags: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW, 0o600, dir_fd=folder)


def _is_private(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
