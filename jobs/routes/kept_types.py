"""Which Parquet types and notes the new files must have, so that every reader sees the other columns unchanged."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.routes.staging import Job, Staging
from decant.jobs.rows.targets import kept_originals, rewritten
from decant.jobs.sources.source import Part, Source
from decant.jobs.storage.footers import ARROW_SCHEMA, SPARK_SCHEMA, Leaf, StoredTypes
from decant.jobs.storage.frames import Purpose
from decant.jobs.storage.parquet_types import spark_lacks
from decant.jobs.storage.schemas import LeafPath, column_types, leaf_types
from decant.jobs.storage.surveys import MEANINGFUL_NOTES


def keeps_types(source: Source, staging: Staging) -> bool:
    purpose = staging.format.purpose
    is_like_input = purpose is Purpose.FOLDER or (purpose is Purpose.TABLE and source.is_table and not source.has_log)
    return is_like_input and source.format == staging.format.name == "parquet"


def widened_types(source: Source, part: Part) -> StoredTypes | None:
    """The part's own types. A column that it lacks, or that is wider in other files, is stored as those files do."""
    if not part.types:
        return None
    donors = [(one, one.types) for one in (part, *source.parts) if one.types]
    wanted = leaf_types(source.schema)
    merged = column_types(source.schema)
    leaves = {path: leaf for path, leaf in part.types.leaves.items() if path not in wanted}
    columns: dict[str, tuple[pa.Field, pa.Field]] = {}
    for donor, types in donors:
        for path, kind in leaf_types(donor.schema).items():
            if path in types.leaves and kind == wanted.get(path):
                leaves.setdefault(path, types.leaves[path])
        own = column_types(donor.schema)
        for fields in zip(types.schema, types.plain_schema, strict=True):
            if (name := fields[0].name.lower()) in own and own[name] == merged.get(name):
                columns.setdefault(name, fields)
    schema, plain_schema = (pa.schema([fields[index] for fields in columns.values()]) for index in range(2))
    return replace(part.types, leaves=leaves, schema=schema, plain_schema=plain_schema)


def untouched_leaves(job: Job, types: StoredTypes) -> dict[LeafPath, Leaf]:
    """The leaves that are not decoded, and their copies in `COLUMN_original`."""
    decoded = {target.path for target in rewritten(job.targets)}
    copies = {column.lower(): copy.lower() for column, copy in kept_originals(job.targets).items()}
    leaves = {path: leaf for path, leaf in types.leaves.items() if path not in decoded}
    return leaves | {(copies[path[0]], *path[1:]): leaf for path, leaf in leaves.items() if path[0] in copies}


def new_notes(notes: Mapping[bytes, bytes], schema: T.StructType, *, is_quarantine: bool) -> dict[bytes, bytes]:
    kept = {
        key: value
        for key, value in notes.items()
        if key == ARROW_SCHEMA or key.startswith(MEANINGFUL_NOTES) or not is_quarantine
    }
    if b'"kind": "range"' in kept.get(b"pandas", b""):  # A range index numbers the rows of one file.
        del kept[b"pandas"]
    return kept | ({SPARK_SCHEMA: schema.json().encode()} if SPARK_SCHEMA in notes else {})


def refuse_lost_types(job: Job) -> None:
    """Another format, and a table, can take only the types that Spark has."""
    if all(keeps_types(job.source, staging) for staging in (job.clean, job.quarantine)):
        return
    for part, path, leaf, kind in untouched_in_source(job):
        if spark_lacks(leaf, kind):
            raise UsageError(
                f"Column {'.'.join(path)!r} of {part.files[0].path} is {leaf.signature}, which only Parquet folders "
                "can keep. Write both the output and the quarantine to such folders."
            )


def untouched_in_source(job: Job) -> Iterator[tuple[Part, LeafPath, Leaf, T.DataType]]:
    for part in job.source.parts:
        kinds = leaf_types(part.schema)
        for path, leaf in untouched_leaves(job, part.types).items() if part.types else []:
            if path in kinds:
                yield part, path, leaf, kinds[path]
