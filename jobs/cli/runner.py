"""Run one command on Spark, and deliver its summary."""

import time

from pyspark.sql import SparkSession

from decant.jobs.cli.config import Settings
from decant.jobs.commands.clean import clean
from decant.jobs.commands.in_place import clean_in_place
from decant.jobs.commands.profile import profile
from decant.jobs.commands.replay import replay
from decant.jobs.commands.run import Run
from decant.jobs.commands.undo import undo
from decant.jobs.errors import RejectLimitError, explained
from decant.jobs.reporting.delivery import Delivery
from decant.jobs.reporting.options import Reports
from decant.jobs.reporting.progress import progress
from decant.jobs.reporting.summary import Status, new_summary
from decant.jobs.reporting.terminal import show, summary_lines
from decant.jobs.storage.catalog import PREFIX
from decant.jobs.storage.session import session_settings
from decant.jobs.storage.store import Store
from decant.jobs.storage.watchdog import timeout_seconds

# Whatever the cluster says, since any other value loses rows or changes names without a word.
_REQUIRED = {
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "mapreduce.input.fileinputformat.input.dir.recursive": "true",
    "spark.sql.variable.substitute": "false",
}
_LEGACY_LITERALS = "spark.sql.parser.escapedStringLiterals"  # Deprecated, so Spark warns whenever it is set.
_DEFAULTS = {
    # Spark 3.5 would otherwise fail on dates before 1582, rather than keep them as they are.
    **{
        f"spark.sql.parquet.{kind}RebaseModeIn{direction}": "CORRECTED"
        for kind in ("datetime", "int96")
        for direction in ("Read", "Write")
    },
    # Past 32 paths Spark would launch a task to look at each, which is slower until there are very many.
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "8",
    "spark.sql.maxConcurrentOutputFileWriters": "16",  # Otherwise Spark sorts every row by its folder first.
}
_SPARK_4_DEFAULTS = {
    # Each call of the UDF has a fixed cost. The limit on a batch's bytes makes more rows safe.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(16 << 20),
    "spark.sql.execution.pyspark.udf.killOnIdleTimeout": "true",
}


def run(spark: SparkSession, command: str, settings: Settings) -> None:
    started, summary = time.monotonic(), new_summary(command, settings.input.name)
    required = _REQUIRED | ({_LEGACY_LITERALS: "false"} if spark.conf.get(_LEGACY_LITERALS, None) else {})
    # Pinned, so that Spark cuts a raw log alike in both passes while executors come and go.
    defaults = _DEFAULTS | {"spark.sql.files.minPartitionNum": str(spark.sparkContext.defaultParallelism)}
    if spark.version >= "4":  # This also ends a deadlock between Spark and a worker, which the watchdog cannot see.
        defaults |= _SPARK_4_DEFAULTS | {
            "spark.sql.execution.pyspark.udf.idleTimeoutSeconds": f"{timeout_seconds(spark)}s"
        }
    with session_settings(spark, required, force=True), session_settings(spark, defaults):
        store = Store(spark)
        delivery = Delivery(
            store, Reports(settings.reports.summary) if command == "undo" else settings.reports, summary
        )
        try:
            with progress(spark, command):
                _execute(Run(store, settings.run, delivery), command, settings)
            summary.seconds = round(time.monotonic() - started, 2)
            delivery.finish()
        except BaseException as error:
            summary.seconds = round(time.monotonic() - started, 2)
            delivery.fail(explained(error))
            raise
    show(summary_lines(summary))
    if summary.status is Status.OVER_LIMIT:
        raise RejectLimitError(summary.error or "")


def _execute(run: Run, command: str, settings: Settings) -> None:
    outputs = settings.outputs_for(command)
    named = {"input": settings.input.name, "output": outputs.output, "quarantine": outputs.quarantine}
    paths = {role: [run.store.qualified(name)] for role, name in named.items() if name and not name.startswith(PREFIX)}
    run.delivery.check_paths(paths)
    if command != "profile" and not settings.run.dry_run:
        run.delivery.default_folder = next(
            iter(paths.get("input" if settings.run.in_place or command == "undo" else "output", [])), ""
        )
    run.delivery.begin()
    if command == "profile":
        profile(run, settings.input, settings.columns, settings.given)
    elif command == "undo":
        undo(run, settings.input, outputs)
    elif command == "replay":
        replay(run, settings.columns, outputs)
    else:
        (clean_in_place if settings.run.in_place else clean)(run, settings.input, settings.columns, outputs)
