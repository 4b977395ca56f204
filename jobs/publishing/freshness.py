"""For `--new-only`: find the input partitions that the output already holds, cleaned from the same files."""

from collections import defaultdict
from functools import cache

from decant.jobs.publishing.destination import Destination, Existing
from decant.jobs.publishing.records import InputFile, Side
from decant.jobs.sources.selection import Listed
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.ranges import Ranges


def unchanged_partitions(
    output: Destination, scope: Partition, ranges: Ranges, settings: str, prunes: bool, listed: Listed
) -> set[Partition]:
    """`settings` is the digest of the input's name and the options. Partitions that share an output go together."""
    if not listed:
        return set()
    table = output.table if output.table and output.table.is_present else None
    columns = [
        name for name in next(iter(listed)) if not table or name in map(str.lower, table.facts.partition_columns)
    ]
    held: dict[Partition, list[Existing]] = defaultdict(list)
    for one in output.existing(scope):
        held[one.partition.only(columns)].append(one)
    groups: dict[Partition, dict[Partition, list[InputFile]]] = defaultdict(dict)
    for partition, files in listed.items():
        filled = [InputFile.of(file.entry) for file in files if file.entry.size]
        groups[output.key(partition.only(columns))][partition] = sorted(filled)

    @cache
    def inputs_of(run_id: str) -> dict[Partition, list[InputFile]]:
        record = output.records.get(run_id)
        is_alike = record and record.role is Side.OUTPUT and record.settings == settings
        return {Partition(folder): sorted(own) for folder, own in record.inputs.items()} if record and is_alike else {}

    def is_unchanged(partition: Partition, files: list[InputFile], existing: list[Existing]) -> bool:
        if listed[partition] and not files:  # Only zero-byte files, which no run reads.
            return True
        is_intact = all(one.record and not one.is_altered for one in existing)
        runs = {one.record.run_id for one in existing if one.record}
        return bool(files) and is_intact and any(inputs_of(run_id).get(partition) == files for run_id in runs)

    stale = [
        group
        for key, group in groups.items()
        if not all(is_unchanged(*item, held.get(key, [])) for item in group.items())
    ]
    if prunes and not stale and any(key not in groups and ranges.contains(key) for key in held):
        stale += [group for group in groups.values() if any(group.values())][-1:]  # Pruning is part of a publish.
    return listed.keys() - {partition for group in stale for partition in group}
