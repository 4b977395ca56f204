"""Links the kernel's functions into one LLVM module, and optimizes it for this machine's processor."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

from llvmlite import binding as llvm

from decant.udfs.compiling.programs import PROGRAMS

MOST_TRANSLATORS = 4  # Each takes over a second to start, so more would gain little.


def portable_code(program: str) -> bytes:
    """A whole program as LLVM bitcode, which suits any processor of this architecture."""
    shares = min(MOST_TRANSLATORS, os.cpu_count() or 1)
    with ThreadPoolExecutor(shares) as pool:
        translated = list(pool.map(lambda share: _run_translator(program, share, shares), range(shares)))
    kernel = llvm.parse_assembly("")
    for module in chain.from_iterable(translated):
        kernel.link_in(llvm.parse_assembly(module))
    kernel.link_in(_traps([function.name for function in kernel.functions if function.is_declaration]))
    return bytes(kernel.as_bitcode())


def machine_code(program: str, bitcode: bytes, machine: Any) -> bytes:
    """An object file for this processor, which needs neither Numba nor Python to run."""
    kernel = llvm.parse_bitcode(bitcode)
    exported = [entry.__name__ for entry in PROGRAMS[program]]
    for value in (*kernel.functions, *kernel.global_variables):
        if not value.is_declaration and value.name not in exported:
            value.linkage = "internal"  # This lets LLVM inline a function and then drop it.
    if hasattr(llvm, "create_pass_builder"):
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
        builder.getModulePassManager().run(kernel, builder)
    else:  # Before Numba 0.61.
        passes = llvm.create_module_pass_manager()
        machine.add_analysis_passes(passes)
        builder = llvm.create_pass_manager_builder()
        builder.opt_level, builder.inlining_threshold, builder.loop_vectorize = 3, 250, True
        builder.populate(passes)
        passes.run(kernel)
    return bytes(machine.emit_object(kernel))


def _run_translator(program: str, share: int, shares: int) -> Any:
    """Run Numba in a child process, which keeps its memory and settings apart from the user's program."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment["NUMBA_BOUNDSCHECK"] = os.environ.get("NUMBA_BOUNDSCHECK", "0")
    environment["NUMBA_OPT"] = "0"  # `machine_code` optimizes the whole kernel at once.
    start = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; from {__package__}.translator import main; main()"
    command = [sys.executable, "-c", start, program, str(share), str(shares)]
    child = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if child.returncode:
        raise RuntimeError(
            f"Numba could not compile Decant's kernel (exit code {child.returncode}). "
            f"Set NUMBA_DISABLE_JIT=1 to run it as slow, plain Python.\n{child.stderr.decode(errors='replace')}"
        )
    return json.loads(child.stdout.splitlines()[-1])


def _traps(undefined: list[str]) -> Any:
    """Stand in for the runtime library that Numba calls to raise an exception. The kernel raises none."""
    names = [name for name in undefined if not name.startswith("llvm.")]
    traps = [f'define void @"{name}"() {{ call void @llvm.trap() unreachable }}' for name in names]
    return llvm.parse_assembly("\n".join(["declare void @llvm.trap()", *traps]))
