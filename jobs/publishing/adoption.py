"""Decide whether a Delta or Iceberg table can take the staged files as they are, which saves writing them again."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.publishing.delta_statistics import statistics_of
from decant.jobs.publishing.row_scan import Bounds, Scan
from decant.jobs.storage.field_ids import FieldPath, fields_in_file, fresh_ids
from decant.jobs.storage.footers import SPARK_VERSION, Footer, Leaf, StoredTypes
from decant.jobs.storage.iceberg_log import IcebergLog
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.schemas import leaf_types, without
from decant.jobs.storage.store import Store, file_uri, join, store_of
from decant.jobs.storage.table_log import FILES_AT_ONCE, NewFile, TableLog

# What Arrow must see in a leaf of each Spark type, or else how Parquet must annotate it.
_NUMBERS = {"boolean": "bool", "tinyint": "int8", "smallint": "int16", "int": "int32", "bigint": "int64"}
_NUMBERS |= {"float": "float", "double": "double"}
_ANNOTATIONS = {"string": "STRING", "date": "DATE"}
_FIRST_SAFE_YEAR = b'"1900'


def adopted(
    store: Store, log: TableLog, files: Sequence[DataFile], found: Scan, run_id: str
) -> dict[str, NewFile] | None:
    """What each staged file becomes, or None if any of them is not what the table's own writer could have made."""
    folder = store.qualified(log.data_folder)
    if any(store_of(file.path) != store_of(folder) for file in files):  # The driver would have to copy them.
        return None
    if found.has_nan:  # pyarrow's bounds leave it out, so Spark would skip such rows and Iceberg delete them.
        return None
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        footers = list(pool.map(lambda file: _footer(store, file), files))
    types, new = log.types, {}
    for number, (file, footer) in enumerate(zip(files, footers, strict=True)):
        if not footer or not _has_modern_calendar(footer.types):
            return None
        partition = file.partition.typed(types).only(log.partition_columns).folder
        new[file.path] = one = NewFile(join(folder, partition, f"decant-{run_id}-{number:05}.parquet"), partition)
        if isinstance(log, IcebergLog):
            if not _fits_iceberg(log, footer.types) or _has_partial_bounds(footer):
                return None
        elif (bounds := found.bounds.get(file_uri(file.path))) and _fits_delta(log, footer.types, bounds):
            one.statistics = statistics_of(footer, bounds)
        else:
            return None
    return new


def _footer(store: Store, file: DataFile) -> Footer | None:
    if not (entry := store.entry(file.path)):
        return None
    with store.open(entry) as content:
        try:
            footer = Footer.read(content)
            return None if footer.types.has_new_groups else footer
        except (OSError, pa.ArrowException):  # Such as an encrypted one.
            return None


def _fits_iceberg(log: IcebergLog, types: StoredTypes) -> bool:
    stored = fields_in_file(types.plain_schema)
    return (
        {path: field.id for path, field in stored.items()} == {path: field.id for path, field in log.fields.items()}
        and all(stored[path].is_required for path, field in log.fields.items() if field.is_required)
        and _has_types(types, log.schema)
        and not types.has_int96
    )


def _has_partial_bounds(footer: Footer) -> bool:
    """Iceberg would take the bounds of the row groups that note them for those of the whole file."""
    leaves = footer.metadata.schema
    return any(
        None in ends and any(ends) and not leaves.column(index).max_repetition_level
        for index, ends in enumerate(footer.bounds)
    )


def _fits_delta(log: TableLog, types: StoredTypes, bounds: Mapping[FieldPath, Bounds]) -> bool:
    schema = without(log.schema, log.partition_columns)
    if fields_in_file(types.plain_schema).keys() != fresh_ids(schema).keys() or not _has_types(types, schema):
        return False
    if SPARK_VERSION in types.notes:
        return True
    # Without Spark's note, an INT96 may be local time, and Spark 3 refuses to guess the calendar of an early date.
    modern = {
        tuple(map(str.lower, path))
        for path, one in bounds.items()
        if not one.filled or bytes(one.least) >= _FIRST_SAFE_YEAR
    }
    times = {path for path, leaf in types.leaves.items() if leaf.annotation in ("DATE", "TIMESTAMP")}
    return not types.has_int96 and times <= modern


def _has_modern_calendar(types: StoredTypes) -> bool:
    """Only Spark would heed a note that says otherwise."""
    is_old = types.spark_version is not None and types.spark_version < [3, 1]
    return not is_old and not any(key.startswith(b"org.apache.spark.legacy") for key in types.notes)


def _has_types(types: StoredTypes, schema: T.StructType) -> bool:
    wanted = leaf_types(schema)
    return wanted.keys() == types.leaves.keys() and all(_stores(types.leaves[path], wanted[path]) for path in wanted)


def _stores(leaf: Leaf, kind: T.DataType) -> bool:
    """Whether the leaf has just this type. Spark would widen or convert others, but not every reader does."""
    name, value_type = kind.simpleString(), leaf.value_type
    if isinstance(kind, T.DecimalType):
        physical = "INT32" if kind.precision <= 9 else "INT64" if kind.precision <= 18 else "FIXED_LEN_BYTE_ARRAY"
        return leaf.physical == physical and value_type == pa.decimal128(kind.precision, kind.scale)
    if isinstance(kind, T.TimestampType | T.TimestampNTZType):
        is_time = leaf.physical == "INT96" or (leaf.annotation == "TIMESTAMP" and value_type.unit == "us")
        return is_time and leaf.is_instant == isinstance(kind, T.TimestampType)
    if isinstance(kind, T.BinaryType):
        return (leaf.physical, leaf.annotation) == ("BYTE_ARRAY", "NONE")
    return leaf.annotation == _ANNOTATIONS[name] if name in _ANNOTATIONS else str(value_type) == _NUMBERS.get(name)
