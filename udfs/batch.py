"""A strict probe over a batch of values."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

import numpy as np
from numpy.typing import NDArray

from udfs.charsets import CODECS, NAMES
from udfs.kernel.outcomes import CHANGED, PLAIN, Reason
from udfs.options import Options


class Packed(NamedTuple):
    offsets: NDArray[Any]
    data: NDArray[np.uint8]


def decode_one(value: bytes, options: Options, is_text: bool) -> tuple[bytes, int]:
    raw = unquote_to_bytes(value.replace(b"+", b" ")) if re.search(rb"%[0-9a-fA-F]{2}", value) else value
    if b"\0" in raw:
        return b"", Reason.ILLEGAL_CHARACTER
    for name in options.charsets:
        try:
            text = raw.decode(CODECS[name]).encode()
        except UnicodeError:
            continue
        return text, PLAIN if text == value else NAMES.index(name) | CHANGED
    return b"", Reason.INVALID_BYTES


def decode_batch(values: Packed, outcomes: NDArray[np.uint16], options: Options, is_text: bool) -> Packed:
    data, bounds, texts = values.data.tobytes(), values.offsets.tolist(), []
    for row in range(len(outcomes)):
        text = b""
        if not outcomes[row]:
            text, outcomes[row] = decode_one(data[bounds[row] : bounds[row + 1]], options, is_text)
        texts.append(text)
    return Packed(np.cumsum([0, *map(len, texts)]), np.frombuffer(b"".join(texts), np.uint8))
