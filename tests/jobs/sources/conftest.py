import pyarrow as pa
import pytest

from decant.jobs.routes.arrow.batches import Piece
from decant.jobs.routes.arrow.log_reader import LogReader
from decant.jobs.rows.policy import Columns
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.text.raw_logs import RawLog, raw_log_parts
from decant.jobs.storage.arrow_stores import arrow_store
from decant.jobs.storage.listing import DataFile
from decant.jobs.storage.partitions import WHOLE_TABLE
from decant.jobs.storage.store import Store


@pytest.fixture
def parse(spark, tmp_path):
    """Survey and parse one file, without decoding it. A malformed record is given as its bytes."""
    store, path = Store(spark), tmp_path / "log"

    def run(content, input_format, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        file = DataFile(store.entry(f"file:{path}"), WHOLE_TABLE)
        (part,) = raw_log_parts(store, RawLog(file.path, input_format, [file], TextOptions(**options), Columns()))
        reader, schema = LogReader(arrow_store(store, file.path), part.log.reader), part.log.reader.schema
        batches = reader.read(Piece(file.path, WHOLE_TABLE, part.cohort.sections[file.path]), schema, 1)
        table = pa.Table.from_batches(batches, schema)
        table.validate(full=True)
        records = table["_raw_record"].to_pylist()
        rows = table.select(range(len(schema) - 2)).to_pylist()
        return [as_text(row) if record is None else record for row, record in zip(rows, records, strict=True)]

    return run


@pytest.fixture
def small_cuts(monkeypatch):
    """Cut a file into many pieces and read each in tiny blocks, so that records lie across every kind of edge."""
    monkeypatch.setattr("decant.jobs.sources.text.feeds._CUT_BYTES", 150)
    monkeypatch.setattr("decant.jobs.sources.text.reader.BLOCK_BYTES", 100)
    monkeypatch.setattr("decant.jobs.sources.text.reader._BYTES_PER_COLUMN", 0)


def as_text(value):
    if isinstance(value, dict):
        return {key: as_text(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(as_text, value))
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
