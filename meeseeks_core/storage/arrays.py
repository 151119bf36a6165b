"""Reading a stored array: whole, or only the pages that hold the wanted items."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core.storage import keys, triples
from meeseeks_core.storage.bundles import OWNERS, Section, offsets_from
from meeseeks_core.storage.checksums import PAGE, SEALED_PAGE, unseal_pages
from meeseeks_core.storage.metadata import ArrayKey
from meeseeks_core.storage.tasks import Task

Positions = NDArray[np.integer]

_SMALL_BYTES = 1 << 16  # an array up to this size is always read whole, and cached
_LARGE_BYTES, _PIECE_BYTES = 8 << 20, 2 << 20
_RANGE_COST_BYTES = 1500  # fetching one range takes as long as this many more bytes of a whole read
_REQUEST_COST_BYTES = 100_000
_EXPECTED_USES = 4

# KEYS: the array. ARGV: the first and last byte of each range. As text, since Lua is slow to print numbers.
_GATHER = """#!lua flags=no-writes
local pieces, count, key, call = {}, 0, KEYS[1], redis.call
for first, last in string.gmatch(ARGV[1], '(%d+),(%d+)') do
  count = count + 1
  pieces[count] = call('GETRANGE', key, first, last)
end
return table.concat(pieces)
"""


def spread(starts: Positions, ends: Positions) -> NDArray[np.int64]:
    """Every position from each start up to its end."""
    lengths = ends.astype(np.int64) - starts
    return np.repeat(ends - np.cumsum(lengths), lengths).astype(np.int64, copy=False) + np.arange(
        lengths.sum()
    )


class Array:
    def __init__(self, section: Section, name: str, *, keep: bool = False) -> None:
        """`keep` says that it is likely to be read again, so that it may be worth caching."""
        dtype, self.length, self._is_packed = section.metadata[ArrayKey(name)]
        self.dtype = np.dtype(dtype)
        self.name = f"{section.name}:{name}"  # within its bundle
        self._section, self._own_name, self._bundle, self._keep = section, name, section.bundle, keep

    def whole(self) -> Task[NDArray[Any]]:
        if (array := self.cached()) is None and self._derive:
            array = yield from self._derive()
            self._bundle.cache.put(self._key, array, array.nbytes)
        elif array is None:
            reply = yield from self._bundle.fetch_array(self._key)
            if (array := self.cached()) is None:  # unless a task beside this one was first
                array = self._bundle.cache.put(self._key, self._unseal_whole(reply), self._size)
        return array

    def fetch(self) -> Task[NDArray[Any]]:
        """All of it, past the cache."""
        if self._derive:
            return (yield from self._derive())
        if self._size > _LARGE_BYTES:
            return (yield from self._fetch_in_pieces())
        reply = yield from self._bundle.fetch_array(self._key)
        return self._unseal_whole(reply)

    def take(self, rows: Positions, length: int = 1, stride: int | None = None) -> Task[NDArray[Any]]:
        """For each of these rows, which ascend, the `length` items from `row * stride` on."""
        stride = length if stride is None else stride
        if not (length and len(rows)):
            return np.empty(0, self.dtype)
        if self.is_best_whole(len(rows)):
            return _runs((yield from self.whole()), length, stride, rows)
        starts = rows.astype(np.int64) * stride
        items, places = yield from self._gather(starts, starts + length)
        return _runs(items, length, 1, places)

    def take_ranges(self, starts: Positions, lengths: Positions) -> Task[NDArray[Any]]:
        """The items of these ranges, which ascend and do not overlap, end to end."""
        if not lengths.all():
            starts, lengths = starts[lengths > 0], lengths[lengths > 0]
        if self.is_best_whole(len(starts), int(lengths.sum())):
            return _join_ranges((yield from self.whole()), starts, lengths)
        return _join_ranges(*(yield from self._gather(starts, starts + lengths)), lengths)

    def is_best_whole(self, ranges: int, items: int = 0) -> bool:
        """It is fetched whole and cached once reading it in pieces has cost a fair share of that."""
        bundle = self._bundle
        if self._size <= _SMALL_BYTES or bundle.is_small or self._derive or self.cached() is not None:
            return True
        if not (self._keep and bundle.cache.has_room_for(self._size)):
            return False
        cost, limit = bundle.partial_reads.get(self._key, (0, self._size // _EXPECTED_USES))
        wanted = items * self.dtype.itemsize // _EXPECTED_USES  # so that these alone must add up to all of it
        cost += min(self._size, ranges * _RANGE_COST_BYTES + wanted + _REQUEST_COST_BYTES)
        # If it has to be fetched whole again, the cache is too small to keep it: wait longer each time.
        bundle.partial_reads[self._key] = (0, limit * 4) if cost >= limit else (cost, limit)
        return cost >= limit

    def cached(self) -> NDArray[Any] | None:
        if not self.length:
            return np.empty(0, self.dtype)
        mapped = self._bundle.mapped.get(self.name)
        return self._bundle.cache.get(self._key) if mapped is None else mapped.view(self.dtype)

    # A mapped array needs none of these, and a query opens hundreds.

    @property
    def _key(self) -> str:
        return keys.array(self._bundle.token, self.name)

    @property
    def _size(self) -> int:
        size: int = self.length * self.dtype.itemsize
        return size

    @property
    def _per_page(self) -> int:
        return triples.PER_PAGE if self._is_packed else PAGE // self.dtype.itemsize

    @property
    def _derive(self) -> Callable[[], Task[NDArray[Any]]] | None:
        if self._section.has_array(self._own_name + OWNERS):
            return partial(_offsets, self._section, self._own_name)
        return self._section.derived.get(self._own_name)

    def _fetch_in_pieces(self) -> Task[NDArray[Any]]:
        """One reply would take three times the array's memory while it was read."""
        array, step = np.empty(self.length, self.dtype), _PIECE_BYTES // PAGE * self._per_page
        for start in range(0, self.length, step):
            piece = array[start : start + step]
            pages = start // self._per_page + np.arange(-(-len(piece) // self._per_page))
            piece[:] = (yield from self._pages(pages))[: len(piece)]
        array.flags.writeable = False
        return array

    def _pages(self, numbers: NDArray[np.int64]) -> Task[NDArray[Any]]:
        """The items of these consecutive pages."""
        first, last = int(numbers[0]) * SEALED_PAGE, (int(numbers[-1]) + 1) * SEALED_PAGE - 1
        [reply] = yield [(self._bundle.shard, ("GETRANGE", self._key, first, last))]
        return self._unseal(reply, numbers)

    def _unseal_whole(self, reply: bytes | None) -> NDArray[Any]:
        array = self._unseal(reply, np.arange(-(-self.length // self._per_page)))[: self.length]
        array.flags.writeable = False
        return array

    def _gather(self, starts: Positions, ends: Positions) -> Task[tuple[NDArray[Any], Positions]]:
        """Pages that cover these ranges, and where each range starts in them."""
        if not len(starts):
            return np.empty(0, self.dtype), starts
        per_page = self._per_page
        first, end = int(starts[0]) // per_page, (int(ends[-1]) - 1) // per_page + 1
        if (end - first) * PAGE <= len(starts) * _RANGE_COST_BYTES:
            return (yield from self._pages(np.arange(first, end))), starts - first * per_page
        first_pages, end_pages = starts.astype(np.int64) // per_page, (ends - 1) // per_page + 1
        gaps = np.flatnonzero(first_pages[1:] > end_pages[:-1])
        run_starts, run_ends = (
            first_pages[np.append(0, gaps + 1)],
            end_pages[np.append(gaps, -1)].astype(np.int64),
        )
        bounds = np.column_stack([run_starts * SEALED_PAGE, run_ends * SEALED_PAGE - 1]).ravel()
        command = ("EVAL", _GATHER, 1, self._key, orjson.dumps(bounds, option=orjson.OPT_SERIALIZE_NUMPY))
        [reply] = yield [(self._bundle.shard, command)]
        pages = spread(run_starts, run_ends)
        return self._unseal(reply, pages), np.searchsorted(pages, first_pages) * per_page + starts % per_page

    def _unseal(self, reply: bytes | None, pages: NDArray[np.int64]) -> NDArray[Any]:
        data = unseal_pages(reply or b"", pages)
        if data is None:
            raise self._bundle.damage(self._key, missing=not reply)
        items: NDArray[Any] = data.view(self.dtype)
        return triples.unpack(items) if self._is_packed else items.flatten()


def _offsets(section: Section, name: str) -> Task[NDArray[Any]]:
    return offsets_from((yield from Array(section, name + OWNERS).fetch()), section.rows)


def _runs(items: NDArray[Any], length: int, stride: int, rows: Positions) -> NDArray[Any]:
    if length == stride:
        return items.reshape(-1, length).take(rows, axis=0).ravel()
    # Each run as one item of an array whose items overlap.
    run = np.dtype((np.void, length * items.itemsize))
    runs = np.ndarray((len(items) - length) // stride + 1, run, items.data, 0, (stride * items.itemsize,))
    return runs[rows].view(items.dtype)


def _join_ranges(items: NDArray[Any], starts: Positions, lengths: Positions) -> NDArray[Any]:
    if not len(starts):
        return items[:0]
    if lengths.sum() == starts[-1] + lengths[-1] - starts[0]:
        return items[int(starts[0]) : int(starts[-1] + lengths[-1])]
    return copy_ranges(items, starts, starts + lengths, np.arange(len(starts)))


def copy_ranges(items: NDArray[Any], starts: Positions, ends: Positions, order: Positions) -> NDArray[Any]:
    """The items of these ranges, which ascend and do not overlap, end to end in this order."""
    if not len(order):
        return items[:0]
    # Seen as an Arrow array of ranges and the gaps between them, each range is one memory copy.
    bounds = np.column_stack([starts, ends]).astype(np.int64, copy=False).ravel() * items.itemsize
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(items.view(np.uint8))]
    # Given a numpy array, Arrow would import pandas if that is installed, which takes a third of a second.
    taken = pa.Array.from_buffers(pa.int64(), len(order), [None, pa.py_buffer(2 * order.astype(np.int64))])
    joined = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers).take(taken).buffers()[2]
    return np.frombuffer(joined, items.dtype, int((ends - starts).sum()))
