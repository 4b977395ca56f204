"""Work out on the driver what the Arrow route's tasks read and write, or why they cannot."""

import struct
from dataclasses import replace
from datetime import datetime

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.routes.arrow.reader import Reading
from decant.jobs.routes.arrow.task import Conversion, as_bytes
from decant.jobs.routes.arrow.writer import Writing
from decant.jobs.routes.kept_types import keeps_types, new_notes, untouched_in_source, untouched_leaves, widened_types
from decant.jobs.routes.staging import Job, Staging
from decant.jobs.rows import targets as schemas
from decant.jobs.rows.cleaning import errors_of
from decant.jobs.rows.nested import open_leaves
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Part, Source
from decant.jobs.storage.arrow_stores import ArrowStore, UnsuitableError, arrow_store
from decant.jobs.storage.field_ids import laid_out
from decant.jobs.storage.footers import INT96_LEAF, Leaf, StoredTypes, leaves_of, with_leaves
from decant.jobs.storage.frames import Purpose
from decant.jobs.storage.run_ids import started_at
from decant.jobs.storage.schemas import leaf_types
from decant.jobs.storage.store import Store

_CODECS = {"uncompressed": "none", "none": "none", "snappy": "snappy", "gzip": "gzip", "zstd": "zstd", "lz4_raw": "lz4"}
_COMPRESSION_OPTIONS = ("compression", "parquet.compression")
_JULIAN_DAY_OF_ORDINAL_0 = 1721425


def reading_for(reader: ArrowStore, source: Source, part: Part, schema: T.StructType, targets: list[Target]) -> Reading:
    types = widened_types(source, part)
    assert types and part.types
    decoded = {target.column for target in targets}
    fields = [_field(field, part.types, types, is_decoded=field.name in decoded) for field in schema]
    return Reading(reader, part.types.leaves, pa.schema(fields))


def conversion_for(store: Store, reader: ArrowStore, job: Job, part: Part) -> Conversion:
    targets, schema, types = job.targets_in(part), job.stored(job.schema), widened_types(job.source, part)
    assert types
    reading = reading_for(reader, job.source, part, job.stored(job.source.schema), targets)
    types = replace(types, leaves=(leaves := untouched_leaves(job, types)))

    moment = pa.scalar(started_at(job.run_id), pa.timestamp("us", "UTC"))
    if not job.is_replay and job.quarantine.format.purpose is Purpose.TABLE and _tables_take_int96(store):
        moment, leaves[(schemas.QUARANTINED_AT,)] = _as_int96(started_at(job.run_id)), INT96_LEAF
    stamps = {schemas.RUN_ID: pa.scalar(job.run_id), schemas.QUARANTINED_AT: moment}

    def writing(staging: Staging, columns: T.StructType, examples: dict[str, pa.Array]) -> Writing:
        fields = [_holding(reading.schema, name, examples[name], targets) for name in columns.names]
        notes = new_notes(types.notes, columns, is_quarantine=staging is job.quarantine)
        written = laid_out(fields, staging.format.layout), replace(types, notes=notes), _compression(store, staging)
        return Writing(arrow_store(store, staging.folder), staging.folder, *written)

    # Columns without rows show which types the tasks will have.
    read = {field.name: pa.array([], field.type) for field in reading.schema}
    originals = {name: as_bytes(name, values, targets) for name, values in read.items()}
    cleaned = read | {copy: originals[name] for name, copy in schemas.kept_originals(targets).items()}
    for target in schemas.rewritten(targets):
        cleaned[target.column] = open_leaves(cleaned[target.column], target.steps).replaced_by(
            pa.array([], pa.string())
        )
    cleaned |= {target.into: pa.array([], pa.string()) for target in schemas.extracted(targets)}
    added = {name: pa.array([], value.type) for name, value in stamps.items()}
    added |= {
        schemas.SOURCE_FILE: pa.array([], pa.string()),
        schemas.ERRORS: errors_of(pa.array([], pa.int64()).to_numpy(), []),
    }
    clean = writing(job.clean, schemas.clean_schema(schema, targets), cleaned)
    quarantine = writing(job.quarantine, schemas.quarantine_schema(schema, targets), added | originals)
    return Conversion(reading, targets, clean, quarantine, stamps, job.current_runs)


def check_types_suit(store: Store, job: Job) -> None:
    """The Arrow route cannot convert a type, so an output that does not keep types must be able to take them."""
    for staging in (side for side in (job.clean, job.quarantine) if not keeps_types(job.source, side)):
        is_final, wants_int96 = staging.format.purpose is Purpose.TABLE, _tables_take_int96(store)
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


def _field(column: T.StructField, own: StoredTypes, widened: StoredTypes, *, is_decoded: bool) -> pa.Field:
    """The plain type in which a column is read and written."""
    stored, wanted, seen = (
        _named(schema, column.name) for schema in (own.plain_schema, widened.plain_schema, widened.schema)
    )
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


def _named(schema: pa.Schema, name: str) -> pa.Field | None:
    return next((field for field in schema if field.name.lower() == name.lower()), None)


def _holding(read: pa.Schema, name: str, example: pa.Array, targets: list[Target]) -> pa.Field:
    field = read.field(name) if name in read.names else pa.field(name, example.type)
    return field.with_type(example.type).with_nullable(field.nullable or any(t.column == name for t in targets))


def _compression(store: Store, staging: Staging) -> str:
    options = staging.format.options
    for name in sorted(options.keys() - _COMPRESSION_OPTIONS):
        raise UnsuitableError(f"pyarrow would ignore the table's {name}")
    given = [
        *filter(None, map(options.get, _COMPRESSION_OPTIONS)),
        store.spark.conf.get("spark.sql.parquet.compression.codec"),
    ]
    if (codec := str(given[0]).lower()) not in _CODECS:
        raise UnsuitableError(f"pyarrow does not write {codec} as Spark does")
    return _CODECS[codec]


def _tables_take_int96(store: Store) -> bool:
    return store.spark.conf.get("spark.sql.parquet.outputTimestampType") == "INT96"


def _as_int96(moment: datetime) -> pa.Scalar:
    microseconds = ((moment.hour * 60 + moment.minute) * 60 + moment.second) * 10**6 + moment.microsecond
    return pa.scalar(
        struct.pack("<qi", microseconds * 1000, moment.toordinal() + _JULIAN_DAY_OF_ORDINAL_0), pa.binary(12)
    )
