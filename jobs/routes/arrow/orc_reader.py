"""Read ORC in batches of a bounded size."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from decant.jobs.routes.arrow.batches import BATCH_BYTES, BATCH_ROWS, HUGE_BYTES, SMALL_STEP, Piece, first_rows
from decant.jobs.storage.arrow_stores import ArrowStore, UnsuitableError

_USUAL_GROWTH = 20  # Rows that are larger still than their file repeat values, and some of those may be long.


class OrcReader(NamedTuple):
    store: ArrowStore

    def read(self, piece: Piece, schema: pa.Schema, share: float) -> Iterator[pa.RecordBatch]:
        from pyarrow import orc

        wanted = {name.lower() for name in schema.names}
        with self.store.open(piece.path) as source:
            try:
                file = orc.ORCFile(source)
                # With no column, there would be no rows either.
                names = [name for name in file.schema.names if name.lower() in wanted] or file.schema.names[:1]
                for section in piece.sections:
                    size = section.size * file.nrows // section.rows
                    step = min(BATCH_ROWS // 2, 1 + BATCH_BYTES * section.rows // (2 * section.size + 1))
                    if size > max(HUGE_BYTES, _USUAL_GROWTH * source.size()):
                        step = min(step, SMALL_STEP)
                    if section.place is None:
                        yield from first_rows(_whole_file(source, names, step), section, share)
                    else:
                        columns = list(map(file.schema.names.index, names))
                        yield from first_rows(file.iter_batches(step, [section.place], columns), section, share)
            except (OSError, pa.ArrowException) as error:  # Spark knows more of ORC, and names a damaged file.
                raise UnsuitableError(f"pyarrow cannot read {piece.path} ({str(error).splitlines()[0]})") from None


def _whole_file(source: pa.NativeFile, names: list[str], step: int) -> Iterator[pa.RecordBatch]:
    """Older versions of pyarrow can stream a file, but not one stripe."""
    from pyarrow import dataset

    columns = {name: dataset.field(name) for name in names}
    limits = {"batch_size": step, "batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
    yield from dataset.OrcFileFormat().make_fragment(source).to_batches(columns=columns, **limits)
