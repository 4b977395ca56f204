"""Leave to Spark the dates and times that pyarrow might change when it reads or writes ORC."""

from collections.abc import Iterable
from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from decant.jobs.rows.nested import leaf_arrays
from decant.jobs.storage.arrow_stores import UnsuitableError
from decant.jobs.storage.arrow_types import ORC_TIMESTAMP

# Earlier dates depend on the writer's calendar, and earlier times on its zone's history.
_FIRST_DATE, _FIRST_TIME = date(1582, 10, 15), datetime(1902, 1, 1)
_LAST_SEASONS = [datetime(2037, 1, 1), datetime(2037, 7, 1)]  # Arrow has no rules for later years.
_LEFT_TO_SPARK = "pyarrow might change some dates or times of ORC"


def check_orc_times(zone: str, columns: Iterable[pa.Array]) -> None:
    """`zone` is the JVM's. pyarrow keeps only a clock's reading, which occurs twice there when the clocks go back."""
    for values in leaf_arrays(columns):
        if pa.types.is_date(values.type) and pc.any(pc.less(values, _FIRST_DATE)).as_py():
            raise UnsuitableError(_LEFT_TO_SPARK)
        if values.type == ORC_TIMESTAMP:
            moments = values.drop_null().view(pa.int64()).to_numpy()
            early = moments[moments < 0]  # Spark cannot read these with a fraction, as pyarrow writes them.
            # Old versions of pyarrow let a year past 2262 wrap around, which leaves odd nanoseconds.
            if (moments % 1000).any() or (early % 10**9).any() or pc.any(pc.less(values, _FIRST_TIME)).as_py():
                raise UnsuitableError(_LEFT_TO_SPARK)
            if zone != "UTC" and not _is_each_one_instant(values, zone):
                raise UnsuitableError(_LEFT_TO_SPARK)


def _is_each_one_instant(values: pa.Array, zone: str) -> bool:
    try:
        pc.assume_timezone(values, zone)
    except pa.ArrowInvalid:
        return False
    has_summer_time = pc.any(pc.is_dst(pc.assume_timezone(pa.array(_LAST_SEASONS), zone))).as_py()
    return not (has_summer_time and pc.any(pc.greater(values, _LAST_SEASONS[-1])).as_py())
