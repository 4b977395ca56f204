"""The statistics by which readers of a Delta table skip a file. A bound may be wide or missing, but never wrong."""

from collections.abc import Mapping
from typing import Any

import msgspec

from decant.jobs.publishing.row_scan import Bounds
from decant.jobs.storage.field_ids import FieldPath
from decant.jobs.storage.footers import Footer

_PREFIX_LENGTH, _LAST_CHARACTER = 32, "\U0010ffff"


def statistics_of(footer: Footer, bounds: Mapping[FieldPath, Bounds]) -> str:
    rows, least, most, nulls = footer.metadata.num_rows, dict[str, Any](), dict[str, Any](), dict[str, Any]()
    strings = {
        path: index for index, (path, leaf) in enumerate(footer.types.leaves.items()) if leaf.annotation == "STRING"
    }
    for path, one in bounds.items():
        _put(nulls, path, rows - one.filled)
        index = strings.get(tuple(map(str.lower, path)))
        is_text = index is not None and not footer.metadata.schema.column(index).max_repetition_level
        ends = _text_bounds(footer, index or 0) if is_text else (one.least or None, one.most or None)
        for values, end in zip((least, most), ends, strict=True):
            if end is not None:
                _put(values, path, end)
    return msgspec.json.encode({"numRecords": rows, "minValues": least, "maxValues": most, "nullCount": nulls}).decode()


def _text_bounds(footer: Footer, index: int) -> tuple[str | None, str | None]:
    noted = list(filter(None, footer.bounds[index]))
    if not noted or None in footer.bounds[index]:
        return None, None
    try:
        least, most = min(ends[0] for ends in noted).decode(), max(ends[1] for ends in noted).decode()
    except UnicodeDecodeError:
        return None, None
    prefix, rest = most[:_PREFIX_LENGTH], most[_PREFIX_LENGTH:]
    return least[:_PREFIX_LENGTH], prefix + _LAST_CHARACTER if rest and rest < _LAST_CHARACTER else most


def _put(values: dict[str, Any], path: FieldPath, value: object) -> None:
    for name in path[:-1]:
        values = values.setdefault(name, {})
    values[path[-1]] = value
