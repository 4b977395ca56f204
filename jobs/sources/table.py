"""A catalog table as the input."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from jobs.errors import UsageError
from jobs.partitions import Scope, canonical, folder_for, folder_within, overlaps, values_of
from jobs.rows.expressions import named
from jobs.sources.files import STRICT
from jobs.sources.source import FILE_NAME, Source
from jobs.store import Entry, Store
from jobs.tables import Table
from udfs.suggest import did_you_mean


def table_source(spark: SparkSession, store: Store, table: Table, scope: Scope) -> Source:
    if not table.exists():
        raise UsageError(f"The input {table.label} does not exist.{did_you_mean(table.name, table.neighbours())}")
    facts = table.facts()
    table.check_scope(scope)
    rows = spark.read.options(**STRICT).table(table.sql_name).where(table.within([scope]))
    if scope and rows.isEmpty():
        raise UsageError(f"The input {table.label} has no rows in partition {folder_for(scope)}.")

    def read() -> DataFrame:
        frame = rows.withColumn(FILE_NAME, F.input_file_name() if facts.provider else F.lit(table.label))
        for name in facts.partition_columns if facts.provider == "iceberg" else []:
            # Iceberg tells an empty partition value from null, and staging's folders cannot.
            refused = F.raise_error(f"Partition column {name} holds an empty string, which would become null.")
            checked = F.when(named(name).cast("string") == "", refused).otherwise(named(name))
            frame = frame.withColumn(name, checked.alias(name, metadata=rows.schema[name].metadata))
        return frame

    root = store.qualified(facts.location) if facts.location else ""
    files = _plain_files(store, table, root, scope) if facts.is_plain_parquet else []
    return Source(table.label, facts.format, facts.partition_columns, read, root, files, rows.schema)


def _plain_files(store: Store, table: Table, root: str, scope: Scope) -> list[Entry]:
    """The table's files, if its folders hold exactly what the catalog says; otherwise none."""
    files = [file for file in store.walk(root, lambda name: overlaps(scope, values_of(name))) if file.size]
    listed = {
        canonical(folder): store.qualified(location) for folder, location in table.partition_locations(scope).items()
    }
    found = {canonical(folder_within(root, file.path)): file.path.rpartition("/")[0] for file in files}
    return files if found == (listed if table.facts().partition_columns else {"": root}) else []
