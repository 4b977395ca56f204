"""Read Spark's settings, and change them for a while."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession


@contextmanager
def session_settings(spark: SparkSession, settings: Mapping[str, str], *, force: bool = False) -> Iterator[None]:
    """Apply the settings that the cluster left unset, or with `force` all of them."""
    before = {key: spark.conf.get(key, None) for key in settings}
    applied = [key for key in settings if force or before[key] is None]
    for key in applied:
        spark.conf.set(key, settings[key])
    try:
        yield
    finally:
        for key in applied:
            if (value := before[key]) is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, value)


def time_zone(spark: SparkSession, name: str) -> str:
    """Any of Java's names for a zone as pyarrow takes it: an offset, or a name in the time zone database."""
    jvm: Any = spark._jvm
    zone = str(jvm.org.apache.spark.sql.catalyst.util.DateTimeUtils.getZoneId(name).normalized().getId())
    return "UTC" if zone == "Z" else zone
