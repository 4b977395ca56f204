"""The example DAG under real Airflow, through real spark-submit."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.cluster.events import FIRST_DAY, SECOND_DAY, assert_outputs, events, expected_counts, write_events
from tests.cluster.processes import LOOPBACK, PARTS, ROOT, run, running

AIRFLOW = PARTS / "airflow/bin/airflow"
FIRST, SECOND = events(60), events(90, first_id=60)


@pytest.fixture
def airflow_env(tmp_path, node_env, dist, unpacked):
    home = shutil.copytree(dist, tmp_path / "decant")
    places = {"input": tmp_path / "raw", "output": tmp_path / "clean", "quarantine": tmp_path / "bad"}
    config = "".join(f"{name} = {json.dumps(str(path))}\n" for name, path in places.items())
    (home / "job.toml").write_text(config + 'columns = ["item"]\nmax_quarantined = "100%"\n')
    (home / "spark.conf").write_text(f"spark.pyspark.python {unpacked}\nspark.ui.enabled false\n")
    (tmp_path / "airflow/dags").mkdir(parents=True)
    shutil.copy(ROOT / "conf/airflow_dag.py", tmp_path / "airflow/dags")
    env = node_env | {
        "AIRFLOW_HOME": tmp_path / "airflow",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__API__HOST": LOOPBACK,
        "AIRFLOW__METRICS__OTEL_ON": "false",
        "AIRFLOW__METRICS__STATSD_ON": "false",
        "AIRFLOW__TRACES__OTEL_ON": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[2]"}),
        "DECANT_HOME": home,
        "DECANT_CONFIG": home / "job.toml",
        "DECANT_SUMMARIES": f"file://{tmp_path}/summaries {{{{ not a template }}}}",
        "DECANT_RETRY_SECONDS": 1,
    }
    run([AIRFLOW, "db", "migrate"], tmp_path / "migrate.log", env)
    return env


def test_two_dates_and_a_retry(tmp_path, airflow_env):
    def dag_run(day):
        return running([AIRFLOW, "dags", "test", "decant_daily", day], tmp_path / f"{day}.log", airflow_env)

    def query(statement):
        with closing(sqlite3.connect(tmp_path / "airflow/airflow.db")) as database:
            return database.execute(statement).fetchall()

    write_events(tmp_path / f"raw/dt={FIRST_DAY}", FIRST)
    with dag_run(FIRST_DAY) as first:
        first.finish()
    with dag_run(SECOND_DAY) as second:
        # The second day's data is late, and lands only after the first try has failed.
        second.wait_until(lambda: "Error code is: 2" in second.log)
        write_events(tmp_path / f"raw/dt={SECOND_DAY}", SECOND)
        second.finish()

    assert_outputs(tmp_path, FIRST | SECOND)
    of_each_run = "JOIN dag_run USING (run_id) WHERE task_id = '{}' ORDER BY logical_date, try_number"
    tries = query("SELECT task_instance.state, try_number FROM task_instance " + of_each_run.format("clean"))
    assert tries == [("success", 1), ("up_for_retry", 1), ("success", 2)]
    for day, items in {FIRST_DAY: FIRST, SECOND_DAY: SECOND}.items():
        counts = expected_counts(items)
        announced = f"{counts['rows_clean']} rows are ready and {counts['rows_quarantined']} are in quarantine"
        assert announced in (tmp_path / f"{day}.log").read_text()
