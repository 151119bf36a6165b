"""The kernels are compiled once on a machine. Every later process only loads their code, without Numba.

Importing Numba takes longer than a whole `meeseeks count`, and more memory than a web process.
"""

import ctypes
import os
import threading
from array import array
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core.common.compiled import compiled

_SOURCE = Path(__file__).parent
_loading = threading.Lock()


class Kernel:
    """Takes whole numbers and `bytes`, which stand for their address."""

    def __init__(self, name: str, *, is_brief: bool = False) -> None:
        self._name = name
        self._function_type = ctypes.PYFUNCTYPE if is_brief else ctypes.CFUNCTYPE
        self._function: Callable[..., int] | None = None

    def __call__(self, *arguments: int | bytes) -> int:
        if self._function is None:
            with _loading:
                address = load().get_function_address(self._name)
            self._function = self._function_type(ctypes.c_int64, *[ctypes.c_void_p] * len(arguments))(address)
        return self._function(*arguments)


class KernelTable(NamedTuple):
    """Numbers for a kernel, and what keeps alive the memory whose addresses are among them."""

    numbers: "array[int]"
    memory: object

    @property
    def address(self) -> int:
        return self.numbers.buffer_info()[0]


def address_of(array: NDArray[Any]) -> int:
    """The caller keeps the array for as long as a kernel may use it. It is refused unless contiguous."""
    address: int = pa.py_buffer(array).address  # five times as quick as numpy's `ctypes`
    return address


@cache
def load() -> Any:
    import llvmlite  # here, as a command that counts nothing should not wait for it
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(cpu, features, opt=3, jit=True)
    sources = [path.read_bytes() for path in sorted(_SOURCE.glob("*.py"))]
    name = sha256(repr((sources, llvmlite.__version__, machine.triple, cpu, features)).encode()).hexdigest()
    code = compiled(_SOURCE, f"kernels-{name[:24]}.o", lambda: _compile(machine))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _compile(machine: Any) -> bytes:
    from meeseeks_core.kernels.compiling import machine_code

    return machine_code(machine)


def _forget_lock() -> None:
    global _loading
    _loading = threading.Lock()


os.register_at_fork(after_in_child=_forget_lock)
