"""Compiling, and the cache of machine code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from decant.udfs.native import cache

ROOT = Path(__file__).parents[2]
DECODE = "import sys, decant; assert decant.decode('%D6%D0%CE%C4').text == '中文'; print('numba' in sys.modules)"
FINGERPRINT = "from decant.udfs.native.loader import fingerprint; print(fingerprint())"


def python(*arguments: str, cwd: Path, env: dict[str, str]) -> str:
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The cache's folder, which holds one entry."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.store("entry", b"code")
    assert cache.load("entry") == b"code"
    return next(tmp_path.iterdir())


def test_from_a_zip_without_home_only_the_first_process_compiles(tmp_path: Path) -> None:
    archive = shutil.make_archive(
        str(tmp_path / "decant"), "zip", shutil.copytree(ROOT / "decant", tmp_path / "copy/decant").parent
    )
    env = {"PYTHONPATH": archive, "TMPDIR": str(tmp_path)}
    code = f"{DECODE}; assert 'decant.zip' in decant.__file__"
    assert [python("-c", code, cwd=tmp_path, env=env) for _ in range(2)] == ["True", "False"]


def test_a_change_to_any_kernel_module_changes_the_cache_entry(tmp_path: Path) -> None:
    shutil.copytree(ROOT / "decant", tmp_path / "decant")
    before = python("-c", FINGERPRINT, cwd=tmp_path, env={})
    assert python("-c", FINGERPRINT, cwd=tmp_path, env={"NUMBA_BOUNDSCHECK": "1"}) != before
    with (tmp_path / "decant/udfs/kernel/weights.py").open("a") as file:
        file.write("DOUBT = 0\n")
    assert python("-c", FINGERPRINT, cwd=tmp_path, env={}) != before


def test_the_kernel_imports_nothing_that_the_fingerprint_misses() -> None:
    code = "import sys, decant.udfs.kernel.rows; print(*{m.split('.')[2] for m in sys.modules if '.udfs.' in m})"
    assert set(python("-c", code, cwd=ROOT, env={}).split()) == {"kernel", "native"}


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


def test_a_fuzz_run_stays_within_bounds() -> None:
    env = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    python("-m", "tests.udfs.fuzz", cwd=ROOT, env=env)

    # The checks are really on: a kernel that is lied to about its buffers fails.
    code = "import decant.udfs.batch as b; b.workbench()._work.units.size = 1; import decant; decant.decode('%D6%D0')"
    with pytest.raises(AssertionError, match="failed a bounds check"):
        python("-c", code, cwd=ROOT, env=env)
