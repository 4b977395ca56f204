"""A standalone master with two workers, one of which dies while it decodes."""

import os
import re
from contextlib import ExitStack, contextmanager

from tests.cluster.events import assert_outputs, checked_summary, clean_arguments, events, write_events
from tests.cluster.processes import LOOPBACK, free_port, is_listening, running
from tests.cluster.submitting import archive_flags, example_properties, spark_submit

PARTITIONS = 24
# Root writes to read-only folders unless it gives that right up.
OBEY_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []


@contextmanager
def standalone_cluster(folder, env):
    port = free_port()
    url = f"spark://{LOOPBACK}:{port}"
    env = env | {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
    with ExitStack() as stack:

        def start(name, java_class, *arguments):
            command = [*OBEY_PERMISSIONS, "spark-class", f"org.apache.spark.deploy.{java_class}"]
            command += ["--host", LOOPBACK, "--webui-port", free_port(), *arguments]
            return stack.enter_context(running(command, folder / f"{name}.log", env))

        master = start("master", "master.Master", "--port", port)
        master.wait_until(lambda: is_listening(port))
        workers = {
            name: start(name, "worker.Worker", "--cores", 1, "--memory", "2g", "--work-dir", folder / name, url)
            for name in ("first", "second")
        }
        master.wait_until(lambda: master.log.count("Registering worker") == 2)
        yield url, workers


def run_and_kill_a_worker(folder, env, dist, options, properties, route):
    # The Arrow route needs more rows, or it is done before the kill lands.
    items, rows = {}, 60_000 if route == "arrow" else 2_000
    for hour in range(PARTITIONS):
        write_events(folder / f"raw/hour={hour}", partition := events(rows, first_id=len(items)))
        items |= partition
    (folder / "job.toml").write_text('columns = ["item"]')
    arguments = [*clean_arguments(folder), "--config", "job.toml", "--route", route]
    properties |= {
        "spark.sql.files.minPartitionNum": PARTITIONS,
        "spark.cores.max": 2,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
    }
    with standalone_cluster(folder, env) as (url, workers):
        command = [*OBEY_PERMISSIONS, *spark_submit(dist, ["--master", url, *options], properties, arguments)]
        with running(command, folder / "driver.log", env) as driver:
            driver.wait_until(lambda: any(staged_files(folder)))
            next(worker for name, worker in workers.items() if is_busy(folder / name, driver.log)).kill()
            log = driver.finish()

    assert re.search(r"Starting task \d+\.1 ", log), "No task had to be run again."
    assert checked_summary(folder / "summary.json", items)["route"] == route
    assert_outputs(folder, items)


def is_busy(work_folder, log):
    """Whether the worker's executor has the task that started last among the unfinished ones."""
    started = dict(re.findall(r"Starting task .*\(TID (\d+)\).*executor (\d+)", log))
    finished = re.findall(r"Finished task .*\(TID (\d+)\)", log)
    executor = [executor for task, executor in started.items() if task not in finished][-1]
    return any(work_folder.glob(f"app-*/{executor}"))


def staged_files(folder):
    for parent, _, names in os.walk(folder):
        if ".decant" in parent:
            yield from (name for name in names if name.endswith(".parquet"))


def test_the_udf_route_ships_in_an_archive_and_survives_a_killed_worker(tmp_path, node_env, dist, unpacked):
    options = [*example_properties("standalone"), *archive_flags(dist)]
    run_and_kill_a_worker(tmp_path, node_env, dist, options, {"spark.pyspark.driver.python": unpacked}, "udf")


def test_the_arrow_route_runs_from_read_only_folders_and_survives_a_killed_worker(tmp_path, node_env, dist, unpacked):
    before = set(unpacked.parents[1].rglob("*"))
    run_and_kill_a_worker(tmp_path, node_env, dist, [], {"spark.pyspark.python": unpacked}, "arrow")
    assert set(unpacked.parents[1].rglob("*")) == before
