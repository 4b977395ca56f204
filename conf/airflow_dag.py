"""A DAG for Airflow 2.10 or 3 that cleans one day's partition in each run. Copy it, and edit the constants.

It needs apache-airflow-providers-apache-spark, and spark-submit on the worker's path. It does not import Decant.
A run replaces only its own partition, so retries, cleared tasks and backfills are safe.
"""

import json
import logging
import os
from datetime import datetime, timedelta, timezone
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

try:
    from airflow.sdk import DAG, CronDataIntervalTimetable, ObjectStoragePath, literal, task
    from airflow.sdk.exceptions import AirflowException, AirflowFailException
except ImportError:  # Airflow 2
    from airflow import DAG
    from airflow.decorators import task
    from airflow.exceptions import AirflowException, AirflowFailException
    from airflow.io.path import ObjectStoragePath
    from airflow.timetables.interval import CronDataIntervalTimetable
    from airflow.utils.template import literal

# Holds main.py and decant-env.tar.gz from `make dist`, job.toml, and one of conf/spark-*.conf as spark.conf.
HOME = os.environ.get("DECANT_HOME", "/opt/decant")
# A folder that Spark can write and Airflow can read: on S3, s3a://bucket/folder for both.
SUMMARIES = os.environ.get("DECANT_SUMMARIES", "s3a://lake/decant/summaries")
# A driver in cluster mode finds the config file in its working directory. In client mode, give its full path.
CONFIG = os.environ.get("DECANT_CONFIG", "job.toml")

# On Airflow 3, a run that is triggered with no logical date has no `ds`, and fails here rather than guess a partition.
DAY = "{{ ds }}"


def summary_file(day: str) -> str:
    return f"{SUMMARIES}/{day}.json"


def read_summary(day: str) -> dict[str, Any]:
    try:
        return dict(json.loads(ObjectStoragePath(summary_file(day)).read_bytes()))
    except (FileNotFoundError, ValueError):  # A killed run may leave half a file.
        return {}


class DecantOperator(SparkSubmitOperator):
    """Learns from the summary how the run ended, since in cluster mode spark-submit exits with 1 for any failure."""

    def execute(self, context: Any) -> dict[str, int]:
        earlier, failure = read_summary(context["ds"]), None
        try:
            super().execute(context)
        except AirflowException as error:
            failure = error
        summary = read_summary(context["ds"])
        if summary.get("run_id") == earlier.get("run_id"):  # It says nothing about this try.
            summary = {}
        status = summary.get("status")
        if not failure and status in ("published", "already_clean"):
            return {name: summary[name] for name in ("rows_in", "rows_clean", "rows_quarantined")}

        cause = summary.get("error") or f"the summary's status is {status or 'missing'}; see the driver's log."
        # In client mode, the exit code also tells of a run that was too wrong to write a summary.
        is_refused = summary.get("exit_code") == 2 or "Error code is: 2." in str(failure)
        if is_refused or status == "over_limit":
            raise AirflowFailException(f"Decant failed, and a retry cannot help: {cause}") from failure
        raise AirflowException(f"Decant failed: {cause}") from failure


with DAG(
    dag_id="decant_daily",
    # With a data interval, `ds` is the day that has just ended. With "@daily" it is the day that has just begun.
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=4,
    # Paths reach the command through a macro or `literal`, so that nothing in them is taken for a template.
    user_defined_macros={"summary_file": summary_file},
    default_args={
        "retries": 2,
        "retry_delay": timedelta(seconds=int(os.environ.get("DECANT_RETRY_SECONDS", "600"))),
        # A retry submits again instead of reconnecting. The newer run takes over from one that is still alive.
        # Older Spark providers refuse this as an argument, but ignore it here.
        "durable": False,
    },
) as dag:
    clean = DecantOperator(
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
    )

    @task
    def announce(counts: dict[str, int]) -> None:
        """Stands for whatever comes next: loading the partition, or an alert."""
        logging.getLogger(__name__).info("%(rows_clean)d rows are ready and %(rows_quarantined)d in quarantine", counts)

    announce(clean.output)
