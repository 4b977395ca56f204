"""What the catalog knows about a table, and how each kind of table is overwritten."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.partitions import NULL_VALUE, Scope, contains, folder_for, values_of
from decant.jobs.rows.expressions import named, quoted
from decant.jobs.session import session_settings
from decant.jobs.store import Store
from decant.udfs.suggest import did_you_mean

PREFIX = "table:"
TRANSACTIONAL = ("delta", "iceberg")
_DELTA_CHECK = "delta.constraints."
_DELTA_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")  # In a column's name.
_NAME_PART = r"`(?:[^`]|``)+`|[^.`]+"
_HIVE_FORMATS = {"ParquetHiveSerDe": "parquet", "OrcSerde": "orc", "AvroSerDe": "avro", "LazySimpleSerDe": "hive-text"}
_HARMLESS_OPTIONS = {"compression", "mergeschema", "parquet.compression", "path", "serialization.format"}
_OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"
# Dynamic mode stages each job apart, so runs on different partitions of one table can go side by side.
_DYNAMIC_OVERWRITE = {_OVERWRITE_MODE: "dynamic", "hive.exec.dynamic.partition.mode": "nonstrict"}


@dataclass(frozen=True)
class Facts:
    provider: str  # Empty for a view.
    format: str  # The provider, or for a Hive table what it is stored as.
    location: str
    partition_columns: list[str]
    options: dict[str, str]  # A Spark table's reader options, or a Hive table's SerDe properties.
    properties: dict[str, str]

    @property
    def is_plain_parquet(self) -> bool:
        """Whether Spark reads the table's files just as it would without the table."""
        return self.format == "parquet" and {name.lower() for name in self.options} <= _HARMLESS_OPTIONS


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
            if self._facts.properties.get("transactional", "").lower() == "true":
                raise UsageError(f"{self.label} is a Hive ACID table, which Spark neither reads nor writes correctly.")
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
        jvm: Any = self._spark._jvm
        catalog, identifier = self._in_session_catalog()
        wanted = jvm.scala.Option.apply(jvm.PythonUtils.toScalaMap(dict(scope)) if scope else None)
        partitions, locations = catalog.listPartitions(identifier, wanted).iterator(), {}
        while partitions.hasNext():
            partition = partitions.next()
            values = {name: partition.spec().apply(name) for name in self.facts().partition_columns}
            locations[folder_for(values)] = jvm.org.apache.hadoop.fs.Path(partition.location()).toString()
        return locations

    def create(self, rows: DataFrame, provider: str, partition_columns: Sequence[str]) -> None:
        """Create the table, empty, unless a run on another partition just did."""
        writer = rows.limit(0).write.format(provider).partitionBy(*partition_columns).mode("ignore")
        if provider == "delta" and any(map(_DELTA_NEEDS_MAPPING.search, _field_names(rows.schema))):
            writer = writer.option("delta.columnMapping.mode", "name")
        writer.saveAsTable(self.sql_name)

    def check_accepts(self, rows: DataFrame) -> None:
        """Find now a constraint that would stop the publish half way."""
        if self.facts().provider not in TRANSACTIONAL:
            return
        schema, properties = self.rows().schema, self.facts().properties
        rules = {f"{field.name} NOT NULL": named(field.name).isNotNull() for field in schema if not field.nullable}
        # The table's own SQL. Unlike standard SQL, Delta takes a null result for a failure.
        rules |= {f"CHECK ({sql})": F.expr(sql) for key, sql in properties.items() if key.startswith(_DELTA_CHECK)}
        for rule, holds in rules.items():
            if not conformed(rows, schema).where(~holds.eqNullSafe(True)).isEmpty():
                raise UsageError(f"Some rows break the constraint {rule} of {self.label}. Nothing was published.")

    def overwrite(self, rows: DataFrame, scopes: Sequence[Scope], store: Store) -> None:
        """Make `rows` all that the table holds in the scopes."""
        rows = conformed(rows, self.rows().schema)
        if self.facts().provider in TRANSACTIONAL:
            # On a cluster set to dynamic mode, Delta would keep the partitions that now have no rows.
            with session_settings(self._spark, {_OVERWRITE_MODE: "static"}, force=True):
                rows.writeTo(self.sql_name).overwrite(self.within(scopes))
            return
        with session_settings(self._spark, _DYNAMIC_OVERWRITE, force=True):
            rows.write.insertInto(self.sql_name, overwrite=True)
        # A dynamic overwrite leaves the partitions for which it had no rows.
        filled = rows_by_folder(rows, self.facts().partition_columns)
        for folder, location in self.partition_locations(scopes[0] if len(scopes) == 1 else {}).items():
            if folder not in filled and any(contains(scope, values_of(folder)) for scope in scopes):
                self._drop_partition(values_of(folder))
                # An external table keeps a dropped partition's files, and MSCK REPAIR would bring them back.
                if store.qualified(location).startswith(f"{store.qualified(self.facts().location)}/"):
                    store.delete(location, recursive=True)

    def _drop_partition(self, values: Scope) -> None:
        specification = ", ".join(f"{quoted(name)} = {_sql_string(value)}" for name, value in values.items())
        self._spark.sql(f"ALTER TABLE {self.sql_name} DROP IF EXISTS PARTITION ({specification})")

    def _in_session_catalog(self) -> tuple[Any, Any]:
        """The JVM's catalog of Hive and Spark tables, and this table's identifier in it."""
        state: Any = self._spark._jsparkSession.sessionState()
        return state.catalog(), state.sqlParser().parseTableIdentifier(".".join(map(quoted, self._parts[-2:])))

    def _describe(self) -> Facts:
        section, details, partition_columns = "", {}, []
        columns = {spelling: name for name in self.rows().columns for spelling in (name, quoted(name))}
        for name, value, _ in self._spark.sql(f"DESCRIBE TABLE EXTENDED {self.sql_name}").collect():
            if name.startswith("# ") and name != "# col_name":
                section = name
            elif section == "# Partition Information" and name in columns:
                partition_columns.append(columns[name])
            elif section == "# Partitioning" and value in columns:  # Beside Iceberg's transforms, such as days(ts).
                partition_columns.append(columns[value])
            elif section == "# Detailed Table Information":
                details[name] = value
        provider = details.get("Provider", "").lower()
        serde = details.get("Serde Library", "").rpartition(".")[2]
        properties = self._spark.sql(f"SHOW TBLPROPERTIES {self.sql_name}").collect()
        return Facts(
            provider=provider,
            format=_HIVE_FORMATS.get(serde, serde) if provider == "hive" else provider or "view",
            location=details.get("Location", ""),
            partition_columns=partition_columns,
            options=self._options() if "Storage Properties" in details else {},
            properties={row.key: row.value for row in properties},
        )

    def _options(self) -> dict[str, str]:
        """From the catalog itself: DESCRIBE prints them unescaped, and they hold commas and control characters."""
        catalog, identifier = self._in_session_catalog()
        pairs = catalog.getTableMetadata(identifier).storage().properties().toList()
        return {pair._1(): pair._2() for pair in map(pairs.apply, range(pairs.size()))}


