"""Take the Arrow route where it can run, and remember why where it cannot."""

from contextlib import AbstractContextManager

from decant.jobs.errors import UsageError
from decant.jobs.routes.arrow import route as arrow
from decant.jobs.routes.kept_types import refuse_lost_types
from decant.jobs.routes.nanoseconds import refuse_nanoseconds
from decant.jobs.routes.options import Route
from decant.jobs.routes.staging import Job, Staged
from decant.jobs.routes.udf import route as udf
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import COLUMNAR, Source
from decant.jobs.storage.arrow_stores import UnsuitableError
from decant.jobs.storage.damage import naming_damaged_file
from decant.jobs.storage.frames import Purpose
from decant.jobs.storage.store import Store


class Router:
    def __init__(self, store: Store, wanted: Route) -> None:
        self._store, self._wanted = store, wanted
        self.route = Route.UDF if wanted is Route.UDF else Route.ARROW
        self.reason = "plain files that pyarrow can reach" if wanted is Route.AUTO else f"--route {wanted.value}"

    def stage(self, job: Job) -> Staged:
        refuse_lost_types(job)
        staged = None
        try:
            staged = arrow.stage(self._store, job) if self.route is Route.ARROW else None
        except UnsuitableError as error:
            self._fall_back(error)
        with self._naming_damaged_file(job.source):
            if not staged or Purpose.REWRITE in (job.clean.format.purpose, job.quarantine.format.purpose):
                refuse_nanoseconds(self._store.spark, job.source)
            staged = staged or udf.stage(self._store, job)
        if not job.is_dry:
            staged.check_counts()
        return staged

    def tally(self, source: Source, targets: list[Target], sample: int | None) -> Tally:
        try:
            if self.route is Route.ARROW:
                return arrow.tally(self._store, source, targets, sample)
        except UnsuitableError as error:
            self._fall_back(error)
        with self._naming_damaged_file(source):
            return udf.tally(self._store.spark, source, targets, sample)

    def _naming_damaged_file(self, source: Source) -> AbstractContextManager[None]:
        return naming_damaged_file(
            self._store.spark, source.format if source.format in COLUMNAR else "text", source.files
        )

    def _fall_back(self, error: UnsuitableError) -> None:
        if self._wanted is Route.ARROW:
            raise UsageError(f"The Arrow route cannot run: {error}. Use --route auto or udf.") from None
        self.route, self.reason = Route.UDF, str(error)
