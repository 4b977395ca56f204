"""A file, a folder or a partitioned folder as the input."""

import re
from collections.abc import Sequence
from typing import get_args

from pyspark.sql import DataFrame, SparkSession

from decant.jobs.config import InputFormat, Settings
from decant.jobs.errors import UsageError
from decant.jobs.partitions import Scope, contains, folder_for, folder_within, join, overlaps, values_of
from decant.jobs.sources.columnar import read_columnar
from decant.jobs.sources.raw_logs import read_raw_log
from decant.jobs.sources.source import TEXT_FORMATS, Source
from decant.jobs.store import Entry, Store, is_hidden, parent_of
from decant.udfs.suggest import did_you_mean

# A log beside the files says which of them count, so reading or replacing the files alone would go wrong.
_TABLE_LOGS = {
    "_delta_log": "a Delta table",
    "metadata/version-hint.text": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "a streaming sink",
}
_EXTENSIONS = {name: name for name in get_args(InputFormat)} | {"tab": "tsv", "ndjson": "jsonl", "json": "jsonl"}


def list_input(store: Store, path: str, scope: Scope) -> tuple[str, list[Entry]]:
    """The folder above the partition folders, and the data files in scope."""
    entry = store.entry(path)
    if entry is None:
        names = [sibling.name for sibling in store.entries(parent_of(path)) if not is_hidden(sibling.name)]
        hint = " Patterns are not expanded; name the folder." if "*" in path else ""
        raise UsageError(f"The input {path} does not exist.{hint or did_you_mean(path.rpartition('/')[2], names)}")
    if not entry.is_folder and is_hidden(entry.name):
        raise UsageError(f"Spark skips files whose names start with '_' or '.'; rename {path}.")
    if entry.is_folder:
        refuse_table_folder(store, path)
        root, files = path, list(store.walk(path, lambda name: overlaps(scope, values_of(name))))
    else:
        root, files = parent_of(path), [entry]
    for file in files:
        if ":" in file.name:
            raise UsageError(f"Hadoop cannot open a file with ':' in its name; rename {file.path}.")
    if scope and not (files and all(contains(scope, values_of(folder_within(root, f.path))) for f in files)):
        wanted = folder_for(scope)
        known = {folder_within(root, file.path) for file in store.walk(root)} if entry.is_folder else set()
        raise UsageError(f"The input {path} has no partition {wanted}.{did_you_mean(wanted, known - {''})}")
    if not (files := [file for file in files if file.size]):
        raise UsageError(f"The input {join(path, folder_for(scope))} holds no data.")
    return root, files


def refuse_table_folder(store: Store, path: str) -> None:
    for log, kind in _TABLE_LOGS.items():
        if store.exists(f"{path}/{log}"):
            raise UsageError(f"{path} is {kind}, not a plain folder. Name it as a catalog table, with table:db.name.")


def folder_source(
    spark: SparkSession,
    store: Store,
    settings: Settings,
    name: str,
    root: str,
    listed: Sequence[Entry],
    files: Sequence[Entry],
) -> Source:
    """`files` are those of the `listed` ones that are to be read."""
    partition_columns = _partition_columns(root, listed)
    file_format = settings.format or _format_of(store, listed)

    def read() -> DataFrame:
        if file_format in TEXT_FORMATS:
            return read_raw_log(spark, store, settings, source)
        return read_columnar(spark, store, source, settings.columns)

    source = Source(name, file_format, partition_columns, read, root, files)
    return source


def _partition_columns(root: str, files: Sequence[Entry]) -> list[str]:
    folders = {folder_within(root, file.path): file for file in files}
    expected = list(values_of(next(iter(folders))))
    for folder, file in folders.items():
        if folder and not all(re.fullmatch("[^=]+=.+", part) for part in folder.split("/")):
            raise UsageError(f"The folder {folder!r} in {root} is not a name=value partition. Point --input at it.")
        if list(values_of(folder)) != expected:
            raise UsageError(f"{file.path} and {files[0].path} are not partitioned alike.")
    return expected


def _format_of(store: Store, files: Sequence[Entry]) -> str:
    endings = (re.search(r"\.(\w+?)(?:\.(?:gz|bz2|deflate|zst|xz|lz4|snappy))?$", file.name.lower()) for file in files)
    by_name = {_EXTENSIONS.get(ending[1]): file for ending, file in zip(endings, files, strict=True) if ending}
    named = {file_format: file for file_format, file in by_name.items() if file_format}
    if len(named) > 1:
        raise UsageError(f"The input mixes formats: {' and '.join(file.path for file in named.values())}.")
    if named:
        return str(next(iter(named)))
    file = files[0]
    magic = store.read(file.path, most_bytes=4)
    if magic.startswith(b"PAR"):
        return "parquet"
    if magic.startswith(b"ORC"):
        return "orc"
    raise UsageError(f"{file.path} is neither Parquet nor ORC. If it is text, pass --format csv, tsv or jsonl.")
