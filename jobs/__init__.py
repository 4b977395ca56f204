"""The Decant job. `split` is its form for people who already have a DataFrame."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jobs.rows.split import split

__all__ = ["split"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import on first use, so that `decant explain` and `--help` need no Spark."""
    if name != "split":
        raise AttributeError(f"module 'jobs' has no attribute {name!r}")
    from jobs.rows.split import split

    return split
