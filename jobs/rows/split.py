"""The job's decoding for a DataFrame, without its reading and publishing."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from decant.jobs.errors import UsageError
from decant.jobs.rows.frames import DecodedFrame, Wanted
from decant.jobs.rows.policy import Policy
from decant.jobs.rows.targets import SOURCE_FILE, find_targets
from decant.jobs.storage.run_ids import new_run_id


def split(
    df: DataFrame, columns: Sequence[str] | Mapping[str, Mapping[str, Any]], **options: Any
) -> tuple[DataFrame, DataFrame]:
    """Return the rows with `columns` decoded, and the undecodable rows in the quarantine's schema.

    `options` are the decoder's, plus `on_undecodable` and `keep_original`. To set them per column, pass a mapping:
    `columns={"item": {}, "referrer": {"on_undecodable": "keep"}}`. Both frames are lazy and each reads `df`, so
    persist `df` first if it is costly or can change between reads.
    """
    if not columns:
        raise UsageError("Name at least one column.")
    if not isinstance(columns, Mapping):
        columns = {name: {} for name in ([columns] if isinstance(columns, str) else columns)}
    schema = df.schema
    targets = find_targets(schema, {name: Policy.of(**{**options, **own}) for name, own in columns.items()})

    decoded = DecodedFrame(df, schema, targets)
    clean = decoded.frame.where(~decoded.rejected).select(*decoded.clean_columns())
    explained = DecodedFrame(_with_source_file(df), schema, targets, Wanted.ERRORS)
    quarantine = explained.quarantine_columns(F.lit(new_run_id()), F.col(SOURCE_FILE), F.current_timestamp())
    return clean, explained.frame.where(explained.rejected).select(*quarantine)


def _with_source_file(df: DataFrame) -> DataFrame:
    try:
        frame = df.withColumn(SOURCE_FILE, F.col("_metadata.file_path"))
        _ = frame.schema  # Spark Connect resolves names only when asked.
    except AnalysisException:  # The rows do not come straight from files.
        return df.withColumn(SOURCE_FILE, F.lit(None).cast("string"))
    return frame
