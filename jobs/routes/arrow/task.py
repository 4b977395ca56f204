"""One task of the Arrow route: stream rows through the decoder into staged files."""

from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decant.jobs.routes.arrow.batches import Batch, Piece, Reading, read_batches
from decant.jobs.routes.arrow.orc_times import check_orc_times
from decant.jobs.routes.arrow.writer import PartitionWriter, Writing
from decant.jobs.rows import targets as schemas
from decant.jobs.rows.cleaning import Refusal, as_binary, clean_leaves, errors_of, malformed_records, rejected_mask
from decant.jobs.rows.nested import open_leaves
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.store import file_uri


class Conversion(NamedTuple):
    """What the tasks of one part share."""

    reading: Reading
    targets: list[Target]
    clean: Writing
    quarantine: Writing
    stamps: Mapping[str, pa.Scalar]  # The quarantine's columns that say which run rejected a row, and when.
    current_runs: Mapping[Partition, set[str]] | None  # In a replay.
    is_raw_log: bool
    orc_zone: str  # The JVM's time zone, if ORC is read or written.


def convert(task: tuple[Conversion, list[Piece]]) -> tuple[Tally, dict[DataFile, int], dict[DataFile, int]]:
    """Return the tally, then the clean and the quarantine files with their row counts."""
    (conversion, pieces), tally = task, Tally()
    clean_files, quarantine_files = {}, {}
    for folder, group in groupby(pieces, lambda piece: piece.partition.folder):
        partition, targets = Partition(folder), conversion.targets
        with (
            PartitionWriter(conversion.clean, partition) as clean,
            PartitionWriter(conversion.quarantine, partition) as quarantine,
        ):
            for batch in read_batches(conversion.reading, list(group)):
                if conversion.orc_zone:
                    check_orc_times(conversion.orc_zone, batch.columns.values())
                if conversion.current_runs is not None:
                    batch = _current_rows(batch, conversion.current_runs.get(partition, set()), quarantine, tally)
                    batch = _with_problems(batch) if conversion.is_raw_log else batch
                cleaned, refusals, rejected = clean_batch(batch, folder, targets, tally)
                clean.write(cleaned, rejected)
                if len(rejected):
                    quarantine.write(quarantined(batch, targets, conversion.stamps, rejected, refusals))
            clean_files.update(clean.finish())
            quarantine_files.update(quarantine.finish())
    return tally, clean_files, quarantine_files


def profile(task: tuple[tuple[Reading, list[Target]], list[Piece]]) -> Tally:
    ((reading, targets), pieces), tally = task, Tally(surveying=True)
    for folder, group in groupby(pieces, lambda piece: piece.partition.folder):
        for batch in read_batches(reading, list(group)):
            clean_batch(batch, folder, targets, tally)
    return tally


def originals_of(columns: Mapping[str, pa.Array], targets: list[Target]) -> dict[str, pa.Array]:
    """The columns, with bytes in place of the text that is rewritten."""
    originals = dict(columns)
    for target in (target for target in schemas.rewritten(targets) if target.column in columns):
        leaves = open_leaves(originals[target.column], target.steps)
        if leaves.values.type != pa.binary() or target.steps:
            originals[target.column] = leaves.replaced_by(as_binary(leaves.values))
    return originals


def clean_batch(
    batch: Batch, folder: str, targets: list[Target], tally: Tally
) -> tuple[dict[str, pa.Array], list[Refusal], np.ndarray]:
    columns = dict(batch.columns)
    tally.begin_batch([folder])
    problems = columns.get(schemas.RECORD_PROBLEM)
    refusals = [] if problems is None else malformed_records(problems, columns[schemas.RAW_RECORD], tally)
    for target in targets:
        leaves = open_leaves((batch.columns if target.into else columns)[target.column], target.steps)
        text, refused = clean_leaves(leaves, target, tally)
        columns[target.into or target.column] = text if target.into else leaves.replaced_by(text)
        refusals += refused
    copies = schemas.kept_originals(targets)
    originals = originals_of({name: batch.columns[name] for name in copies}, targets)
    columns |= {copy: originals[name] for name, copy in copies.items()}
    tally.end_batch(rejected := rejected_mask(batch.ends[-1], refusals))
    return columns, refusals, np.flatnonzero(rejected)


def _with_problems(batch: Batch) -> Batch:
    """In a replay, a line that could not be split stays so."""
    records, errors = batch.columns[schemas.RAW_RECORD], batch.columns[schemas.ERRORS]
    details = errors.values.field("detail").take(pc.if_else(records.is_valid(), errors.offsets[:-1], None))
    return batch._replace(columns=batch.columns | {schemas.RECORD_PROBLEM: details})


def _current_rows(batch: Batch, runs: set[str], quarantine: PartitionWriter, tally: Tally) -> Batch:
    """Rows whose load the output no longer holds go back to the quarantine as they are."""
    is_current = pc.is_in(batch.columns[schemas.RUN_ID], pa.array(runs, pa.string()))
    current = np.flatnonzero(is_current.to_numpy(zero_copy_only=False))
    quarantine.write(batch.columns, without=current)
    tally.superseded += batch.ends[-1] - len(current)
    return Batch({name: values.take(current) for name, values in batch.columns.items()}, [""], [len(current)])


def quarantined(
    batch: Batch, targets: list[Target], stamps: Mapping[str, pa.Scalar], rows: np.ndarray, refusals: list[Refusal]
) -> dict[str, pa.Array]:
    files = pa.array(map(file_uri, batch.paths), pa.string())
    origin = {name: pa.repeat(value, len(rows)) for name, value in stamps.items()}
    origin[schemas.SOURCE_FILE] = files.take(np.searchsorted(batch.ends, rows, side="right"))
    # In a replay, the rows have their own origin.
    own = originals_of({name: values.take(rows) for name, values in batch.columns.items()}, targets)
    return origin | own | {schemas.ERRORS: errors_of(rows, refusals)}