def conformed(rows: DataFrame, schema: T.StructType) -> DataFrame:
    """The schema's columns. A needless cast is left out, since Spark refuses one that only forbids nested nulls."""
    present = {field.name.lower(): field.dataType.simpleString() for field in rows.schema}

    def column(field: T.StructField) -> Column:
        is_same = present.get(field.name.lower()) == field.dataType.simpleString()
        return named(field.name) if is_same else named(field.name).cast(field.dataType)

    return rows.select(*(column(field).alias(field.name) for field in schema))


def rows_by_folder(rows: DataFrame, partition_columns: Sequence[str]) -> dict[str, int]:
    groups = rows.groupBy(*(named(name).cast("string") for name in partition_columns)).count().collect()
    return {folder_for(dict(zip(partition_columns, group, strict=False))): group[-1] for group in groups if group[-1]}


def _field_names(kind: T.DataType) -> list[str]:
    if isinstance(kind, T.StructType):
        return [name for field in kind for name in (field.name, *_field_names(field.dataType))]
    if isinstance(kind, T.MapType):
        return _field_names(kind.keyType) + _field_names(kind.valueType)
    return _field_names(kind.elementType) if isinstance(kind, T.ArrayType) else []


def _sql_string(value: str) -> str:
    return "NULL" if value == NULL_VALUE else "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
