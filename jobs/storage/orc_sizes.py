"""How much an ORC file holds, from the parts of its footer that pyarrow does not show."""

from collections import defaultdict
from io import BytesIO
from typing import Any

from decant.jobs.storage.thrift import read_varint

# Field numbers of orc_proto.proto.
_FOOTER, _STRIPES, _STATISTICS, _STRIPE_ROWS = 2, 3, 7, 5
_VALUE_COUNT, _SUMS = 1, {4: 3, 8: 1}  # The statistics of strings and of binary, each with its field for their bytes.
_VARINT, _FIXED_64, _BYTES = range(3)


def stripe_rows_and_size(file_tail: bytes) -> tuple[list[int], int]:
    """The rows of each stripe, and about how many bytes they all take in memory."""
    footer, size = _fields(_fields(file_tail)[_FOOTER][0]), 0
    for column in map(_fields, footer[_STATISTICS]):
        zigzags = (one for kind, field in _SUMS.items() for own in column[kind] for one in _fields(own)[field])
        size += 8 * sum(column[_VALUE_COUNT]) + sum(zigzags) // 2
    return [sum(_fields(stripe)[_STRIPE_ROWS]) for stripe in footer[_STRIPES]], size


def _fields(message: bytes) -> defaultdict[int, list[Any]]:
    """The values of a Protocol Buffers message, by field number."""
    stream, fields = BytesIO(message), defaultdict[int, list[Any]](list)
    while stream.tell() < len(message):
        number, kind = divmod(read_varint(stream), 8)
        size = read_varint(stream) if kind in (_VARINT, _BYTES) else 8 if kind == _FIXED_64 else 4
        fields[number].append(size if kind == _VARINT else stream.read(size))
    return fields
