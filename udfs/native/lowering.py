"""Teaches Numba the types of `decant.udfs.native.language`."""

import ctypes
import operator
from collections.abc import Callable
from typing import Any, get_args, get_origin

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    lower_builtin,
    lower_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from decant.udfs.native.language import Buffer, copy_bytes, observe

_BYTE, _LONG = ir.IntType(8), ir.IntType(64)
_POINTER = _BYTE.as_pointer()
_BUFFER = ir.LiteralStructType([_POINTER, _LONG])
_SCALARS = {int: types.int64, ctypes.c_int64: types.int64, bool: types.boolean, ctypes.c_bool: types.boolean}


class BufferType(types.Type):  # type: ignore[misc]
    """An address and a size, passed by value so that both stay in registers."""

    def __init__(self, cls: type[Buffer[Any]]) -> None:
        self.item = cls.item
        super().__init__(cls.__name__)


class StructType(types.Type):  # type: ignore[misc]
    """The address of a Structure."""

    def __init__(self, cls: type[ctypes.Structure]) -> None:
        self.cls = cls
        super().__init__(cls.__name__)


def numba_type(hint: Any) -> Any:
    if hint is type(None):
        return types.none
    if get_origin(hint) is tuple:
        return types.Tuple([numba_type(member) for member in get_args(hint)])
    if hint in _SCALARS:
        return _SCALARS[hint]
    if issubclass(hint, Buffer):
        return BufferType(hint)
    return StructType(hint) if issubclass(hint, ctypes.Structure) else types.int64


register_model(BufferType)(lambda manager, typ: models.PrimitiveModel(manager, typ, _BUFFER))
register_model(StructType)(models.OpaqueModel)


@infer_getattr
class _StructFields(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, typ: StructType, name: str) -> Any:
        return numba_type(dict(field[:2] for field in typ.cls._fields_)[name])


@infer_getattr
class _BufferSize(AttributeTemplate):  # type: ignore[misc]
    key = BufferType

    def resolve_size(self, typ: BufferType) -> Any:
        return types.int64


def _field(context: Any, builder: Any, typ: StructType, struct: Any, name: str) -> tuple[Any, Any]:
    field_type = _StructFields(context.typing_context).generic_resolve(typ, name)
    address = builder.gep(struct, [_LONG(getattr(typ.cls, name).offset)])
    return field_type, builder.bitcast(address, context.get_data_type(field_type).as_pointer())


def _get_field(context: Any, builder: Any, typ: StructType, struct: Any, name: str) -> Any:
    field_type, address = _field(context, builder, typ, struct, name)
    if isinstance(field_type, StructType):
        return builder.bitcast(address, _POINTER)
    return context.unpack_value(builder, field_type, address)


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field_type, address = _field(context, builder, signature.args[0], args[0], name)
    context.pack_value(builder, field_type, context.cast(builder, args[1], signature.args[1], field_type), address)


def _item_address(context: Any, builder: Any, typ: BufferType, buffer: Any, index: Any, count: Any) -> Any:
    if config.BOUNDSCHECK:
        size = builder.extract_value(buffer, 1)
        starts_outside = builder.icmp_unsigned(">", index, size)
        ends_outside = builder.icmp_unsigned(">", count, builder.sub(size, index))
        with cgutils.if_unlikely(builder, builder.or_(starts_outside, ends_outside)):
            context.call_conv.return_user_exc(builder, IndexError, ())
    return builder.gep(builder.extract_value(buffer, 0), [builder.mul(index, _LONG(ctypes.sizeof(typ.item)))])


def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Integers widen to 64 signed bits, so that arithmetic on them agrees with Python's."""
    item = signature.args[0].item
    address = _item_address(context, builder, signature.args[0], args[0], args[1], _LONG(1))
    if isinstance(signature.return_type, StructType):
        return address
    value = builder.load(builder.bitcast(address, ir.IntType(8 * ctypes.sizeof(item)).as_pointer()))
    return builder.sext(value, _LONG) if item(-1).value < 0 else builder.zext(value, _LONG)


def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    width = ir.IntType(8 * ctypes.sizeof(signature.args[0].item))
    address = _item_address(context, builder, signature.args[0], args[0], args[1], _LONG(1))
    builder.store(builder.trunc(args[2], width), builder.bitcast(address, width.as_pointer()))
    return context.get_dummy_value()


def _copy_bytes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    source, start, count, target, at = args
    source_address = _item_address(context, builder, signature.args[0], source, start, count)
    target_address = _item_address(context, builder, signature.args[3], target, at, count)
    cgutils.raw_memcpy(builder, target_address, source_address, count, 1)
    return context.get_dummy_value()


def _type_get_item(buffer: Any, index: Any) -> Any:
    return numba_type(buffer.item)(buffer, types.int64) if isinstance(buffer, BufferType) else None


def _type_set_item(buffer: Any, index: Any, value: Any) -> Any:
    return types.none(buffer, types.int64, types.int64) if isinstance(buffer, BufferType) else None


def _type_copy_bytes(source: Any, start: Any, count: Any, target: Any, at: Any) -> Any:
    return types.none(source, types.int64, types.int64, target, types.int64)


def _type_observe(subject: Any, start: Any, end: Any, written: Any, outcome: Any) -> Any:
    return types.none


def define(function: Any, typer: Callable[..., Any], lower: Callable[..., Any], first_argument: Any) -> None:
    """Make a function callable from compiled code: `typer` gives a call's signature and `lower` its instructions."""
    type_callable(function)(lambda context: typer)
    lower_builtin(function, first_argument, types.VarArg(types.Any))(lower)


lower_getattr_generic(StructType)(_get_field)
lower_setattr_generic(StructType)(_set_field)
lower_getattr(BufferType, "size")(lambda context, builder, typ, buffer: builder.extract_value(buffer, 1))
define(operator.getitem, _type_get_item, _get_item, BufferType)
define(operator.setitem, _type_set_item, _set_item, BufferType)
define(copy_bytes, _type_copy_bytes, _copy_bytes, BufferType)
define(observe, _type_observe, lambda context, *_: context.get_dummy_value(), StructType)
