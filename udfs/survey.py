"""Finds out what a column holds: which kinds of value, which parameters with encoded text, and how much mojibake."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decant.udfs.arrays import DecodedColumn, decode_column, shapes_of
from decant.udfs.kernel.outcomes import Guess
from decant.udfs.kernel.structure import Shape

SAMPLE_VALUES = 512
SAMPLE_BYTES = 8192  # Parameters are looked for in this much of a value.
PARAMETERS_KEPT = 20  # For each batch, since names can be as distinct as values.

_NAMES = {
    Shape.TEXT: "text",
    Shape.ADDRESS: "address",
    Shape.ADDRESS_IN_TEXT: "address",
    Shape.JSON: "json",
    Shape.DEEP_JSON: "json",
}
_FIELD = re.compile(rb'(?<![^\s?&;#"])([\w.\[\]-]{1,64})=([^\s&;#"?]*)')
_ENCODED_TEXT = re.compile(rb"(?:%(?:25){0,7}|\\x)(?:[89a-f][0-9a-f]|u[0-9a-f]{4})", re.IGNORECASE)


def survey(values: pa.Array, decoded: DecodedColumn) -> Counter[str]:
    """Counts for the whole batch, as "shape:KIND" and "parameter:NAME", estimated from a sample."""
    present = np.flatnonzero(decoded.text.is_valid().to_numpy(zero_copy_only=False))
    # At random, because a fixed step would miss kinds that take turns.
    sample = np.random.default_rng(0).choice(present, min(len(present), SAMPLE_VALUES), replace=False)
    shapes = np.array([_NAMES[Shape(shape)] for shape in shapes_of(decoded.text.take(sample)).tolist()], str)
    addresses = values.take(sample[(shapes == "address") & decoded.changed[sample]]).cast(pa.large_binary())
    parameters = Counter(
        f"parameter:{name.decode()}"
        for address in addresses.to_pylist()
        for name, value in dict(_FIELD.findall(address[:SAMPLE_BYTES])).items()
        if _ENCODED_TEXT.search(value)
    )
    found = [*Counter(f"shape:{shape}" for shape in shapes).items(), *parameters.most_common(PARAMETERS_KEPT)]
    return Counter({key: round(count * len(present) / len(sample)) for key, count in found})


def count_garbled(values: pa.Array, decoded: DecodedColumn, is_text: bool) -> int:
    """How many values are stored as mojibake that repair="all" would repair."""
    if decoded.options.repair != "decoded":
        return 0
    is_ascii = pc.string_is_ascii(values.cast(pa.large_binary()).view(pa.large_string())).fill_null(True)
    rows = np.flatnonzero(~is_ascii.to_numpy(zero_copy_only=False))
    outcomes = decode_column(values.take(rows), replace(decoded.options, repair="all"), is_text=is_text).outcomes
    repaired = values.take(rows[(outcomes & Guess.REPAIRED != 0) & (outcomes != decoded.outcomes[rows])])
    # A reference is no sign of damage: it may be meant, as in source code.
    has_reference = pc.match_substring_regex(repaired.cast(pa.large_binary()), r"&#|\\u")
    return len(repaired) - int(pc.sum(has_reference, min_count=0).as_py())
