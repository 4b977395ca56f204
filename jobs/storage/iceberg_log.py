"""An Iceberg table through Iceberg's own classes."""

import json
import re
from collections.abc import Sequence
from contextlib import closing
from functools import reduce
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import types as T

from decant.jobs.storage.field_ids import fields_in_file, fields_in_table
from decant.jobs.storage.footers import StoredTypes
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.store import Entry, Store
from decant.jobs.storage.table_log import JVM_FAILURES, RUN_PROPERTY, Change, NewFile, TableLog, data_files

_PLAIN_TYPE = re.compile(r"struct|list|map|boolean|int|long|float|double|decimal.*|date|timestamp(tz)?|string|binary")
_PLAIN_NAME = re.compile(r"[^\W\d]\w*")  # Iceberg's writer escapes any other in the file.
_HARMLESS_PROPERTY = re.compile(
    r"(?!write\.|encryption\.)[^=]*=.*|write\.format\.default=parquet"
    r"|write\.parquet\.compression-codec=(zstd|gzip|snappy|uncompressed)"
    r"|write\.((delete|update|merge|metadata|summary)\.|(distribution-mode|target-file-size-bytes)=).*",
    re.IGNORECASE | re.DOTALL,
)
# With these, Spark reads or commits elsewhere, or adds to a commit.
_SESSION_SETTING = re.compile(r"^spark\.(wap\.|sql\.iceberg\.(snapshot-property|compression))", re.MULTILINE)


