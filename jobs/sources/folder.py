"""A file, a folder or a partitioned folder as the input."""

import re
from collections.abc import Sequence
from typing import get_args

from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.policy import Columns
from decant.jobs.sources.columnar import columnar_parts, merged_schema
from decant.jobs.sources.options import Input, InputFormat
from decant.jobs.sources.source import COLUMNAR, Source, partitions_of
from decant.jobs.sources.text.raw_logs import RawLog, raw_log_parts
from decant.jobs.storage.damage import naming_damaged_file
from decant.jobs.storage.listing import DataFile, list_folder, refuse_table_folder
from decant.jobs.storage.partitions import WHOLE_TABLE, Partition
from decant.jobs.storage.store import DANGLING, Store, is_hidden, is_within, join, parent_of
from decant.udfs.suggest import did_you_mean

_EXTENSIONS = {name: name for name in (*COLUMNAR, "csv", "tsv", "jsonl")} | {
    "tab": "tsv",
    "ndjson": "jsonl",
    "json": "jsonl",
}


def refuse_unusable_path(store: Store, path: str) -> None:
    entry = store.entry(path)
    if entry is None or entry.size == DANGLING:
        names = [sibling.name for sibling in store.entries(parent_of(path)) if not is_hidden(sibling.name)]
        hint = " Patterns are not expanded; name the folder." if "*" in path else ""
        raise UsageError(f"The input {path} does not exist.{hint or did_you_mean(path.rpartition('/')[2], names)}")
    if not entry.is_folder and is_hidden(entry.name):
        raise UsageError(f"Spark skips files whose names start with '_' or '.'; rename {path}.")
    refuse_table_folder(store, path)


def list_input(store: Store, path: str, scope: Partition) -> tuple[list[DataFile], set[str]]:
    """The files in scope, of which some hold data, and the places that links among them lead to."""
    if (entry := store.entry(path)) and not entry.is_folder:
        files, elsewhere = [DataFile(entry, WHOLE_TABLE)], set[str]()
    else:
        listing = list_folder(store, path, scope.overlaps)
        files, elsewhere = listing.files, listing.elsewhere
    for target in (link.removeprefix(f"{path}/") for link in elsewhere if is_within(link, path)):
        if not scope.overlaps(Partition(target)):  # Its rows would be cleaned under both names.
            raise UsageError(f"{join(path, scope.folder)} is a link to {target}, or holds one. Name that partition.")
    filled = [file for file in files if file.entry.size]
    if scope and not (files and all(scope.contains(file.partition) for file in filled)):
        known = {file.partition.folder for file in list_folder(store, path).files} - {""}
        example = f" It has partitions such as {max(known)}." if known else " Leave out --partition."
        hint = did_you_mean(scope.folder, known) or example
        raise UsageError(f"The input {path} has no partition {scope}.{hint}")
    if not filled:
        raise UsageError(f"The input {join(path, scope.folder)} holds no data. Run this again once it has some.")
    for file in filled:
        if ":" in file.entry.name:
            raise UsageError(f"Hadoop cannot open a file with ':' in its name; rename {file.path}.")
        if not file.partition.has_layout(file.partition.columns):
            raise UsageError(
                f"The folder {file.partition.folder!r} in {path} is not a name=value partition. Point --input at it."
            )
        if not file.partition.has_layout(filled[0].partition.columns):
            raise UsageError(f"{file.path} and {filled[0].path} are not partitioned alike. Move one of them away.")
    return files, elsewhere


def folder_source(store: Store, given: Input, path: str, listed: Sequence[DataFile], columns: Columns) -> Source:
    files = [file for file in listed if file.entry.size]
    file_format, partition_columns = (
        given.format or ("nginx" if given.text.log_format else _format_of(store, files)),
        files[0].partition.columns,
    )
    if file_format in COLUMNAR:
        parts = columnar_parts(store, file_format, files)
    else:
        with naming_damaged_file(store.spark, "text", files):
            parts = raw_log_parts(store, RawLog(path, file_format, files, given.text, columns))
    stored = merged_schema(parts, columns.read)
    shadowed = [name for name in stored.names if name in files[0].partition]
    added = [
        T.StructField(name, T.StringType())
        for name in partition_columns
        if name.lower() not in map(str.lower, shadowed)
    ]
    return Source(
        path,
        file_format,
        T.StructType(stored.fields + added),
        partition_columns,
        parts,
        partitions_of(files),
        shadowed,
        empty_files=[file for file in listed if not file.entry.size],
        is_raw_log=file_format not in COLUMNAR,
    )


def _format_of(store: Store, files: Sequence[DataFile]) -> str:
    pattern = r"\.(\w+?)(?:\.(?:gz|bz2|deflate|zst|xz|lz4|snappy))?$"
    endings = {ending[1]: file for file in files if (ending := re.search(pattern, file.entry.name.lower()))}
    named = {_EXTENSIONS[ending]: file for ending, file in endings.items() if ending in _EXTENSIONS}
    if len(named) > 1:
        examples = " and ".join(file.path for file in named.values())
        raise UsageError(f"The input mixes formats: {examples}. Keep each format in a folder of its own.")
    if named:
        return str(next(iter(named)))
    magic = store.read(files[0].path, most_bytes=3)
    if magic not in (b"PAR", b"ORC"):
        *most, last = (name for name in get_args(InputFormat) if name not in COLUMNAR)
        raise UsageError(
            f"{files[0].path} is neither Parquet nor ORC. If it is text, pass --format {', '.join(most)} or {last}."
        )
    return "orc" if magic == b"ORC" else "parquet"
