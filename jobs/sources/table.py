"""A catalog table as the input."""

import re
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.sources.columnar import columnar_parts
from decant.jobs.sources.selection import Selection
from decant.jobs.sources.source import Part, Source, partitions_of
from decant.jobs.storage import snapshots
from decant.jobs.storage.catalog import COMMITTING, Table, by_partition
from decant.jobs.storage.frames import FILE_NAME
from decant.jobs.storage.iceberg_log import IcebergLog
from decant.jobs.storage.listing import DataFile, refuse_table_folder
from decant.jobs.storage.metastore import Metastore
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import named, retyped, without
from decant.jobs.storage.store import Store, is_hidden, parent_of
from decant.jobs.storage.table_log import JVM_FAILURES

_FILE_PROVIDERS = ("hive", "parquet", "orc", "avro", "csv", "json", "text")
# A table's own options would otherwise let Spark skip a bad file without a word.
_STRICT = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}


def table_source(store: Store, table: Table, scope: Partition, selection: Selection) -> Source:
    """Parquet and ORC tables are read by their files, which finds rows in folders that Spark's reader skips."""
    facts = table.facts
    source = Source(table.label, facts.format, retyped(facts.schema), facts.partition_columns, [], [], is_table=True)
    if facts.provider in COMMITTING and (by_files := _by_its_log(store, table, scope, selection, source)):
        return by_files
    files: list[DataFile] = []
    # Spark reads a streaming sink by its log, which leaves out the files of failed batches.
    if facts.provider in _FILE_PROVIDERS and not store.exists(f"{store.qualified(facts.location)}/_spark_metadata"):
        metastore = Metastore(store, table)
        refuse_table_folder(store, metastore.location)
        listed, source.places = metastore.files(metastore.registered(scope))
        listed = selection.files(listed) if any(file.entry.size for file in listed) else listed
        files, source.empty_files = (
            [file for file in listed if bool(file.entry.size) is filled] for filled in (True, False)
        )
    shares_no_folder = len({file.path for file in files}) == len(files)
    if files and facts.is_plain_files and shares_no_folder:
        source.parts = columnar_parts(store, facts.format, files, without(source.schema, facts.partition_columns))
    else:
        table.refuse_variable_names()
        rows = table.rows(**_STRICT).where(table.within([scope]))
        if not files:
            found = _partitions(table, rows)
            source.partitions = list(filter(selection.partitions([], found).__contains__, found))
        if selection.ranges.first or selection.unchanged:
            rows = rows.where(table.within(source.partitions + partitions_of(files)))
        source.parts = [frame_part(table, rows)]
    source.partitions += partitions_of(files)
    if scope and not source.partitions:
        raise UsageError(f"The input {table.label} has no rows in partition {scope}. Check --partition.")
    return source


def frame_part(table: Table, rows: DataFrame) -> Part:
    """Staged files forget a nested NOT NULL, and Spark cannot cast it back. An output table checks its own."""
    schema = retyped(rows.schema)
    columns = [
        named(new.name)
        if new.dataType == old.dataType
        else named(new.name).cast(new.dataType).alias(new.name, metadata=new.metadata)
        for new, old in zip(schema, rows.schema, strict=True)
    ]
    origin = F.input_file_name() if table.facts.provider else F.lit(table.label)
    return Part(schema, frame=rows.select(*columns, origin.alias(FILE_NAME)))


def _by_its_log(store: Store, table: Table, scope: Partition, selection: Selection, source: Source) -> Source | None:
    """A Delta or Iceberg table as the files of its current snapshot, if they are Parquet that means what it holds."""
    log, facts = table.log(), table.facts
    if not log or retyped(log.schema).simpleString() != source.schema.simpleString():
        return None
    if log.partition_columns != facts.partition_columns or not (files := snapshots.files_in(store, log, [scope])):
        return None
    if not _reads_as_folders(store, files):
        return None
    files = selection.files(files)
    try:
        parts = columnar_parts(store, "parquet", files, without(source.schema, facts.partition_columns))
    except (UsageError, OSError, *JVM_FAILURES):  # The format's own reader may manage, and otherwise says why not.
        return None
    if not all(part.types and not part.types.has_new_groups and log.means_what_it_holds(part.types) for part in parts):
        return None
    for cohort in (part.cohort for part in parts):
        assert cohort and cohort.types  # A new file must not describe itself by the schema of this table.
        cohort.types = replace(
            cohort.types, notes={k: v for k, v in cohort.types.notes.items() if k != b"iceberg.schema"}
        )
    is_hiding = isinstance(log, IcebergLog) and log.has_hidden_partitions
    partitions = (
        _partitions(table, table.rows().where(table.within(partitions_of(files))))
        if is_hiding
        else partitions_of(files)
    )
    return replace(source, format="parquet", parts=parts, partitions=partitions, has_log=True)


def _reads_as_folders(store: Store, files: list[DataFile]) -> bool:
    """Whether both routes would read these files as the format's own reader does. A folder gives the partition."""
    return (
        len({file.path for file in files}) == len(files)
        and len({parent_of(file.path) for file in files}) == len({(parent_of(f.path), f.partition) for f in files})
        and not any(is_hidden(file.entry.name) or ":" in file.entry.name for file in files)
        and store.spark.conf.get("spark.sql.parquet.datetimeRebaseModeInRead") == "CORRECTED"
    )


def _partitions(table: Table, rows: DataFrame) -> list[Partition]:
    keys = {name: named(name) for name in table.facts.partition_columns}
    if table.facts.provider == "iceberg":  # It hides partitions such as days(ts), and they expire like any other.
        hidden = rows.select("_partition").schema[0].dataType
        periods = (
            [name for name in hidden.names if re.search("_(year|month|day|hour)$", name)]
            if isinstance(hidden, T.StructType)
            else []
        )
        keys = {name: F.col("_partition").getField(name) for name in periods} | keys
    if not keys:
        return [] if rows.isEmpty() else [Partition()]
    return list(by_partition(rows.select(*(value.alias(name) for name, value in keys.items())), list(keys)))
