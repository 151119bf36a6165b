"""One part's share of a selection, made from numpy's arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from meeseeks_core.columns import bitmaps
from meeseeks_core.columns.flows import is_best_inverted
from meeseeks_core.storage.arrays import Positions

Piece = tuple[BitMap, bool]  # some of the part's rows, and whether those are the ones left out


def of_mask(mask: NDArray[np.bool_]) -> Piece:
    inverted = is_best_inverted(np.count_nonzero(mask) / len(mask))
    return bitmaps.from_mask(~mask if inverted else mask), inverted


def of_rows(stretches: Sequence[Positions], size: int) -> Piece:
    """From rows in any order and with repeats."""
    count = sum(map(len, stretches))
    if count < size // 64:
        return bitmaps.from_rows(np.concatenate(stretches), size) if count else bitmaps.NOBODY, False
    inverted = is_best_inverted(count / size)
    mask = np.full(size, inverted)
    for rows in stretches:
        mask[rows.astype(np.intp)] = not inverted
    return bitmaps.from_mask(mask), inverted


def size_in_bytes(piece: Piece) -> int:
    return bitmaps.size_in_bytes(piece[0])
