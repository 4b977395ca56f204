"""Notices UTF-8 among the bytes of another charset, as when two programs' values were joined into one."""

from decant.udfs.charsets import Form
from decant.udfs.kernel import weights
from decant.udfs.kernel.buffers import UNICODE, Units
from decant.udfs.kernel.characters import read_utf8
from decant.udfs.kernel.plausibility import UNLIMITED, score
from decant.udfs.kernel.syntax import Context
from decant.udfs.kernel.tables import Candidate, Rules, Tables

SHORTEST_RUN = 6  # In bytes. One character is too little to tell.


def end_of_utf8(units: Units, at: int) -> int:
    """Where the run of three-byte characters that starts here ends."""
    while at < len(units) and units[at] & (UNICODE | 0xF0) == 0xE0 and read_utf8(units, at)[0] >= 0:
        at += 3
    return at


def is_mixed(tables: Tables, rules: Rules, units: Units, context: Context, winner: Candidate, cost: int) -> bool:
    """Whether the text is far more believable if its longest such run is UTF-8."""
    start = end = at = 0
    while at < len(units) and winner.form != Form.UTF8:
        stop = end_of_utf8(units, at)
        if stop - at > end - start:
            start, end = at, stop
        at = max(stop, at + 1)
    if end - start < SHORTEST_RUN:
        return False
    mixed = weights.MIXED_CHARSETS + score(tables, rules.as_written, units[start:end], context, UNLIMITED).cost
    mixed += score(tables, winner, units[:start], context, UNLIMITED).cost if start else 0
    mixed += score(tables, winner, units[end:], context, UNLIMITED).cost if end < len(units) else 0
    return mixed < cost
