"""The example DAG under the schedulers of Airflow 2.10 and 3, through real spark-submit."""

import json
import shutil
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.cluster.events import CUT_OFF, assert_outputs, events, expected_counts, write_events
from tests.cluster.processes import LOOPBACK, PARTS, ROOT, free_port, is_listening, run, running

GOOD_DAY, FLAKY_DAY, BAD_DAY, SILENT_DAY = "2026-01-01", "2026-01-02", "2026-01-03", "2026-01-04"
ITEMS = {GOOD_DAY: events(60), FLAKY_DAY: events(90, first_id=60), BAD_DAY: {1000: CUT_OFF}}

# Runs the job locally, but reports as YARN cluster mode does: none of the driver's output, and 1 for any failure.
# On the flaky day, the first try never starts and the second has no Python workers.
# On the silent day, it exits with 2 and leaves no summary, as client mode can.
SPARK_SUBMIT = f"""#!/bin/bash
[[ "$1 $2 $*" == "--master yarn "*"--deploy-mode cluster"* ]] || exit 9
[[ "$*" == *dt={SILENT_DAY}* ]] && exit 2
shift 2
arguments=("${{@/#cluster/client}}")
if [[ "$*" == *dt={FLAKY_DAY}* ]]; then
    mkdir "$0.first" 2>/dev/null && exit 1
    mkdir "$0.second" 2>/dev/null && arguments=(--conf spark.python.daemon.module=gone "${{arguments[@]}}" --route udf)
fi
"$SPARK_HOME/bin/spark-submit" --master 'local[1]' "${{arguments[@]}}" >>"$0.log" 2>&1 || exit 1
"""


@dataclass
class Airflow:
    folder: Path
    command: Path
    env: dict

    def run(self, *arguments, expected_code=0):
        return run([self.command, *arguments], self.folder / f"{arguments[1]}.log", self.env, expected_code)

    @contextmanager
    def start(self, *arguments):
        with running([self.command, *arguments], self.folder / f"{arguments[0]}.log", self.env) as process:
            try:
                yield process
            finally:  # Some of its children have process groups of their own, so it must end them itself.
                process.handle.terminate()
                process.handle.wait(60)

    def query(self, statement):
        with closing(sqlite3.connect(self.folder / "airflow/airflow.db", timeout=60)) as database:
            return database.execute(statement).fetchall()

    def outcome(self, run_id):
        """The state of the run's `clean` task, and its number of tries. Airflow 3.4 keeps a row for each try."""
        where = f"task_id = 'clean' AND run_id LIKE '{run_id}%' ORDER BY run_id, try_number DESC"
        return self.query(f"SELECT state, try_number FROM task_instance WHERE {where}")[0]

    def log(self, run_id, task="clean", attempt=1):
        ((name,), *_) = self.query(f"SELECT run_id FROM dag_run WHERE run_id LIKE '{run_id}%' ORDER BY run_id")
        path = f"airflow/logs/dag_id=decant_daily/run_id={name}/task_id={task}/attempt={attempt}.log"
        return (self.folder / path).read_text()


@pytest.fixture(scope="module", params=["airflow2", "airflow"], ids=["2.10", "3"])
def airflow(request, tmp_path_factory, node_env, dist, unpacked):
    folder, part, port = tmp_path_factory.mktemp(request.param), PARTS / request.param, free_port()
    home = folder / "decant"
    home.mkdir()
    shutil.copy(dist / "main.py", home)
    shutil.make_archive(home / "decant-env", "gztar", home, "main.py")  # The job runs from the unpacked copy.
    places = {"input": folder / "raw", "output": folder / "clean", "quarantine": folder / "bad"}
    config = "".join(f"{name} = {json.dumps(str(path))}\n" for name, path in places.items())
    (home / "job.toml").write_text(config + 'columns = ["item"]\nmax_quarantined = "50%"\n')
    (home / "spark.conf").write_text(f"spark.pyspark.python {unpacked}\nspark.ui.enabled false\n")
    (home / "spark-submit").write_text(SPARK_SUBMIT)
    (home / "spark-submit").chmod(0o755)
    (folder / "airflow/dags").mkdir(parents=True)
    shutil.copy(ROOT / "conf/airflow_dag.py", folder / "airflow/dags")
    connection = {"conn_type": "spark", "host": "yarn", "extra": {"deploy-mode": "cluster"}}
    env = node_env | {
        "PATH": f"{home}:{node_env['PATH']}:{part}/bin",
        "AIRFLOW_HOME": folder / "airflow",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__PARALLELISM": 2,
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{LOOPBACK}:{port}/execution/",
        "AIRFLOW__API__HOST": LOOPBACK,
        "AIRFLOW__API__PORT": port,
        "AIRFLOW__METRICS__OTEL_ON": "false",
        "AIRFLOW__METRICS__STATSD_ON": "false",
        "AIRFLOW__TRACES__OTEL_ON": "false",
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps(connection),
        "DECANT_HOME": home,
        "DECANT_CONFIG": home / "job.toml",
        "DECANT_SUMMARIES": f"file://{folder}/summaries {{{{ not a template }}}}",
        "DECANT_RETRY_SECONDS": 1,
    }
    airflow = Airflow(folder, part / "bin/airflow", env)
    for day, items in ITEMS.items():
        write_events(folder / f"raw/dt={day}", items)
    # Left by an earlier run, and not to be taken for the outcome of a try that never starts.
    summaries = folder / "summaries {{ not a template }}"
    summaries.mkdir()
    (summaries / f"{FLAKY_DAY}.json").write_text('{"status": "over_limit", "run_id": "2026", "error": "stale"}')
    schedule_and_backfill(airflow, port, is_version_2=request.param == "airflow2")
    return airflow


