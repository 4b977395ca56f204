"""A raw log whose lines Spark feeds. The task that parses them also cleans them, so no column needs an expression."""

from collections.abc import Callable, Mapping
from math import ceil

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from decant.jobs.routes.arrow.batches import Batch
from decant.jobs.routes.arrow.task import clean_batch, quarantined
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import Target
from decant.jobs.sources.source import Part
from decant.jobs.storage.store import file_uri
from decant.jobs.storage.watchdog import watched


def log_rows(
    spark: SparkSession,
    part: Part,
    targets: list[Target],
    schema: T.StructType,
    report: Callable[[Tally], None] = lambda _: None,
    stamps: Mapping[str, pa.Scalar] | None = None,
    surveying: bool = False,
    share: float = 1,
) -> DataFrame:
    """The clean rows, or with `stamps` the quarantined ones. The frame has the schema's columns and FILE_NAME."""
    assert part.log
    files = {file_uri(file.path): (file.path, file.partition.folder) for file in part.files}
    illustrated = set[tuple[str, str]]()

    def cleaned(parsed: pa.RecordBatch, uri: str) -> tuple[Mapping[str, pa.Array], np.ndarray]:
        parsed = parsed.slice(0, ceil(share * parsed.num_rows))
        (path, folder), tally = files[uri], Tally(surveying, illustrated)
        batch = Batch(dict(zip(parsed.schema.names, parsed.columns, strict=True)), [path], [parsed.num_rows])
        columns, refusals, rejected = clean_batch(batch, folder, targets, tally)
        report(tally)
        if stamps:
            return quarantined(batch, targets, stamps, rejected, refusals), np.arange(len(rejected))
        return columns, np.delete(np.arange(parsed.num_rows), rejected)

    return part.log.frame(spark, [file.entry for file in part.files], schema, watched(spark, cleaned))
