"""Sets of row numbers, to and from numpy. Bitmaps are shared through the cache: never change one."""

import struct
from array import array
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import cast

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task

NOBODY = BitMap()
unpack = cast("Callable[[memoryview], BitMap]", BitMap.deserialize)  # its stub omits that any buffer will do

# From the Roaring format's specification.
_COOKIE = 12346
_CONTAINER = 1 << 16
_LARGEST_ARRAY_CONTAINER = 4096

# What allocations add to the rows themselves.
_BITMAP_BYTES = 200
_CONTAINER_BYTES = 70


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
    bits = np.zeros((-(-len(mask) // _CONTAINER), _CONTAINER // 8), np.uint8)
    bits.reshape(-1)[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
    counts = np.bitwise_count(bits.view(np.uint64)).sum(axis=1, dtype=np.uint32).tolist()
    keys = [(key, count - 1) for key, count in enumerate(counts) if count]
    containers = [
        bits[key]
        if counts[key] > _LARGEST_ARRAY_CONTAINER
        else np.flatnonzero(mask[key * _CONTAINER : (key + 1) * _CONTAINER]).astype("<u2")
        for key, _ in keys
    ]
    *offsets, _ = accumulate((each.nbytes for each in containers), initial=8 + 8 * len(keys))
    header = struct.pack(f"<2I{2 * len(keys)}H{len(keys)}I", _COOKIE, len(keys), *chain(*keys), *offsets)
    return BitMap.deserialize(b"".join([header, *(each.data for each in containers)]))


def to_rows(bitmap: BitMap) -> NDArray[np.uint32]:
    return np.frombuffer(bitmap.to_array(), np.uint32)


def first(size: int) -> BitMap:
    return BitMap(range(size))


def union(bitmaps: Sequence[BitMap]) -> BitMap:
    return BitMap.union(*bitmaps) if bitmaps else NOBODY


def pack(bitmap: BitMap) -> bytes:
    bitmap.run_optimize()
    return bitmap.serialize()


def size_in_bytes(bitmap: BitMap) -> int:
    if not (rows := len(bitmap)):
        return 0 if bitmap is NOBODY else _BITMAP_BYTES
    containers = min(rows, bitmap.max() // _CONTAINER + 1)
    return _BITMAP_BYTES + containers * _CONTAINER_BYTES + min(2 * rows, containers * _CONTAINER // 8)


def write(draft: SectionDraft, name: str, mask: NDArray[np.bool_]) -> None:
    draft.add_blob(name, pack(from_mask(mask)))


def read(section: Section, name: str) -> Task[BitMap]:
    [bitmap] = yield from section.load([name], unpack)
    return bitmap


def fetch(section: Section, names: Sequence[str]) -> Task[Sequence[BitMap]]:
    return list(map(unpack, (yield from section.fetch(names))))
