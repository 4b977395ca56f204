"""`make soak`: repeat a large ORC run on the UDF route among other jobs, and dump every stack if one stalls."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from statistics import median

from tests.benchmarks import contenders
from tests.benchmarks.run import BASE, seconds, spark, table_of

STALLED_AFTER = 4  # Times the median run.


def descendants(pid):
    children = [child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()]
    return [found for child in children for found in (child, *descendants(child))]


def dump_stacks():
    """Needs the JDK's jstack, and py-spy for the workers."""
    for pid in descendants(os.getpid()):
        is_java = "java" in Path(f"/proc/{pid}/comm").read_text()
        print(f"--- stalled: process {pid}", flush=True)
        subprocess.run(["jstack", pid] if is_java else ["py-spy", "dump", "--native", "--pid", pid], check=False)


def soak(rounds):
    shape, times = replace(BASE, rows=BASE.rows * 3 // 2, files=12), []
    with table_of(shape) as parquet, table_of(replace(BASE, rows=200_000)) as small, tempfile.TemporaryDirectory() as d:
        orc, target = Path(d, "orc"), Path(d, "out")
        spark().read.parquet(str(parquet)).write.orc(str(orc))
        for number in range(rounds):
            contenders.run(["JVM job", "default", "Series.map"][number % 3], spark(), small, target / "other")
            alarm = threading.Timer(STALLED_AFTER * median(times or [60]), dump_stacks)
            alarm.start()
            times.append(seconds(lambda: contenders.run("UDF route", spark(), orc, target)))
            alarm.cancel()
            shutil.rmtree(target)
            print(f"Run {number + 1}: {times[-1]:.0f} s", flush=True)
    return max(times) > STALLED_AFTER * median(times)


if __name__ == "__main__":
    sys.exit(soak(int(sys.argv[1])))
