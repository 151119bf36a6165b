"""From the codes that each row has to the rows that have each code."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from meeseeks_core.storage.arrays import Positions, blocks

Words = NDArray[np.uint32]

_MOST_ALONE = 128
_ITEMS_FOR_ONE_ALONE = 10_000


def invert(codes: Positions, rows: Words, size: int) -> tuple[Words, Positions]:
    """The distinct rows of each of `size` codes, ascending and end to end, and how many each code has.

    Sorting 32 bits is three times as quick as sorting 64. So a code's low bits are sorted beside the
    row, and its other bits choose a pile. The first codes, which tend to be the commonest, get a pile
    each, and that needs no sorting.
    """
    row_bits = int(rows.max(initial=1)).bit_length()
    per_pile = 1 << 32 - row_bits
    alone = min(len(codes) // _ITEMS_FOR_ONE_ALONE, _MOST_ALONE, size, per_pile)
    edges = [*range(alone + 1), *range(per_pile, size, per_pile), size]
    held, counts, end = np.empty(len(rows), np.uint32), np.empty(size, np.int64), 0
    piles = _piles(codes, rows, row_bits, alone, len(edges) - 1)
    for (first, after), pile in zip(pairwise(edges), piles, strict=True):
        pairs = _sorted_set(pile)
        starts = pairs.searchsorted(np.arange(first, after, dtype=np.uint32) << row_bits)
        counts[first:after] = np.diff(starts, append=len(pairs))
        np.bitwise_and(pairs, (1 << row_bits) - 1, out=held[end : end + len(pairs)])
        end += len(pairs)
    return held[:end], counts


def _piles(codes: Positions, rows: Words, row_bits: int, alone: int, count: int) -> Iterator[Words]:
    pieces: list[list[Words]] = [[np.empty(0, np.uint32)] for _ in range(count)]
    numbers = np.arange(count + 1, dtype=np.min_scalar_type(count))
    for block in blocks(len(codes)):
        own = codes[block].astype(np.uint32, copy=False)
        piles = (np.minimum(own, alone) + (own >> 32 - row_bits)).astype(numbers.dtype)
        order = np.argsort(piles, kind="stable")
        pairs = (own << row_bits | rows[block]).take(order).astype(np.uint32, copy=False)
        ends = piles.searchsorted(numbers, sorter=order).tolist()
        for pile, (start, end) in zip(pieces, pairwise(ends), strict=True):
            pile.append(pairs[start:end])
    return map(np.concatenate, pieces)


def _sorted_set(numbers: Words) -> Words:
    if (numbers[1:] > numbers[:-1]).all():
        return numbers
    numbers.sort()
    repeats = numbers[1:] == numbers[:-1]
    return numbers[np.append(True, ~repeats)] if repeats.any() else numbers
