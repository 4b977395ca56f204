"""Carry a rejected row's origin through staging without giving the clean files an extra column.

One write has one schema, so the note travels as a prefix on the row's own text. A rejected row always has some:
the value that was refused, or for a malformed record an empty one made for the purpose.
"""

from collections.abc import Callable, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.rows.expressions import flattened, holding_only, leaves_of, with_leaves
from decant.jobs.rows.targets import RAW_RECORD, RECORD_PROBLEM, Target
from decant.jobs.storage.frames import FILE_NAME
from decant.jobs.storage.schemas import named

_NOTE = "_decant_note"


def noted(column: T.StructField, targets: Sequence[Target], raw_records: bool) -> Column:
    """A rejected row's original value in this column, with the note before each of its targets."""
    parts = [FILE_NAME, RECORD_PROBLEM, RAW_RECORD] if raw_records else [FILE_NAME]
    prefix = F.concat(F.concat_ws(".", *map(F.hex, parts)), F.lit(":")).cast("binary")
    value = named(column.name)
    if raw_records and column.name == targets[0].column:
        placeholder = holding_only(column.dataType, targets[0].steps, F.lit("")).cast(column.dataType)
        value = F.when(F.col(RECORD_PROBLEM).isNull(), value).otherwise(placeholder)
    return _converted(value, column.name, targets, lambda leaf: F.concat(prefix, leaf.cast("binary")))


def without_notes(
    staged: DataFrame, schema: T.StructType, targets: Sequence[Target], raw_records: bool, keys: Sequence[str]
) -> DataFrame:
    """The rejected rows as their source gave them."""
    frame = staged.withColumn(_NOTE, F.coalesce(*map(_note_in, targets)))
    start = F.length(_NOTE) + 2
    part = [F.unhex(F.get(F.split(_NOTE, r"\."), index)) for index in range(3)]
    columns = []
    for field in schema:
        value = _converted(named(field.name), field.name, targets, lambda leaf: F.substr(leaf.cast("binary"), start))
        if raw_records and field.name == targets[0].column:
            value = F.when(part[1].isNull(), value)
        columns.append(value.cast(field.dataType).alias(field.name, metadata=field.metadata))
    origin = {FILE_NAME: part[0].cast("string")}
    if raw_records:
        origin |= {RECORD_PROBLEM: part[1].cast("string"), RAW_RECORD: part[2]}
    return frame.select(*columns, *(value.alias(name) for name, value in origin.items()), *keys)


def _converted(value: Column, column: str, targets: Sequence[Target], convert: Callable[[Column], Column]) -> Column:
    result = value
    for target in targets:
        if target.column == column:
            result = with_leaves(result, target.steps, leaves_of(value, target.steps, convert))
    return result


def _note_in(target: Target) -> Column:
    notes = leaves_of(named(target.column), target.steps, lambda leaf: F.substring_index(leaf.cast("string"), ":", 1))
    return F.array_max(flattened(notes, target.depth))
