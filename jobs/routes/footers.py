"""Read Parquet footers on the executors, to learn whether pyarrow will see what Spark sees."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import types as T

from decant.jobs.routes.arrow_stores import ArrowStore, UnsuitableError

SPARK_SCHEMA, SPARK_VERSION = b"org.apache.spark.sql.parquet.row.metadata", b"org.apache.spark.version"
_LEGACY_CALENDAR = (b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96")
_VIEWS = {"string_view": pa.string(), "binary_view": pa.binary()}  # Arrow cannot take rows from these.
ARROW_FAILURES = (OSError, ImportError, pa.ArrowException)


class Footers(NamedTuple):
    """What a share of the files have in common, or why they cannot be used."""

    schemas: list[pa.Schema]  # The distinct ones.
    row_groups: list[list[tuple[int, int]]]  # For each file, the rows and bytes of each row group.
    notes: list[dict[bytes, bytes]]  # The key-value metadata that they share, once any file is read.
    obstacle: str = ""


def open_parquet(store: ArrowStore, path: str) -> pq.ParquetFile:
    system, location = store.locate(path)
    # Nanoseconds, pyarrow's default for INT96, overflow after 2262. A read buffer keeps big row groups out of memory.
    source = system.open_input_file(location)
    return pq.ParquetFile(source, coerce_int96_timestamp_unit="us", buffer_size=1 << 20, pre_buffer=False)


def read_footers(store: ArrowStore, paths: Iterable[str]) -> Footers:
    footers = Footers([], [], [])
    try:
        for path in paths:
            file = open_parquet(store, path)
            try:
                schema, metadata = file.schema_arrow, file.metadata
                _check_calendar(metadata.metadata or {})
                footers.notes[:] = [shared_notes([schema.metadata or {}, *footers.notes])]
                groups = map(metadata.row_group, range(metadata.num_row_groups))
                footers.row_groups.append([(group.num_rows, group.total_byte_size) for group in groups])
            finally:
                file.close(force=True)
            if not any(alike(schema, known) for known in footers.schemas):
                footers.schemas.append(schema)
    except UnsuitableError as error:
        return Footers([], [], [], str(error))
    except ARROW_FAILURES as error:
        return Footers([], [], [], f"pyarrow cannot reach or read the files ({str(error).splitlines()[0]})")
    return footers


def unreachable(files: Iterable[tuple[ArrowStore, str]]) -> str:
    """Why one of the files cannot be opened from here, or nothing."""
    try:
        for store, path in files:
            system, location = store.locate(path)
            system.open_input_file(location).close()
    except ARROW_FAILURES as error:
        return f"pyarrow cannot reach the output from the executors ({str(error).splitlines()[0]})"
    return ""


def alike(one: pa.Schema, other: pa.Schema) -> bool:
    return bool(one.equals(other)) and (one.metadata or {}).get(SPARK_SCHEMA) == (other.metadata or {}).get(
        SPARK_SCHEMA
    )


def shared_notes(notes: Sequence[dict[bytes, bytes]]) -> dict[bytes, bytes]:
    """The metadata that holds for all the files, and so for files that mix their rows."""
    shared = {key: value for key, value in notes[0].items() if all(other.get(key) == value for other in notes)}
    if b'"kind": "range"' in shared.get(b"pandas", b""):  # A range index numbers the rows of one file.
        del shared[b"pandas"]
    return shared


def _check_calendar(metadata: dict[bytes, bytes]) -> None:
    version = [int(part) for part in metadata.get(SPARK_VERSION, b"9.9").split(b".")[:2] if part.isdigit()]
    if version < [3, 1] or any(key in metadata for key in _LEGACY_CALENDAR):
        raise UnsuitableError("the files use Spark's legacy calendar")


def stored_type(read: pa.DataType, seen: T.DataType) -> pa.DataType:
    """The type to write for one that pyarrow reads as `read` and Spark as `seen`: INT96 needs its zone back."""
    if pa.types.is_timestamp(read) and read.unit != "ns" and isinstance(seen, T.TimestampType | T.TimestampNTZType):
        return pa.timestamp(read.unit, read.tz or "UTC") if isinstance(seen, T.TimestampType) else read
    if pa.types.is_struct(read) and isinstance(seen, T.StructType) and [field.name for field in read] == seen.names:
        return pa.struct([_stored_field(field, seen[field.name].dataType) for field in read])
    if pa.types.is_map(read) and isinstance(seen, T.MapType):
        return pa.map_(_stored_field(read.key_field, seen.keyType), _stored_field(read.item_field, seen.valueType))
    if (pa.types.is_list(read) or pa.types.is_large_list(read)) and isinstance(seen, T.ArrayType):
        list_of = pa.list_ if pa.types.is_list(read) else pa.large_list
        return list_of(_stored_field(read.value_field, seen.elementType))
    if pa.types.is_dictionary(read):  # Joined files may have more categories than narrow indices can count.
        return pa.dictionary(pa.int32(), stored_type(read.value_type, seen), read.ordered)
    if str(read) in _VIEWS:
        return _VIEWS[str(read)]
    is_plain = not pa.types.is_null(read) and isinstance(
        seen, T.NumericType | T.StringType | T.BinaryType | T.BooleanType | T.DateType
    )
    is_interval = type(seen).__name__.endswith("IntervalType")
    if (is_plain or is_interval) and not pa.types.is_nested(read) and not isinstance(read, pa.BaseExtensionType):
        return read
    raise UnsuitableError(f"pyarrow reads a {seen.simpleString()} column as {read}")


def _stored_field(field: pa.Field, seen: T.DataType) -> pa.Field:
    return field.with_type(stored_type(field.type, seen))
