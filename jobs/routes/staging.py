"""What a route is asked to stage, and what it hands over for publishing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pyspark.sql import types as T

from decant.jobs.errors import DecantError
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target, text_leaves
from decant.jobs.sources.source import Part, Source, stored_schema
from decant.jobs.storage.frames import FileFormat
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import Partition


class Staging(NamedTuple):
    folder: str
    format: FileFormat


@dataclass
class Job:
    run_id: str
    source: Source
    schema: T.StructType  # The input's. In a replay, the source is a quarantine, which has more columns.
    targets: list[Target]
    partition_columns: list[str]  # The outputs'.
    clean: Staging
    quarantine: Staging
    # In a replay: for each partition, the runs whose rows may move. The others stay as they are.
    current_runs: Mapping[Partition, set[str]] | None = None
    is_dry: bool = False  # Count, and write nothing.

    @property
    def keeps_layout(self) -> bool:
        ours, theirs = ([name.lower() for name in one.partition_columns] for one in (self, self.source))
        return ours == theirs

    @property
    def is_replay(self) -> bool:
        return self.current_runs is not None

    def stored(self, schema: T.StructType) -> T.StructType:
        """The columns of a schema that staged files hold."""
        return stored_schema(schema, self.partition_columns, self.source.shadowed)

    def targets_in(self, part: Part) -> list[Target]:
        return self.targets if self.is_replay else targets_in(part, self.targets)


def targets_in(part: Part, targets: list[Target]) -> list[Target]:
    """A column can be a string in some files and binary in others, and the decoder trusts only a string."""
    strings = {leaf.path for leaf in text_leaves(part.schema) if leaf.is_text}
    charset = part.log.favoured_charset if part.log else ""
    return [replace(one, is_text=one.is_text or one.path in strings, file_charset=charset) for one in targets]


@dataclass
class StagedFiles:
    empty_file: Callable[[], bytes]  # Makes a file like these, without rows.
    files: list[DataFile] = field(default_factory=list)
    rows: int = 0  # Counted from the files themselves.


@dataclass
class Staged:
    tally: Tally
    clean: StagedFiles
    quarantine: StagedFiles
    foreseen: Sequence[Partition] = ()  # In a dry run, the outputs' partitions where the tally has the input's.

    @property
    def partitions(self) -> list[Partition]:
        written = [file.partition for file in self.clean.files + self.quarantine.files]
        return list(dict.fromkeys(written or self.foreseen or map(Partition, self.tally.partitions)))

    def check_counts(self) -> None:
        tally, found = self.tally, (self.clean.rows, self.quarantine.rows)
        if found != (tally.rows - tally.rejected, tally.rejected + tally.superseded):
            raise DecantError(
                f"Read {tally.rows} rows and rejected {tally.rejected}, but staging holds {found[0]} clean "
                f"and {found[1]} quarantined. Nothing was published."
            )
