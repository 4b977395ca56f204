"""A Hive or Spark table as files: where the metastore keeps each partition, and telling it of a change."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from decant.jobs.storage.catalog import Table, sql_string
from decant.jobs.storage.listing import DataFile, Listing, list_folder
from decant.jobs.storage.partitions import WHOLE_TABLE, Partition
from decant.jobs.storage.schemas import quoted
from decant.jobs.storage.store import Store, join, parent_of, resolved

# Hive writes rows into such folders inside a partition: for a UNION, and for skewed values.
_HIVE_SUBFOLDER = re.compile(r"HIVE_UNION_SUBDIR_\d+|\d+|-ext-\d+|HIVE_DEFAULT_LIST_BUCKETING_DIR_NAME|.+=.*")
_STATISTICS_ARE_EXACT = "COLUMN_STATS_ACCURATE"  # With this, Hive answers count(*) without reading.
_STATISTICS = (_STATISTICS_ARE_EXACT, "numRows", "rawDataSize", "totalSize", "numFiles")


class Registered(NamedTuple):
    partition: Partition  # As the table's rows have it: `hour=1`, where the metastore may say `hour=01`.
    folder: str
    entry: Any = None  # Spark's CatalogTablePartition.


class Metastore:
    def __init__(self, store: Store, table: Table) -> None:
        self._store, self._table = store, table
        self._catalog, self._identifier = table.in_session_catalog()
        self.location = store.qualified(table.facts.location)

    def registered(self, scope: Partition) -> list[Registered]:
        facts = self._table.facts
        if not facts.partition_columns:
            return [Registered(WHOLE_TABLE, self.location)]
        if not self._lists_partitions:
            folders = {parent_of(file.path): file.partition for file in list_folder(self._store, self.location).files}
            found = [Registered(partition.typed(facts.types), folder) for folder, partition in folders.items()]
        else:
            found = list({one.entry.spec().toString(): one for one in self._listed(scope)}.values())
        return [one for one in found if scope.contains(one.partition)]

    def default_folder(self, partition: Partition) -> str:
        return resolved(join(self.location, partition.only(self._table.facts.partition_columns).folder))

    def files(self, partitions: Iterable[Registered]) -> tuple[list[DataFile], set[str]]:
        """The files in these partitions, and every place where some of them lie."""
        listing, places = Listing(), {self.location}
        files = []
        for partition, folder, _ in partitions:
            places.add(folder)
            found = listing.walk(self._store, folder, lambda name: bool(_HIVE_SUBFOLDER.fullmatch(name)))
            files += [DataFile(entry, partition) for entry, _ in found]
        return files, places | listing.elsewhere

    def is_stored_like_table(self, one: Registered) -> bool:
        """A partition keeps its format when the table's is altered."""
        if one.entry is None or self._table.facts.provider != "hive":
            return True
        return bool(one.entry.storage().serde().equals(self._metadata.storage().serde()))

    def register(self, scope: Partition, folders: Mapping[Partition, str]) -> None:
        if not (folders and self._table.facts.partition_columns and self._lists_partitions):
            return
        known = {one.partition for one in self.registered(scope)}
        clauses = [
            f"PARTITION ({_in_sql(key)}) LOCATION {sql_string(folder)}"
            for key, folder in folders.items()
            if key not in known
        ]
        if clauses:
            self._table.spark.sql(f"ALTER TABLE {self._table.sql_name} ADD IF NOT EXISTS {' '.join(clauses)}")

    def settle(self, scope: Partition, changed: set[Partition]) -> None:
        """Drop the changed partitions that have no files left, and forget what was measured of the others."""
        to_scala, nothing = self._store.jvm.PythonUtils, self._store.jvm.scala.Option.empty()
        present = [one for one in self.registered(scope) if one.entry and one.partition in changed]
        # The metastore takes `hour=01` for `hour=1` when it drops one, so all of a partition's spellings must be empty.
        filled = {file.partition for file in self.files(present)[0]}
        for partition, folder, entry in present:
            if partition not in filled:
                self._catalog.dropPartitions(self._identifier, to_scala.toSeq([entry.spec()]), True, False, True)
                self._store.delete_if_empty(folder)
            elif entry.stats().isDefined():
                parameters = entry.parameters()
                for key in _STATISTICS:
                    parameters = getattr(parameters, "$minus")(key)
                times = entry.createTime(), entry.lastAccessTime()
                unmeasured = entry.copy(entry.spec(), entry.storage(), parameters, *times, nothing)
                self._catalog.alterPartitions(self._identifier, to_scala.toSeq([unmeasured]))
        if self._metadata.stats().isDefined():
            self._catalog.alterTableStats(self._identifier, nothing)
        if self._metadata.ignoredProperties().contains(_STATISTICS_ARE_EXACT):
            stale = f"'{_STATISTICS_ARE_EXACT}' = 'false', 'numRows' = '-1'"
            self._table.spark.sql(f"ALTER TABLE {self._table.sql_name} SET TBLPROPERTIES ({stale})")
        self._table.spark.catalog.refreshTable(self._table.sql_name)

    @cached_property
    def _metadata(self) -> Any:
        return self._table.entry or self._catalog.getTableMetadata(self._identifier)

    @cached_property
    def _lists_partitions(self) -> bool:
        """Otherwise Spark finds them by their folders."""
        is_managed = self._table.spark.conf.get("spark.sql.hive.manageFilesourcePartitions") == "true"
        return self._table.facts.provider == "hive" or (is_managed and self._metadata.tracksPartitionsInCatalog())

    def _listed(self, scope: Partition) -> Iterator[Registered]:
        jvm, facts = self._store.jvm, self._table.facts
        wanted = [jvm.scala.Option.empty()]
        if scope:  # Names are quick to list, and show how the metastore spells the scope.
            names = self._catalog.listPartitionNames(self._identifier, wanted[0]).mkString("\0").split("\0")
            spellings = {Partition(name).only(facts.partition_columns).only(scope) for name in names if name}
            specifications = [
                {name: spelling[name] for name in facts.partition_columns if name in spelling}
                for spelling in spellings
                if spelling.typed(facts.types) == scope
            ]
            wanted = [jvm.scala.Option.apply(jvm.PythonUtils.toScalaMap(one)) for one in specifications]
        for specification in wanted:
            entries = self._catalog.listPartitions(self._identifier, specification).iterator()
            while entries.hasNext():
                entry = entries.next()
                values = entry.spec()
                partition = Partition.of({name: values.apply(name) for name in facts.partition_columns})
                folder = self._store.qualified(jvm.org.apache.hadoop.fs.Path(entry.location()).toString())
                yield Registered(partition.typed(facts.types), folder, entry)


def _in_sql(partition: Partition) -> str:
    values = {name: partition.value(name) for name in partition}
    return ", ".join(
        f"{quoted(name)} = {'NULL' if text is None else sql_string(text)}" for name, text in values.items()
    )
