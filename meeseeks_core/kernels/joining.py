"""Putting the runs of a part's events together. Every argument is a 64-bit number, or an address."""

from numba import int64

from meeseeks_core.kernels.lanes import code_at
from meeseeks_core.kernels.pointers import compiled, uint8s, uint16s, uint32s, words


def splice(
    offsets: int, size: int, codes: int, width: int, table: int, added: int, places: int, out: int, wide: int
) -> int:
    """Copies each row's codes to its place in `out`, whose codes are `wide` bytes, and moves that place on.

    A code is looked up in `table` or, with none, has `added` added to it.
    """
    for row in range(size):
        place = int64(uint32s(places)[row])
        for line in range(int64(uint32s(offsets)[row]), int64(uint32s(offsets)[row + 1])):
            code = code_at(codes, width, line)
            _put(out, wide, place, int64(uint32s(table)[code]) if table else code + added)
            place += 1
        uint32s(places)[row] = place
    return 0


@compiled
def _put(address: int, width: int, index: int, code: int) -> None:
    if width == 1:
        uint8s(address)[index] = code
    elif width == 2:
        uint16s(address)[index] = code
    elif width == 4:
        uint32s(address)[index] = code
    else:
        words(address)[index] = code
