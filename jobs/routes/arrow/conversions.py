"""Work out on the driver what the Arrow route's tasks read and write, or why they cannot."""

import struct
from dataclasses import replace
from datetime import datetime
from typing import Any

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.routes.arrow.batches import Reading
from decant.jobs.routes.arrow.log_reader import LogReader
from decant.jobs.routes.arrow.orc_reader import OrcReader
from decant.jobs.routes.arrow.parquet_plan import parquet_reading, tables_take_int96
from decant.jobs.routes.arrow.task import Conversion, originals_of
from decant.jobs.routes.arrow.writer import Writing, with_notes
from decant.jobs.routes.kept_types import new_notes, untouched_leaves, widened_types
from decant.jobs.routes.staging import Job, Staging
from decant.jobs.rows import targets as schemas
from decant.jobs.rows.cleaning import errors_of
from decant.jobs.rows.nested import open_leaves
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Part, Source
from decant.jobs.storage.arrow_stores import ArrowStore, UnsuitableError, arrow_store
from decant.jobs.storage.arrow_types import INSTANT, ORC_TIMESTAMP, arrow_schema, spark_type
from decant.jobs.storage.field_ids import laid_out
from decant.jobs.storage.footers import INT96_LEAF, SPARK_SCHEMA, SPARK_VERSION, StoredTypes, leaves_of
from decant.jobs.storage.frames import Purpose
from decant.jobs.storage.run_ids import started_at
from decant.jobs.storage.schemas import leaf_types
from decant.jobs.storage.session import time_zone
from decant.jobs.storage.store import Store

_SHARED_CODECS = {"snappy": "snappy", "zstd": "zstd"}
_CODECS = {
    "parquet": _SHARED_CODECS | {"uncompressed": "none", "none": "none", "gzip": "gzip", "lz4_raw": "lz4"},
    "orc": _SHARED_CODECS | {"uncompressed": "uncompressed", "none": "uncompressed", "zlib": "zlib", "lz4": "lz4"},
}
_COMPRESSION_OPTIONS = {"parquet": ("compression", "parquet.compression"), "orc": ("compression", "orc.compress")}
_MOST_ORC_STREAMS = 1000  # A column has one, or two if it is text. Each takes about half a megabyte.
_JULIAN_DAY_OF_ORDINAL_0 = 1721425


def reading_for(store: ArrowStore, source: Source, part: Part, schema: T.StructType, targets: list[Target]) -> Reading:
    if part.log:
        wanted = {*schema.names, schemas.RECORD_PROBLEM, schemas.RAW_RECORD}
        fields = [field for field in part.log.reader.schema if field.name in wanted]
        return Reading(LogReader(store, part.log.reader), pa.schema(fields))
    if part.types:
        return parquet_reading(store, source, part, schema, targets)
    if not (part.cohort and part.cohort.orc_schema is not None):
        raise UnsuitableError("the input is not plain files that pyarrow can read")
    # Spark reads some types by a note beside them, and the columns that old Hive calls _col0 by their position.
    ours, stored = {f.name.lower(): f for f in part.schema}, {f.name.lower(): f for f in part.cohort.orc_schema}
    for name, field in ((field.name.lower(), field) for field in schema):
        if name in stored and name in ours:
            is_same = spark_type(stored[name].type).simpleString() == ours[name].dataType.simpleString()
            is_flat = not pa.types.is_nested(stored[name].type)
            if not is_same or not (is_flat or ours[name].dataType.simpleString() == field.dataType.simpleString()):
                raise UnsuitableError(f"pyarrow cannot bring column {field.name!r} of every file to one type")
        elif "_col0" in stored:
            raise UnsuitableError("the files' columns have no names")
    if T.TimestampNTZType() in leaf_types(schema).values():
        raise UnsuitableError("pyarrow does not read ORC's timestamp_ntz")
    return Reading(OrcReader(store), arrow_schema(schema, ORC_TIMESTAMP))


