"""One run of a command, and the steps that `clean`, an in-place run and `replay` share."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property

from decant.jobs.commands.options import RunOptions
from decant.jobs.errors import UsageError
from decant.jobs.publishing.destination import Replacement
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.outputs import Outputs, Prepared
from decant.jobs.publishing.records import Decoding, InputFile, RunRecord, column_records
from decant.jobs.publishing.reject_limit import RejectLimit
from decant.jobs.publishing.table_fit import partition_columns_for
from decant.jobs.reporting.delivery import Delivery
from decant.jobs.reporting.review_file import read_corrections
from decant.jobs.reporting.summary import Status
from decant.jobs.routes.choice import Router
from decant.jobs.routes.staging import Job, Staged
from decant.jobs.rows.corrections import Corrections
from decant.jobs.rows.policy import Columns
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Source
from decant.jobs.storage.access import restrict_folder, strictest_access
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.ranges import parse_scope
from decant.jobs.storage.store import Store


class Run:
    def __init__(self, store: Store, options: RunOptions, delivery: Delivery) -> None:
        self.store, self.options, self.delivery, self.summary = store, options, delivery, delivery.summary
        self.id, (self.scope, self.ranges) = self.summary.run_id, parse_scope(options.partition)
        self.summary.partition = self.scope.readable() | self.ranges.readable()
        self._used_corrections = set[int]()

    @cached_property
    def corrections(self) -> Corrections | None:
        if not self.options.corrections:
            return None
        if not (entry := self.store.entry(path := self.store.qualified(self.options.corrections))) or entry.is_folder:
            raise UsageError(f"The corrections file {path} does not exist. Write one with --review.")
        with self.store.open(entry) as file:
            return read_corrections(file.read(), path)

    def open_outputs(self, options: OutputOptions, input_places: Collection[str] = (), provider: str = "") -> Outputs:
        outputs = Outputs(self.store, options, self.scope, self.ranges, provider)
        self.summary.output, self.summary.quarantine = outputs.clean.name, outputs.quarantine.name
        self.refuse_overlaps(outputs, input_places)
        return outputs

    def refuse_overlaps(self, outputs: Outputs, input_places: Collection[str] = ()) -> None:
        """Called again after listing, which shows where links and a table's partitions lead."""
        places: Mapping[str, Collection[str]] = {"input": input_places} | outputs.places
        self.delivery.check_paths(places)
        outputs.refuse_overlaps(input_places)

    def record_of(self, source: Source, columns: Columns, outputs: Outputs, options: OutputOptions) -> RunRecord:
        targets = source.targets(columns)
        partition_columns = partition_columns_for(outputs.clean.table, source, targets)
        inputs: dict[str, list[InputFile]] = {partition.folder: [] for partition in source.partitions}
        for entry, partition in source.files:
            inputs.setdefault(partition.folder, []).append(InputFile.of(entry))
        described = column_records(targets), source.schema.json(), partition_columns, source.is_raw_log, source.shadowed
        return RunRecord(
            run_id=self.id,
            input=source.name,
            output=outputs.clean.name,
            partition=outputs.scope.readable(),
            ranges=self.ranges.readable(),
            format=options.output_format or ("orc" if source.format == "orc" else "parquet"),
            decoding=Decoding(columns.requested, *described, source.file_charset),
            inputs=inputs,
        )

    def claiming(
        self, outputs: Outputs, prepare: Callable[[], Prepared], *, may_discard: bool = False
    ) -> AbstractContextManager[Prepared]:
        """A dry run takes over from no other, and finishes none."""
        _ = self.corrections  # A wrong file must not stop a run that is under way.
        if not self.options.dry_run:
            return outputs.claimed(self.id, prepare, may_discard=may_discard)
        if outputs.is_half_published():
            raise UsageError(f"A run on {outputs.clean.name} has not finished publishing. Run it again first.")
        return nullcontext(prepare())

    def keep_private(self, job: Job, files: Iterable[DataFile]) -> None:
        """Show the rows of files that few can read to no others, in staging or in the summary's examples."""
        if access := strictest_access(self.store, [file.path for file in files]):
            self.delivery.access = access
            for staging in () if self.options.dry_run else (job.clean, job.quarantine):
                restrict_folder(self.store, staging.folder, access)

    def stage(self, job: Job) -> Staged:
        router = Router(self.store, self.options.route)
        staged = router.stage(replace(job, targets=self.equipped(job.targets), is_dry=self.options.dry_run))
        self.count(staged.tally, job.targets, router)
        return staged

    def equipped(self, targets: Sequence[Target]) -> list[Target]:
        return [replace(one, corrections=self.corrections, is_reviewed=self.delivery.has_review) for one in targets]

    def count(self, tally: Tally, targets: Sequence[Target], router: Router) -> None:
        self.summary.add(tally, targets)
        self.summary.route, self.summary.route_reason = router.route, router.reason
        self.delivery.doubts.update(tally.doubts)
        self._used_corrections |= tally.used_corrections
        if self.corrections:
            self.summary.add_corrections(self.corrections.values, self._used_corrections)

    def may_publish(self, options: OutputOptions, clean: Replacement, quarantine: Replacement) -> bool:
        """Neither the whole nor one partition may be over the reject limit, and a dry run ends here."""
        summary, limit = self.summary, RejectLimit.parse(options.max_quarantined)
        summary.max_quarantined = str(limit)
        counts = {name: (one.rows_in, one.rows_quarantined) for name, one in summary.partitions.items()}
        # A range and --new-only stand for one run on each partition.
        over = limit.partitions_over(counts, takes_small=bool(self.ranges.first) or self.options.new_only)
        if self.options.dry_run:
            summary.status = Status.DRY_RUN
            summary.would_replace = [one.label for one in clean.old + quarantine.old]
        if over or not limit.allows(summary.rows_in, summary.rows_quarantined):
            rows = counts[over[0]] if over else (summary.rows_in, summary.rows_quarantined)
            summary.status, summary.error = Status.OVER_LIMIT, limit.complaint(*rows, over)
            summary.partitions_over_limit = over
        return summary.status is Status.RUNNING
