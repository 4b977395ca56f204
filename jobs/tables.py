"""What the catalog knows about a table, and how each kind of table is overwritten."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from jobs.errors import UsageError
from jobs.partitions import NULL_VALUE, Scope, contains, folder_for, values_of
from jobs.rows.expressions import named, quoted
from jobs.session import session_settings
from jobs.store import Store
from udfs.suggest import did_you_mean

PREFIX = "table:"
TRANSACTIONAL = ("delta", "iceberg")
_NAME_PART = r"`(?:[^`]|``)+`|[^.`]+"
_HIVE_FORMATS = {"ParquetHiveSerDe": "parquet", "OrcSerde": "orc", "AvroSerDe": "avro", "LazySimpleSerDe": "hive-text"}
# Dynamic mode stages each job apart, so runs on different partitions of one table can go side by side.
_DYNAMIC_OVERWRITE = {
    "spark.sql.sources.partitionOverwriteMode": "dynamic",
    "hive.exec.dynamic.partition.mode": "nonstrict",
}


@dataclass(frozen=True)
class Facts:
    provider: str  # Empty for a view.
    format: str  # The provider, or for a Hive table what it is stored as.
    location: str
    partition_columns: list[str]
    storage: str  # A Hive table's SerDe properties, as Spark prints them.

    @property
    def is_plain_parquet(self) -> bool:
        return self.format == "parquet"


class Table:
    def __init__(self, spark: SparkSession, label: str) -> None:
        name = label.removeprefix(PREFIX)
        if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", name):
            raise UsageError(f"A table is written table:db.name, not {label!r}.")
        parts = [p[1:-1].replace("``", "`") if p[0] == "`" else p.lower() for p in re.findall(_NAME_PART, name)]
        if len(parts) == 1:
            parts.insert(0, spark.catalog.currentDatabase())
        self._parts = parts[1:] if parts[0] == spark.catalog.currentCatalog() and len(parts) > 2 else parts
        self._spark = spark
        self._facts: Facts | None = None
        self.sql_name = ".".join(map(quoted, self._parts))
        self.name = ".".join(part if re.fullmatch(r"[a-z0-9_]+", part) else quoted(part) for part in self._parts)
        self.label = PREFIX + self.name

    def exists(self) -> bool:
        return self._spark.catalog.tableExists(self.sql_name)

    def neighbours(self) -> list[str]:
        """The tables in the same database, which must exist."""
        rows = self._spark.sql(f"SHOW TABLES IN {'.'.join(map(quoted, self._parts[:-1]))}").collect()
        return [f"{self.name.rpartition('.')[0]}.{row.tableName}" for row in rows]

    def rows(self) -> DataFrame:
        return self._spark.table(self.sql_name)

    def facts(self) -> Facts:
        if self._facts is None:
            self._facts = self._describe()
        return self._facts

    def check_scope(self, scope: Scope) -> None:
        known = self.facts().partition_columns
        for name in scope.keys() - known:
            raise UsageError(f"{self.label} is not partitioned by {name!r}.{did_you_mean(name, known)}")

    def within(self, scopes: Sequence[Scope]) -> Column:
        """The rows in any of the scopes. The typed comparison lets the catalog prune."""
        if len(scopes) > 1:  # Halving keeps the expression shallow.
            return self.within(scopes[::2]) | self.within(scopes[1::2])
        condition, schema = F.lit(True), self.rows().schema
        for name, value in scopes[0].items():
            typed = F.lit(value).cast(schema[name].dataType)
            if value != NULL_VALUE and (stored := self.stored_spelling(name, [value])[0]) != value:
                raise UsageError(f"{self.label} spells the partition {name}={value} as {name}={stored}.")
            condition &= named(name).isNull() if value == NULL_VALUE else named(name) == typed
        return condition

    def stored_spelling(self, column: str, values: Sequence[str]) -> list[str | None]:
        """How a partition column would spell each value: an integer one turns 01 into 1."""
        kind = self.rows().schema[column].dataType
        if isinstance(kind, T.StringType):
            return list(values)
        frame = self._spark.range(1).select(F.explode(F.array(*map(F.lit, values))).alias("value"))
        return [row[0] for row in frame.selectExpr(f"string(try_cast(value AS {kind.simpleString()}))").collect()]

    def partition_locations(self, scope: Scope) -> dict[str, str]:
        """Where a Hive or Spark table keeps each partition in scope."""
        if not self.facts().partition_columns:
            return {}
        state: Any = self._spark._jsparkSession.sessionState()
        jvm: Any = self._spark._jvm
        identifier = state.sqlParser().parseTableIdentifier(".".join(map(quoted, self._parts[-2:])))
        wanted = jvm.scala.Option.apply(jvm.PythonUtils.toScalaMap(dict(scope)) if scope else None)
        partitions, locations = state.catalog().listPartitions(identifier, wanted).iterator(), {}
        while partitions.hasNext():
            partition = partitions.next()
            values = {name: partition.spec().apply(name) for name in self.facts().partition_columns}
            locations[folder_for(values)] = jvm.org.apache.hadoop.fs.Path(partition.location()).toString()
        return locations

    def create(self, rows: DataFrame, provider: str, partition_columns: Sequence[str]) -> None:
        """Create the table, empty, unless a run on another partition just did."""
        rows.limit(0).write.format(provider).partitionBy(*partition_columns).mode("ignore").saveAsTable(self.sql_name)

    def overwrite(self, rows: DataFrame, scopes: Sequence[Scope], store: Store) -> None:
        """Make `rows` all that the table holds in the scopes."""
        rows = rows.select(*(named(field.name).cast(field.dataType).alias(field.name) for field in self.rows().schema))
        if self.facts().provider in TRANSACTIONAL:
            rows.writeTo(self.sql_name).overwrite(self.within(scopes))
            return
        with session_settings(self._spark, _DYNAMIC_OVERWRITE, force=True):
            rows.write.insertInto(self.sql_name, overwrite=True)
        # A dynamic overwrite leaves the partitions for which it had no rows.
        filled = rows_by_folder(rows, self.facts().partition_columns)
        for folder, location in self.partition_locations(scopes[0] if len(scopes) == 1 else {}).items():
            if folder not in filled and any(contains(scope, values_of(folder)) for scope in scopes):
                self._drop_partition(values_of(folder))
                store.delete(location, recursive=True)

    def _drop_partition(self, values: Scope) -> None:
        specification = ", ".join(f"{quoted(name)} = {_sql_string(value)}" for name, value in values.items())
        self._spark.sql(f"ALTER TABLE {self.sql_name} DROP IF EXISTS PARTITION ({specification})")

    def _describe(self) -> Facts:
        section, details, partition_columns = "", {}, []
        for name, value, _ in self._spark.sql(f"DESCRIBE TABLE EXTENDED {self.sql_name}").collect():
            if name.startswith("# ") and name != "# col_name":
                section = name
            elif section == "# Partition Information" and name not in ("", "# col_name"):
                partition_columns.append(name if name in self.rows().columns else name.strip("`"))
            elif section == "# Detailed Table Information":
                details[name] = value
        provider = details.get("Provider", "").lower()
        serde = details.get("Serde Library", "").rpartition(".")[2]
        return Facts(
            provider=provider,
            format=_HIVE_FORMATS.get(serde, serde) if provider == "hive" else provider or "view",
            location=details.get("Location", ""),
            partition_columns=partition_columns,
            storage=details.get("Storage Properties", ""),
        )


def rows_by_folder(rows: DataFrame, partition_columns: Sequence[str]) -> dict[str, int]:
    groups = rows.groupBy(*(named(name).cast("string") for name in partition_columns)).count().collect()
    return {folder_for(dict(zip(partition_columns, group, strict=False))): group[-1] for group in groups if group[-1]}


def _sql_string(value: str) -> str:
    return "NULL" if value == NULL_VALUE else "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
