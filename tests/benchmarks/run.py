"""`make bench`: every figure of docs/speed.md. Name parts to run only those."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import replace
from functools import cache
from io import StringIO
from pathlib import Path
from statistics import median

import pyarrow.csv
import pyarrow.parquet as pq

from decant.jobs.cli.spark import start_spark
from tests.benchmarks import contenders
from tests.benchmarks.tables import Shape, write_table

BASE = Shape(rows=int(os.environ.get("ROWS", Shape.rows)))
SHAPES = {
    "0% encoded": replace(BASE, encoded=0),
    "5% encoded": replace(BASE, encoded=0.05),
    "60% encoded": BASE,
    "100% encoded": replace(BASE, encoded=1),
    "repetitive": replace(BASE, repetitive=True),
    "long URLs": replace(BASE, urls=True),
    "50 columns": replace(BASE, columns=50),
    "2,000 files": replace(BASE, files=2000),
}
JOBS = ["copy", "JVM job", "Series.map", "UDF route", "default"]
SLOW_SECONDS = 10  # A slower run is timed once; the others three times, for the median.


@cache
def spark():
    return start_spark({}, verbose=False)


@contextmanager
def table_of(shape):
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "in"), shape)
        yield Path(folder, "in")


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def warm(name, source):
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        session = spark()
        return seconds(lambda: contenders.run(name, session, source, Path(folder, "out")))


def python_process(*arguments, **environment):
    command, variables = [sys.executable, *map(str, arguments)], os.environ | environment
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True, env=variables))


def whole_process(name, source, **environment):
    with tempfile.TemporaryDirectory() as folder:
        return python_process("-m", "tests.benchmarks.contenders", name, source, Path(folder, "out"), **environment)


def side_by_side(timer, names, source):
    """Take turns, so that a slow minute on the machine falls on all alike."""
    times = {name: [timer(name, source)] for name in names}
    for name in names * 2:
        if times[name][0] < SLOW_SECONDS:
            times[name].append(timer(name, source))
    return {name: median(found) for name, found in times.items()}


def row(*cells):
    print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else cell for cell in cells) + " |", flush=True)


def kernel():
    subprocess.run([sys.executable, "-m", "tests.benchmarks.kernel"], check=True)


def shapes():
    with table_of(replace(BASE, rows=BASE.rows // 4)) as source:
        for name in JOBS * 2:
            warm(name, source)
    row(f"Seconds for {BASE.rows:,} rows, warm (whole process)", *JOBS, "JVM job / default")
    for label, shape in SHAPES.items():
        compare_on(label, shape)


def compare_on(label, shape):
    # Series.map persists every row, and takes the JVM down on the larger ones. It is also most of the benchmark's
    # time, so it runs as a process only once.
    is_small = replace(shape, encoded=BASE.encoded, repetitive=False) == BASE
    names = [name for name in JOBS if name != "Series.map" or is_small]
    with table_of(shape) as source:
        times = side_by_side(warm, names, source)
        cells = {name: f"{times[name]:.1f}" for name in names}
        for name in names:
            if name != "Series.map" or shape == BASE:
                cells[name] += f" ({whole_process(name, source):.1f})"
    row(label, *(cells.get(name, "") for name in JOBS), times["JVM job"] / times["default"])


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
    names = ["UDF route", "default"]
    row("Rows", *names, "Largest Python worker so far, MB")
    for factor in (1, 10):
        with table_of(replace(BASE, rows=factor * BASE.rows)) as source:
            for name in names if factor == 1 else []:
                warm(name, source)
            row(f"{factor * BASE.rows:,}", *side_by_side(warm, names, source).values(), worker_peak_megabytes())


def startup():
    names = ["copy", "UDF route", "default"]
    with table_of(replace(BASE, rows=1000)) as source, tempfile.TemporaryDirectory() as empty:
        row("1,000 rows, whole process", *names)
        row("kernel cached", *side_by_side(whole_process, names, source).values())
        row("first run on a machine", "", "", whole_process("default", source, NUMBA_CACHE_DIR=empty))
    decant = Path(sys.executable).with_name("decant")
    row("decant explain", median(python_process(decant, "explain", "%CD%BC%C6%AC") for _ in range(5)))


def text():
    with table_of(BASE) as source:
        warm("default", source)
        row("Parquet, warm", "default", "profile")
        row(f"{BASE.rows:,} rows", *side_by_side(warm, ["default", "profile"], source).values())
        log = source.with_name("log.csv")
        rows = pq.read_table(source)
        pyarrow.csv.write_csv(rows, log, pyarrow.csv.WriteOptions(quoting_style="none"))
        shutil.rmtree(source)
        names = ["CSV to Parquet", "default", "profile"]
        for name in names:
            warm(name, log)
        row("CSV, warm", *names)
        row(f"{BASE.rows:,} rows", *side_by_side(warm, names, log).values())


PARTS = {part.__name__: part for part in (kernel, startup, shapes, text, scaling)}

if __name__ == "__main__":
    for name in sys.argv[1].split(",") if sys.argv[1:] else PARTS:
        print(f"\n{name}", flush=True)
        PARTS[name]()
