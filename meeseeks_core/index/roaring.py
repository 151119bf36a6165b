"""Sets of rows as they are stored: in Roaring's portable format, which is small at any density."""

import struct
from array import array
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from meeseeks_core import kernels
from meeseeks_core.index import rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task

# From the format's specification.
_COOKIE = 12346
_CONTAINER = 1 << 16
_LARGEST_ARRAY_CONTAINER = 4096


def pack_rows(rows: Positions) -> bytes:
    """They ascend."""
    # pyroaring walks a numpy array item by item, but copies an `array` in one go.
    return _smallest(BitMap(array("I", rows.astype(np.uint32, copy=False).tobytes()), optimize=False))


def pack_mask(mask: NDArray[np.bool_]) -> bytes:
    """Lays the format out itself, since pyroaring can only add dense rows one at a time."""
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
    return _smallest(BitMap.deserialize(b"".join([header, *(each.data for each in containers)])))


def unpack(size: int, blob: memoryview) -> RowSet:
    """For a part of this size. The blob is from the start of its bytes, as checked blobs are."""
    cookie, low, containers = struct.unpack_from("<HHI", blob)
    containers, start = (containers, 8) if cookie == _COOKIE else (low + 1, 4 + low // 8 + 1)
    if not (count := containers + sum(struct.unpack_from(f"<{2 * containers}H", blob, start)[1::2])):
        return rowsets.NOBODY
    is_dense = rowsets.suits_bits(count, size)
    rows = RowSet(
        np.zeros(rowsets.words_for(size), np.uint64) if is_dense else np.empty(count, np.uint32), count
    )
    assert isinstance(blob.obj, bytes)
    kernels.decode_roaring(blob.obj, *rows.pair, size)
    return rows


def write(draft: SectionDraft, name: str, mask: NDArray[np.bool_]) -> None:
    draft.add_blob(name, pack_mask(mask))


def read(section: Section, name: str) -> Task[RowSet]:
    [rows] = yield from read_many(section, [name])
    return rows


def read_many(section: Section, names: Sequence[str]) -> Task[list[RowSet]]:
    return section.load(names, partial(unpack, section.rows), rowsets.size_in_bytes)


def fetch(section: Section, names: Sequence[str]) -> Task[Sequence[RowSet]]:
    """Past the cache."""
    return [unpack(section.rows, blob) for blob in (yield from section.fetch(names))]


def _smallest(bitmap: BitMap) -> bytes:
    bitmap.run_optimize()
    return bitmap.serialize()
