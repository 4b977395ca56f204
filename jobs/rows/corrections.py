"""Texts that a person has given for doubtful values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from decant.udfs.arrays import packed
from decant.udfs.compiling.loader import bind_compiled
from decant.udfs.kernel.logs.cells import Texts
from decant.udfs.kernel.logs.keys import Keys, index_keys
from decant.udfs.kernel.logs.lookup import SIEVE_BYTES, fill_sieve, find_keys


@dataclass(frozen=True, eq=False)
class Corrections:
    values: pa.Array  # Binary and distinct.
    texts: pa.Array

    def find(self, values: pa.Array, wanted: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Those of the wanted rows that have a correction, and which."""
        rows, (offsets, data) = np.flatnonzero(wanted), packed(values)
        entries = np.empty(len(rows), np.int64)
        bind_compiled(find_keys, *self._table, Texts(data.data, offsets.astype(np.int64).data), rows, entries)()
        found = np.flatnonzero(entries != 0)
        return rows[found], entries[found] - 1

    def __getstate__(self) -> dict[str, object]:
        return {"values": self.values, "texts": self.texts}

    @cached_property
    def _table(self) -> tuple[Keys, NDArray[np.uint8]]:
        """pyarrow's `index_in` would build its table again for every batch."""
        offsets, data = packed(self.values)
        spellings = Texts(data.data, np.append(0, offsets).astype(np.int64).data)
        parents, slots = np.zeros(len(offsets), np.int64), np.zeros(2 << len(offsets).bit_length(), np.int64)
        bind_compiled(index_keys, keys := Keys(spellings, parents.data, slots.data))()
        bind_compiled(fill_sieve, keys, sieve := np.zeros(SIEVE_BYTES, np.uint8))()
        return keys, sieve
