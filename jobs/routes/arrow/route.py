"""Have Spark schedule tasks that read and write Parquet with pyarrow."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TypeVar

from decant.jobs.routes.arrow.conversions import check_types_suit, conversion_for, reading_for
from decant.jobs.routes.arrow.reader import Piece
from decant.jobs.routes.arrow.task import convert, profile
from decant.jobs.routes.arrow.writer import empty_file
from decant.jobs.routes.staging import Job, Staged, StagedFiles, targets_in
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Part, Source
from decant.jobs.storage.arrow_stores import ARROW_FAILURES, ArrowStore, UnsuitableError, arrow_store
from decant.jobs.storage.schemas import only
from decant.jobs.storage.store import LOCAL, Store, store_of
from decant.jobs.storage.surveys import run_tasks

_TASK_BYTES = 512 << 20  # Uncompressed, which makes files of a usual size.
_SMALLEST_TASK_BYTES = 8 << 20
_FILE_COST_BYTES = 256 << 10  # Opening a file takes as long as converting this much.
Shared = TypeVar("Shared")


def stage(store: Store, job: Job) -> Staged:
    """Stage the rows, or raise UnsuitableError before writing any."""
    reader = _reader(store, job.source)
    if job.clean.format.name != "parquet" or job.quarantine.format.name != "parquet":
        raise UnsuitableError("the output is not Parquet")
    if not job.keeps_layout:
        raise UnsuitableError("the output is partitioned differently from the input")
    check_types_suit(store, job)
    conversions = [conversion_for(store, reader, job, part) for part in job.source.parts]
    # An executor's own disk would take the files without complaint, so make sure that it sees the driver's folders.
    probes = [f"{staging.folder}/probe" for staging in (job.clean, job.quarantine)]
    for path in probes:
        store.write(path)
    _check_reach(store, [job.source.files[0].path, *probes])

    first = conversions[0]
    staged = Staged(Tally(), *(StagedFiles(partial(empty_file, side)) for side in (first.clean, first.quarantine)))
    # Only what a successful attempt reported counts; the files of failed ones go with the staging folder.
    for tally, *sides in run_tasks(store.spark, convert, _tasks(store, job.source.parts, conversions)):
        staged.tally.add(tally)
        for files, written in zip((staged.clean, staged.quarantine), sides, strict=True):
            files.files += written
            files.rows += sum(written.values())
    return staged


def tally(store: Store, source: Source, targets: list[Target], sample: int | None) -> Tally:
    reader, schema = _reader(store, source), only(source.schema, [target.column for target in targets])
    share = sample / max(sum(part.cohort.rows for part in source.parts if part.cohort), 1) if sample else 1.0
    shared = [
        (reading_for(reader, source, part, schema, targets)._replace(share=share), targets_in(part, targets))
        for part in source.parts
    ]
    _check_reach(store, [source.files[0].path])
    total = Tally()
    for result in run_tasks(store.spark, profile, _tasks(store, source.parts, shared)):
        total.add(result)
    return total


def _reader(store: Store, source: Source) -> ArrowStore:
    if source.is_raw_log or not all(part.types for part in source.parts):
        raise UnsuitableError("the input is not plain Parquet files")
    if any(part.types and part.types.has_new_groups for part in source.parts):
        raise UnsuitableError("pyarrow cannot write one of the types, such as variant")
    if len({store_of(file.path) for file in source.files}) > 1:
        raise UnsuitableError("the input lies on several stores")
    if (
        "parquet.field.id" in source.schema.json()
        and store.spark.conf.get("spark.sql.parquet.fieldId.read.enabled") == "true"
    ):
        raise UnsuitableError("Spark matches these columns by field id")
    return arrow_store(store, source.files[0].path)


def _check_reach(store: Store, paths: Sequence[str]) -> None:
    is_one_machine = str(store.spark.sparkContext.master).partition("[")[0] == "local"
    if not (is_one_machine and all(path.startswith(LOCAL) for path in paths)):
        for obstacle in filter(None, run_tasks(store.spark, _obstacle, [[(arrow_store(store, p), p) for p in paths]])):
            raise UnsuitableError(obstacle)


def _obstacle(files: Iterable[tuple[ArrowStore, str]]) -> str:
    try:
        for store, path in files:
            store.open(path).close()
    except ARROW_FAILURES as error:
        return f"pyarrow cannot reach the files from the executors ({str(error).splitlines()[0]})"
    return ""


def _tasks(store: Store, parts: Sequence[Part], shared: Sequence[Shared]) -> list[tuple[Shared, list[Piece]]]:
    """Cut large files at row groups and join small ones, into a whole number of tasks for each core."""
    groups = [
        (number, file, index, group.size + _FILE_COST_BYTES * (index == 0))
        for number, part in enumerate(parts)
        for file in part.files
        for index, group in enumerate(part.cohort.row_groups[file.path] if part.cohort else [])
        if group.rows
    ]
    total, cores = sum(cost for *_, cost in groups), store.spark.sparkContext.defaultParallelism
    rounds = 1 + total // (_TASK_BYTES * cores)
    task_bytes = max(_SMALLEST_TASK_BYTES, total / (rounds * cores))
    tasks: dict[tuple[int, int], list[Piece]] = {}
    position = 0
    for number, file, index, cost in groups:
        pieces = tasks.setdefault((number, int((position + cost / 2) // task_bytes)), [])
        position += cost
        if not pieces or pieces[-1].path != file.path:
            pieces.append(Piece(file.path, file.partition, []))
        pieces[-1].row_groups.append(index)
    return [(shared[number], pieces) for (number, _), pieces in tasks.items()]
