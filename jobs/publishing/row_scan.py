"""One pass over the new rows of a Delta or Iceberg table: their checksums, the table's constraints, and statistics."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.storage.catalog import Table
from decant.jobs.storage.field_ids import FieldPath
from decant.jobs.storage.frames import FILE_NAME
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import DECLARED_TYPE, quoted, without

_DELTA_CHECK = "delta.constraints."
_INDEXED_COLUMNS = 32  # Delta's default.
_ORDERED = (T.NumericType, T.DateType, T.TimestampType, T.TimestampNTZType)


class Bounds(msgspec.Struct):
    """Of one column in one file. The values are JSON as Spark spells it, and empty if there are none."""

    filled: int
    least: msgspec.Raw = msgspec.Raw()
    most: msgspec.Raw = msgspec.Raw()


@dataclass
class Scan:
    sums: dict[Partition, tuple[int, int]] = field(default_factory=dict)  # The number of rows, and their `row_sum`.
    bounds: dict[str, dict[FieldPath, Bounds]] = field(default_factory=dict)  # By the file's URI.
    has_nan: bool = False  # Outside of collections.


def row_sum(schema: T.StructType) -> str:
    """The SQL of a checksum that does not depend on the order of rows or columns."""

    def hashable(field: T.StructField) -> str:
        if field.metadata.get(DECLARED_TYPE, "").startswith("char"):
            return f"rtrim({quoted(field.name)})"
        is_simple = isinstance(field.dataType, T.AtomicType) and field.dataType.typeName() != "variant"
        return quoted(field.name) if is_simple else f"CAST({quoted(field.name)} AS STRING)"

    fields = sorted(schema, key=lambda field: field.name.lower())
    return f"sum(shiftrightunsigned(xxhash64({', '.join(map(hashable, fields))}), 40))"


def scan(table: Table, rows: DataFrame, *, with_bounds: bool) -> Scan:
    """`rows` also has FILE_NAME. A constraint that would stop the publish half way is refused here."""
    facts, found = table.facts, Scan()
    rules = {f"{one.name} NOT NULL": f"{quoted(one.name)} IS NOT NULL" for one in facts.schema if not one.nullable}
    # The table's own SQL. Unlike standard SQL, Delta takes a null result for a failure.
    rules |= {f"CHECK ({sql})": sql for key, sql in facts.properties.items() if key.startswith(_DELTA_CHECK)}
    columns = list(_columns(without(facts.schema, facts.partition_columns)))
    indexed = dict(columns[:_INDEXED_COLUMNS] if with_bounds else [])
    nans = [f"isnan({_in_sql(path)})" for path, kind in columns if isinstance(kind, T.FloatType | T.DoubleType)]
    keys = [f"CAST({quoted(name)} AS STRING)" for name in facts.partition_columns] + [FILE_NAME] * with_bounds
    measures = ["count(*)", row_sum(facts.schema), f"max(greatest({', '.join(['false', 'false', *nans])}))"]
    measures += [_bounds(*column) for column in indexed.items()]
    verdicts = [F.min(F.expr(sql).eqNullSafe(True)) for sql in rules.values()]
    for group in rows.groupBy(*map(F.expr, keys)).agg(F.expr(f"struct({', '.join(measures)})"), *verdicts).collect():
        count, total, has_nan, *bounds = group[len(keys)]
        if not count:
            continue
        for rule in (rule for rule, holds in zip(rules, group[len(keys) + 1 :], strict=True) if not holds):
            raise UsageError(
                f"Some rows break the constraint {rule} of {table.label}. Mend them, or drop the constraint."
            )
        partition = Partition.of(dict(zip(facts.partition_columns, group, strict=False))).typed(facts.types)
        before = found.sums.get(partition, (0, 0))
        found.sums[partition] = before[0] + count, before[1] + total
        found.has_nan |= has_nan
        if with_bounds:
            decoded = (msgspec.json.decode(text, type=Bounds) for text in bounds)
            found.bounds[group[len(keys) - 1]] = dict(zip(indexed, decoded, strict=True))
    return found


def _columns(struct: T.StructType, path: FieldPath = ()) -> Iterator[tuple[FieldPath, T.DataType]]:
    """As Delta counts them: a struct by its fields, and a collection as one."""
    for one in struct:
        own = (*path, one.name)
        yield from _columns(one.dataType, own) if isinstance(one.dataType, T.StructType) else [(own, one.dataType)]


def _bounds(path: FieldPath, kind: T.DataType) -> str:
    """Footers have none for INT96, and leave out NaN. Those of strings they do have, and Spark would sort for them."""
    column = _in_sql(path)
    ends = f", min({column}) AS least, max({column}) AS most" if isinstance(kind, _ORDERED) else ""
    return f"to_json(struct(count({column}) AS filled{ends}), map('timeZone', 'UTC'))"


def _in_sql(path: FieldPath) -> str:
    return ".".join(map(quoted, path))
