"""Kill a Python worker that is stuck, so that Spark retries its task.

Spark's own idle timeout counts the time without output. A task that reads and writes files itself has none until it
ends, and Spark 3.5 has no timeout at all. So a thread in the worker sends heartbeats to a small process, which kills
the worker when they stop. They stop if the worker is frozen, or if it is inside Decant's code and uses no CPU.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, TypeVar

from pyspark.sql import SparkSession

TIMEOUT_SETTING = "spark.python.worker.idleTimeoutSeconds"
_DEFAULT_SECONDS = 120
_LEAST_CPU_SECONDS = 0.001  # Between heartbeats, beyond what the heartbeat thread uses.
# Each heartbeat is a line with the seconds to wait for the next.
_KILLER = """
import os, select, sys
patience = None
while select.select([0], [], [], patience)[0]:
    patience = float((os.read(0, 4096) or sys.exit()).split()[-1])
print("decant: Killing a Python worker that has done nothing for", patience, "seconds.", file=sys.stderr)
if os.getppid() == int(sys.argv[1]):
    os.kill(os.getppid(), 9)
"""
Result = TypeVar("Result")


def timeout_seconds(spark: SparkSession) -> int:
    jvm: Any = spark._jvm
    given = spark.conf.get(TIMEOUT_SETTING, None) or "0"
    return int(jvm.org.apache.spark.network.util.JavaUtils.timeStringAsSec(given)) or _DEFAULT_SECONDS


def watched(spark: SparkSession, work: Callable[..., Result]) -> Callable[..., Result]:
    """`work`, for a worker to run under the watchdog."""
    seconds = timeout_seconds(spark)

    @wraps(work)
    def run(*arguments: Any) -> Result:
        watchdog = _watchdog_of(os.getpid())
        watchdog.begin(seconds)
        try:
            return work(*arguments)
        finally:
            watchdog.is_working = False

    return run


class _Watchdog:
    def __init__(self) -> None:
        self.is_working, self._seconds, self._woken = False, _DEFAULT_SECONDS, threading.Event()
        command = [sys.executable, "-I", "-S", "-c", _KILLER, str(os.getpid())]
        self._killer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def begin(self, seconds: int) -> None:
        if seconds != self._seconds:
            self._seconds = seconds
            self._woken.set()
        self.is_working = True
        self._beat()

    def _keep_beating(self) -> None:
        used = 0.0
        while True:
            self._woken.wait(self._seconds / 4)
            self._woken.clear()
            before, used = used, time.process_time() - time.thread_time()
            if not self.is_working or used - before > _LEAST_CPU_SECONDS:
                self._beat()

    def _beat(self) -> None:
        assert self._killer.stdin
        with suppress(OSError):  # Without its killer the worker can still do its work.
            self._killer.stdin.write(b"%d\n" % self._seconds)


@cache
def _watchdog_of(process: int) -> _Watchdog:
    """One for each process: Spark forks its workers."""
    return _Watchdog()
