"""Calls the kernel's entry points, as machine code or as plain Python. A start from the cache never imports Numba."""

import ctypes
import hashlib
import os
import threading
from collections.abc import Callable
from functools import cache as remembered
from functools import partial
from importlib import resources
from typing import Any

import numpy as np

from decant.udfs.compiling import cache
from decant.udfs.compiling.programs import PROGRAMS

Call = Callable[[], None]
SOURCE_PACKAGES = ("decant.udfs", "decant.udfs.kernel", "decant.udfs.kernel.logs", "decant.udfs.compiling")

_EntryPoint = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_LOADING = threading.Lock()


def bind_python(function: Callable[..., None], *arguments: Any) -> Call:
    """Return a call of the function as plain Python. Memoryviews give Python's integers, which cannot overflow."""
    return partial(function, *(value.data if isinstance(value, np.ndarray) else value for value in arguments))


def bind_compiled(function: Callable[..., None], *arguments: Any) -> Call:
    """Return a call of the function as machine code, which releases the GIL. The first use loads or compiles it."""
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        return bind_python(function, *arguments)
    with _LOADING:
        entry_point = _entry_point(function)
    words = _words(arguments)
    call = partial(entry_point, (ctypes.c_int64 * len(words))(*words))
    vars(call)["kept_alive"] = arguments
    return call


def _words(arguments: tuple[Any, ...]) -> list[int]:
    """A record is passed as its address, and a buffer as its address and size."""
    words = []
    for value in arguments:
        if isinstance(value, tuple):
            words += _words(value)
        elif isinstance(value, ctypes.Structure):
            words.append(ctypes.addressof(value))
        elif (view := memoryview(value)).readonly or not len(view):
            words += np.asarray(view).ctypes.data, len(view)
        else:  # Several times faster, which shows on many small files.
            words += ctypes.addressof(ctypes.c_char.from_buffer(view)), len(view)
    return words


def _hash_of_source() -> str:
    digest = hashlib.sha256()
    for package in SOURCE_PACKAGES:
        for file in sorted(resources.files(package).iterdir(), key=lambda file: file.name):
            if file.name.endswith((".py", ".pyc")):
                digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()


SOURCE_HASH = _hash_of_source()  # Taken on import, so that it describes the source that this process runs.


@remembered
def _entry_point(function: Callable[..., None]) -> Any:
    program = next(name for name, entries in PROGRAMS.items() if function in entries)
    return _EntryPoint(load(program).get_function_address(function.__name__))


@remembered
def load(program: str) -> Any:
    """Return a program's engine. It owns the memory of the code, so it is kept for the life of the process."""
    from llvmlite import __version__ as llvmlite_version
    from llvmlite import binding as llvm

    from decant.udfs.compiling import linker

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    system, processor = llvm.get_process_triple(), llvm.get_host_cpu_name()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every platform.
        features = ""
    machine = llvm.Target.from_triple(system).create_target_machine(processor, features, opt=3, jit=True)
    inputs = program, SOURCE_HASH, llvmlite_version, system, os.environ.get("NUMBA_BOUNDSCHECK", "0")
    portable_name, native_name = _cache_name("bitcode", *inputs), _cache_name("object", *inputs, processor, features)
    if (code := cache.load(native_name)) is None:
        with cache.lock():
            bitcode = _cached(portable_name, partial(linker.portable_code, program))
            code = _cached(native_name, partial(linker.machine_code, program, bitcode, machine))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _cache_name(suffix: str, *inputs: str) -> str:
    return f"kernel-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]}.{suffix}"


def _cached(name: str, build: Callable[[], bytes]) -> bytes:
    if (code := cache.load(name)) is None:
        code = build()
        if _hash_of_source() != SOURCE_HASH:
            raise RuntimeError("Decant's source files changed after this process imported them. Start it again.")
        cache.store(name, code)
    return code
