"""Build what spark-submit needs: the wheel, the job's launcher and a packed environment.

The environment gets the versions installed beside the Python that runs this script, which are the tested ones.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ARCHIVE = "decant-env.tar.gz"


def python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True)


def build_wheel(folder: Path) -> Path:
    python("-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def install_libraries(wheel: Path, libraries: Path, scratch: Path) -> None:
    pins = scratch / "pins.txt"
    pins.write_text("".join(f"{d.name}=={d.version}\n" for d in distributions() if d.name != "spark-decant"))
    python("-m", "pip", "install", "--quiet", "--no-compile", "--constraint", pins, "--target", libraries, wheel)
    # Console scripts name this machine's Python, and every executor would have to unpack the test suites.
    for unused in ("bin", "pandas/tests", "numba/tests", "pyarrow/tests", "pyarrow/include"):
        shutil.rmtree(libraries / unused, ignore_errors=True)
    # A read-only copy cannot cache bytecode, and bytecode checked by time goes stale when files are copied.
    python("-m", "compileall", "-q", "-j0", "--invalidation-mode", "checked-hash", "-s", libraries, libraries)


def add_compiled_kernel(libraries: Path, scratch: Path) -> None:
    """Compile the kernel now and ship it beside `cache.py`, so that no executor has to run Numba."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": str(libraries), "NUMBA_CACHE_DIR": str(scratch / "cache")}
    code = "from decant.udfs.compiling.loader import PROGRAMS, load; list(map(load, PROGRAMS))"
    command = [sys.executable, "-B", "-c", code]
    subprocess.run(command, env=environment, cwd=scratch, check=True)
    (folder,) = (scratch / "cache").iterdir()
    for file in folder.iterdir():
        shutil.copyfile(file, libraries / "decant/udfs/compiling" / file.name)


def write_launcher(path: Path) -> None:
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    path.parent.mkdir()
    path.write_text((ROOT / "tools/dist_python.sh").read_text().replace("@VERSION@", version))
    path.chmod(0o755)


def shareable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Executors run as another user, whatever the builder's umask was."""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def pack(environment: Path, archive: Path) -> None:
    with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
        for folder in sorted(environment.iterdir()):
            tar.add(folder, folder.name, filter=shareable)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to put the three files")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        wheel = build_wheel(scratch)
        install_libraries(wheel, scratch / "env/lib", scratch)
        add_compiled_kernel(scratch / "env/lib", scratch)
        write_launcher(scratch / "env/bin/python")
        pack(scratch / "env", scratch / ARCHIVE)
        folder.mkdir(parents=True, exist_ok=True)
        for built in (wheel, ROOT / "jobs/main.py", scratch / ARCHIVE):
            print(shutil.copy(built, folder))


if __name__ == "__main__":
    main()
