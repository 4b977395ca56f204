"""Starting the kernel in a new process, from each kind of installation."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from decant.udfs.compiling import cache, loader
from tools.dist import add_compiled_kernel

ROOT = Path(__file__).parents[2]
DECODE = "import decant; print(ascii(decant.decode('%D6%D0%CE%C4').text))"
DECODED = ascii("中文")
# Numba runs in child processes, so a process that cannot start one fails if it tries to compile.
WITHOUT_COMPILER = "import shutil, sys; sys.executable = shutil.which('false'); "


def run(code: str, cwd: Path, **environment: str | Path) -> subprocess.CompletedProcess[str]:
    """Run Python with no environment variable but these, and so with no HOME."""
    variables = {name: str(value) for name, value in environment.items()}
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, env=variables, capture_output=True, text=True)


def output(code: str, cwd: Path, **environment: str | Path) -> str:
    done = run(code, cwd, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def copy_package(target: Path) -> Path:
    shutil.copytree(ROOT / "decant", target / "decant", ignore=shutil.ignore_patterns("__pycache__", "jobs"))
    return target


@pytest.fixture(scope="module")
def scratch(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder whose `cache` two tests share, so that only the first of them has to compile."""
    folder = tmp_path_factory.mktemp("scratch")
    (folder / "cache").mkdir()
    return folder


def test_from_a_zip_without_home_only_the_first_process_compiles(tmp_path: Path, scratch: Path) -> None:
    archive = shutil.make_archive(str(tmp_path / "code"), "zip", copy_package(tmp_path / "copy"))
    code = f"{DECODE}; import sys; assert 'code.zip' in decant.__file__ and 'numba' not in sys.modules"
    assert output(code, tmp_path, PYTHONPATH=archive, TMPDIR=scratch / "cache") == DECODED
    assert output(WITHOUT_COMPILER + code, tmp_path, PYTHONPATH=archive, TMPDIR=scratch / "cache") == DECODED


def test_the_packed_environment_runs_read_only_on_any_processor_without_numba(tmp_path: Path, scratch: Path) -> None:
    libraries = copy_package(tmp_path / "lib")
    add_compiled_kernel(libraries, scratch)
    # File modes do not stop root, so the cache is put where nobody can make a folder.
    environment = {"NUMBA_CACHE_DIR": os.devnull, "PYTHONDONTWRITEBYTECODE": "1"}
    files = set(libraries.rglob("*"))
    assert output(WITHOUT_COMPILER + DECODE, libraries, **environment) == DECODED

    for_this_processor = set(libraries.rglob("*.object"))
    assert len(for_this_processor) == len(loader.PROGRAMS)
    for file in for_this_processor:
        file.unlink()
    assert output(WITHOUT_COMPILER + DECODE, libraries, **environment) == DECODED
    assert set(libraries.rglob("*")) == files - for_this_processor


@pytest.mark.parametrize("file", ["kernel/weights.py", "options.py", "compiling/buffer_type.py"])
def test_code_compiled_before_an_edit_is_not_run(tmp_path: Path, file: str) -> None:
    assert output(DECODE, copy_package(tmp_path), **os.environ) == DECODED
    with (tmp_path / "decant/udfs" / file).open("a") as source:
        source.write("EDITED = 1\n")
    error = run(WITHOUT_COMPILER + DECODE, tmp_path, **os.environ).stderr
    assert "Numba could not compile Decant's kernel (exit code 1). Set NUMBA_DISABLE_JIT=1" in error


def test_code_is_not_cached_if_the_source_changed_after_it_was_imported(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(loader, "SOURCE_HASH", "of the source before an edit")
    with pytest.raises(RuntimeError, match="changed after this process imported"):
        loader._cached("entry", lambda: b"code")
    assert cache.load("entry") is None


def test_the_cache_key_covers_every_module_that_the_kernel_imports() -> None:
    code = (
        "import sys, decant.udfs.compiling.programs; print(*(name for name in sys.modules if 'decant.udfs.' in name))"
    )
    assert {name.rpartition(".")[0] for name in output(code, ROOT).split()} <= set(loader.SOURCE_PACKAGES)


def test_without_the_jit_the_rules_hold_and_nothing_is_compiled() -> None:
    code = """
import sys
from tests.udfs.test_rules import CASES, test_every_interface_follows_the_rule as check
for case in CASES:
    check(case)
print(len(CASES), sorted({"numba", "llvmlite"} & set(sys.modules)))
"""
    count, loaded = output(code, ROOT, NUMBA_DISABLE_JIT="1").split()
    assert (int(count) > 100, loaded) == (True, "[]")


def test_a_fuzz_run_stays_within_bounds() -> None:
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    output("import runpy; runpy.run_module('tests.udfs.fuzz', run_name='__main__')", ROOT, **environment)

    # The checks are really on: a kernel whose buffers are too small is stopped.
    too_small = "import decant.udfs.batch as b; small = b.new_scratch(1); b.new_scratch = lambda size: small; "
    assert run(too_small + DECODE, ROOT, **environment).returncode in (-signal.SIGILL, -signal.SIGTRAP)