class IcebergLog(TableLog):
    provider = "iceberg"

    def __init__(self, spark: SparkSession, sql_name: str) -> None:
        super().__init__(spark)
        self._table = self._iceberg("spark.Spark3Util").loadIcebergTable(spark._jsparkSession, sql_name)
        current = self._table.operations().refresh()
        self._metadata = metadata = json.loads(self._iceberg("TableMetadataParser").toJson(current))
        schema = next(one for one in metadata["schemas"] if one["schema-id"] == metadata["current-schema-id"])
        self._spec = next(one for one in metadata["partition-specs"] if one["spec-id"] == metadata["default-spec-id"])
        self.fields = fields_in_table(schema)
        names = {field["id"]: field["name"] for field in schema["fields"]}
        self.partition_columns = [
            names[one["source-id"]]
            for one in self._spec["fields"]
            if one["transform"] == "identity" and one["source-id"] in names
        ]
        self.has_hidden_partitions = len(self.partition_columns) < len(self._spec["fields"])
        self.version = metadata.get("refs", {}).get("main", {}).get("snapshot-id")
        self.location, self.properties = metadata["location"].rstrip("/"), metadata.get("properties", {})
        self.data_folder = f"{self.location}/data"
        in_spark = self._iceberg("spark.SparkSchemaUtil").convert(current.schema())
        self.schema = T.StructType.fromJson(json.loads(in_spark.json()))
        self.definition = json.dumps([metadata.get("table-uuid"), self.location, schema, self._spec])

    def is_understood(self, name: str) -> bool:
        return (
            self._metadata["format-version"] <= 3
            and self._table.name().lower().endswith(f".{name.lower()}")  # Not one of its branches or tags.
            and self._table.io().getClass().getSimpleName() == "HadoopFileIO"  # Another has credentials of its own.
            and all(_PLAIN_TYPE.fullmatch(one.kind) and not one.has_default for one in self.fields.values())
            and not _SESSION_SETTING.search(self._spark._jsparkSession.conf().getAll().keys().mkString("\n"))
        )

    @property
    def takes_files(self) -> bool:
        return (
            self._metadata["format-version"] <= 2
            and not self._metadata.get("default-sort-order-id")
            and all(_HARMLESS_PROPERTY.fullmatch(f"{key}={value}") for key, value in self.properties.items())
            and all(_PLAIN_NAME.fullmatch(path[-1]) for path in self.fields)
            and self.has_plain_partitions
            and not self.has_hidden_partitions
        )

    def history(self, store: Store) -> list[Change]:
        snapshots = {one["snapshot-id"]: one for one in self._metadata.get("snapshots", [])}
        changes: list[Change] = []
        snapshot = snapshots.get(self.version)
        while snapshot:
            summary = snapshot.get("summary", {})
            operation = summary.get("operation", "")
            changes.append((snapshot["snapshot-id"], summary.get(RUN_PROPERTY), operation, operation == "append"))
            snapshot = snapshots.get(snapshot.get("parent-snapshot-id"))
        return changes

    def files(self, store: Store, partitions: Sequence[Partition]) -> list[DataFile] | None:
        if self.version is None:
            return []
        found, to_json = [], self._iceberg("ScanTaskParser").toJson
        with closing(
            self._table.newScan().useSnapshot(self.version).filter(self._filter(partitions)).planFiles()
        ) as scan:
            tasks = scan.iterator()
            while tasks.hasNext():
                task = json.loads(to_json(tasks.next()))
                file = task["data-file"]
                is_plain = file["file-format"].lower() == "parquet" and not file.get("key-metadata")
                if not is_plain or task.get("delete-files") or file["spec-id"] != self._spec["spec-id"]:
                    return None
                if file["record-count"]:
                    found.append((file["file-path"], file["file-size-in-bytes"], 0, self._partition_of(file)))
        return data_files(store, found)

    def means_what_it_holds(self, types: StoredTypes) -> bool:
        """Iceberg matches columns by id. A whole column may have been added or dropped, but not renamed or reused."""
        stored = {path: field.id for path, field in fields_in_file(types.plain_schema).items()}
        declared = {path: field.id for path, field in self.fields.items()}
        names, ids = {path[0].lower() for path in declared}, set(declared.values())
        kept = {path[0] for path, number in stored.items() if path[0].lower() in names or number in ids}
        ours, theirs = ({path: one[path] for path in one if path[0] in kept} for one in (stored, declared))
        return ours == theirs and None not in stored.values()

    def swap(
        self, files: Sequence[tuple[NewFile, Entry]], partitions: Sequence[Partition], seen: int | None, run_id: str
    ) -> None:
        """The calls that Spark's own serializable overwrite makes."""
        table, selected = self._table, self._filter(partitions)
        spec, io, modes = table.spec(), table.io(), self._iceberg("MetricsConfig").forTable(table)
        builder, metrics_of = self._iceberg("DataFiles").builder, self._iceberg("parquet.ParquetUtil").fileMetrics
        overwrite = table.newOverwrite().overwriteByRowFilter(selected)
        for file, entry in files:
            new = builder(spec).withPath(file.path).withFormat("parquet").withFileSizeInBytes(entry.size)
            if self.partition_columns:
                new = new.withPartitionValues([Partition(file.partition)[name] for name in self.partition_columns])
            overwrite.addFile(new.withMetrics(metrics_of(io.newInputFile(file.path), modes)).build())
        if seen is not None:
            overwrite.validateFromSnapshot(seen)
        overwrite.validateNoConflictingDeletes().validateNoConflictingData()
        overwrite.set(RUN_PROPERTY, run_id)
        overwrite.commit()

    def _filter(self, partitions: Sequence[Partition]) -> Any:
        build = self._iceberg("expressions.Expressions")
        if len(partitions) > 1:
            return getattr(build, "or")(self._filter(partitions[::2]), self._filter(partitions[1::2]))

        def test(name: str) -> Any:
            if (value := partitions[0].value(name)) is None:
                return build.isNull(name)
            return build.equal(name, int(value) if self.fields[(name,)].kind in ("int", "long") else value)

        tests = [test(name) for name in self.partition_columns if name in partitions[0]]
        return reduce(getattr(build, "and"), tests) if tests else build.alwaysTrue()

    def _partition_of(self, file: dict[str, Any]) -> Partition:
        values, fields = file.get("partition", []), self._spec["fields"]
        if isinstance(values, dict):  # Older releases list them by id.
            values = [values.get(str(one["field-id"])) for one in fields]
        columns = {field.id: path[0] for path, field in self.fields.items() if len(path) == 1}
        return Partition.of(
            {
                columns[one["source-id"]]: None if value is None else str(value)
                for one, value in zip(fields, values, strict=True)
                if one["transform"] == "identity" and one["source-id"] in columns
            }
        )

    def _iceberg(self, name: str) -> Any:
        return self._java(f"org.apache.iceberg.{name}")


def open_iceberg(spark: SparkSession, sql_name: str, name: str) -> IcebergLog | None:
    """`name` is the last part of `sql_name`."""
    try:
        log = IcebergLog(spark, sql_name)
        return log if log.is_understood(name) else None
    except JVM_FAILURES:
        return None
