"""Take the Arrow route where it is sure to give the UDF route's result, and remember why."""

from pyspark.sql import SparkSession
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.routes import arrow, udf
from decant.jobs.routes.arrow_stores import UnsuitableError
from decant.jobs.routes.staging import Job, Staged
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Source
from decant.jobs.store import Store


class Router:
    def __init__(self, spark: SparkSession, store: Store, source: Source, wanted: str) -> None:
        self._spark, self._store, self._source, self._wanted = spark, store, source, wanted
        self._survey: arrow.Survey | None = None
        self.reason = f"--route {wanted}"
        if wanted != "udf":
            try:
                self._survey = arrow.survey(spark, store, source)
                self.reason = "plain Parquet that pyarrow can reach" if wanted == "auto" else self.reason
            except UnsuitableError as error:
                self._fall_back(error)

    @property
    def route(self) -> str:
        return "arrow" if self._survey else "udf"

    @property
    def schema(self) -> T.StructType:
        return self._survey.schema if self._survey else self._source.schema

    def stage(self, job: Job) -> Staged:
        if self._survey:
            try:
                return arrow.stage(self._spark, self._store, job, self._survey)
            except UnsuitableError as error:
                self._fall_back(error)
        return udf.stage(self._spark, self._store, job)

    def tally(self, targets: list[Target], sample: int | None) -> Tally:
        if self._survey:
            return arrow.tally(self._spark, self._survey, targets, sample)
        return udf.tally(self._spark, self._source, targets, sample)

    def _fall_back(self, error: UnsuitableError) -> None:
        if self._wanted == "arrow":
            raise UsageError(f"The Arrow route cannot run: {error}. Use --route auto or udf.") from None
        self._survey, self.reason = None, str(error)
