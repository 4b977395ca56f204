"""An Airflow 3.3+ DAG that cleans one day's partition in each run. Copy it to the DAGs folder and edit the constants.

It needs apache-airflow-providers-apache-spark, and spark-submit on the worker's path. It does not import Decant.
A run replaces only its own partition, so retries, cleared tasks and backfills are safe.
"""

import json
import logging
import os
from datetime import datetime, timedelta, timezone

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, CronDataIntervalTimetable, ObjectStoragePath, literal, task

# Holds main.py and decant-env.tar.gz from `make dist`, job.toml, and one of conf/spark-*.conf as spark.conf.
HOME = os.environ.get("DECANT_HOME", "/opt/decant")
# A folder that Spark can write and Airflow can read: on S3, s3a://bucket/folder for both.
SUMMARIES = os.environ.get("DECANT_SUMMARIES", "s3a://lake/decant/summaries")
# A driver in cluster mode finds the config file in its working directory. In client mode, give its full path.
CONFIG = os.environ.get("DECANT_CONFIG", "job.toml")

# A run that is triggered with no logical date has no `ds`, and fails here rather than guess a partition.
DAY = "{{ ds }}"


def summary_file(day: str) -> str:
    return f"{SUMMARIES}/{day}.json"


with DAG(
    dag_id="decant_daily",
    # With a data interval, `ds` is the day that has just ended. With "@daily" it is the day that has just begun.
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=4,
    # Paths reach the command through a macro or `literal`, so that nothing in them is taken for a template.
    user_defined_macros={"summary_file": summary_file},
    default_args={"retries": 2, "retry_delay": timedelta(seconds=int(os.environ.get("DECANT_RETRY_SECONDS", "600")))},
) as dag:
    clean = SparkSubmitOperator(
        task_id="clean",
        conn_id="spark_default",  # Names the master and the deploy mode.
        name=f"decant-{DAY}",
        application=literal(f"{HOME}/main.py"),
        properties_file=literal(f"{HOME}/spark.conf"),
        archives=f"{HOME}/decant-env.tar.gz#decant",
        files=literal(f"{HOME}/job.toml"),
        application_args=[
            "clean",
            "--config",
            literal(CONFIG),
            "--partition",
            f"dt={DAY}",
            "--summary",
            "{{ summary_file(ds) }}",
        ],
        # A retry submits again instead of reconnecting. The newer run takes over from one that is still alive.
        durable=False,
    )

    @task(multiple_outputs=True)
    def counts(day: str) -> dict[str, int]:
        """The operator returns nothing, so the counts reach XCom through the job's summary."""
        summary = json.loads(ObjectStoragePath(summary_file(day)).read_bytes())
        return {name: summary[name] for name in ("rows_in", "rows_clean", "rows_quarantined")}

    @task
    def announce(rows_clean: int, rows_quarantined: int) -> None:
        """Stands for whatever comes next: loading the partition, or an alert."""
        logging.getLogger(__name__).info("%d rows are ready and %d are in quarantine", rows_clean, rows_quarantined)

    counted = counts(DAY)
    clean >> counted
    announce(counted["rows_clean"], counted["rows_quarantined"])
