"""Run one command on Spark, and deliver its summary."""

import logging
import time

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, IllegalArgumentException, ParseException
from pyspark.sql import SparkSession

from decant.jobs.commands.clean import clean
from decant.jobs.commands.profile import profile
from decant.jobs.commands.replay import replay
from decant.jobs.config import Settings
from decant.jobs.errors import DecantError, RejectLimitError, UsageError, root_cause
from decant.jobs.partitions import folder_for
from decant.jobs.publishing.destination import STATE_FOLDER
from decant.jobs.publishing.records import encode
from decant.jobs.reporting.progress import progress
from decant.jobs.reporting.summary import Summary
from decant.jobs.reporting.terminal import show, summary_lines
from decant.jobs.session import session_settings, start_spark
from decant.jobs.store import Store
from decant.jobs.tables import PREFIX

_COMMANDS = {"clean": clean, "replay": replay, "profile": profile}
# Spark 3.5 would otherwise fail on dates before 1582, rather than keep them as they are.
_RUN_SETTINGS = {
    f"spark.sql.parquet.{kind}RebaseModeIn{direction}": "CORRECTED"
    for kind in ("datetime", "int96")
    for direction in ("Read", "Write")
}
# Each call of the UDF has a fixed cost. Spark 4 also limits a batch's bytes, which makes more rows safe.
_LARGER_BATCHES = {"spark.sql.execution.arrow.maxRecordsPerBatch": "100000"}


def run(command: str, settings: Settings) -> None:
    if not settings.verbose:  # PySpark logs a failed query as a page of JSON, and py4j a trace for Ctrl-C.
        logging.disable(logging.CRITICAL)
    spark = start_spark(settings.spark, settings.verbose)
    with progress(spark, command):
        summary = execute(spark, command, settings)
    show(summary_lines(summary))
    if summary.status == "over_limit":
        raise RejectLimitError(
            f"{summary.rows_quarantined:,} of {summary.rows_in:,} rows are undecodable, over the limit of "
            f"{summary.max_quarantined}. Nothing was published; see --max-quarantined and --charsets."
        )


def execute(spark: SparkSession, command: str, settings: Settings) -> Summary:
    started, store = time.monotonic(), Store(spark)
    try:
        with session_settings(spark, _RUN_SETTINGS | (_LARGER_BATCHES if spark.version >= "4" else {})):
            summary = _COMMANDS[command](spark, store, settings)
    except (AnalysisException, ParseException, IllegalArgumentException) as error:
        # Spark has found the input or a setting wrong, and its first line says how.
        raise UsageError(str(error).strip().splitlines()[0]) from error
    summary.seconds = round(time.monotonic() - started, 2)
    try:
        _write_files(store, settings, summary)
    except (Py4JJavaError, DecantError) as error:
        done = "The rows were published, but" if summary.status == "published" else "The run ended, but"
        raise DecantError(f"{done} its summary or report could not be written: {root_cause(error)}") from error
    return summary


def _write_files(store: Store, settings: Settings, summary: Summary) -> None:
    if path := settings.summary or _default_summary_path(summary):
        store.write(store.qualified(path), encode(summary))
    if settings.report:
        from decant.jobs.reporting.report import render_report

        store.write(store.qualified(settings.report), render_report(summary).encode())
    if settings.write_config and summary.config:
        store.write(store.qualified(settings.write_config), summary.config.encode())


def _default_summary_path(summary: Summary) -> str:
    if summary.status == "dry_run" or not summary.output or summary.output.startswith(PREFIX):
        return ""
    name = "-".join([summary.command, *filter(None, folder_for(summary.partition).split("/"))])
    return f"{summary.output}/{STATE_FOLDER}/summaries/{name}.json"
