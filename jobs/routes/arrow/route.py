"""Have Spark schedule tasks that read and write the files with pyarrow."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import TypeVar

from decant.jobs.routes.arrow.batches import Piece
from decant.jobs.routes.arrow.conversions import conversion_for, reading_for
from decant.jobs.routes.arrow.parquet_plan import check_types_suit
from decant.jobs.routes.arrow.task import convert, profile
from decant.jobs.routes.arrow.writer import empty_file
from decant.jobs.routes.staging import Job, Staged, StagedFiles, targets_in
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Source
from decant.jobs.storage.arrow_stores import ARROW_FAILURES, ArrowStore, UnsuitableError, arrow_store, out_of_reach
from decant.jobs.storage.schemas import only
from decant.jobs.storage.store import Store, store_of
from decant.jobs.storage.tasks import FILE_COST_BYTES, in_shares, is_for_driver, is_one_machine, run_tasks

Shared = TypeVar("Shared")
Result = TypeVar("Result")


def stage(store: Store, job: Job) -> Staged:
    """Stage the rows, or raise UnsuitableError."""
    reader = _reader(store, job.source)
    if not job.keeps_layout:
        raise UnsuitableError("the output is partitioned differently from the input")
    check_types_suit(store, job)
    conversions = [conversion_for(store, reader, job, part) for part in job.source.parts]
    # An executor's own disk would take the files without complaint, so make sure that it sees the driver's folders.
    probes = [f"{staging.folder}/probe" for staging in (job.clean, job.quarantine) if not job.is_dry]
    for path in probes:
        store.write(path)
    _check_reach(store, [job.source.files[0].path, *probes])

    first = conversions[0]
    clean, quarantine = (StagedFiles(partial(empty_file, side)) for side in (first.clean, first.quarantine))
    staged = Staged(Tally(), clean, quarantine)
    # Only what a successful attempt reported counts; the files of failed ones go with the staging folder.
    for tally, *sides in _run(store, convert, job.source, conversions, probes):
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
    for result in _run(store, profile, source, shared, []):
        total.add(result)
    return total


def _reader(store: Store, source: Source) -> ArrowStore:
    if not all(part.cohort for part in source.parts):
        raise UnsuitableError("the input is not plain files")
    for obstacle in (part.log.obstacle for part in source.parts if part.log and part.log.obstacle):
        raise UnsuitableError(obstacle)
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
    if not is_one_machine(store.spark, paths):
        run_tasks(store.spark, _open_each, [[(arrow_store(store, path), path) for path in paths]])


def _open_each(files: Iterable[tuple[ArrowStore, str]]) -> None:
    try:
        for store, path in files:
            store.open(path).close()
    except ARROW_FAILURES as error:
        raise out_of_reach(error) from None


def _run(
    store: Store,
    work: Callable[[tuple[Shared, list[Piece]]], Result],
    source: Source,
    shared: Sequence[Shared],
    outputs: Sequence[str],
) -> list[Result]:
    """Cut large files at their sections and join small ones. `shared` has an item for each part."""
    sections = [
        (number, file, section, section.size + FILE_COST_BYTES * (index == 0))
        for number, part in enumerate(source.parts)
        for file in part.files
        for index, section in enumerate(part.cohort.sections[file.path] if part.cohort else [])
        if section.rows
    ]
    costs, tasks = [cost for *_, cost in sections], []
    for share in in_shares(store.spark, sections, costs):
        for number, in_part in groupby(share, lambda one: one[0]):
            files = groupby(in_part, lambda one: one[1])
            tasks.append((shared[number], [Piece(f.path, f.partition, [one[2] for one in own]) for f, own in files]))
    return run_tasks(store.spark, work, tasks, is_for_driver(store.spark, [source.files[0].path, *outputs], sum(costs)))
