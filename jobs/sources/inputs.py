"""Open a run's input, and find the text to decode in it."""

from collections.abc import Callable, Mapping, Sequence

from pyspark.sql import SparkSession
from pyspark.sql import types as T

from decant.jobs.config import Settings
from decant.jobs.partitions import Scope
from decant.jobs.rows.policy import Policy
from decant.jobs.rows.targets import Target, Work, find_targets, with_other_leaves
from decant.jobs.sources.folder import folder_source, list_input
from decant.jobs.sources.source import Source
from decant.jobs.sources.table import table_source
from decant.jobs.store import Entry, Store
from decant.jobs.tables import PREFIX, Table


def open_source(
    spark: SparkSession,
    store: Store,
    settings: Settings,
    scope: Scope,
    choose_files: Callable[[Sequence[Entry]], Sequence[Entry]] = list,
) -> Source:
    if settings.input.startswith(PREFIX):
        return table_source(spark, store, Table(spark, settings.input), scope)
    path = store.qualified(settings.input)
    root, files = list_input(store, path, scope)
    return folder_source(spark, store, settings, path, root, files, choose_files(files))


def targets_in(
    source: Source, schema: T.StructType, policies: Mapping[str, Policy], settings: Settings
) -> list[Target]:
    targets = find_targets(schema, policies, source.partition_columns)
    if not source.is_raw_log:
        return targets
    # Every field of a raw log is bytes, and would come out garbled if it were not given a charset.
    others = with_other_leaves(schema, targets, Policy.of(**settings.chosen()), Work.TRANSCODE)
    return [target for target in others if target.column not in source.partition_columns]
