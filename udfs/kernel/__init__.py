"""The decoding logic, as plain Python functions that `decant.udfs.compiling` also turns into machine code.

A function only reads `tables`, `rules` and `text`. It writes only to the buffers among its last arguments (`scratch`,
`output` and the like), and returns everything else. docs/architecture.md has a map of the modules.

Every function that an entry point calls is compiled, so it must keep to these rules:

- Annotate it with `int` (64 bits), `bool`, a buffer from `buffers`, a record, or a tuple or NamedTuple of those.
- Import other kernel functions by name, and pass every argument. Recursion is allowed.
- Index and slice a buffer only with numbers from zero up, and give both ends of a slice that is assigned to.
- Do not use `:=`, which Numba cannot type here.
- Allocate nothing and raise nothing. In compiled code, either one stops the process.
"""
