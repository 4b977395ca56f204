"""Decode log values that are sometimes plain and sometimes percent-encoded in UTF-8 or GBK."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from udfs.arrays import decode_array
    from udfs.options import Options
    from udfs.scalar import Decoded, decode
    from udfs.spark import decode_udf

__all__ = ["Decoded", "Options", "decode", "decode_array", "decode_udf"]

_HOMES = {
    "Decoded": "udfs.scalar",
    "Options": "udfs.options",
    "decode": "udfs.scalar",
    "decode_array": "udfs.arrays",
    "decode_udf": "udfs.spark",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that checking a command line does not wait for NumPy and Arrow."""
    if name not in _HOMES:
        raise AttributeError(f"module 'udfs' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
