"""The columns by which a staging write groups rows into partitions, whatever their names and values."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from decant.jobs.routes.staging import Job
from decant.jobs.sources.source import Part
from decant.jobs.storage.frames import with_folder_values, with_partition_columns
from decant.jobs.storage.partitions import NULL_VALUE, Partition
from decant.jobs.storage.schemas import named

_MARK = "v"  # Before each value, since Spark would write an empty one as null.


class PartitionKeys:
    """Where the input's folders are the output's, the key is the folder's number, so that its name stays exact."""

    def __init__(self, job: Job, part: Part) -> None:
        self._job, self._part = job, part
        is_by_folder = part.files and job.keeps_layout and job.partition_columns
        self._folders = list(dict.fromkeys(file.partition.folder for file in part.files)) if is_by_folder else []
        self._numbers = {folder: str(number) for number, folder in enumerate(self._folders)}
        self.names = [f"_decant_key{n}" for n in range(1 if is_by_folder else len(job.partition_columns))]

    def added_to(self, frame: DataFrame) -> DataFrame:
        job, files = self._job, self._part.files
        if self._folders:
            return with_folder_values(frame, {file: {self.names[0]: self._values(file.partition)[0]} for file in files})
        if files:
            fields = [field for field in job.source.schema if field.name in job.source.partition_columns]
            frame = with_partition_columns(frame, files, fields)
        values = (F.concat(F.lit(_MARK), named(column).cast("string")) for column in job.partition_columns)
        return frame.select("*", *(value.alias(name) for name, value in zip(self.names, values, strict=True)))

    def partition_of(self, staged: Partition) -> Partition:
        """The partition that a staged folder stands for."""
        if self._folders:
            return Partition(self._folders[int(staged[self.names[0]])])
        values = (staged[name].removeprefix(_MARK) for name in self.names)
        return Partition.of(dict(zip(self._job.partition_columns, values, strict=True)))

    def matches(self, run_id: Column, runs: Mapping[Partition, set[str]]) -> Column:
        """Whether a row's run is among those of its partition."""
        partitions = map(Partition, self._folders) if self._folders else runs
        pairs = ["\0".join([*self._values(one), run]) for one in partitions for run in runs.get(one, ())]
        return F.concat_ws("\0", *(F.coalesce(name, F.lit(NULL_VALUE)) for name in self.names), run_id).isin(pairs)

    def _values(self, partition: Partition) -> list[str]:
        if self._folders:
            return [self._numbers[partition.folder]]
        values = (partition[column] for column in self._job.partition_columns)
        return [value if value == NULL_VALUE else _MARK + value for value in values]
