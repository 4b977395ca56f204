"""Records that Python and compiled code share.

A record is a C structure, passed as one pointer however many tables it holds.
"""

import ctypes
from typing import Any, TypeVar, get_args, get_type_hints

RecordClass = TypeVar("RecordClass", bound=type[ctypes.Structure])


def record(cls: RecordClass) -> RecordClass:
    """Lay out a Structure from its annotations. `Annotated[Sequence[int], c_uint8 * 9]` is an array of nine bytes."""
    cls._fields_ = [(name, _c_type(hint)) for name, hint in get_type_hints(cls, include_extras=True).items()]
    return cls


def _c_type(hint: Any) -> Any:
    if get_args(hint):
        return get_args(hint)[1]
    return ctypes.c_bool if hint is bool else ctypes.c_int64 if issubclass(hint, int) else hint
