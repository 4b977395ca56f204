"""Read ORC in batches of a bounded size. Times that pyarrow and Spark might not agree on are left to Spark."""

from collections.abc import Iterator
from datetime import date, datetime
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import orc

from decant.jobs.routes.arrow.batches import BATCH_BYTES, Piece, first_rows
from decant.jobs.storage.arrow_stores import ArrowStore, UnsuitableError

_GLANCE_ROWS, _FEW_ROWS = 32, 8192
# Earlier dates depend on the writer's calendar, and earlier times on its zone's history.
_FIRST_DATE, _FIRST_TIME = date(1582, 10, 15), datetime(1902, 1, 1)
_LEFT_TO_SPARK = "pyarrow cannot keep ORC's dates before 1582, times before 1902 or after 2262, or nanoseconds"


class OrcReader(NamedTuple):
    store: ArrowStore

    def read(self, piece: Piece, schema: pa.Schema, share: float) -> Iterator[pa.RecordBatch]:
        wanted = {name.lower() for name in schema.names}
        with self.store.open(piece.path) as source:
            try:
                file = orc.ORCFile(source)
                # With no column, there would be no rows either.
                names = [name for name in file.schema.names if name.lower() in wanted] or file.schema.names[:1]
                for section in piece.sections:
                    first = next(_batches(source, file, section.place, names, _GLANCE_ROWS), None)
                    step = min(_FEW_ROWS, 1 + BATCH_BYTES * _GLANCE_ROWS // max(first.nbytes if first else 0, 1))
                    for batch in first_rows(_batches(source, file, section.place, names, step), section, share):
                        check_times(batch.columns)
                        yield batch
            except (OSError, pa.ArrowException) as error:  # Spark knows more of ORC, and names a damaged file.
                raise UnsuitableError(f"pyarrow cannot read {piece.path} ({str(error).splitlines()[0]})") from None


def _batches(
    source: pa.NativeFile, file: orc.ORCFile, stripe: int | None, names: list[str], rows: int
) -> Iterator[pa.RecordBatch]:
    """Of one stripe, or of the whole file where pyarrow is too old to stream a stripe."""
    if stripe is not None:
        yield from file.iter_batches(rows, [stripe], list(map(file.schema.names.index, names)))
        return
    from pyarrow import dataset

    columns = {name: dataset.field(name) for name in names}
    limits = {"batch_size": rows, "batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
    yield from dataset.OrcFileFormat().make_fragment(source).to_batches(columns=columns, **limits)


def check_times(columns: list[pa.Array]) -> None:
    for values in chain.from_iterable(map(_leaves, columns)):
        if pa.types.is_date(values.type) and pc.any(pc.less(values, _FIRST_DATE)).as_py():
            raise UnsuitableError(_LEFT_TO_SPARK)
        if pa.types.is_timestamp(values.type):
            moments = values.drop_null().view(pa.int64()).to_numpy()
            # Old versions of pyarrow let a year past 2262 wrap around, which leaves odd nanoseconds.
            early = moments[moments < 0]  # Spark cannot read these with a fraction, as pyarrow writes them.
            if (moments % 1000).any() or (early % 10**9).any() or pc.any(pc.less(values, _FIRST_TIME)).as_py():
                raise UnsuitableError(_LEFT_TO_SPARK)


def _leaves(values: pa.Array) -> list[pa.Array]:
    if pa.types.is_struct(values.type):
        return list(chain.from_iterable(map(_leaves, values.flatten())))
    return _leaves(values.values) if pa.types.is_nested(values.type) else [values]
