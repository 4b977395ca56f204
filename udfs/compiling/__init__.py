"""Turns the kernel into machine code, using only the documented interfaces of Numba and llvmlite.

    translator (Numba: each function to LLVM IR) -> linker (one optimized object file) -> cache -> loader

`@njit(cache=True)` would be simpler, but it optimizes each function again in every caller, which is several times
slower. Its cache also fails in a zip, misses edits to all but one file, and needs Numba imported in every process.
"""
