"""Write a part's rows with Spark, in the Parquet types of its files.

Spark would change some types. Those travel as the integers that they are stored as, and the footer gets them back.
"""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from io import BytesIO

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.routes.kept_types import keeps_types, new_notes, untouched_leaves, widened_types
from decant.jobs.routes.staging import Job, Staging
from decant.jobs.rows.targets import clean_schema, quarantine_schema
from decant.jobs.sources.source import Part
from decant.jobs.storage.footers import SPARK_SCHEMA, SPARK_VERSION, Footer, Leaf, StoredTypes
from decant.jobs.storage.frames import Purpose, write_files
from decant.jobs.storage.listing import DataFile, list_folder
from decant.jobs.storage.schemas import LeafPath, leaf_types, retyped, storable
from decant.jobs.storage.session import session_settings
from decant.jobs.storage.store import Store

_TIMESTAMP_TYPE = "spark.sql.parquet.outputTimestampType"
_LEGACY_CALENDAR = {"datetime": b"org.apache.spark.legacyDateTime", "int96": b"org.apache.spark.legacyINT96"}
_FIRST_MODERN_SPARK = {"datetime": [3, 0], "int96": [3, 1]}


class FrameWriter:
    def __init__(self, store: Store, job: Job, part: Part, staging: Staging) -> None:
        self._store, self._job, self._part, self._staging = store, job, part, staging
        self._is_quarantine = staging is job.quarantine
        self._schema = job.stored(job.schema)
        self._kept = None
        if keeps_types(job.source, staging) and (types := widened_types(job.source, part)):
            own = leaf_types(self._schema) | leaf_types(clean_schema(self._schema, job.targets))
            self._kept = replace(
                types, leaves={p: leaf for p, leaf in untouched_leaves(job, types).items() if p in own}
            )

    @cached_property
    def carried(self) -> T.StructType:
        """The input's columns, as they are to be written."""
        return storable(retyped(self._schema, self._carrier))

    @property
    def stored(self) -> T.StructType:
        """The written files' columns."""
        return self._output_schema(self.carried)

    def write(self, frame: DataFrame, keys: Sequence[str] = ()) -> list[DataFile]:
        root, file_format = f"{self._staging.folder}/{uuid.uuid4().hex}", self._staging.format
        # Spark's default, INT96, is deprecated, and other readers than Hive misread its early and late years.
        defaults = {} if file_format.purpose is Purpose.TABLE else {_TIMESTAMP_TYPE: "TIMESTAMP_MICROS"}
        with (
            session_settings(self._store.spark, defaults),
            session_settings(self._store.spark, self._settings(), force=True),
        ):
            write_files(frame, root, file_format, keys)
        return list_folder(self._store, root).files

    def restore_types(self, files: Sequence[DataFile]) -> list[DataFile]:
        """Compare what Spark wrote with the input, and mend the difference or refuse it."""
        if not self._kept or not files:
            return list(files)
        footer = self._footer(files[0])
        # An INT96 is local time or UTC, according to who wrote it.
        needs_its_writer = self._kept.has_int96 and SPARK_VERSION not in self._kept.notes
        if not needs_its_writer and not self._changed(footer.types):
            return list(files)
        for path in self._changed(Footer.read(BytesIO(b"PAR1" + self._ending(footer))).types):
            self._refuse(path)
        for file in files:
            self._store.write(f"{file.path}.parquet", self._ending(self._footer(file)), after=file.path)
            self._store.delete(file.path)
        return [DataFile(file.entry._replace(path=f"{file.path}.parquet"), file.partition) for file in files]

    def empty_file(self) -> bytes:
        schema = self.stored
        nulls = [F.lit(None).cast(field.dataType).alias(field.name, metadata=field.metadata) for field in schema]
        files = self.write(self._store.spark.range(0, 0, 1, 1).select(*nulls))
        return self._store.read(self.restore_types(files)[0].path)

    def _output_schema(self, schema: T.StructType) -> T.StructType:
        if self._is_quarantine:
            return quarantine_schema(schema, self._job.targets, self._job.source.is_raw_log)
        return clean_schema(schema, self._job.targets)

    def _carrier(self, path: LeafPath, kind: T.DataType) -> T.DataType:
        if not self._kept or not (leaf := self._kept.leaves.get(path)):
            return kind
        if leaf.physical == "FIXED_LEN_BYTE_ARRAY" and not isinstance(kind, T.DecimalType):
            self._refuse(path)
        # Spark writes microseconds, and within one file either as INT96 or as INT64.
        is_other_time = leaf.annotation == "TIMESTAMP" and (
            leaf.value_type.unit != "us" or (self._kept.has_int96 and isinstance(kind, T.TimestampType))
        )
        if is_other_time or leaf.value_type == pa.uint64():
            return T.LongType()
        return T.IntegerType() if leaf.value_type == pa.uint32() else kind

    def _settings(self) -> dict[str, str]:
        if not self._kept:
            return {}
        leaves, settings = self._kept.leaves.values(), {"spark.sql.parquet.int96TimestampConversion": "false"}
        if self._kept.has_int96 or any(leaf.annotation == "TIMESTAMP" for leaf in leaves):
            settings[_TIMESTAMP_TYPE] = "INT96" if self._kept.has_int96 else "TIMESTAMP_MICROS"
        if any(_is_binary_decimal(leaf) and leaf.value_type.precision <= 18 for leaf in leaves):
            settings["spark.sql.parquet.writeLegacyFormat"] = "true"
        for kind in _LEGACY_CALENDAR:
            settings[f"spark.sql.parquet.{kind}RebaseModeInWrite"] = self._calendar(self._kept, kind)
        return settings

    def _calendar(self, types: StoredTypes, kind: str) -> str:
        """Dates before 1582 keep their stored numbers only if they are written in the calendar they were read in."""
        if (version := types.spark_version) is None:
            is_legacy = self._store.spark.conf.get(f"spark.sql.parquet.{kind}RebaseModeInRead") == "LEGACY"
        else:
            is_legacy = version < _FIRST_MODERN_SPARK[kind] or _LEGACY_CALENDAR[kind] in types.notes
        return "LEGACY" if is_legacy else "CORRECTED"

    def _changed(self, written: StoredTypes) -> list[LeafPath]:
        kept = self._kept.leaves if self._kept else {}
        return [path for path, leaf in written.leaves.items() if not _is_as_good(leaf, kept.get(path, leaf))]

    def _ending(self, footer: Footer) -> bytes:
        assert self._kept
        notes = new_notes(self._kept.notes, self._output_schema(self._schema), is_quarantine=self._is_quarantine)
        written = {key: value for key, value in footer.types.notes.items() if key != SPARK_SCHEMA}
        return footer.with_types(replace(self._kept, notes=notes | written))

    def _footer(self, file: DataFile) -> Footer:
        with self._store.open(file.entry) as content:
            return Footer.read(content)

    def _refuse(self, path: LeafPath) -> None:
        assert self._kept
        raise UsageError(
            f"Column {'.'.join(path)!r} of {self._part.files[0].path} is {self._kept.leaves[path].signature}, "
            "which Spark cannot write. Only the Arrow route keeps it: pass --route arrow."
        )


def _is_binary_decimal(leaf: Leaf) -> bool:
    return leaf.annotation == "DECIMAL" and leaf.physical.endswith("BYTE_ARRAY")


def _is_as_good(written: Leaf, original: Leaf) -> bool:
    """A decimal may change its width. But Hive 2 reads one only as bytes, so it may not become an integer."""
    if written.annotation == original.annotation == "DECIMAL" and written.value_type == original.value_type:
        return _is_binary_decimal(written) or not _is_binary_decimal(original)
    return written.signature == original.signature
