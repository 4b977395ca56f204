"""What a table would drop, convert or corrupt: schemas and partitions are refused, and single values quarantined."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.publishing.destination import Existing
from decant.jobs.publishing.records import RunRecord, Side
from decant.jobs.rows.policy import Policy
from decant.jobs.rows.targets import Limit, Target, Treatment, with_other_leaves
from decant.jobs.sources.source import Part, Source
from decant.jobs.sources.table import frame_part
from decant.jobs.storage.catalog import COMMITTING, Facts, Table
from decant.jobs.storage.listing import refuse_table_folder
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import DECLARED_TYPE, conformed, leaf_types, retyped, without
from decant.jobs.storage.store import Store

# Formats that store any value as it is. A Hive text table can be the output too, within its limits.
_FAITHFUL_FORMATS = ("parquet", "orc", "avro", *COMMITTING)
_SKIPPED_LINES = ("skip.header.line.count", "skip.footer.line.count")
_NESTED_DELIMITERS = ("collection.delim", "colelction.delim", "mapkey.delim")  # Hive 2 has the misspelt one.


def check_storage(store: Store, table: Table) -> None:
    name, facts = table.label, table.facts
    if facts.format not in (*_FAITHFUL_FORMATS, "hive-text"):
        raise UsageError(f"{name} is stored as {facts.format}, which cannot hold every value faithfully. Use Parquet.")
    if facts.provider not in COMMITTING:
        refuse_table_folder(store, store.qualified(facts.location))
    if (facts.provider, facts.format) == ("hive", "avro") and re.search(
        r"[:<,]timestamp\b", facts.schema.simpleString()
    ):
        raise UsageError(f"{name} is stored as Hive's Avro, which cuts timestamps to milliseconds. Use Parquet.")
    if facts.format == "hive-text":
        settings = _text_settings(facts)
        if (encoding := settings.get("serialization.encoding", "UTF-8")).upper() not in ("UTF-8", "UTF8"):
            raise UsageError(f"{name} stores its text as {encoding}, which turns other characters into '?'. Use UTF-8.")
        for key in (key for key in _SKIPPED_LINES if settings.get(key, "0") != "0"):
            raise UsageError(f"{name} sets {key}, so Hive would skip rows in every file that Spark writes. Unset it.")


def partition_columns_for(table: Table | None, source: Source, targets: Sequence[Target]) -> list[str]:
    """An existing table's own, as the input spells them, and otherwise the input's."""
    if not table or not table.is_present:
        return source.partition_columns
    spellings = {name.lower(): name for name in source.schema.names}
    names = [spellings.get(name.lower(), name) for name in table.facts.partition_columns]
    for target in (target for target in targets if target.column in names):
        if target.treatment is Treatment.TRANSCODE:
            raise UsageError(
                f"{table.label} is partitioned by {target.column!r}, which is text in the log and may hold any bytes. "
                "Make it a number or a date, in the table and with --schema."
            )
        raise UsageError(
            f"{table.label} is partitioned by {target.column!r}, so it cannot be decoded. Leave it out of --columns."
        )
    return names


def check_fits(table: Table, record: RunRecord, source: Source) -> None:
    for name in source.shadowed:
        raise UsageError(
            f"{name!r} is both a column and a partition folder of {source.name}, and a table can hold only one of "
            "them. Write to folders, or rename one."
        )
    check_partitions(table, source.partitions if not source.is_table else [])
    if not table.is_present:
        return
    facts, columns, role = table.facts, record.decoding.partition_columns, record.role.value
    if (facts.format, record.role) == ("hive-text", Side.QUARANTINE):
        raise UsageError(f"{table.label} is stored as text, which cannot hold the quarantine faithfully. Use Parquet.")
    if [name.lower() for name in facts.partition_columns] != [name.lower() for name in columns]:
        raise UsageError(f"{table.label} must be partitioned by {columns}, like the output. Drop it, or name another.")
    theirs, declared = {name: kind.lower() for name, kind in facts.types.items()}, leaf_types(facts.schema)
    # A column that has only nulls fits any type.
    schema = retyped(record.schema, lambda path, kind: declared.get(path, kind) if kind == T.NullType() else kind)
    ours = {field.name.lower(): field.dataType.simpleString().lower() for field in schema}
    for name in sorted(theirs.keys() | ours.keys()):
        is_from_folder = ours.get(name) == "string" and name in map(str.lower, source.partition_columns)
        if theirs.get(name) != ours.get(name) and not (is_from_folder and name in theirs and not source.is_table):
            found, needed = theirs.get(name, "missing"), ours.get(name, "none")
            raise UsageError(
                f"Column {name!r} of {table.label} is {found}, and the {role} has {needed}. Alter the table."
            )


def check_partitions(table: Table, partitions: Iterable[Partition]) -> None:
    fields = {field.name.lower(): field for field in table.facts.schema} if table.is_present else {}
    types = {name: field.dataType.simpleString() for name, field in fields.items()}
    holds_empty_text = table.facts.provider == "iceberg" if table.is_present else table.is_in_iceberg_catalog()
    for partition in partitions:
        typed = partition.typed(types)
        for name in partition:
            value, stored = partition.value(name), typed.value(name)
            if name in fields and (longest := _declared_length(fields[name])):
                stored = stored and stored[:longest]
            if value != stored or (value == "" and not holds_empty_text):
                raise UsageError(
                    f"{table.label} would turn the partition {name}={value} into {stored or 'null'}. "
                    "Write to a folder, or to a table whose column can hold that value."
                )


def is_stored_as_staged(facts: Facts, record: RunRecord) -> bool:
    """Whether plain files of these rows are what the table holds. Hive finds the columns of ORC by their position."""
    ours, theirs = (without(schema, facts.partition_columns).simpleString() for schema in (record.schema, facts.schema))
    return facts.is_plain_files and not facts.is_bucketed and ours.lower() == theirs.lower()


def table_part(table: Table, rows: DataFrame, existing: Sequence[Existing], record: RunRecord) -> Part:
    """The rows of these partitions, in the types that their run had."""
    wanted = rows.where(table.within(list(dict.fromkeys(one.partition for one in existing))))
    return frame_part(table, conformed(wanted, rows.schema, retyped(record.schema)))


def with_limits(facts: Facts, schema: T.StructType, targets: list[Target]) -> list[Target]:
    """Hold every string, named or not, to what this table can store."""
    fields = {field.name.lower(): field for field in without(facts.schema, facts.partition_columns)}
    limited = []
    for target in with_other_leaves(schema, targets, Policy(), Treatment.CHECK):
        is_rewritten, field = (
            target.treatment is not Treatment.CHECK,
            fields.get((target.into or target.column).lower()),
        )
        limits = _limits(facts, target, field) if field and (target.is_text or is_rewritten) else ()
        if limits or is_rewritten:
            limited.append(replace(target, limits=limits))
    return limited


def _limits(facts: Facts, target: Target, field: T.StructField) -> tuple[Limit, ...]:
    limits = []
    if longest := _declared_length(field):
        limits.append(Limit(f"The text is longer than the table's {field.metadata[DECLARED_TYPE]}.", longest=longest))
    if facts.format == "hive-text":
        settings = _text_settings(facts)
        separators = "\n\r" + _delimiter(settings.get("field.delim") or settings.get("serialization.format", "1"))
        if target.steps and not target.into:
            separators += "\2\3\4\5\6\7\10" + "".join(_delimiter(settings.get(key, "")) for key in _NESTED_DELIMITERS)
        null = "".join(map(_escaped, settings.get("serialization.null.format", "\\N")))
        pattern = f"[{''.join(map(_escaped, separators))}]|^{null}$"
        limits.append(Limit("The text holds a line end, a separator or the null of a Hive text table.", pattern))
    return tuple(limits)


def _declared_length(field: T.StructField) -> int:
    length = re.fullmatch(r"(?:var)?char\((\d+)\)", field.metadata.get(DECLARED_TYPE, ""))
    return int(length[1]) if length else 0


def _text_settings(facts: Facts) -> dict[str, str]:
    return facts.options | facts.properties  # Hive hands its SerDe both, and the table's properties win.


def _delimiter(setting: str) -> str:
    return chr(int(setting)) if setting.isdigit() else setting[:1]


def _escaped(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"
