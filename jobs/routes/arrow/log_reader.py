"""Read the cuts of a raw log with pyarrow, and parse them."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from decant.jobs.routes.arrow.batches import Piece, first_rows
from decant.jobs.sources.text.feeds import read_blocks
from decant.jobs.sources.text.reader import LogParser
from decant.jobs.storage.arrow_stores import ArrowStore


class LogReader(NamedTuple):
    store: ArrowStore
    log: LogParser

    def read(self, piece: Piece, schema: pa.Schema, share: float) -> Iterator[pa.RecordBatch]:
        for section in piece.sections:
            blocks = read_blocks(self.store, section.place, self.log.parser.storage)
            yield from first_rows(self.log.batches(blocks, section.place), section, share)
