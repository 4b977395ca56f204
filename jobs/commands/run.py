"""One run of a command, and the steps that `clean`, an in-place run and `replay` share."""

from collections.abc import Collection, Iterable, Mapping

from decant.jobs.commands.options import RunOptions
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.outputs import Outputs
from decant.jobs.publishing.records import Decoding, InputFile, RunRecord, column_records
from decant.jobs.publishing.reject_limit import RejectLimit
from decant.jobs.publishing.table_fit import partition_columns_for
from decant.jobs.reporting.delivery import Delivery
from decant.jobs.reporting.summary import Status
from decant.jobs.routes.choice import Router
from decant.jobs.routes.staging import Job, Staged
from decant.jobs.rows.policy import Columns
from decant.jobs.sources.source import Source
from decant.jobs.storage.access import restrict_folder, strictest_access
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.store import Store


class Run:
    def __init__(self, store: Store, options: RunOptions, delivery: Delivery) -> None:
        self.store, self.options, self.delivery, self.summary = store, options, delivery, delivery.summary
        self.id, self.scope = self.summary.run_id, Partition.from_flags(options.partition)
        self.summary.partition = self.scope.readable()

    def open_outputs(self, options: OutputOptions, input_places: Collection[str] = (), provider: str = "") -> Outputs:
        outputs = Outputs(self.store, options, self.scope, provider)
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
            inputs.setdefault(partition.folder, []).append(InputFile(entry.name, entry.size, entry.modified))
        described = column_records(targets), source.schema.json(), partition_columns, source.is_raw_log, source.shadowed
        return RunRecord(
            run_id=self.id,
            input=source.name,
            output=outputs.clean.name,
            partition=outputs.scope.readable(),
            format=options.output_format or ("orc" if source.format == "orc" else "parquet"),
            decoding=Decoding(columns.requested, *described, source.file_charset),
            inputs=inputs,
        )

    def keep_private(self, job: Job, files: Iterable[DataFile]) -> None:
        """Show the rows of files that few can read to no others, in staging or in the summary's examples."""
        if access := strictest_access(self.store, [file.path for file in files]):
            self.delivery.access = access
            for staging in (job.clean, job.quarantine):
                restrict_folder(self.store, staging.folder, access)

    def stage(self, job: Job) -> Staged:
        router = Router(self.store, self.options.route)
        staged = router.stage(job)
        self.summary.add(staged.tally, job.targets)
        self.summary.route, self.summary.route_reason = router.route, router.reason
        return staged

    def is_within_limit(self, options: OutputOptions) -> bool:
        summary, limit = self.summary, RejectLimit.parse(options.max_quarantined)
        summary.max_quarantined = str(limit)
        if not limit.allows(summary.rows_in, summary.rows_quarantined):
            summary.status, summary.error = (
                Status.OVER_LIMIT,
                limit.complaint(summary.rows_in, summary.rows_quarantined),
            )
        return summary.status is not Status.OVER_LIMIT
