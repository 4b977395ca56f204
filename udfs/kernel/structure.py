"""Tells what kind of value a text is, which decides how it is split into parts."""

from enum import IntEnum

from decant.udfs.kernel.addresses import NOWHERE, find_address
from decant.udfs.kernel.buffers import Bytes, Units
from decant.udfs.kernel.json_text import NOT_JSON, OPEN_OBJECT, json_depth
from decant.udfs.kernel.syntax import BACKSLASH
from decant.udfs.options import MAX_JSON_DEPTH


class Shape(IntEnum):
    TEXT = 0
    ADDRESS = 1
    ADDRESS_IN_TEXT = 2  # In quotes, a request line or prose.
    JSON = 3
    DEEP_JSON = 4  # Past the limit.


def shape_of(text: Bytes, takes_any_field: bool, spare: Units) -> int:
    depth = json_depth(text, spare)
    if depth != NOT_JSON:
        return Shape.JSON if depth <= MAX_JSON_DEPTH else Shape.DEEP_JSON
    start = find_address(text, 0, takes_any_field)
    if start == NOWHERE:
        return Shape.TEXT
    # A web server writes the quotes around an address as \x22.
    return Shape.ADDRESS_IN_TEXT if start or text[0] in (BACKSLASH, OPEN_OBJECT) else Shape.ADDRESS
