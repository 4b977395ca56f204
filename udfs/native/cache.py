"""Keeps machine code between processes, only in a folder that no other user can write."""

import hashlib
import os
import stat
import tempfile
import uuid
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def load(name: str) -> bytes | None:
    """Return what was stored under this name, unless it is missing, damaged or open to another user."""
    with closing(_private_folders()) as folders:
        for folder in folders:
            with suppress(OSError), open(name, "rb", opener=partial(_open_in, folder)) as file:
                digest, content = file.read(_DIGEST_BYTES), file.read()
                if _is_private(file.fileno()) and digest == hashlib.sha256(content).digest():
                    return content
    return None


def store(name: str, content: bytes) -> None:
    """Store in the first folder that allows it. With none, every process compiles for itself."""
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


def _private_folders() -> Generator[int, None, None]:
    """Yield open folders: checking and using one descriptor leaves no moment to swap the folder."""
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
