"""From the codes that each row has to the rows that have each code."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from meeseeks_core.storage.arrays import Positions, blocks


def invert(codes: Positions, rows: NDArray[np.uint32], size: int) -> tuple[NDArray[np.uint32], Positions]:
    """The distinct rows of each of `size` codes, ascending and end to end, and how many each code has.

    Sorting 32 bits is three times as quick as sorting 64. So a code's low bits are sorted beside the
    row, and its other bits choose a pile.
    """
    row_bits = int(rows.max(initial=1)).bit_length()
    firsts = range(0, size, 1 << 32 - row_bits)
    held, counts, end = np.empty(len(rows), np.uint32), np.empty(size, np.int64), 0
    for first, pile in zip(firsts, _piles(codes, rows, row_bits, len(firsts)), strict=True):
        pairs, own = _sorted_set(pile), counts[first : first + firsts.step]
        own[:] = np.diff(
            pairs.searchsorted(np.arange(len(own), dtype=np.uint32) << row_bits), append=len(pairs)
        )
        np.bitwise_and(pairs, (1 << row_bits) - 1, out=held[end : end + len(pairs)])
        end += len(pairs)
    return held[:end], counts


def _piles(
    codes: Positions, rows: NDArray[np.uint32], row_bits: int, count: int
) -> Iterator[NDArray[np.uint32]]:
    pieces: list[list[NDArray[np.uint32]]] = [[] for _ in range(count)]
    numbers = np.arange(count, dtype=np.min_scalar_type(count))
    for block in blocks(len(codes)):
        own = codes[block].astype(np.uint32, copy=False)
        piles = (own >> 32 - row_bits).astype(numbers.dtype)
        order = np.argsort(piles, kind="stable")
        pairs = (own << row_bits | rows[block]).take(order)
        for pile, piece in zip(
            pieces, np.split(pairs, piles.searchsorted(numbers[1:], sorter=order)), strict=True
        ):
            pile.append(piece)
    return map(np.concatenate, pieces)


def _sorted_set(numbers: NDArray[np.uint32]) -> NDArray[np.uint32]:
    numbers.sort()
    repeats = numbers[1:] == numbers[:-1]
    return numbers[np.append(True, ~repeats)] if repeats.any() else numbers
