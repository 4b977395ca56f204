"""Compiles the kernel with Numba into one object file that needs neither Numba nor Python to run.

`@njit` optimises each function again with everything that it calls, which takes several times as long for a kernel
of small functions. Here they all go into one library, which is optimised once.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, get_type_hints

from numba import types
from numba.core import compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from decant.udfs.native.language import ENTRIES, FUNCTIONS
from decant.udfs.native.lowering import define, numba_type


@cache
def compile_object() -> tuple[dict[str, str], bytes]:
    """Return the symbol of each entry, and the object file that holds them."""
    with global_compiler_lock:
        library = cpu_target.target_context.codegen().create_library("decant")
        library.enable_object_caching()
        descriptors: dict[Callable[..., Any], Any] = {}
        for function in FUNCTIONS:
            _declare(function, descriptors, library)
        symbols = {entry.__name__: _compile(entry, library).mangled_name for entry in ENTRIES}
        for descriptor in descriptors.values():
            library.get_function(descriptor.mangled_name).linkage = "internal"
        library.finalize()
        _, _, (object_code, _) = library.serialize_using_object_code()
    return symbols, object_code


def _signature(function: Callable[..., Any]) -> Any:
    *arguments, result = map(numba_type, get_type_hints(function).values())
    return result(*arguments)


def _declare(function: Callable[..., Any], descriptors: dict[Callable[..., Any], Any], library: Any) -> None:
    """Let kernel code call this function, which is compiled when the first such call is."""

    def typer(*arguments: Any) -> Any:
        return _signature(function)

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if function not in descriptors:
            descriptors[function] = _compile(function, library)
        return context.call_internal(builder, descriptors[function], signature, arguments)

    typer.__wrapped__ = function  # type: ignore[attr-defined]  # Numba reads the parameters' names from it.
    define(function, typer, call, types.Any)


def _compile(function: Callable[..., Any], library: Any) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.forceinline = FUNCTIONS[function]
    signature = _signature(function)
    contexts = cpu_target.typing_context, cpu_target.target_context
    plain = FunctionType(function.__code__, {name: _constant(value) for name, value in function.__globals__.items()})
    return compiler.compile_extra(*contexts, plain, signature.args, signature.return_type, flags, {}, library).fndesc


def _constant(value: Any) -> Any:
    """Make an enum's members plain integers. Numba gives each enum a type, and older versions cannot mix those."""
    if not (isinstance(value, type) and issubclass(value, IntEnum)):
        return value
    members = ModuleType(value.__name__)
    vars(members).update({member.name: member.value for member in value})
    return members