def schedule_and_backfill(airflow, port, *, is_version_2):
    """Let the scheduler run the latest day, which has no input, and backfill four others."""
    airflow.run("db", "migrate")
    airflow.run("dags", "reserialize")
    with ExitStack() as stack:
        if not is_version_2:
            server = stack.enter_context(airflow.start("api-server", "--apps", "execution"))
            airflow.run(
                "backfill", "create", "--dag-id=decant_daily", f"--from-date={GOOD_DAY}", f"--to-date={SILENT_DAY}"
            )
            server.wait_until(lambda: is_listening(port))
        # The log server would listen on every address.
        scheduler = stack.enter_context(airflow.start("scheduler", "--skip-serve-logs"))
        if is_version_2:  # Here the command runs the backfill itself.
            airflow.run("dags", "backfill", "decant_daily", "-s", GOOD_DAY, "-e", SILENT_DAY, expected_code=1)
        scheduler.wait_until(lambda: len(airflow.query("SELECT 1 FROM dag_run WHERE end_date IS NOT NULL")) >= 5)


def backfill_of(airflow, day):
    ((run_id,),) = airflow.query(f"SELECT run_id FROM dag_run WHERE date(data_interval_start) = '{day}'")
    return run_id


def test_a_backfill_publishes_each_sound_day_and_passes_on_its_counts(airflow):
    assert_outputs(airflow.folder, ITEMS[GOOD_DAY] | ITEMS[FLAKY_DAY])
    assert airflow.outcome(backfill_of(airflow, GOOD_DAY)) == ("success", 1)
    for day in (GOOD_DAY, FLAKY_DAY):
        announced = "{rows_clean} rows are ready and {rows_quarantined} in".format(**expected_counts(ITEMS[day]))
        assert announced in airflow.log(backfill_of(airflow, day), "announce")


def test_a_failure_that_may_pass_is_retried(airflow):
    run_id = backfill_of(airflow, FLAKY_DAY)
    assert airflow.outcome(run_id) == ("success", 3)
    assert "Decant failed: the summary's status is missing" in airflow.log(run_id, attempt=1)
    assert "Decant failed: SparkException" in airflow.log(run_id, attempt=2)


def test_a_run_over_the_reject_limit_is_not_retried(airflow):
    run_id = backfill_of(airflow, BAD_DAY)
    assert airflow.outcome(run_id) == ("failed", 1)
    summary = json.loads(next(airflow.folder.glob(f"summaries*/{BAD_DAY}.json")).read_text())
    assert summary["status"] == "over_limit"
    assert f"a retry cannot help: {summary['error']}" in airflow.log(run_id)


def test_a_scheduled_run_that_is_refused_is_not_retried(airflow):
    assert airflow.outcome("scheduled") == ("failed", 1)
    ((day,), *_) = airflow.query("SELECT date(data_interval_start) FROM dag_run WHERE run_type = 'scheduled'")
    summary = json.loads(next(airflow.folder.glob(f"summaries*/{day}.json")).read_text())
    assert summary["exit_code"] == 2
    assert f"a retry cannot help: {summary['error']}" in airflow.log("scheduled")


def test_exit_code_2_without_a_summary_is_not_retried(airflow):
    run_id = backfill_of(airflow, SILENT_DAY)
    assert airflow.outcome(run_id) == ("failed", 1)
    assert "a retry cannot help" in airflow.log(run_id)
