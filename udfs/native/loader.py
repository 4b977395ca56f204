"""Loads the kernel's machine code, compiling it first unless the cache has it. A cached start never imports Numba."""

import ctypes
import hashlib
import json
import os
import threading
from collections.abc import Callable
from functools import cache as remembered
from importlib import resources
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from decant.udfs.native import cache

# The kernel imports nothing from outside these packages, so their source settles its machine code.
SOURCE_PACKAGES = ("decant.udfs.kernel", "decant.udfs.native")

# Numba's calling convention: the places for a result and an exception, then the arguments. It returns a status.
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_LOADING = threading.Lock()


def bind(entry: Callable[[Any], None], argument: ctypes.Structure) -> Callable[[], None]:
    """Return a call of the compiled `entry(argument)`, which releases the GIL. The caller keeps `argument` alive."""
    with _LOADING:
        function = _machine_code()[1][entry.__name__]
    unused_result, address = ctypes.pointer(ctypes.c_void_p()), ctypes.addressof(argument)

    def call() -> None:
        if function(unused_result, unused_result, address) > 0:
            raise IndexError("The kernel failed a bounds check.")

    return call


@remembered
def _machine_code() -> tuple[Any, dict[str, Any]]:
    """The engine that owns the code's memory, and the entries by name."""
    name = f"kernel-{fingerprint()}"
    stored = cache.load(name)
    if stored is None:
        from decant.udfs.native.compiler import compile_object

        symbols, object_code = compile_object()
        stored = json.dumps(symbols).encode() + b"\n" + object_code
        cache.store(name, stored)
    header, _, object_code = stored.partition(b"\n")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    return engine, {name: _Entry(engine.get_function_address(symbol)) for name, symbol in json.loads(header).items()}


def fingerprint() -> str:
    """Name everything that the machine code depends on: the source, the processor and the compiler's settings."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every platform.
        features = ""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_") and "CACHE" not in item[0])
    machine = llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name(), features
    digest = hashlib.sha256(repr((machine, settings)).encode())
    for package in SOURCE_PACKAGES:
        for file in sorted(resources.files(package).iterdir(), key=lambda file: file.name):
            if file.name.endswith((".py", ".pyc")):
                digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()[:32]
