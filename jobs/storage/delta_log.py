"""A Delta table through Delta's own classes."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import only, retyped
from decant.jobs.storage.store import Entry, Store
from decant.jobs.storage.table_log import (
    JVM_FAILURES,
    RUN_PROPERTY,
    Change,
    NewFile,
    TableLog,
    data_files,
    has_only_comments,
    within,
)

_PACKAGE = "org.apache.spark.sql.delta"
_OF_THE_LOG = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
# The mode of column mapping, each file's deletion vector and each field's invariant are looked at where they are set.
_READER_FEATURES = {*_OF_THE_LOG, "columnMapping", "deletionVectors"}
_WRITER_FEATURES = {*_OF_THE_LOG, "appendOnly", "invariants"}
_HARMLESS_PROPERTY = re.compile(
    r"(?!delta\.|parquet\.|compression$).*|delta\.(min(Reader|Writer)Version|feature\..*|checkpoint(Interval|Policy)"
    r"|(log|deletedFile|checkpoint|setTransaction)RetentionDuration|enableExpiredLogCleanup)",
    re.IGNORECASE,
)
_VALUES = "_decant_values"
_FEW_COMMITS = 64  # Up to here, starting a job takes longer than reading them on the driver.


class DeltaLog(TableLog):
    provider = "delta"

    def __init__(self, spark: SparkSession, entry: Any) -> None:
        """`entry` is Spark's CatalogTable."""
        super().__init__(spark)
        self._option = self._java("scala.Option")
        self._entry, self._log = (
            self._option.apply(entry),
            self._delta("DeltaLog").forTable(spark._jsparkSession, entry),
        )
        self._snapshot = self._log.update(False, self._option.empty(), self._entry)
        actions = self._snapshot.metadata().json(), self._snapshot.protocol().json()
        self._metadata, self._protocol = json.loads(actions[0])["metaData"], json.loads(actions[1])["protocol"]
        self.version, self.definition = self._snapshot.version(), "\n".join(actions)
        self.location = self.data_folder = self._log.dataPath().toString()
        self.properties = self._metadata["configuration"]
        self.schema = T.StructType.fromJson(json.loads(self._metadata.get("schemaString") or '{"fields": []}'))
        self.partition_columns = self._metadata["partitionColumns"]

    @property
    def is_understood(self) -> bool:
        return (
            set(self.partition_columns) <= set(self.schema.names)
            and bool(self.schema)  # A table whose log is gone has no columns.
            and self._protocol["minReaderVersion"] <= 3
            and set(self._protocol.get("readerFeatures", [])) <= _READER_FEATURES
            and self.properties.get("delta.columnMapping.mode", "none") == "none"
        )

    @property
    def takes_files(self) -> bool:
        return (
            self._protocol["minWriterVersion"] in (1, 2, 7)
            and set(self._protocol.get("writerFeatures", [])) <= _WRITER_FEATURES
            and all(map(_HARMLESS_PROPERTY.fullmatch, self.properties))
            and self.has_plain_partitions
            and has_only_comments(self.schema)
            and all(retyped(field.dataType) == field.dataType for field in self.schema)  # No nested NOT NULL.
        )

    def history(self, store: Store) -> list[Change] | None:
        versions = range(self.version or 0, -1, -1)
        if len(versions) > _FEW_COMMITS:
            return None
        listed = {entry.name: entry for entry in store.entries(f"{store.qualified(self.location)}/_delta_log")}
        return [_change(store, version, listed[f"{version:020}.json"]) for version in versions]

    def files(self, store: Store, partitions: Sequence[Partition]) -> list[DataFile] | None:
        found = []
        for added, partition in self._added(partitions):
            rows = json.loads(added.get("stats") or "{}").get("numRecords")
            if rows is None or added.get("deletionVector") or "" in added["partitionValues"].values():
                return None
            is_absolute = re.match(r"/|\w[\w+.-]*:/", added["path"])  # In a shallow clone.
            path = unquote(added["path"]) if is_absolute else f"{self.location}/{unquote(added['path'])}"
            found += [(path, added["size"], added["modificationTime"], partition)] * bool(rows)
        return data_files(store, found)

    def swap(
        self, files: Sequence[tuple[NewFile, Entry]], partitions: Sequence[Partition], seen: int | None, run_id: str
    ) -> None:
        to_scala, parse = self._java("PythonUtils").toSeq, self._delta("actions.Action").fromJson
        old = [parse(json.dumps({"add": added})) for added, _ in self._added(partitions)]
        new = [parse(json.dumps({"add": self._addition(*file)})) for file in files]
        transaction = self._log.startTransaction(self._entry, self._option.apply(self._snapshot))
        transaction.trackFilesRead(to_scala(old))
        if self.partition_columns:
            selected = self._selected(self._spark.sql(f"SELECT map('', '') AS {_VALUES}"), partitions)
            condition = selected._jdf.queryExecution().analyzed().condition()
            transaction.trackReadPredicates(to_scala([condition]), True, True)
        else:
            transaction.readWholeTable()
        transaction.commit(to_scala([*new, *(added.remove() for added in old)]), self._operation(run_id))

    def _added(self, partitions: Sequence[Partition]) -> list[tuple[dict[str, Any], Partition]]:
        if (actions := self._listed_in_checksum) is None:
            listed = DataFrame(self._snapshot.allFiles().toDF(), self._spark)
            listed = listed.selectExpr("to_json(struct(*)) AS _decant_action", f"partitionValues AS {_VALUES}")
            actions = [json.loads(row[0]) for row in self._selected(listed, partitions).collect()]
        layouts, wanted, types = {tuple(partition) for partition in partitions}, set(partitions), self.types
        keyed = [
            (
                one,
                Partition.of({name: one["partitionValues"].get(name) or None for name in self.partition_columns}).typed(
                    types
                ),
            )
            for one in actions
        ]
        return [(one, key) for one, key in keyed if any(key.only(names) in wanted for names in layouts)]

    @cached_property
    def _listed_in_checksum(self) -> list[dict[str, Any]] | None:
        """Delta notes the files of a small table beside each commit, which saves it a job to replay the log."""
        if (checksum := self._snapshot.checksumOpt()).isEmpty():
            return None
        noted = json.loads(self._delta("util.JsonUtils").mapper().writeValueAsString(checksum.get()))
        actions: list[dict[str, Any]] = noted.get("allFiles") or []
        return actions if len(actions) == noted.get("numFiles") else None

    def _selected(self, frame: DataFrame, partitions: Sequence[Partition]) -> DataFrame:
        """The rows whose map of partition values lies in these partitions. An empty value is null."""
        values = F.col(_VALUES)
        columns = [
            F.when(values[field.name] != "", values[field.name]).cast(field.dataType).alias(field.name)
            for field in only(self.schema, self.partition_columns)
        ]
        return frame.select("*", *columns).where(within(self.schema, partitions))

    def _addition(self, file: NewFile, entry: Entry) -> dict[str, Any]:
        partition = Partition(file.partition)
        return {
            "path": quote("/".join(file.path.split("/")[-1 - len(self.partition_columns) :]), safe="/="),
            "partitionValues": {name: partition.value(name) for name in self.partition_columns},
            "size": entry.size,
            "modificationTime": entry.modified,
            "dataChange": True,
            "stats": file.statistics,
        }

    def _operation(self, run_id: str) -> Any:
        """Each release adds optional arguments after the note."""
        write, nothing = self._delta("DeltaOperations$Write"), self._option.empty()
        mode, note = self._java("org.apache.spark.sql.SaveMode").Overwrite, f"{RUN_PROPERTY}={run_id}"
        others = write._java_lang_class.getConstructors()[0].getParameterCount() - 4
        operation = write(mode, nothing, nothing, self._option.apply(note), *[nothing] * others)
        if not operation.userMetadata().contains(note):
            raise TypeError("This Delta takes a commit's note in another argument.")
        return operation

    def _delta(self, name: str) -> Any:
        return self._java(f"{_PACKAGE}.{name}")


def open_delta(spark: SparkSession, entry: Any) -> DeltaLog | None:
    try:
        log = DeltaLog(spark, entry)
    except JVM_FAILURES:
        return None
    return log if log.is_understood else None


def _change(store: Store, version: int, commit: Entry) -> Change:
    with store.open(commit) as lines:
        about: dict[str, Any] = next(
            filter(None, (json.loads(line).get("commitInfo") for line in lines if line.strip())), {}
        )
    return version, about.get("userMetadata"), about.get("operation") or "", about.get("isBlindAppend")
