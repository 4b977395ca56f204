"""Decode log values that are sometimes plain and sometimes percent-encoded in UTF-8 or GBK."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from decant.jobs.rows.split import split
    from decant.udfs.arrays import decode_array
    from decant.udfs.options import Options
    from decant.udfs.scalar import Decoded, decode
    from decant.udfs.series import decode_series
    from decant.udfs.spark import decode_udf, register

__all__ = ["Decoded", "Options", "decode", "decode_array", "decode_series", "decode_udf", "register", "split"]
__version__ = "0.1.0"

_MODULES = {
    "Decoded": "udfs.scalar",
    "Options": "udfs.options",
    "decode": "udfs.scalar",
    "decode_array": "udfs.arrays",
    "decode_series": "udfs.series",
    "decode_udf": "udfs.spark",
    "register": "udfs.spark",
    "split": "jobs.rows.split",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `decode` needs no Spark and `decant --help` waits for no library."""
    if name not in _MODULES:
        raise AttributeError(f"module 'decant' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"decant.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
