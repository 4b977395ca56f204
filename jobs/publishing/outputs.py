"""The output and the quarantine together: where they are, and what a run may replace in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from pyspark.sql import SparkSession

from decant.jobs.config import Settings
from decant.jobs.errors import UsageError
from decant.jobs.partitions import Scope, contains, folder_for, values_of
from decant.jobs.publishing.claims import Claims
from decant.jobs.publishing.destination import Destination, Holding
from decant.jobs.publishing.folder import FolderDestination
from decant.jobs.publishing.records import RunRecord
from decant.jobs.publishing.table import TableDestination
from decant.jobs.store import Store, is_hidden
from decant.jobs.tables import PREFIX, Table


@dataclass
class Outputs:
    clean: Destination
    quarantine: Destination
    claims: Claims

    def prepare(self, record: RunRecord, source_format: str, folders: Sequence[str]) -> None:
        """Check that existing tables fit the rows, and choose a format for missing ones: that of the table before."""
        decoding = record.decoding
        sides = (
            (self.clean, decoding.clean_schema, "output"),
            (self.quarantine, decoding.quarantine_schema, "quarantine"),
        )
        for destination, schema, role in sides:
            if isinstance(destination, TableDestination):
                destination.check_fits(schema, decoding.partition_columns, folders, role)
                source_format = destination.choose_provider(source_format)

    def staging(self, run_id: str) -> tuple[str, str]:
        """Each destination stages on its own store, so that publishing is only renames."""
        return self.claims.staging(run_id), self.claims.staging(run_id, self.quarantine.state)


def open_outputs(spark: SparkSession, store: Store, settings: Settings, output: str, scope: Scope) -> Outputs:
    clean, quarantine = (_destination(spark, store, name, settings.staging) for name in (output, settings.quarantine))
    return Outputs(clean, quarantine, Claims(spark, store, [clean.state, quarantine.state], scope))


def _destination(spark: SparkSession, store: Store, name: str, staging: str) -> Destination:
    if name.startswith(PREFIX):
        return TableDestination(spark, store, Table(spark, name), staging)
    folder = FolderDestination(spark, store, store.qualified(name))
    folder.check_usable()
    return folder


def refuse_overlaps(store: Store, places: dict[str, list[str]], files: dict[str, str]) -> None:
    """`places` has the names and locations of the data. `files`, such as the summary, may hide among it as `_name`."""
    qualified = {role: [store.qualified(path)] for role, path in files.items() if path}
    for role, (path,) in qualified.items():
        if (entry := store.entry(path)) and entry.is_folder:
            raise UsageError(f"The {role} must be a file, and {path} is a folder.")
        if entry and store.read(path, most_bytes=3) in (b"PAR", b"ORC"):
            raise UsageError(f"The {role} would overwrite the data in {path}.")
    for (role, ours), (other_role, theirs) in combinations((places | qualified).items(), 2):
        for one, other in ((one, other) for one in ours for other in theirs if one and other):
            inside = other.startswith(f"{one}/")
            if inside and other_role in files and any(map(is_hidden, other.removeprefix(one).split("/"))):
                continue
            if one == other or inside or one.startswith(f"{other}/"):
                advice = " To rewrite the input, use --in-place." if (role, other_role) == ("input", "output") else ""
                raise UsageError(f"The {role} ({one}) and the {other_role} ({other}) overlap.{advice}")


def replaceable(destination: Destination, ours: RunRecord, overwrite: bool) -> tuple[list[Holding], list[Holding]]:
    """Split what is in scope into what this run replaces and what it keeps, or refuse to touch it."""
    old: list[Holding] = []
    kept: list[Holding] = []
    for holding in destination.holdings(ours.partition):
        if not contains(ours.partition, values_of(holding.folder)):
            raise UsageError(f"{holding.label} is in no partition like {folder_for(ours.partition)}. Move it away.")
        theirs = destination.record(holding.run_id)
        if theirs and (theirs.role, theirs.input, theirs.output) == (ours.role, ours.input, ours.output):
            stranger = "has been changed since Decant wrote it" if holding.is_altered else ""
        elif theirs:
            stranger = f"is the {theirs.role} of another job, from {theirs.input} to {theirs.output}"
        else:
            stranger = "was not written by Decant"
        if holding.is_only_copy and (stranger or (theirs and _binary_columns(theirs) != _binary_columns(ours))):
            raise UsageError(
                f"{holding.label} has the only copy of rows from an in-place run on another input or other columns. "
                "Use another quarantine."
            )
        if stranger and not overwrite:
            raise UsageError(f"{holding.label} {stranger}. Pass --overwrite to replace it.")
        (kept if holding.is_only_copy else old).append(holding)
    return old, kept


def _binary_columns(record: RunRecord) -> list[list[str]]:
    return [column.path for column in record.decoding.columns]
