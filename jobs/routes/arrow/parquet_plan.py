"""The plain type in which each Parquet column is read, and whether an output can take it as it is."""

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.routes.arrow.batches import Reading
from decant.jobs.routes.arrow.parquet_reader import ParquetReader
from decant.jobs.routes.kept_types import keeps_types, untouched_in_source, widened_types
from decant.jobs.routes.staging import Job
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Part, Source
from decant.jobs.storage.arrow_stores import ArrowStore, UnsuitableError
from decant.jobs.storage.footers import Leaf, StoredTypes, leaves_of, with_leaves
from decant.jobs.storage.frames import Purpose
from decant.jobs.storage.schemas import leaf_types
from decant.jobs.storage.store import Store


def parquet_reading(
    store: ArrowStore, source: Source, part: Part, schema: T.StructType, targets: list[Target]
) -> Reading:
    types = widened_types(source, part)
    assert types and part.types
    decoded = {target.column for target in targets}
    schemas = [{f.name.lower(): f for f in one} for one in (part.types.plain_schema, types.plain_schema, types.schema)]
    fields = [_field(field, schemas, part.types, types, is_decoded=field.name in decoded) for field in schema]
    return Reading(ParquetReader(store, part.types.leaves), pa.schema(fields))


def check_types_suit(store: Store, job: Job) -> None:
    """The Arrow route cannot convert a type, so an output that does not keep types must be able to take them."""
    for staging in (side for side in (job.clean, job.quarantine) if not keeps_types(job.source, side)):
        is_final, wants_int96 = staging.format.purpose is Purpose.TABLE, tables_take_int96(store)
        for _, path, leaf, kind in untouched_in_source(job):
            is_nanoseconds = leaf.annotation == "TIMESTAMP" and leaf.value_type.unit == "ns"
            if is_nanoseconds or (is_final and not _is_as_spark_writes(leaf, kind, wants_int96)):
                raise UnsuitableError(
                    f"the table needs column {'.'.join(path)!r} in another type than {leaf.signature}"
                )


def _is_as_spark_writes(leaf: Leaf, kind: T.DataType, wants_int96: bool) -> bool:
    if isinstance(kind, T.TimestampType):
        return (leaf.physical == "INT96") == wants_int96
    return not pa.types.is_unsigned_integer(leaf.value_type) and not pa.types.is_fixed_size_binary(leaf.value_type)


def _field(
    column: T.StructField,
    schemas: list[dict[str, pa.Field]],
    own: StoredTypes,
    widened: StoredTypes,
    *,
    is_decoded: bool,
) -> pa.Field:
    """The plain type in which a column is read and written."""
    stored, wanted, seen = (schema.get(column.name.lower()) for schema in schemas)
    if wanted is None:
        wanted = _with_text_for_nulls(stored or pa.field(column.name, pa.null()), column, own, widened)
    if wanted is None or (stored is not None and not _can_widen(stored, wanted, widened)):
        raise UnsuitableError(f"pyarrow cannot bring column {column.name!r} of every file to one type")
    if (
        seen is not None
        and not is_decoded
        and pa.types.is_dictionary(seen.type)
        and wanted.type in (pa.string(), pa.binary())
    ):
        # This keeps the categories in their order, unused ones too.
        wanted = (
            wanted.with_type(pa.dictionary(pa.int32(), wanted.type))
            if stored is not None and stored.type == wanted.type
            else wanted
        )
    return wanted.with_name(column.name).with_nullable(stored is None or stored.nullable or wanted.nullable)


def _with_text_for_nulls(
    stored: pa.Field, column: T.StructField, own: StoredTypes, widened: StoredTypes
) -> pa.Field | None:
    """The column's type if all that it needs is a string for each leaf that is null in every file."""
    wanted, path = leaf_types(T.StructType([column])), (column.name.lower(),)
    found = leaves_of(pa.schema([stored]))
    nulls = {leaf for leaf, kind in found.items() if pa.types.is_null(kind) and wanted.get(leaf) == T.StringType()}
    if list(found) != list(wanted) or any(
        own.leaves.get(leaf) is not widened.leaves.get(leaf, ()) for leaf in found.keys() - nulls
    ):
        return None
    return stored.with_type(with_leaves(stored.type, lambda leaf, kind: pa.string() if leaf in nulls else kind, path))


def _can_widen(stored: pa.Field, wanted: pa.Field, widened: StoredTypes) -> bool:
    ours, theirs = (leaves_of(pa.schema([field])) for field in (stored, wanted))
    if stored.type == wanted.type or pa.types.is_null(stored.type):
        return True
    if list(ours) != list(theirs) or any(
        path in ours and leaf.annotation == "DECIMAL" for path, leaf in widened.leaves.items()
    ):
        return False
    try:
        pa.array([], stored.type).cast(wanted.type)
    except pa.ArrowException:
        return False
    return True


def tables_take_int96(store: Store) -> bool:
    return store.spark.conf.get("spark.sql.parquet.outputTimestampType") == "INT96"
