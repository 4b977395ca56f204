"""Decide which existing rows a run replaces, or refuse to touch them. A run removes only what it has replaced."""

from collections.abc import Sequence

from decant.jobs.errors import UsageError
from decant.jobs.publishing.destination import Destination, Existing, Replacement
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.publishing.records import InputFile, RunRecord
from decant.jobs.rows.targets import text_leaves
from decant.jobs.sources.selection import Selection
from decant.jobs.sources.source import Source
from decant.jobs.storage.catalog import by_partition
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.schemas import LeafPath


class Replacer:
    """`record` describes the run, as it will stand beside this destination's rows."""

    def __init__(
        self, destination: Destination, record: RunRecord, source: Source, scope: Partition, selection: Selection
    ) -> None:
        self._destination, self._record, self._source, self._scope = destination, record, source, scope
        self._columns = record.decoding.partition_columns
        self._shared = [name for name in self._columns if name.lower() in map(str.lower, source.partition_columns)]
        self._ranges, self._unchanged = selection.ranges, self._projected(list(selection.unchanged))
        self.existing = destination.existing(scope)

    def choose(self, staged: Sequence[Partition], options: OutputOptions) -> Replacement:
        source, partitions = self._source, list(staged)
        if self._shared == self._columns:  # Then the input's partitions are the output's, rows or not.
            partitions += [p if p.has_layout(self._columns) else p.only(self._columns) for p in source.partitions]
        partitions = list(dict.fromkeys(partitions))
        filled = set(map(self._destination.key, partitions))
        present, emptied = (
            self._projected(source.partitions),
            self._projected([f.partition for f in source.empty_files]),
        )
        for one in {one.record and one.record.run_id: one for one in self.existing if one.is_only_copy}.values():
            self._check_only_copy(one)
        old, kept = [], []
        for one in self.existing + self._destination.unlisted(partitions):
            if not (self._scope.contains(one.partition) and self._ranges.first.keys() <= one.partition.keys()):
                raise UsageError(f"{one.label} is in no partition like {self._scope or self._ranges}. Move it away.")
            if (key := one.partition.only(self._shared)) in self._unchanged or not self._ranges.contains(one.partition):
                kept.append(one)
                continue
            # Rows can move between the output's partitions, which the input's own partitions then account for.
            is_covered = key in present and bool(self._shared or (source.partition_columns and not self._stranger(one)))
            is_replaced = one.partition in filled or is_covered
            is_pruned = options.prune and not (self._shared and key in emptied)
            is_misplaced = not one.partition.has_layout(self._columns)
            if one.is_only_copy or not (is_replaced or is_pruned or is_misplaced):
                kept.append(one)
                continue
            if (stranger := self._stranger(one)) and not options.overwrite:
                raise UsageError(f"{one.label} {stranger}. Pass --overwrite to replace it.")
            if is_misplaced and not (options.prune or options.overwrite):
                raise UsageError(f"{one.label} is partitioned differently from the input. Pass --prune to delete it.")
            old.append(one)
        if not options.prune:
            self._refuse_losing_rows([one for one in old if not self._stranger(one)])
        return Replacement(old, kept, partitions, is_complete=True)

    def _projected(self, partitions: Sequence[Partition]) -> set[Partition]:
        return {self._destination.key(partition.only(self._shared)) for partition in partitions}

    def _stranger(self, one: Existing) -> str:
        """Why these rows are not this job's to replace, if they are not."""
        if not (theirs := one.record):
            return "was not written by Decant"
        if (theirs.role, theirs.input, theirs.output) != (self._record.role, self._record.input, self._record.output):
            return f"is the {theirs.role.value} of another job, from {theirs.input} to {theirs.output}"
        return "has been changed since Decant wrote it" if one.is_altered else ""

    def _check_only_copy(self, one: Existing) -> None:
        """A column that is binary in some of a quarantine's files and a string in others would make it unreadable."""
        ours, theirs = (_decoded_by_leaf(record) if record else {} for record in (self._record, one.record))
        if self._stranger(one._replace(is_altered=False)) or any(theirs.get(k, v) != v for k, v in ours.items()):
            raise UsageError(
                f"{one.label} has the only copy of rows from an in-place run on another input or other columns. "
                "Use another quarantine."
            )

    def _refuse_losing_rows(self, old: Sequence[Existing]) -> None:
        """What is about to be replaced may have been made of more than the input has now."""
        present, empty = (
            set(self._source.partitions),
            {(f.partition, f.entry.name): f for f in self._source.empty_files},
        )
        identities = {partition.only(self._source.partition_columns) for partition in present}
        replaced: dict[str, set[Partition]] = {}
        for one in old:
            replaced.setdefault(one.record.run_id if one.record else "", set()).add(one.partition.only(self._shared))
        for record in {one.record.run_id: one.record for one in old if one.record}.values():
            for partition, files in self._inputs_of(record).items():
                if not self._scope.contains(partition) or not self._projected([partition]) <= replaced[record.run_id]:
                    continue
                for file in filter(None, (empty.get((partition, earlier.name)) for earlier in files)):
                    raise UsageError(
                        f"{file.path} is empty, but had rows in the last run. Restore or remove it, or pass --prune."
                    )
                if partition not in present and partition not in identities:
                    raise UsageError(
                        f"The input no longer has {partition}, and {self._destination.name} is not partitioned like "
                        "it, so this run would delete those cleaned rows. Partition it alike, or pass --prune."
                    )

    def _inputs_of(self, record: RunRecord) -> dict[Partition, list[InputFile]]:
        """A record of format version 1 does not list them, but a table's rows still show their partitions."""
        table, columns = self._destination.table, self._source.partition_columns
        if record.format_version == 1 and table and len(self._shared) < len(columns):
            return {
                partition: [] for partition in by_partition(table.rows().where(table.within([self._scope])), columns)
            }
        return {Partition(folder): files for folder, files in record.inputs.items()}


def _decoded_by_leaf(record: RunRecord) -> dict[LeafPath, bool]:
    decoded = {target.path for target in record.decoding.targets()}
    return {leaf.path: leaf.path in decoded for leaf in text_leaves(record.decoding.input_schema)}
