"""Refuse a run whose input, outputs and reports lie in one another."""

from collections.abc import Collection, Mapping
from itertools import combinations

from decant.jobs.errors import UsageError
from decant.jobs.storage.store import parent_of


def refuse_overlaps(places: Mapping[str, Collection[str]]) -> None:
    """`places` has, for each role, every name and location of its data."""
    for (role, ours), (other_role, theirs) in combinations(places.items(), 2):
        pairs = [(one, other) for one in ours if (other := enclosing(one, theirs))]
        for one, other in pairs + [(one, other) for other in theirs if (one := enclosing(other, ours))]:
            is_rewrite = (role, other_role) == ("input", "output")
            advice = "To rewrite the input, use --in-place." if is_rewrite else "Give each a place of its own."
            raise UsageError(f"The {role} ({one}) and the {other_role} ({other}) overlap. {advice}")


def enclosing(path: str, places: Collection[str]) -> str:
    """The place that is this path or a folder above it, if any."""
    while path and path not in places:
        path = parent_of(path)
    return path
