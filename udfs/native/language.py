"""The types and decorators that the kernel is written with.

They are ctypes underneath, so a kernel function runs unchanged as ordinary Python (`explain` does that) or compiled,
on the same memory. Unlike NumPy arrays they cost no reference counting, and little time to compile.
"""

import ctypes
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar, get_type_hints

from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
StructClass = TypeVar("StructClass", bound=type[ctypes.Structure])
Item = TypeVar("Item")

# Every kernel function, and whether it must be inlined.
FUNCTIONS: dict[Callable[..., Any], bool] = {}
ENTRIES: list[Callable[..., Any]] = []


def compiled(function: Function) -> Function:
    """Mark a kernel function. Its annotations are its one signature, in which `int` has 64 bits."""
    FUNCTIONS[function] = False
    return function


def inlined(function: Function) -> Function:
    """Mark a kernel function that is called so often that the call itself would show."""
    FUNCTIONS[function] = True
    return function


def entry(function: Function) -> Function:
    """Mark a kernel function that Python calls, with one Structure for its argument."""
    ENTRIES.append(function)
    return compiled(function)


def struct(cls: StructClass) -> StructClass:
    """Lay out a Structure from its annotations. Kernel functions take it by reference."""
    scalars: dict[Any, Any] = {int: ctypes.c_int64, bool: ctypes.c_bool}
    cls._fields_ = [(name, scalars.get(hint, hint)) for name, hint in get_type_hints(cls).items()]
    return cls


class Buffer(ctypes.Structure, Generic[Item]):
    """A view of an array that someone else keeps alive.

    Indexes are checked in Python, and in compiled code under NUMBA_BOUNDSCHECK=1.
    """

    _fields_ = (("address", ctypes.c_void_p), ("size", ctypes.c_int64))
    item: ClassVar[Any]
    size: int

    def point_at(self, array: NDArray[Any]) -> None:
        if not array.flags.c_contiguous or array.itemsize != ctypes.sizeof(self.item):
            raise TypeError(f"{type(self).__name__} cannot view this array of {array.dtype}.")
        self.address, self.size = array.ctypes.data, array.size

    def __getitem__(self, index: int) -> Item:
        slot = self.item.from_address(self.address_of(index, 1))
        return slot if isinstance(slot, ctypes.Structure) else slot.value  # type: ignore[return-value]

    def __setitem__(self, index: int, value: int) -> None:
        self.item.from_address(self.address_of(index, 1)).value = value

    def address_of(self, index: int, count: int) -> int:
        if not 0 <= index <= index + count <= self.size:
            raise IndexError(f"{count} items at {index} lie outside a buffer of {self.size}.")
        return int(self.address + index * ctypes.sizeof(self.item))


class Bytes(Buffer[int]):
    item = ctypes.c_uint8


class Shorts(Buffer[int]):
    item = ctypes.c_uint16


class Ints(Buffer[int]):
    item = ctypes.c_int32


class Longs(Buffer[int]):
    item = ctypes.c_int64


def copy_bytes(source: Bytes, start: int, count: int, target: Bytes, at: int) -> None:
    ctypes.memmove(target.address_of(at, count), source.address_of(start, count), count)


def observe(subject: Any, start: int, end: int, written: int, outcome: int) -> None:
    """Tell the subject's `observer` what a stretch gave, which starts at `written`. Compiled code skips the call."""
    subject.observer(start, end, written, outcome)
