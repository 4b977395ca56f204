"""A stuck worker fails its task, which Spark retries. A slow one is left alone."""

import os
import signal
import time

import pytest

from decant.jobs.routes.arrow import route as arrow
from decant.jobs.rows import frames
from decant.jobs.storage import watchdog
from tests.support import CLEAN, GBK, ids, write_items

TIMEOUT = 2


def freeze():
    os.kill(os.getpid(), signal.SIGSTOP)


def hang():
    time.sleep(600)


def toil():
    end = time.monotonic() + 2.5 * TIMEOUT
    while time.monotonic() < end:
        pass


@pytest.mark.parametrize(("trouble", "attempts"), [(freeze, 2), (hang, 2), (toil, 1)])
def test_a_worker_in_trouble(decant, tmp_path, monkeypatch, route, in_workers, trouble, attempts):
    log, cleaner = tmp_path / "attempts", frames._batch_cleaner

    def troubled_once(work):
        def attempt(*arguments):
            with log.open("a") as file:
                file.write("x")
            if log.read_text() == "x":
                trouble()
            return work(*arguments)

        return attempt

    monkeypatch.setattr(watchdog, "_DEFAULT_SECONDS", TIMEOUT)
    monkeypatch.setattr(arrow, "convert", troubled_once(arrow.convert))
    monkeypatch.setattr(frames, "_batch_cleaner", lambda *arguments: troubled_once(cleaner(*arguments)))
    write_items(tmp_path / "in/a.parquet", GBK)
    decant(CLEAN, "--route", route, "--conf", "spark.sql.execution.pyspark.udf.idleTimeoutSeconds=120s")
    assert (ids(tmp_path / "out"), len(log.read_text())) == ([1], attempts)
