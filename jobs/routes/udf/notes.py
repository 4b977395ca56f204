"""Carry a rejected row's origin through staging without giving the clean files an extra column.

One write has one schema, so the note travels as a prefix on the row's own text. A rejected row always has some:
the value that was refused.
"""

from collections.abc import Callable, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.rows.expressions import flattened, leaves_of, with_leaves
from decant.jobs.rows.targets import Target
from decant.jobs.storage.frames import FILE_NAME
from decant.jobs.storage.schemas import named

_NOTE = "_decant_note"


def noted(column: T.StructField, targets: Sequence[Target]) -> Column:
    """A rejected row's original value in this column, with the note before each of its targets."""
    prefix = F.concat(F.hex(FILE_NAME), F.lit(":")).cast("binary")
    return _converted(named(column.name), column.name, targets, lambda leaf: F.concat(prefix, leaf.cast("binary")))


def without_notes(staged: DataFrame, schema: T.StructType, targets: Sequence[Target], keys: Sequence[str]) -> DataFrame:
    """The rejected rows as their source gave them."""
    frame = staged.withColumn(_NOTE, F.coalesce(*map(_note_in, targets)))
    start = F.length(_NOTE) + 2
    columns = []
    for field in schema:
        value = _converted(named(field.name), field.name, targets, lambda leaf: F.substr(leaf.cast("binary"), start))
        columns.append(value.cast(field.dataType).alias(field.name, metadata=field.metadata))
    return frame.select(*columns, F.unhex(_NOTE).cast("string").alias(FILE_NAME), *keys)


def _converted(value: Column, column: str, targets: Sequence[Target], convert: Callable[[Column], Column]) -> Column:
    result = value
    for target in targets:
        if target.column == column:
            result = with_leaves(result, target.steps, leaves_of(value, target.steps, convert))
    return result


def _note_in(target: Target) -> Column:
    notes = leaves_of(named(target.column), target.steps, lambda leaf: F.substring_index(leaf.cast("string"), ":", 1))
    return F.array_max(flattened(notes, target.depth))