def conversion_for(store: Store, reader: ArrowStore, job: Job, part: Part) -> Conversion:
    targets, schema = job.targets_in(part), job.stored(job.schema)
    reading = reading_for(reader, job.source, part, job.stored(job.source.schema), targets)
    if types := widened_types(job.source, part):
        types = replace(types, leaves=untouched_leaves(job, types))
    moment = _moment(store, job, is_typed=bool(types))
    if types and not job.is_replay and moment.type == pa.binary(12):
        types = replace(types, leaves={**types.leaves, (schemas.QUARANTINED_AT,): INT96_LEAF})
    stamps = {schemas.RUN_ID: pa.scalar(job.run_id), schemas.QUARANTINED_AT: moment}
    read_fields, changed = {field.name: field for field in reading.schema}, {target.column for target in targets}

    def writing(staging: Staging, columns: T.StructType, examples: dict[str, pa.Array]) -> Writing:
        def holding(name: str) -> pa.Field:
            field = read_fields.get(name) or pa.field(name, pa.null())
            return field.with_type(examples[name].type).with_nullable(field.nullable or name in changed)

        written, options = (
            laid_out(list(map(holding, columns.names)), staging.format.layout),
            {"compression": _compression(store, staging)},
        )
        place = arrow_store(store, staging.folder), "" if job.is_dry else staging.folder
        if staging.format.name == "orc":
            _check_suits_orc(written, columns)
            return Writing(*place, written, None, options)
        if not types:
            return Writing(*place, written, *_as_spark_writes(store, staging, written, columns, options))
        notes = new_notes(types.notes, columns, is_quarantine=staging is job.quarantine)
        return Writing(*place, written, replace(types, notes=notes), options)

    # Columns without rows show which types the tasks will have.
    read = {field.name: pa.array([], field.type) for field in reading.schema}
    originals, no_text = originals_of(read, targets), pa.array([], pa.string())
    cleaned = read | {copy: originals[name] for name, copy in schemas.kept_originals(targets).items()}
    for target in schemas.rewritten(targets):
        cleaned[target.column] = open_leaves(cleaned[target.column], target.steps).replaced_by(no_text)
    cleaned |= {target.into: no_text for target in schemas.extracted(targets)}
    added = {name: pa.array([], value.type) for name, value in stamps.items()}
    added |= {schemas.SOURCE_FILE: no_text, schemas.ERRORS: errors_of(pa.array([], pa.int64()).to_numpy(), [])}
    clean = writing(job.clean, schemas.clean_schema(schema, targets), cleaned)
    rejected = schemas.quarantine_schema(schema, targets, job.source.is_raw_log)
    quarantine = writing(job.quarantine, rejected, added | originals)
    has_orc = "orc" in (job.source.format, job.clean.format.name, job.quarantine.format.name)
    zone = time_zone(store.spark, store.jvm.java.util.TimeZone.getDefault().getID()) if has_orc else ""
    return Conversion(
        reading,
        targets,
        with_notes(clean),
        with_notes(quarantine),
        stamps,
        job.current_runs,
        job.source.is_raw_log,
        zone,
    )


def _check_suits_orc(written: pa.Schema, columns: T.StructType) -> None:
    """Its timestamps have no zone, so only those that come from ORC can go there."""
    wanted, plain = leaves_of(arrow_schema(columns, ORC_TIMESTAMP)), leaves_of(written)
    for path, kind in wanted.items():
        if plain.get(path) != kind or kind == pa.timestamp("us"):
            raise UnsuitableError(f"pyarrow would not write column {'.'.join(path)!r} to ORC as Spark does")
    if sum(1 + (kind in (pa.string(), pa.binary())) for kind in plain.values()) > _MOST_ORC_STREAMS:
        raise UnsuitableError("pyarrow would take over 1 GB to write this many columns to ORC")


def _as_spark_writes(
    store: Store, staging: Staging, written: pa.Schema, columns: T.StructType, options: dict[str, Any]
) -> tuple[StoredTypes, dict[str, Any]]:
    """The footer and the writer's options, for rows that do not come from Parquet."""
    kinds, as_int96 = leaves_of(written).values(), staging.format.purpose is Purpose.TABLE and tables_take_int96(store)
    if ORC_TIMESTAMP in kinds or (as_int96 and pa.timestamp("us") in kinds):
        raise UnsuitableError("pyarrow would not write these timestamps to Parquet as Spark does")
    # The version tells Spark which calendar old dates are in.
    notes = {SPARK_SCHEMA: columns.json().encode(), SPARK_VERSION: store.spark.version.encode()}
    return StoredTypes({}, written, written, notes, ""), options | {"use_deprecated_int96_timestamps": as_int96}


def _moment(store: Store, job: Job, *, is_typed: bool) -> pa.Scalar:
    """When the run started, as its quarantine stores that."""
    started = started_at(job.run_id)
    if job.quarantine.format.name == "orc":
        clock = store.jvm.java.sql.Timestamp(round(started.timestamp() * 1000)).toString()[:19]
        return pa.scalar(datetime.fromisoformat(clock).replace(microsecond=started.microsecond), ORC_TIMESTAMP)
    if not (is_typed and job.quarantine.format.purpose is Purpose.TABLE and tables_take_int96(store)):
        return pa.scalar(started, INSTANT)
    microseconds = ((started.hour * 60 + started.minute) * 60 + started.second) * 10**6 + started.microsecond
    day = started.toordinal() + _JULIAN_DAY_OF_ORDINAL_0
    return pa.scalar(struct.pack("<qi", microseconds * 1000, day), pa.binary(12))


def _compression(store: Store, staging: Staging) -> str:
    name, options = staging.format.name, staging.format.options
    for key in sorted(options.keys() - _COMPRESSION_OPTIONS[name]):
        raise UnsuitableError(f"pyarrow would ignore the table's {key}")
    given = next(filter(None, map(options.get, _COMPRESSION_OPTIONS[name])), None)
    if (codec := str(given or store.spark.conf.get(f"spark.sql.{name}.compression.codec")).lower()) not in _CODECS[
        name
    ]:
        raise UnsuitableError(f"pyarrow does not write {codec} as Spark does")
    return _CODECS[name][codec]
