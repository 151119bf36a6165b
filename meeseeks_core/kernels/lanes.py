"""Reading a column whose codes are 1, 2, 4 or 8 bytes wide, one code or 64 at a time."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import int64, types
from numba.extending import intrinsic

from meeseeks_core.kernels.pointers import compiled, uint8s, uint16s, uint32s, words

_LANES = 16  # on ARM, LLVM turns any more verdicts into bits one at a time


def _within(bits: int) -> Callable[[int, int, int], Any]:
    """Left to itself, LLVM would widen each code to 64 bits before comparing it."""
    lanes = ir.VectorType(ir.IntType(bits), _LANES)

    def spread(builder: Any, number: Any) -> Any:
        first = builder.insert_element(lanes(None), builder.trunc(number, lanes.element), ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address, least, span = arguments
        start, word = builder.inttoptr(address, lanes.as_pointer()), address.type(0)
        for step in range(64 // _LANES):
            codes = builder.load(builder.gep(start, [address.type(step)]), align=1)
            above = builder.sub(codes, spread(builder, least))
            found = builder.bitcast(
                builder.icmp_unsigned("<=", above, spread(builder, span)), ir.IntType(_LANES)
            )
            word = builder.or_(word, builder.shl(builder.zext(found, word.type), word.type(step * _LANES)))
        return word

    signature = types.int64(types.int64, types.int64, types.int64)
    function: Callable[[int, int, int], Any] = intrinsic(
        lambda _, address, least, span: (signature, generate)
    )
    return function


_within_8, _within_16, _within_32, _within_64 = map(_within, (8, 16, 32, 64))


@compiled
def lanes_within(address: int, width: int, least: int, span: int) -> Any:
    """A bit for each of 64 codes: whether it is from `least` to `least + span`."""
    if width == 1:
        return _within_8(address, least, span)
    if width == 2:
        return _within_16(address, least, span)
    return _within_32(address, least, span) if width == 4 else _within_64(address, least, span)


@compiled
def code_at(address: int, width: int, index: int) -> Any:
    """A width of 0 stands for a column that is all 0."""
    if width == 1:
        return int64(uint8s(address)[index])
    if width == 2:
        return int64(uint16s(address)[index])
    if width == 4:
        return int64(uint32s(address)[index])
    return words(address)[index] if width else 0
