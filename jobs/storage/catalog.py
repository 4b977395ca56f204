"""A catalog table: its name, what the catalog says about it, and its rows."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.storage.delta_log import open_delta
from decant.jobs.storage.iceberg_log import open_iceberg
from decant.jobs.storage.partitions import NULL_VALUE, Partition
from decant.jobs.storage.schemas import column_types, leaf_types, named, quoted, retyped
from decant.jobs.storage.table_log import TableLog, has_only_comments, within
from decant.udfs.suggest import did_you_mean

PREFIX = "table:"
COMMITTING = ("delta", "iceberg")  # The providers that publish by a commit of their own.
_NAME_PART = r"`(?:[^`]|``)+`|[^.`]+"
_HIVE_FORMATS = {"ParquetHiveSerDe": "parquet", "OrcSerde": "orc", "AvroSerDe": "avro", "LazySimpleSerDe": "hive-text"}
# With any other option, a Spark table may not hold just what its files do.
_HARMLESS_OPTIONS = re.compile(
    r"compression|mergeschema|path|serialization\.format|partitionoverwritemode|maxrecordsperfile|ignore\w+files"
    r"|(parquet|orc)\.(compress|bloom|block|page|stripe).*"
)
# These leave Hive and Spark tables to Spark's own catalog.
_DELEGATING_CATALOGS = (
    "",
    "builtin",
    "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "org.apache.iceberg.spark.SparkSessionCatalog",
)
_DELTA_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")  # In a column's name.


@dataclass(frozen=True)
class Facts:
    provider: str  # Empty for a view.
    format: str  # The provider, or for a Hive table what it is stored as.
    location: str
    schema: T.StructType
    partition_columns: list[str]
    is_bucketed: bool
    options: dict[str, str]  # A Spark table's options, or a Hive table's SerDe properties.
    properties: dict[str, str]

    @property
    def is_plain_files(self) -> bool:
        """Whether the table is Parquet or ORC files that Spark reads just as it would without the table."""
        has_no_effect = self.provider == "hive" or all(_HARMLESS_OPTIONS.fullmatch(k.lower()) for k in self.options)
        return self.format in ("parquet", "orc") and has_no_effect and not any("positional" in k for k in self.options)

    @property
    def types(self) -> dict[str, str]:
        return column_types(self.schema)


class Table:
    def __init__(self, spark: SparkSession, label: str) -> None:
        name = label.removeprefix(PREFIX)
        if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", name):
            raise UsageError(f"A table is written table:db.name, not {label!r}.")
        parts = [p[1:-1].replace("``", "`") if p[0] == "`" else p.lower() for p in re.findall(_NAME_PART, name)]
        if len(parts) == 1:
            parts.insert(0, spark.catalog.currentDatabase())
        current = spark.catalog.currentCatalog()
        self.parts = parts[1:] if parts[0] == current and len(parts) > 2 else parts
        self._catalog_name = self.parts[0] if len(self.parts) > 2 else current
        self.spark = spark
        self.sql_name, self.sql_database = (".".join(map(quoted, names)) for names in (self.parts, self.parts[:-1]))
        self.name = ".".join(part if re.fullmatch(r"[a-z0-9_]+", part) else quoted(part) for part in self.parts)
        self.label = PREFIX + self.name

    @cached_property
    def is_present(self) -> bool:
        return self.entry is not None or self.spark.catalog.tableExists(self.sql_name)

    @cached_property
    def entry(self) -> Any:
        """Spark's CatalogTable, if the table is in the metastore. One call gives all that DESCRIBE and SHOW would."""
        if not self._is_in_metastore:
            return None
        catalog, identifier = self.in_session_catalog()
        try:
            return catalog.getTableMetadata(identifier)
        except AnalysisException:
            return None

    def log(self) -> TableLog | None:
        """A Delta or Iceberg table as it is now, if its format's classes are there and Decant understands it."""
        if self.entry is not None and _provider(self.entry) == "delta":
            return open_delta(self.spark, self.entry)
        return open_iceberg(self.spark, self.sql_name, self.parts[-1]) if "iceberg" in self._catalog_class else None

    def check_database(self) -> None:
        if not (self._is_in_metastore and self.in_session_catalog()[0].databaseExists(self.parts[0])):
            self.neighbours()

    def neighbours(self) -> list[str]:
        """The tables in the same database, which must exist."""
        rows = self.spark.sql(f"SHOW TABLES IN {self.sql_database}").collect()
        return [f"{self.name.rpartition('.')[0]}.{row.tableName}" for row in rows]

    def is_in_iceberg_catalog(self) -> bool:
        """Such a catalog makes Iceberg tables, whatever provider is asked for."""
        return self._catalog_class.endswith("iceberg.spark.SparkCatalog")

    def rows(self, **options: str) -> DataFrame:
        """The rows as they are now: Spark would otherwise use the files that it listed earlier."""
        self.spark.catalog.refreshTable(self.sql_name)
        return self.spark.read.options(**options).table(self.sql_name)

    def scope(self, given: Partition, *range_ends: Partition) -> Partition:
        """The `--partition` values as this table spells them. The ends of ranges are only checked."""
        for end in range_ends:
            self.scope(end)
        known, typed = self.facts.partition_columns, given.typed(self.facts.types)
        for name in given.columns:
            if name.lower() not in map(str.lower, known):
                raise UsageError(f"{self.label} is not partitioned by {name!r}.{did_you_mean(name, known)}")
            if typed[name] == NULL_VALUE != given[name]:
                kind = self.facts.types[name.lower()]
                raise UsageError(f"Column {name!r} of {self.label} is {kind}, which cannot hold {given[name]!r}.")
        return typed

    def within(self, partitions: Sequence[Partition]) -> Column:
        return within(self.facts.schema, partitions)

    def create(self, schema: T.StructType, provider: str, partition_columns: Sequence[str]) -> None:
        """Create the table, unless a run on another partition just did."""
        statement = f"CREATE TABLE IF NOT EXISTS {self.sql_name} ({_fields_in_sql(schema)}) USING {provider}"
        if partition_columns:
            statement += f" PARTITIONED BY ({', '.join(map(quoted, partition_columns))})"
        if provider == "delta" and any(_DELTA_NEEDS_MAPPING.search("".join(path)) for path in leaf_types(schema)):
            statement += " TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
        self.spark.sql(statement)
        self.is_present = True
        vars(self).pop("entry", None)

    def refuse_variable_names(self) -> None:
        """Where Spark itself reads or writes a table's Parquet, Hadoop expands `${...}` in the columns' names."""
        if self.facts.format == "parquet" and "${" in self.facts.schema.simpleString():
            raise UsageError(f"Spark cannot read or write a column of {self.label} with '${{' in its name. Rename it.")

    def in_session_catalog(self) -> tuple[Any, Any]:
        """The JVM's catalog of Hive and Spark tables, and this table's identifier in it."""
        state: Any = self.spark._jsparkSession.sessionState()
        return state.catalog(), state.sqlParser().parseTableIdentifier(".".join(map(quoted, self.parts[-2:])))

    @cached_property
    def facts(self) -> Facts:
        facts = self._from_entry() or self._from_log() or self._described()
        if facts.properties.get("transactional", "").lower() == "true":
            raise UsageError(f"{self.label} is a Hive ACID table, which Spark cannot read or write. Use a plain table.")
        return facts

    def _from_entry(self) -> Facts | None:
        """Only for plain Parquet and ORC. Another provider may find its columns elsewhere than in the metastore."""
        if (entry := self.entry) is None or (provider := _provider(entry)) not in ("hive", "parquet", "orc"):
            return None
        storage, properties = entry.storage(), _as_dict(entry.properties())
        serde = _optional(storage.serde()).rpartition(".")[2]
        file_format = _HIVE_FORMATS.get(serde) if provider == "hive" else provider
        schema = retyped(T.StructType.fromJson(json.loads(entry.schema().json())))
        is_special = properties.keys() & {"table_type", "storage_handler"} or storage.locationUri().isEmpty()
        if file_format not in ("parquet", "orc") or is_special or not schema:
            return None
        names = entry.partitionColumnNames()
        return Facts(
            provider=provider,
            format=file_format,
            location=getattr(self.spark._jvm, "org.apache.hadoop.fs.Path")(entry.location()).toString(),
            schema=schema,
            partition_columns=schema.names[len(schema) - names.size() :],
            is_bucketed=entry.bucketSpec().isDefined(),
            options=_as_dict(storage.properties()),
            properties=properties,
        )

    def _from_log(self) -> Facts | None:
        if not (log := self.log()):
            return None
        schema = log.schema if has_only_comments(log.schema) else self.rows().schema  # Spark hides Delta's own.
        return Facts(log.provider, log.provider, log.location, schema, log.partition_columns, False, {}, log.properties)

    def _described(self) -> Facts:
        schema, section, details, partition_columns = self.rows().schema, "", {}, []
        columns = {spelling: name for name in schema.names for spelling in (name, quoted(name))}
        for name, value, _ in self.spark.sql(f"DESCRIBE TABLE EXTENDED {self.sql_name}").collect():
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
        properties = {row.key: row.value for row in self.spark.sql(f"SHOW TBLPROPERTIES {self.sql_name}").collect()}
        return Facts(
            provider=provider,
            format=_HIVE_FORMATS.get(serde, serde) if provider == "hive" else provider or "view",
            location=details.get("Location", ""),
            schema=schema,
            partition_columns=partition_columns,
            is_bucketed="Num Buckets" in details,
            options=self._options() if "Storage Properties" in details else {},
            properties=properties,
        )

    def _options(self) -> dict[str, str]:
        """From the catalog itself: DESCRIBE prints them unescaped, and they hold commas and control characters."""
        catalog, identifier = self.in_session_catalog()
        return _as_dict(catalog.getTableMetadata(identifier).storage().properties())

    @cached_property
    def _catalog_class(self) -> str:
        return str(self.spark.conf.get(f"spark.sql.catalog.{self._catalog_name}", ""))

    @cached_property
    def _is_in_metastore(self) -> bool:
        return (
            (self._catalog_name, len(self.parts)) == ("spark_catalog", 2)
            and self._catalog_class in _DELEGATING_CATALOGS
            and not self.spark.conf.get(f"spark.sql.catalog.{self.parts[0]}", "")  # A catalog hides such a database.
        )


