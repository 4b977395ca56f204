"""The jobs that are timed. `python -m tests.benchmarks.contenders NAME IN OUT` runs one as a whole process."""

import sys
from contextlib import redirect_stdout
from functools import partial, reduce
from urllib.parse import unquote_to_bytes

from pyspark.sql import Column
from pyspark.sql import functions as F

from decant.jobs.cli.spark import start_spark
from decant.jobs.storage.session import session_settings

COLUMNS = ["item", "query"]
# Spark's fastest way to write, which Decant uses too: no sort before a partitioned write, and no INT96.
FAST_WRITES = {
    "spark.sql.maxConcurrentOutputFileWriters": "16",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}


def copy(spark, source, target):
    spark.read.parquet(source).write.parquet(target)


def convert_csv(spark, source, target):
    spark.read.csv(source, header=True).write.parquet(target)


def jvm_job(spark, source, target):
    """Spark decodes bad UTF-8 to U+FFFD rather than to null, so that is the sign to try GBK.

    Each step is a column of its own, so that it runs once, and a plain value costs one search for %.
    """
    frame = spark.read.parquet(source)
    steps = {
        "encoded": "contains({0}, '%')",
        "utf8": "if({0}_encoded, try_url_decode({0}), NULL)",
        "other": "{0}_encoded AND coalesce(contains({0}_utf8, '\ufffd'), true)",
        "gbk": "if({0}_other, try_reflect('java.net.URLDecoder', 'decode', {0}, 'GBK'), NULL)",
        "failed": "coalesce({0}_other AND coalesce(contains({0}_gbk, '\ufffd'), true), false)",
    }
    for step, sql in steps.items():
        frame = frame.withColumns({f"{name}_{step}": F.expr(sql.format(name)) for name in COLUMNS})
    frame = frame.withColumn("rejected", F.expr(" OR ".join(f"{name}_failed" for name in COLUMNS)))
    text = "if(rejected, {0}, coalesce({0}_gbk, {0}_utf8, {0}))"
    frame = frame.withColumns({name: F.expr(text.format(name)) for name in COLUMNS})
    frame.drop(*(f"{name}_{step}" for name in COLUMNS for step in steps)).write.partitionBy("rejected").parquet(target)


def series_map_job(spark, source, target):
    def probe(value):
        if "%" not in value:
            return value
        raw = unquote_to_bytes(value.replace("+", " "))
        for charset in ("utf-8", "gbk"):
            try:
                return raw.decode(charset)
            except UnicodeDecodeError:
                continue
        return None

    decode = F.pandas_udf(lambda values: values.map(probe, na_action="ignore"), "string")
    frame = spark.read.parquet(source).withColumns({f"{name}_text": decode(name) for name in COLUMNS}).persist()
    rejected = reduce(Column.__or__, (F.col(name).isNotNull() & F.col(f"{name}_text").isNull() for name in COLUMNS))
    texts = [f"{name}_text" for name in COLUMNS]
    clean = frame.where(~rejected).withColumns({name: F.col(f"{name}_text") for name in COLUMNS})
    clean.drop(*texts).write.parquet(f"{target}/clean")
    frame.where(rejected).drop(*texts).write.parquet(f"{target}/rejected")
    frame.unpersist(blocking=True)


def decant(command, spark, source, target):
    from decant.jobs.cli import main

    outputs = ["--output", f"{target}/clean", "--quarantine", f"{target}/rejected"] if "clean" in command else []
    with redirect_stdout(sys.stderr):
        if main([*command.split(), "--input", source, "--columns", ",".join(COLUMNS), *outputs]):
            raise RuntimeError(f"decant {command} failed")


CONTENDERS = {
    "copy": copy,
    "JVM job": jvm_job,
    "Series.map": series_map_job,
    "UDF route": partial(decant, "clean --route udf"),
    "default": partial(decant, "clean"),
    "profile": partial(decant, "profile"),
    "CSV to Parquet": convert_csv,
}


def run(name, spark, source, target):
    with session_settings(spark, FAST_WRITES):
        CONTENDERS[name](spark, str(source), str(target))


if __name__ == "__main__":
    run(sys.argv[1], start_spark({}, verbose=False), *sys.argv[2:])
