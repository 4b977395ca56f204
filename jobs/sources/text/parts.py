"""Files of a raw log that show the same charset, and their rows as a Spark frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from decant.jobs.errors import DecantError
from decant.jobs.sources.text.feeds import fed_blocks, spark_lines
from decant.jobs.sources.text.reader import LogParser
from decant.jobs.sources.text.streams import Cut
from decant.jobs.sources.text.survey import survey_with_spark
from decant.jobs.storage.arrow_types import arrow_schema
from decant.jobs.storage.frames import FILE_NAME
from decant.jobs.storage.store import Entry, file_uri
from decant.udfs.options import Options

# From a batch and its file: columns, and which of their rows to take.
Converter = Callable[[pa.RecordBatch, str], tuple[Mapping[str, pa.Array], np.ndarray]]


@dataclass
class LogFiles:
    reader: LogParser
    favoured_charset: str
    obstacle: str  # Why pyarrow cannot read the files, if it cannot.
    may_carry: bool
    spark_cuts: list[Cut] | None = None  # Those of exactly these files, once they are known.

    def frame(self, spark: SparkSession, files: Sequence[Entry], stored: T.StructType, convert: Converter) -> DataFrame:
        """The `stored` columns of what `convert` makes of each batch, then FILE_NAME."""
        if self.may_carry and self.spark_cuts is None:  # Spark cuts the files in other places than pyarrow.
            self.spark_cuts = [
                one.cut for one in survey_with_spark(spark, files, self.reader.parser, Options()).findings
            ]
        cuts = {(file_uri(cut.path), cut.start): cut for cut in self.spark_cuts or [] if self.may_carry}
        schema = T.StructType([*stored, T.StructField(FILE_NAME, T.StringType())])
        reader, wanted = self.reader, arrow_schema(schema)

        def parse(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for uri, start, blocks in fed_blocks(batches, reader.parser.storage):
                if not (cut := cuts.get((uri, start)) if cuts else Cut(uri, start, start)):
                    raise DecantError(f"{uri} changed during the run. Run the command again.")
                for batch in reader.batches(blocks, cut):
                    columns, rows = convert(batch, uri)
                    arrays = [*(columns[name].take(rows) for name in wanted.names[:-1]), pa.repeat(uri, len(rows))]
                    yield pa.RecordBatch.from_arrays(list(map(pa.Array.cast, arrays, wanted.types)), schema=wanted)

        return spark_lines(spark, [file.path for file in files], reader.parser.storage).mapInArrow(parse, schema)
