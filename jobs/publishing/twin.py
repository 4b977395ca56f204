"""Have Spark write a table's files as only it can: in buckets, as text or Avro, or in other types.

It writes them into a twin of the table that lies in staging. They are then moved in like any other files.
"""

import hashlib
import re

from decant.jobs.publishing.destination import Change
from decant.jobs.storage.catalog import Table, sql_string
from decant.jobs.storage.frames import read_staged
from decant.jobs.storage.listing import DataFile, list_folder
from decant.jobs.storage.schemas import conformed, quoted
from decant.jobs.storage.session import session_settings
from decant.jobs.storage.store import Store

# Other properties, such as `external.table.purge`, do not concern the files and could do harm.
_FORMAT_PROPERTY = re.compile(r"(serialization|parquet|orc|avro|timestamp)\..*|.*\.delim|compression")


def written_like(store: Store, table: Table, change: Change) -> list[DataFile]:
    spark, record, facts = store.spark, change.record, table.facts
    prefix = f"decant_staging_{hashlib.sha256(table.name.encode()).hexdigest()[:12]}_"
    _drop_abandoned(store, table, prefix)
    twin = f"{table.sql_database}.{prefix}{record.run_id.lower().replace('-', '_')}"
    folder = f"{change.staging.folder}/table-{record.run_id}"
    pairs = [f"{sql_string(k)} = {sql_string(v)}" for k, v in facts.properties.items() if _FORMAT_PROPERTY.fullmatch(k)]
    properties = f" TBLPROPERTIES ({', '.join(pairs)})" if pairs else ""
    rows = read_staged(spark, change.staged.files, record.schema, record.decoding.partition_columns)
    store.make_folder(folder)
    spark.sql(f"CREATE TABLE {twin} LIKE {table.sql_name} LOCATION {sql_string(folder)}{properties}")
    try:
        with session_settings(spark, {"hive.exec.dynamic.partition.mode": "nonstrict"}, force=True):
            conformed(rows, record.schema, facts.schema).write.insertInto(twin)
    finally:
        spark.sql(f"DROP TABLE IF EXISTS {twin}")
    return [DataFile(file.entry, file.partition.typed(facts.types)) for file in list_folder(store, folder).files]


def _drop_abandoned(store: Store, table: Table, prefix: str) -> None:
    """A killed run leaves its twin, whose folder the next run has cleared."""
    for row in table.spark.sql(f"SHOW TABLES IN {table.sql_database} LIKE '{prefix}*'").collect():
        twin = Table(table.spark, f"{table.sql_database}.{quoted(row.tableName)}")
        catalog, identifier = twin.in_session_catalog()
        location = store.jvm.org.apache.hadoop.fs.Path(catalog.getTableMetadata(identifier).location()).toString()
        if not store.exists(location):
            table.spark.sql(f"DROP TABLE IF EXISTS {twin.sql_name}")
