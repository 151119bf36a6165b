"""What Numba lacks: memory by its address, and four of the processor's instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from meeseeks_core.kernels.codes import SLACK

# With no allocation and no exceptions, the machine code needs nothing of Numba's or Python's to run.
OPTIONS = {"error_model": "numpy", "_nrt": False}
compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(
    forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS
)


def _primitive(result: Any, emit: Callable[..., Any]) -> Callable[[int], Any]:
    """A function of one 64-bit number. `emit` gets LLVM's builder, the number and the result's type."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit(builder, arguments[0], context.get_value_type(result))

    function: Callable[[int], Any] = intrinsic(lambda _, number: (result(types.int64), generate))
    return function


def _pointer_to(item: Any) -> Callable[[int], Any]:
    return _primitive(types.CPointer(item), lambda builder, address, kind: builder.inttoptr(address, kind))


uint8s, uint16s, uint32s = map(_pointer_to, (types.uint8, types.uint16, types.uint32))
int32s, words, uint64s = map(_pointer_to, (types.int32, types.int64, types.uint64))
floats = _pointer_to(types.float64)

count_ones = _primitive(types.int64, lambda builder, word, _: builder.ctpop(word))
lowest_one = _primitive(types.int64, lambda builder, word, _: builder.cttz(word, ir.IntType(1)(0)))
# Adds 1 to the counter at an address, which threads share, and gives what it held.
take_next = _primitive(
    types.int64,
    lambda builder, address, kind: builder.atomic_rmw(
        "add", builder.inttoptr(address, kind.as_pointer()), kind(1), "monotonic"
    ),
)


def _emit_prefetch(builder: Any, address: Any, kind: Any) -> Any:
    pointer, number = builder.inttoptr(address, ir.IntType(8).as_pointer()), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], signature)
    builder.call(function, [pointer, number(0), number(3), number(1)])  # to read, into every cache, as data
    return kind(0)


prefetch = _primitive(types.int64, _emit_prefetch)  # any address is safe


@compiled
def has_bit(bits: Any, row: int) -> Any:
    return bits[row >> 6] >> (row & 63) & 1


@compiled
def set_bit(bits: Any, row: int) -> None:
    bits[row >> 6] |= 1 << (row & 63)


@compiled
def fill(bits: Any, length: int, word: int) -> None:
    for place in range(length):
        bits[place] = word


@compiled
def list_bits(bits: int, start: int, end: int, out: int) -> int:
    """Writes the rows in these words, and up to `SLACK` more numbers. Returns how many rows there are."""
    written = 0
    for place in range(start, end):
        word, at = words(bits)[place], written
        written += count_ones(word)
        while True:  # several at a turn, so that the number of turns is seldom mispredicted
            for step in range(SLACK):
                uint32s(out)[at + step] = 64 * place + lowest_one(word)
                word &= word - 1
            at += SLACK
            if not word:
                break
    return written


@compiled
def words_for(rows: int) -> int:
    return (rows + 63) >> 6
