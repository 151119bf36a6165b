"""Numba turns the kernels' source into machine code for this processor."""

from collections.abc import Collection
from inspect import getmembers, isfunction, signature
from typing import Any

from llvmlite import binding as llvm
from numba import cfunc, int64

from meeseeks_core.kernels import algebra, encoding, entries, histories, joining, lines, loops, values
from meeseeks_core.kernels.pointers import OPTIONS


def machine_code(machine: Any) -> bytes:
    """An object file with a C function for each public function of the source."""
    kernels = {
        name: function
        for source in (algebra, encoding, entries, histories, joining, lines, loops, values)
        for name, function in getmembers(source, isfunction)
        if function.__module__ == source.__name__
    }
    linked = llvm.parse_assembly("")
    for name, function in kernels.items():
        kernel = cfunc(int64(*[int64] * len(signature(function).parameters)), **OPTIONS)(function)
        module = llvm.parse_assembly(kernel.inspect_llvm())
        module.get_function(kernel.native_name).name = name
        linked.link_in(module)
    _drop_error_handling(linked, kernels, machine)
    return bytes(machine.emit_object(linked))


def _drop_error_handling(module: Any, kernels: Collection[str], machine: Any) -> None:
    """It calls into Numba. LLVM removes it once it sees that only a kernel uses its inner function."""
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration and each.name not in kernels:
            each.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    if needed := [each.name for each in module.functions if each.is_declaration and "llvm." not in each.name]:
        raise RuntimeError(f"A kernel may not raise or allocate, but one calls {needed}.")
