"""spark-submit as docs/deployment.md gives it, with the example properties, scaled down to one small machine."""

from tests.cluster.processes import LOOPBACK, ROOT

SMALL = {"spark.ui.enabled": "false", "spark.driver.host": LOOPBACK, "spark.executor.cores": "1"}


def conf_flags(properties):
    return [word for key, value in properties.items() for word in ("--conf", f"{key}={value}")]


def example_properties(name):
    return ["--properties-file", ROOT / f"conf/spark-{name}.conf"]


def spark_submit(dist, options, properties, arguments):
    return ["spark-submit", *options, *conf_flags(SMALL | properties), dist / "main.py", *arguments]


def archive_flags(dist):
    return ["--archives", f"{dist}/decant-env.tar.gz#decant"]
