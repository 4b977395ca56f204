"""`make bench`: every figure of docs/speed.md. Name parts to run only those."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import replace
from functools import cache, partial
from io import StringIO
from pathlib import Path
from statistics import median

from tests.benchmarks import contenders
from tests.benchmarks.sources import COMMITTING, KINDS, stored_as
from tests.benchmarks.tables import Shape, write_corrections, write_table

BASE = Shape(rows=int(os.environ.get("ROWS", Shape.rows)))
SHAPES = {
    "0% encoded": replace(BASE, encoded=0),
    "100% encoded": replace(BASE, encoded=1),
    "repetitive": replace(BASE, repetitive=True),
    "long URLs": replace(BASE, urls=True),
    "50 columns": replace(BASE, rows=BASE.rows // 4, columns=50),
    "one file": replace(BASE, files=1),
    "2,000 files": replace(BASE, files=2000),
}
RIVALS = ["Java UDF", "Decant"]
SLOW_SECONDS = 10  # A slower run is timed once; the others three times, for the median.


@cache
def spark():
    return contenders.start()


@contextmanager
def source_of(shape, kind="parquet"):
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "parquet"), shape)
        with stored_as(spark, Path(folder, "parquet"), kind) as source:
            yield source


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def warm(name, source):
    with source.targets(spark()) as targets, redirect_stderr(StringIO()):
        return seconds(lambda: contenders.run(name, spark(), source, targets))


def python_process(*arguments, **environment):
    command, variables = [sys.executable, *map(str, arguments)], os.environ | environment
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True, env=variables))


def whole_process(name, source, **environment):
    with tempfile.TemporaryDirectory() as folder:
        return python_process("-m", "tests.benchmarks.contenders", name, source.name, folder, **environment)


def side_by_side(timer, names, source):
    """Take turns, so that a slow minute on the machine falls on all alike."""
    times = {name: [timer(name, source)] for name in names}
    for name in names * 2:
        if times[name][0] < SLOW_SECONDS:
            times[name].append(timer(name, source))
    return {name: median(found) for name, found in times.items()}


def row(*cells):
    print(
        "| "
        + " | ".join(f"{cell:.{1 if cell > 5 else 2}f}" if isinstance(cell, float) else cell for cell in cells)
        + " |",
        flush=True,
    )


def kernel():
    subprocess.run([sys.executable, "-m", "tests.benchmarks.kernel"], check=True)


def compare(source, names=RIVALS):
    times = side_by_side(warm, names, source)
    return [*times.values(), times["Java UDF"] / times["Decant"]]


def on_sources(kinds):
    for kind in kinds:
        with source_of(replace(BASE, rows=BASE.rows // 12), kind) as source:
            for name in RIVALS * 3:
                warm(name, source)
        for rows in (BASE.rows, BASE.rows // 50):
            cells = []
            for encoded in (0.05, 0.6):
                with source_of(replace(BASE, rows=rows, encoded=encoded), kind) as source:
                    cells += compare(source)
            row(KINDS[kind], f"{rows:,}", *cells)


def sources():
    row("Seconds, warm", "Rows", *(f"{name}, {share}" for share in ("5%", "60%") for name in (*RIVALS, "lead")))
    on_sources(os.environ.get("KINDS", "").split() or [kind for kind in KINDS if kind not in COMMITTING])


def formats():
    """Delta and Iceberg need an older Spark, so this part runs in a process of its own."""
    if (path := str(contenders.FORMATS_SPARK)) in sys.path:
        on_sources(COMMITTING)
    else:
        subprocess.run(
            [sys.executable, "-m", __spec__.name, "formats"], check=True, env=os.environ | {"PYTHONPATH": path}
        )


def shapes():
    row("Seconds, warm", *RIVALS, "lead")
    for label, shape in SHAPES.items():
        with source_of(shape) as source:
            row(label, *compare(source))
    with source_of(BASE) as source:
        names = ["Decant", "UDF route", "profile"]
        row("Seconds, warm", *names)
        row(f"{BASE.rows:,} rows", *side_by_side(warm, names, source).values())
        row("Whole process", *RIVALS)
        row(f"{BASE.rows:,} rows", *side_by_side(whole_process, RIVALS, source).values())


def every_day():
    row("Seconds, warm", "Without", "With", "Ratio")
    year = replace(BASE, rows=365 * (BASE.rows // 1200), files=365)
    with source_of(year) as whole, source_of(year) as daily:
        for day, file in enumerate(sorted(Path(daily.name).iterdir())):
            (folder := file.with_name(f"dt={day}")).mkdir()
            file.rename(folder / file.name)
        times = side_by_side(lambda source, _: warm("Decant", source), [whole, daily], None).values()
        ratio(f"{year.rows:,} rows in 365 partitions", *times)
        with daily.targets(spark()) as targets, redirect_stderr(StringIO()):
            again = partial(contenders.decant, "clean --new-only", spark(), daily, targets)
            row("`--new-only` on them, with nothing new", "", median([seconds(again) for _ in range(4)][1:]))
    with source_of(BASE) as source:
        write_corrections(path := Path(source.name).with_name("corrections.csv"), Path(source.name), 100_000)
        contenders.CONTENDERS["corrected"] = partial(contenders.decant, f"clean --corrections {path}")
        ratio("100,000 corrections", *side_by_side(warm, ["Decant", "corrected"], source).values())
        ratio("`decant_text` in SQL for the Java UDF", *side_by_side(warm, ["Java UDF", "SQL"], source).values())


def ratio(label, without, having):
    row(label, without, having, having / without)


def worker_peak_megabytes():
    """The most memory that any Python worker of this process's Spark has held. Linux only."""
    parents, peaks = {}, {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, KeyError):
            status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
            parents[int(folder.name)] = int(status["PPid"])
            if "pyspark.daemon" in (folder / "cmdline").read_text():
                peaks[int(folder.name)] = int(status["VmHWM"].split()[0]) / 1024

    def is_ours(pid):
        return pid == os.getpid() or (pid in parents and is_ours(parents[pid]))

    return max((peak for pid, peak in peaks.items() if is_ours(pid)), default=float("nan"))


