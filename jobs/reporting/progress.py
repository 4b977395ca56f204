"""One line of progress, shown only on a terminal."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyspark.sql import SparkSession

_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress(spark: SparkSession, command: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    tracker, started, finished = spark.sparkContext.statusTracker(), time.monotonic(), threading.Event()

    def draw() -> None:
        with suppress(Exception):  # If Spark has died, the main thread says so.
            while not finished.wait(0.5):
                stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
                tasks = "".join(f", {stage.numCompletedTasks} of {stage.numTasks} tasks done" for stage in stages[:1])
                print(
                    f"{_CLEAR_LINE}{command}: {time.monotonic() - started:.0f} s{tasks}",
                    end="",
                    file=sys.stderr,
                    flush=True,
                )

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