def by_partition(rows: DataFrame, columns: Sequence[str], *aggregates: Column) -> dict[Partition, Any]:
    """For each partition with rows: their number, then the aggregates."""
    keys = [named(name).cast("string") for name in columns]
    groups = rows.groupBy(*keys).agg(F.count("*"), *aggregates).collect()
    found = {Partition.of(dict(zip(columns, group, strict=False))): group[len(keys) :] for group in groups}
    return {partition: values for partition, values in found.items() if values[0]}


def sql_string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _provider(entry: Any) -> str:
    return _optional(entry.provider()).lower()


def _optional(text: Any) -> str:
    return str(text.get()) if text.isDefined() else ""


def _as_dict(scala_map: Any) -> dict[str, str]:
    pairs = scala_map.toList()
    return {pair._1(): pair._2() for pair in map(pairs.apply, range(pairs.size()))}


def _fields_in_sql(struct: T.StructType) -> str:
    comments = (f" COMMENT {sql_string(text)}" if (text := field.metadata.get("comment")) else "" for field in struct)
    return ", ".join(
        f"{quoted(field.name)} {_type_in_sql(field.dataType)}{comment}"
        for field, comment in zip(struct, comments, strict=True)
    )


def _type_in_sql(kind: T.DataType) -> str:
    """Spark's own `toDDL` does not escape a backslash in a comment."""
    if isinstance(kind, T.StructType):
        return f"struct<{_fields_in_sql(kind)}>"
    if isinstance(kind, T.MapType):
        return f"map<{_type_in_sql(kind.keyType)}, {_type_in_sql(kind.valueType)}>"
    return f"array<{_type_in_sql(kind.elementType)}>" if isinstance(kind, T.ArrayType) else kind.simpleString()
