"""A hint for the compiler, and the hook for `explain`. Neither changes a result."""

from collections.abc import Callable
from contextvars import ContextVar
from enum import IntEnum
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

INLINED: set[Callable[..., Any]] = set()
OBSERVER: ContextVar[Callable[..., None]] = ContextVar("observer", default=lambda *step: None)


class Seen(IntEnum):
    """The first argument of `observe`. `decant.udfs.explain` has a method of each name, which takes the others."""

    STRETCH = 0
    STRING = 1
    STRING_END = 2
    PARAMETER = 3
    MISREADING = 4
    REPAIR = 5


def inlined(function: Function) -> Function:
    """Copy this function into its callers, because it runs so often that the cost of a call shows in the benchmark."""
    INLINED.add(function)
    return function


def observe(*step: Any) -> None:
    """Report a step to `explain`, which runs the kernel as plain Python. In compiled code this does nothing."""
    OBSERVER.get()(*step)
