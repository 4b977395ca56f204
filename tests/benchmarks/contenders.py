"""The jobs that are timed. `python -m tests.benchmarks.contenders NAME IN OUT` runs one as a whole process."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import pyspark
from pyspark.sql import functions as F

from decant.jobs.cli.spark import start_spark
from decant.jobs.storage.session import session_settings
from tests.benchmarks.sources import Source

BUILD = Path(__file__).parents[2] / "build"
FORMATS_SPARK = BUILD / "cluster/spark"
COLUMNS = ["item", "query"]
# Spark's fastest way to write: no sort before a partitioned write, and no INT96.
FAST_WRITES = {
    "spark.sql.maxConcurrentOutputFileWriters": "16",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}
EXTENSIONS = "io.delta.sql.DeltaSparkSessionExtension,org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"


def start(has_tables=True):
    classes, code = BUILD / "benchmarks", Path(__file__).with_name("PercentDecoder.java")
    if has_tables:  # A whole process is timed, and finds the class compiled.
        jars = f"{Path(pyspark.__file__).parent}/jars/*"
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", classes, code], check=True)
    home = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    formats = BUILD / f"cluster/jars/formats-{pyspark.__version__.rpartition('.')[0]}"
    properties = {"spark.driver.extraClassPath": f"{classes}:{formats}/*", "spark.sql.warehouse.dir": home}
    if has_tables:
        properties |= {
            "spark.sql.catalogImplementation": "hive",
            "spark.driver.extraJavaOptions": f"-Dderby.system.home={home}",
            "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        }
    if formats.exists():
        properties |= {
            "spark.sql.extensions": EXTENSIONS,
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.databricks.delta.snapshotPartitions": "1",
            "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.ice.type": "hadoop",
            "spark.sql.catalog.ice.warehouse": f"{home}/iceberg",
        }
    spark = start_spark(properties, verbose=False)
    spark.udf.registerJavaFunction("percent_decode", "PercentDecoder", "binary")
    return spark


def java_job(spark, source, targets, call="string(percent_decode(binary({0})))"):
    """Only a value with a % goes to the UDF, and all rows are written once, split by their verdict."""
    if source.is_table:
        rows = spark.table(source.name)
    else:
        reader = spark.read.format(source.format).option("header", True)
        rows = (reader.schema(source.schema) if source.schema else reader).load(source.name)
    decoded = f"if(contains({{0}}, '%'), {call}, {{0}})"
    rows = rows.withColumns({f"{name}_text": F.expr(decoded.format(name)) for name in COLUMNS})
    rejected = " OR ".join(f"{name}_text IS NULL AND {name} IS NOT NULL" for name in COLUMNS)
    rows = rows.withColumn("rejected", F.expr(rejected))
    rows = rows.withColumns({name: F.expr(f"if(rejected, {name}, {name}_text)") for name in COLUMNS})
    writer = rows.drop(*(f"{name}_text" for name in COLUMNS)).write.partitionBy("rejected")
    writer = writer.format("parquet" if source.format in ("csv", "json") else source.format)
    with session_settings(spark, FAST_WRITES):
        if source.format == "iceberg":  # Otherwise it shuffles the rows by their verdict.
            writer = writer.option("distribution-mode", "none").option("fanout-enabled", True)
        (writer.saveAsTable if source.is_table else writer.save)(targets[0])


def sql_job(spark, source, targets):
    from decant import register

    register(spark)
    java_job(spark, source, targets, "decant_text({0})")


def decant(command, spark, source, targets):
    from decant.jobs.cli import main

    given, clean, bad = ("table:" * source.is_table + name for name in (source.name, *targets))
    flags = ["--output", clean, "--quarantine", bad] if "clean" in command else []
    flags += ["--schema", source.schema] if source.format in ("csv", "json") else []
    with redirect_stdout(sys.stderr):
        if main([*command.split(), "--input", given, "--columns", ",".join(COLUMNS), *flags]):
            raise RuntimeError(f"decant {command} failed")


CONTENDERS = {
    "Java UDF": java_job,
    "SQL": sql_job,
    "Decant": partial(decant, "clean"),
    "UDF route": partial(decant, "clean --route udf"),
    "profile": partial(decant, "profile"),
}


def run(name, spark, source, targets):
    CONTENDERS[name](spark, source, targets)


if __name__ == "__main__":
    name, given, folder = sys.argv[1:]
    run(name, start(has_tables=False), Source(given), [f"{folder}/clean", f"{folder}/bad"])
