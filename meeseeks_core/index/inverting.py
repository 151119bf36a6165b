"""From the codes that each row has to the rows that have each code."""

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.index import ragged
from meeseeks_core.kernels import address_of
from meeseeks_core.storage.arrays import Positions, copy_ranges


def invert(codes: Positions, rows: NDArray[np.uint32], size: int) -> tuple[NDArray[np.uint32], Positions]:
    """The distinct rows of each of `size` codes, end to end, and how many each code has. Rows ascend."""
    codes, rows = (np.ascontiguousarray(each, np.uint32) for each in (codes, rows))
    room, held = np.zeros(size, np.int64), np.empty(len(rows), np.uint32)
    kernels.count_codes(address_of(codes), len(codes), address_of(room))
    starts = ragged.offsets_of(room)[:-1]
    places = np.column_stack([held.itemsize * starts, np.zeros_like(starts)])
    kernels.fill_postings(address_of(codes), address_of(rows), len(rows), *map(address_of, (places, held)))
    counts = places[:, 1].copy()
    if counts.sum() < len(held):  # some row has a code twice
        held = copy_ranges(held, starts, starts + counts, np.arange(size))
    return held, counts
