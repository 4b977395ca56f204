"""`make soak`: repeat a large ORC run on the UDF route among other jobs, and dump every stack if one stalls."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from statistics import median

from tests.benchmarks.run import BASE, source_of, warm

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
    times = []
    with source_of(BASE, "orc") as orc, source_of(replace(BASE, rows=200_000)) as small:
        for number in range(rounds):
            warm(["Java UDF", "Decant", "UDF route"][number % 3], small)
            alarm = threading.Timer(STALLED_AFTER * median(times or [60]), dump_stacks)
            alarm.start()
            times.append(warm("UDF route", orc))
            alarm.cancel()
            print(f"Run {number + 1}: {times[-1]:.0f} s", flush=True)
    return max(times) > STALLED_AFTER * median(times)


if __name__ == "__main__":
    sys.exit(soak(int(sys.argv[1])))
