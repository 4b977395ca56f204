"""A Numba type for the kernel's memoryviews: an address and a size.

Numba's own arrays count references and allow negative indexes, which makes them slower to compile and to run.
"""

import operator
import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable

_LONG, _FLAG = ir.IntType(64), ir.IntType(1)


class BufferType(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(name=f"Buffer({item})")


@register_model(BufferType)
def _model(manager: Any, buffer: BufferType) -> Any:
    return models.StructModel(manager, buffer, [("address", types.CPointer(buffer.item)), ("size", types.int64)])


@type_callable(len)
def _type_of_len(context: Any) -> Any:
    return lambda buffer: types.int64 if isinstance(buffer, BufferType) else None


@type_callable(operator.getitem)
def _type_of_item(context: Any) -> Any:
    # An item is widened to 64 signed bits, so that arithmetic on it agrees with Python's.
    return lambda buffer, at: types.int64(buffer, types.int64) if _is_item(buffer, at) else None


@type_callable(operator.setitem)
def _type_of_assignment(context: Any) -> Any:
    return lambda buffer, at, value: types.none(buffer, types.int64, types.int64) if _is_item(buffer, at) else None


@lower_builtin(len, BufferType)
def _len(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


@lower_builtin(operator.getitem, BufferType, types.int64)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    widen = builder.sext if signature.args[0].item.signed else builder.zext
    return widen(builder.load(_address(builder, *arguments)), _LONG)


@lower_builtin(operator.setitem, BufferType, types.int64, types.int64)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    buffer, at, value = arguments
    builder.store(builder.trunc(value, ir.IntType(signature.args[0].item.bitwidth)), _address(builder, buffer, at))


@overload(operator.getitem)
def _get_slice(buffer, at):  # type: ignore[no-untyped-def]  # Numba compares these parameters with the lambda's.
    if isinstance(buffer, BufferType) and at == types.slice2_type:
        return lambda buffer, at: _view(buffer, at.start, at.stop)
    return None


@overload(operator.setitem)
def _set_slice(buffer, at, source):  # type: ignore[no-untyped-def]
    if buffer == source == BufferType(types.uint8) and at == types.slice2_type:
        return lambda buffer, at, source: _move(buffer, at.start, at.stop - at.start, source)
    return None


@intrinsic
def _view(context: Any, buffer: Any, start: Any, end: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole, start, end = arguments
        end = _lesser(builder, end, builder.extract_value(whole, 1))
        start = _lesser(builder, start, end)
        size = builder.sub(end, start)
        return builder.insert_value(builder.insert_value(whole, _address(builder, whole, start, size), 0), size, 1)

    return buffer(buffer, types.int64, types.int64), generate


@intrinsic
def _move(context: Any, target: Any, start: Any, size: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, start, size, source = arguments
        addresses = _address(builder, target, start, size), _address(builder, source, _LONG(0), size)
        move = builder.module.declare_intrinsic("llvm.memmove", [addresses[0].type, addresses[1].type, _LONG])
        builder.call(move, [*addresses, size, _FLAG(0)])

    return types.none(target, types.int64, types.int64, source), generate


def _lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_signed("<", first, second), first, second)


def _is_item(buffer: Any, at: Any) -> bool:
    return isinstance(buffer, BufferType) and isinstance(at, types.Integer)


def _address(builder: Any, buffer: Any, at: Any, count: Any = None) -> Any:
    """The address of one item, or of `count` items. With NUMBA_BOUNDSCHECK=1, a bad index stops the process."""
    if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
        size = builder.extract_value(buffer, 1)
        starts_outside = builder.icmp_unsigned(">", at, size)
        ends_outside = builder.icmp_unsigned(">", count or _LONG(1), builder.sub(size, at))
        with builder.if_then(builder.or_(starts_outside, ends_outside), likely=False):
            builder.call(builder.module.declare_intrinsic("llvm.trap", fnty=ir.FunctionType(ir.VoidType(), [])), [])
    return builder.gep(builder.extract_value(buffer, 0), [at], inbounds=True)
