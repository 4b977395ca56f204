"""Has Numba translate a share of the kernel's functions into LLVM IR. The linker runs this in child processes.

Each function becomes a C function of its own, whose signature is its annotations, and calls the others by name.
So the time to compile grows only in proportion to the size of the kernel.
"""

import gc
import json
import re
import sys
from collections.abc import Iterator
from enum import IntEnum
from types import FunctionType, ModuleType
from typing import Annotated, Any, get_args, get_origin

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from decant.udfs.compiling.buffer_type import BufferType
from decant.udfs.compiling.programs import PROGRAMS
from decant.udfs.kernel.hooks import INLINED, observe


def main() -> None:
    gc.disable()  # The process is short-lived, and collecting would slow it down.
    print(json.dumps(list(translate(PROGRAMS[sys.argv[1]], *map(int, sys.argv[2:])))))


def translate(entries: tuple[Any, ...], share: int, shares: int) -> Iterator[str]:
    """Yield a module of IR for each function of the share."""
    overload(observe)(lambda *step: lambda *step: None)
    functions = _called_from(entries)
    for function in functions:
        _declare(function)
        function.__globals__.update({name: _without_enums(value) for name, value in function.__globals__.items()})
    jobs = [(_symbol(function), _signature(function), function) for function in functions]
    jobs += [(entry.__name__, types.none(types.voidptr), _taking_one_address(entry)) for entry in entries]
    for name, signature, function in jobs[share::shares]:
        compiled = numba.cfunc(signature, error_model="numpy")(function)
        yield _linkable(compiled, name)


def _linkable(compiled: Any, name: str) -> str:
    """A C function's IR, which exports the function under this name and nothing else."""
    # Numba marks the call from a C wrapper to its function as noinline, which would keep all calls out of line.
    text = re.sub(r"(?m)^(attributes .*)\bnoinline\b", r"\1alwaysinline", compiled.inspect_llvm())
    text = re.sub(rf"(?m)^declare .*@{name}\(.*", "", text)  # A function that calls itself also declares its name.
    module = binding.parse_assembly(text.replace(compiled.native_name, name))
    for function in module.functions:
        if function.name != name and not function.is_declaration:
            function.linkage = "internal"
    return str(module)


def _called_from(entries: tuple[Any, ...]) -> list[Any]:
    """The entry points and every function that they reach."""
    functions = list(entries)
    for function in functions:
        used = map(function.__globals__.get, function.__code__.co_names)
        functions += [value for value in used if isinstance(value, FunctionType) and value not in (observe, *functions)]
    return functions


def _symbol(function: Any) -> str:
    return f"{function.__module__}.{function.__name__}"


def _signature(function: Any) -> Any:
    *arguments, result = map(_numba_type, function.__annotations__.values())
    return result(*arguments)


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        return BufferType(numba.from_dtype(np.dtype(get_args(hint)[1])))
    if get_origin(hint) is tuple:
        return types.Tuple([_numba_type(member) for member in get_args(hint)])
    if hint is None:
        return types.none
    if issubclass(hint, tuple):
        members = [_numba_type(member) for member in hint.__annotations__.values()]
        is_uniform = len(set(members)) == 1
        return types.NamedUniTuple(members[0], len(members), hint) if is_uniform else types.NamedTuple(members, hint)
    return types.int64 if hint is int else numba.from_dtype(np.dtype(hint))


def _without_enums(value: Any) -> Any:
    """Make an enum's members plain integers. Numba gives each enum its own type, and cannot join two with `|`."""
    if not (isinstance(value, type) and issubclass(value, IntEnum)):
        return value
    members = ModuleType(value.__name__)
    vars(members).update({member.name: member.value for member in value})
    return members


def _declare(function: Any) -> None:
    """Let compiled code call the function by name."""
    signature = _signature(function)

    def typer(*arguments: Any) -> Any:
        return signature

    typer.__wrapped__ = function  # type: ignore[attr-defined]  # It then shows the function's own parameters.
    binding.add_symbol(_symbol(function), 1)  # LLVM wants an address for each name. Nothing runs in this process.
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *signature.args)(
        lambda context, builder, _, values: _call(context, builder, function, values)
    )


def _call(context: Any, builder: Any, function: Any, values: Any) -> Any:
    result, name = context.get_value_type(_signature(function).return_type), _symbol(function)
    if name not in builder.module.globals:
        ir.Function(builder.module, ir.FunctionType(result, [value.type for value in values]), name)
    return builder.call(builder.module.get_global(name), values, attrs=["alwaysinline"] * (function in INLINED))


def _taking_one_address(function: Any) -> Any:
    """Wrap a function so that Python can call it with the address of its arguments; see `loader.bind_compiled`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        layout = ir.LiteralStructType([context.get_value_type(argument) for argument in _signature(function).args])
        packed = builder.load(builder.bitcast(values[0], layout.as_pointer()))
        return _call(context, builder, function, [builder.extract_value(packed, at) for at in range(len(layout))])

    unpack_and_call = intrinsic(lambda context, address: (types.none(address), generate))
    return lambda address: unpack_and_call(address)
