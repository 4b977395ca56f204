"""The columns by which a staging write groups rows into partitions, whatever their names and values."""

from collections.abc import Mapping
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from decant.jobs.rows.frames import Folders
from decant.jobs.sources.source import Part, Source
from decant.jobs.storage.frames import with_folder_values, with_partition_columns
from decant.jobs.storage.partitions import NULL_VALUE, Partition
from decant.jobs.storage.schemas import named

_MARK = "v"  # Before each value, since Spark would write an empty one as null.
_JOINT = "\0\1\0"


class PartitionKeys:
    """Where the input's folders are the output's, the key is the folder's number, so that its name stays exact."""

    def __init__(self, source: Source, part: Part, columns: list[str], keeps_layout: bool = True) -> None:
        self._source, self._part, self._columns = source, part, columns
        is_by_folder = part.files and keeps_layout and columns
        self._folders = list(dict.fromkeys(file.partition.folder for file in part.files)) if is_by_folder else []
        self._numbers = {folder: str(number) for number, folder in enumerate(self._folders)}
        self.names = [f"_decant_key{n}" for n in range(1 if is_by_folder else len(columns))]

    def added_to(self, frame: DataFrame) -> DataFrame:
        source, files = self._source, self._part.files
        if self._folders:
            return with_folder_values(frame, {file: {self.names[0]: self._values(file.partition)[0]} for file in files})
        if files:
            fields = [field for field in source.schema if field.name in source.partition_columns]
            frame = with_partition_columns(frame, files, fields)
        values = (F.concat(F.lit(_MARK), named(column).cast("string")) for column in self._columns)
        return frame.select("*", *(value.alias(name) for name, value in zip(self.names, values, strict=True)))

    def partition_of(self, staged: Partition) -> Partition:
        """The partition that a staged folder stands for."""
        return Partition(_folder_of(self._folders, self._columns, _JOINT.join(staged[name] for name in self.names)))

    def folders(self) -> Folders | None:
        return Folders(self._joined(), partial(_folder_of, self._folders, self._columns)) if self.names else None

    def matches(self, run_id: Column, runs: Mapping[Partition, set[str]]) -> Column:
        """Whether a row's run is among those of its partition."""
        partitions = map(Partition, self._folders) if self._folders else runs
        pairs = [_JOINT.join([*self._values(one), run]) for one in partitions for run in runs.get(one, ())]
        return self._joined(run_id).isin(pairs)

    def _joined(self, *others: Column) -> Column:
        return F.concat_ws(_JOINT, *(F.coalesce(name, F.lit(NULL_VALUE)) for name in self.names), *others)

    def _values(self, partition: Partition) -> list[str]:
        if self._folders:
            return [self._numbers[partition.folder]]
        values = (partition[column] for column in self._columns)
        return [value if value == NULL_VALUE else _MARK + value for value in values]


def _folder_of(folders: list[str], columns: list[str], key: str) -> str:
    if folders:
        return folders[int(key)]
    values = (value.removeprefix(_MARK) for value in key.split(_JOINT))
    return Partition.of(dict(zip(columns, values, strict=False))).folder
