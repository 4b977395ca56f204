"""The functions that Python may call in compiled form. Each program is compiled when it is first needed."""

from collections.abc import Callable

from decant.udfs.kernel import rows
from decant.udfs.kernel.logs import cells, delimited, json_lines, keys, lines, lookup, templates

PROGRAMS: dict[str, tuple[Callable[..., None], ...]] = {
    "values": (rows.decode_rows, rows.label_rows, rows.shape_rows),
    "logs": (
        lines.mark_signs,
        cells.gather,
        cells.unescape_all,
        delimited.split_delimited,
        templates.split_by_template,
        keys.index_keys,
        keys.learn_keys,
        json_lines.split_json_lines,
        lookup.fill_sieve,
        lookup.find_keys,
    ),
}