def scaling():
    row("Seconds, warm", "Source", "Once", "Ten times", "Largest Python worker so far, MB")
    starts = {
        "rows": replace(BASE, rows=BASE.rows // 10, files=1),
        "files": replace(BASE, rows=BASE.rows // 100, files=BASE.rows // 40_000),
        "columns": replace(BASE, rows=BASE.rows // 200, files=1, columns=70),
    }
    for grown, start in starts.items():
        larger = replace(start, **{grown: 10 * getattr(start, grown)})
        larger = replace(larger, rows=10 * start.rows) if grown == "files" else larger
        for kind in ("parquet", "orc", "csv", "json"):
            times = []
            for shape in (start, larger):
                with source_of(shape, kind) as source:
                    times.append(side_by_side(warm, ["Decant"], source)["Decant"])
            row(f"{getattr(start, grown):,} {grown}", KINDS[kind], *times, worker_peak_megabytes())


def startup():
    with source_of(replace(BASE, rows=1000, files=1)) as source, tempfile.TemporaryDirectory() as empty:
        spark()  # This compiles the Java UDF.
        row("1,000 rows, whole process", *RIVALS)
        row("kernel cached", *side_by_side(whole_process, RIVALS, source).values())
        row("first run on a machine", "", whole_process("Decant", source, NUMBA_CACHE_DIR=empty))
    decant = Path(sys.executable).with_name("decant")
    row("decant explain", median(python_process(decant, "explain", "%CD%BC%C6%AC") for _ in range(5)))


PARTS = {part.__name__: part for part in (kernel, startup, sources, formats, shapes, every_day, scaling)}

if __name__ == "__main__":
    for name in sys.argv[1].split(",") if sys.argv[1:] else PARTS:
        print(f"\n{name}", flush=True)
        PARTS[name]()
