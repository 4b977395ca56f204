"""Read the footers of Parquet or ORC files, and group the files that are stored alike."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from decant.jobs.errors import UsageError
from decant.jobs.storage.arrow_stores import ARROW_FAILURES, ArrowStore, UnsuitableError, arrow_store, unreadable
from decant.jobs.storage.footers import ARROW_SCHEMA, SPARK_VERSION, Footer, StoredTypes
from decant.jobs.storage.orc_sizes import stripe_rows_and_size
from decant.jobs.storage.store import Entry, Store, store_of
from decant.jobs.storage.tasks import is_for_driver, run_tasks

_FILES_FOR_DRIVER = 32  # Up to here, starting tasks takes longer than reading the footers.
# These notes change how values are read, so files that differ in them are never mixed.
MEANINGFUL_NOTES = (b"org.apache.spark.", b"writer.")
_FOOTER_COST_BYTES = 32 << 10


class Section(NamedTuple):
    """The least of a file that one task takes."""

    rows: int
    size: int  # Uncompressed.
    place: Any = None  # The number of a row group or a stripe, or a raw log's cut. None is the whole file.


@dataclass
class Cohort:
    """Files with the same columns, stored in the same way."""

    types: StoredTypes | None  # For Parquet. Its notes are those that all the files share.
    is_from_spark: bool
    sections: dict[str, list[Section]]  # By path.
    orc_schema: pa.Schema | None = None  # If pyarrow can read it.

    @property
    def rows(self) -> int:
        return sum(section.rows for sections in self.sections.values() for section in sections)


Cohorts = dict[Hashable, Cohort]


def survey(store: Store, file_format: str, files: Sequence[Entry]) -> list[Cohort]:
    """The executors read the footers if pyarrow can reach them, and the driver reads any that are left."""
    shares = _shares(files, store.spark.sparkContext.defaultParallelism)
    results: list[Cohorts | None] = [None] * len(shares)
    is_few = len(files) <= _FILES_FOR_DRIVER or is_for_driver(
        store.spark, [files[0].path], len(files) * _FOOTER_COST_BYTES
    )
    if not is_few and (reader := reader_of(store, files)):
        results = run_tasks(store.spark, partial(_survey_on_executor, reader, file_format), shares)
    cohorts: Cohorts = {}
    for share, result in zip(shares, results, strict=True):
        _join(cohorts, (result or _survey(store.open, file_format, share)).items())
    return list(cohorts.values())


def reader_of(store: Store, files: Sequence[Entry]) -> ArrowStore | None:
    try:
        return arrow_store(store, files[0].path) if len({store_of(file.path) for file in files}) == 1 else None
    except UnsuitableError:
        return None


def _shares(files: Sequence[Entry], cores: int) -> list[Sequence[Entry]]:
    step = max(16, -(-len(files) // cores))
    return [files[start : start + step] for start in range(0, len(files), step)]


def _survey_on_executor(reader: ArrowStore, file_format: str, files: Sequence[Entry]) -> Cohorts | None:
    try:
        return _survey(lambda file: reader.open(file.path), file_format, files)
    except (UsageError, *ARROW_FAILURES):
        return None


def _survey(open_file: Callable[[Entry], BinaryIO], file_format: str, files: Sequence[Entry]) -> Cohorts:
    cohorts: Cohorts = {}
    cohort_of = partial(_parquet_cohort, {}) if file_format == "parquet" else _orc_cohort
    for file in files:
        with open_file(file) as content:
            _join(cohorts, [cohort_of(content, file)])
    return cohorts


def _parquet_cohort(known: dict[Hashable, StoredTypes], content: BinaryIO, file: Entry) -> tuple[Hashable, Cohort]:
    try:
        footer = Footer.read(content)
        metadata = footer.metadata
        description = footer.schema_bytes, metadata.created_by, *(metadata.metadata or {}).items()
        types = known[description] = known.get(description) or footer.types
    except (OSError, LookupError, RecursionError, pa.ArrowException) as error:
        raise unreadable(file.path, "Parquet", error) from None
    notes = {key: value for key, value in types.notes.items() if key.startswith(MEANINGFUL_NOTES)}
    writer = types.created_by.partition(" ")[0] if types.has_int96 else ""
    groups = enumerate(map(metadata.row_group, range(metadata.num_row_groups)))
    sections = [Section(group.num_rows, group.total_byte_size, number) for number, group in groups]
    cohort = Cohort(types, SPARK_VERSION in notes, {file.path: sections})
    arrow_types = types.schema.serialize().to_pybytes(), ARROW_SCHEMA in types.notes
    return (footer.schema_bytes, arrow_types, frozenset(notes.items()), writer), cohort


def _orc_cohort(content: BinaryIO, file: Entry) -> tuple[Hashable, Cohort]:
    from pyarrow import orc

    try:
        footer = orc.ORCFile(content)
        schema, is_from_spark = footer.schema, SPARK_VERSION in footer.metadata
        stripes, size = stripe_rows_and_size(footer.reader.serialized_file_tail())
    except ARROW_FAILURES:  # Spark knows more of ORC, and names the file if it is damaged.
        return file.path, Cohort(None, False, {file.path: [Section(file.size, file.size)]})
    sections = [Section(rows, size * rows // max(sum(stripes), 1), number) for number, rows in enumerate(stripes)]
    sections = sections if hasattr(footer, "iter_batches") else [Section(sum(stripes), size)]
    key = schema.to_string(False, True, False), str(schema.types), is_from_spark
    return key, Cohort(None, is_from_spark, {file.path: sections}, schema)


def _join(cohorts: Cohorts, others: Iterable[tuple[Hashable, Cohort]]) -> None:
    for key, other in others:
        cohort = cohorts.setdefault(key, other)
        cohort.sections.update(other.sections)
        if cohort.types and other.types and cohort.types is not other.types:
            theirs = other.types.notes
            shared = {k: v for k, v in cohort.types.notes.items() if k == ARROW_SCHEMA or theirs.get(k) == v}
            cohort.types = replace(cohort.types, notes=shared)
