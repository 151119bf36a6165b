"""Sets of row numbers, to and from numpy. Bitmaps are shared through the cache: never change one."""

from array import array
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task

NOBODY = BitMap()

# From the Roaring format's specification.
_COOKIE = 12346
_CONTAINER = 1 << 16
_LARGEST_ARRAY_CONTAINER = 4096


def from_sorted(rows: Positions) -> BitMap:
    # pyroaring walks a numpy array item by item, but copies an `array` in one go.
    return BitMap(array("I", rows.astype(np.uint32, copy=False).tobytes()), optimize=False)


def from_rows(rows: Positions, size: int) -> BitMap:
    """From rows below `size`, in any order and with repeats."""
    if len(rows) < size // 64:
        return from_sorted(np.sort(rows.astype(np.uint32, copy=False)))
    mask = np.zeros(size, bool)
    mask[rows] = True
    return from_mask(mask)


def from_mask(mask: NDArray[np.bool_]) -> BitMap:
    """Writes Roaring's portable format, since pyroaring can only add dense rows one at a time."""
    keys, containers = [], []
    for key, start in enumerate(range(0, len(mask), _CONTAINER)):
        bits = mask[start : start + _CONTAINER]
        if count := int(np.count_nonzero(bits)):
            keys.append((key, count - 1))
            if count > _LARGEST_ARRAY_CONTAINER:
                containers.append(
                    np.packbits(bits, bitorder="little").tobytes().ljust(_CONTAINER // 8, b"\0")
                )
            else:
                containers.append(np.flatnonzero(bits).astype("<u2").tobytes())
    offsets = np.cumsum([8 + 8 * len(keys), *map(len, containers)])[:-1]
    header = [np.array([_COOKIE, len(keys)], "<u4"), np.array(keys, "<u2"), offsets.astype("<u4")]
    return BitMap.deserialize(b"".join([*(each.tobytes() for each in header), *containers]))


def to_rows(bitmap: BitMap) -> NDArray[np.uint32]:
    return np.frombuffer(bitmap.to_array(), np.uint32)


def first(size: int) -> BitMap:
    return BitMap(range(size))


def union(bitmaps: Sequence[BitMap]) -> BitMap:
    if len(bitmaps) < 2:
        return bitmaps[0] if bitmaps else NOBODY
    return BitMap.union(*bitmaps)


def intersection(bitmaps: Sequence[BitMap]) -> BitMap:
    result, *others = sorted(bitmaps, key=len)
    for other in others:
        result = result & other
    return result


def counter(rows: BitMap, size: int) -> Callable[[BitMap], int]:
    """For counting how many of these rows are in each of many other bitmaps."""
    if not size // 2000 < len(rows) < size // 8:
        return rows.intersection_cardinality
    # Two sparse bitmaps must be merged item by item. The complement is dense, so each item is one lookup.
    others = rows.flip(0, size)
    return lambda bitmap: bitmap.difference_cardinality(others)


def pack(bitmap: BitMap) -> bytes:
    bitmap.run_optimize()
    return bitmap.serialize()


def size_in_bytes(bitmap: BitMap) -> int:
    return min(2 * len(bitmap), bitmap.max() // 8 + 8192) if bitmap else 0


def write(draft: SectionDraft, name: str, mask: NDArray[np.bool_]) -> None:
    draft.add_blob(name, pack(from_mask(mask)))


def read(section: Section, name: str) -> Task[BitMap]:
    [bitmap] = yield from section.load([name], BitMap.deserialize)
    return bitmap
