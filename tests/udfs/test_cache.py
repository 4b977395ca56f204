"""The cache of machine code trusts only what no other user can write."""

import fcntl
import os
from pathlib import Path

import pytest

from decant.udfs.compiling import cache


@pytest.fixture
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The cache's folder, which holds one entry."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.store("entry", b"code")
    assert cache.load("entry") == b"code"
    return next(tmp_path.iterdir())


@pytest.mark.parametrize("name", [".", "entry"])
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_code_that_others_can_write_is_not_loaded(folder: Path, name: str, mode: int) -> None:
    (folder / name).chmod(mode)
    assert cache.load("entry") is None


def test_code_that_another_user_owns_is_not_loaded(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    someone_else = os.geteuid() + 1
    folder.rename(folder.with_name(f"decant-{someone_else}"))
    monkeypatch.setattr(os, "geteuid", lambda: someone_else)
    assert cache.load("entry") is None


def test_damaged_code_is_not_loaded(folder: Path) -> None:
    (folder / "entry").write_bytes((folder / "entry").read_bytes()[:-1])
    assert cache.load("entry") is None


def test_a_cache_that_cannot_be_written_is_no_error(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "entry" / "below a file"))
    cache.store("other", b"code")
    assert cache.load("other") is None


def test_the_lock_keeps_others_out_until_it_is_released(folder: Path) -> None:
    other = os.open(folder, os.O_RDONLY)
    with cache.lock(), pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(other)
