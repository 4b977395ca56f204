"""The same rows in each kind of source, written by Spark, and fresh places for a job's results."""

import shutil
import tempfile
import uuid
from contextlib import contextmanager
from typing import NamedTuple

from decant.jobs.storage.session import session_settings

KINDS = {
    "parquet": "Parquet folder",
    "orc": "ORC folder",
    "hive-parquet": "Hive table, Parquet",
    "hive-orc": "Hive table, ORC",
    "csv": "CSV",
    "json": "JSON Lines",
    "delta": "Delta",
    "iceberg": "Iceberg",
}
COMMITTING = ["delta", "iceberg"]


class Source(NamedTuple):
    name: str  # A folder, or a table.
    kind: str = "parquet"
    schema: str = ""

    @property
    def is_table(self):
        return self.kind.startswith("hive") or self.kind in COMMITTING

    @property
    def format(self):
        return self.kind.removeprefix("hive-")

    @contextmanager
    def targets(self, spark):
        """For the clean rows and the rejected ones."""
        with tempfile.TemporaryDirectory() as folder:
            names = [new_table_name(self.kind) if self.is_table else f"{folder}/{side}" for side in ("clean", "bad")]
            yield names
        for name in names if self.is_table else []:
            drop(spark, name)


def new_table_name(kind):
    return f"{'ice.' * (kind == 'iceberg')}default.t{uuid.uuid4().hex}"


def drop(spark, name):
    if spark.catalog.tableExists(name):
        spark.sql(f"DROP TABLE {name} PURGE" if name.startswith("ice.") else f"DROP TABLE {name}")


@contextmanager
def stored_as(get_spark, parquet_folder, kind):
    if kind == "parquet":
        yield Source(str(parquet_folder))
        return
    spark = get_spark()
    rows = spark.read.parquet(str(parquet_folder))
    source = Source(str(parquet_folder.with_name(kind)), kind, ", ".join(" ".join(column) for column in rows.dtypes))
    with session_settings(spark, {"spark.sql.files.openCostInBytes": "2g", "spark.sql.files.maxPartitionBytes": "2g"}):
        if source.is_table:
            source = source._replace(name=new_table_name(kind))
            storage = f"USING {kind}" if kind in COMMITTING else f"STORED AS {source.format}"
            spark.sql(f"CREATE TABLE {source.name} ({source.schema}) {storage}")
            rows.write.insertInto(source.name)
        else:
            rows.write.format(kind).option("header", True).save(source.name)
    shutil.rmtree(parquet_folder)
    yield source
    if source.is_table:
        drop(spark, source.name)
