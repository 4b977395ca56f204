import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from decant.jobs.cli import main
from tests.databases import Database

# Short jobs never repay the optimizing compiler.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    from decant.jobs.cli.spark import prepare_local_environment

    prepare_local_environment()
    home = tmp_path_factory.mktemp("spark")
    # Workers import test modules when a test hands them a function.
    os.environ["PYTHONPATH"] = str(Path(__file__).parent.parent)
    settings = {
        "spark.master": "local[2,2]",  # A second attempt for each task, as on a cluster.
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": f"{QUICK_JVM} -Dderby.system.home={home}",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "spark.hadoop.hive.exec.scratchdir": str(home / "scratch"),
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    yield session
    session.stop()


@dataclass
class Result:
    code: int
    out: str
    error: str
    summary: dict


@pytest.fixture
def decant(spark, capsys, tmp_path, tmp_path_factory):
    """Run the command in this process, where IN, OUT and BAD are folders of the test. It must exit with `expect`."""
    summary = tmp_path_factory.mktemp("summary") / "summary.json"
    places = {name: str(tmp_path / name.lower()) for name in ("IN", "OUT", "BAD")}

    def run(command, *arguments, expect=0):
        summary.unlink(missing_ok=True)
        first, *words = [places.get(word, word) for word in [*command.split(), *map(str, arguments)]]
        code = main([first, "--summary", str(summary), *words])
        out, error = capsys.readouterr()
        assert expect in (code, None), error
        return Result(code, out, error, json.loads(summary.read_text()) if summary.exists() else {})

    return run


@pytest.fixture(params=["udf", "arrow"])
def route(request):
    return request.param


@pytest.fixture
def in_workers(monkeypatch):
    """Have Spark's workers run the tasks, as for a large input."""
    monkeypatch.setattr("decant.jobs.storage.tasks._BYTES_FOR_DRIVER", -1)


@pytest.fixture
def before_publishing(monkeypatch):
    """Do something once, between the next run's staging and its publish."""
    from decant.jobs.publishing.claims import Claims

    def arrange(action):
        publish = Claims.publish

        def interrupted(*arguments):
            monkeypatch.setattr(Claims, "publish", publish)
            action()
            publish(*arguments)

        monkeypatch.setattr(Claims, "publish", interrupted)

    return arrange


@pytest.fixture(params=["hive"])
def db(request, spark, decant):
    """A database for Hive tables. tests/cluster/tables runs the same tests on more kinds."""
    return Database(spark, decant, request.param)
