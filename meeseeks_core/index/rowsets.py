"""A set of one part's rows, as the kernels take it. Sets are shared through the cache: never change one."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.kernels import BITSET, SLACK, address_of
from meeseeks_core.storage.arrays import Positions

ROWS_FOR_ONE_LISTED = 128  # with more than one row in this many, bits are quicker, and at most 4 times larger
_OBJECT_BYTES = 300


class RowSet:
    """A bit for each of the part's rows or, if few are in it, their numbers in order."""

    __slots__ = ("_array", "_count", "is_bitset", "pair", "reach")

    def __init__(self, array: NDArray[np.uint32] | NDArray[np.uint64], count: int) -> None:
        self._array, self._count = array, count
        self.is_bitset = array.itemsize == 8
        self.pair = address_of(array), BITSET if self.is_bitset else count
        self.reach = 64 * len(array) if self.is_bitset else count  # how many rows going through it visits

    def __reduce__(self) -> tuple[Any, ...]:
        return RowSet, (self._array, self._count)  # its address means nothing in another process

    def __len__(self) -> int:
        return self._count

    def rows(self) -> NDArray[np.uint32]:
        if not self.is_bitset:
            return self._array.view(np.uint32)
        rows = np.empty(self._count + SLACK, np.uint32)
        kernels.list_rows(self.pair[0], len(self._array), address_of(rows))
        return rows[: self._count]

    def slice(self, start: int, end: int) -> RowSet:
        """Of a list."""
        return RowSet(self._array[start:end], end - start)

    def holds(self, rows: Positions) -> NDArray[np.bool_]:
        """Whether it has each of these rows of the part, which may be in any order."""
        if self.is_bitset:
            return (self._array.view(np.uint8).take(rows >> 3) >> (rows & 7).astype(np.uint8) & 1).view(bool)
        return np.isin(rows, self._array, kind="table")

    def compact(self, size: int) -> RowSet:
        """In the form that suits it, in a part of this size."""
        return self if suits_bits(self._count, size) else listing(self.rows())


NOBODY = RowSet(np.empty(0, np.uint32), 0)


def suits_bits(count: Any, size: int) -> Any:
    return count * ROWS_FOR_ONE_LISTED > size


def words_for(size: int) -> int:
    return -(-size // 64)


def listing(rows: Positions) -> RowSet:
    """These very rows, however many. A `Sets` must be told if they do not ascend."""
    return RowSet(np.ascontiguousarray(rows, np.uint32), len(rows)) if len(rows) else NOBODY


def from_bits(words: NDArray[np.uint64]) -> RowSet:
    return RowSet(words, int(np.bitwise_count(words).sum()))


def from_mask(mask: NDArray[np.bool_]) -> RowSet:
    words = np.zeros(words_for(len(mask)), np.uint64)
    words.view(np.uint8)[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
    return from_bits(words).compact(len(mask))


def from_rows(rows: Positions, size: int) -> RowSet:
    """From rows below `size`, in any order and with repeats."""
    if not suits_bits(len(rows), size):
        return listing(np.unique(rows))
    return _adding(np.zeros(words_for(size), np.uint64), rows, size)


def _adding(words: NDArray[np.uint64], rows: Positions, size: int) -> RowSet:
    listed = np.ascontiguousarray(rows, np.uint32)
    kernels.mark_rows(address_of(listed), len(listed), address_of(words))
    return from_bits(words).compact(size)


def union(sets: Iterable[RowSet], size: int) -> RowSet:
    filled = [each for each in sets if each] or [NOBODY]
    if len(filled) == 1:
        return filled[0]
    listed = np.concatenate([(NOBODY if each.is_bitset else each).rows() for each in filled])
    if not (bitsets := [each._array for each in filled if each.is_bitset]):
        return from_rows(listed, size)
    return _adding(reduce(np.bitwise_or, bitsets, np.zeros(words_for(size), np.uint64)), listed, size)


def difference(kept: RowSet, dropped: RowSet, size: int) -> RowSet:
    rows = kept.rows() if dropped else None
    return kept if rows is None else from_rows(rows[~dropped.holds(rows)], size)


def complement(rows: RowSet, size: int) -> RowSet:
    mask = np.ones(size, bool)
    mask[rows.rows()] = False
    return from_mask(mask)


def size_in_bytes(rows: RowSet) -> int:
    return 0 if rows is NOBODY else _OBJECT_BYTES + rows._array.nbytes
