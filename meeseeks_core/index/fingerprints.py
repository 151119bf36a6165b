"""Finding rows by a key, such as an ID or an email address.

A key is known by 96 bits from two unrelated hash functions. The chance that two of a billion keys share
them is about one in a hundred billion, and it lets a list match a person whose address has been erased.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars_hash
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from meeseeks_core.index import ragged
from meeseeks_core.storage.arrays import Array, Positions, spread
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.tasks import Task, together

_STRIDE = 128  # every hash at this stride is stored again, so that a few keys are found with a few pages
_FEW = 10_000
_SORTED_AT_ONCE = 1 << 17  # so that they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Sorted by hash, each with the row that it came from."""

    hashes: NDArray[np.uint64]
    checks: NDArray[np.uint32]
    rows: Positions

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def may_repeat(self) -> bool:
        return bool((self.hashes[1:] == self.hashes[:-1]).any())

    @property
    def nbytes(self) -> int:
        return self.hashes.nbytes + self.checks.nbytes + self.rows.nbytes

    def only(self, chosen: Positions | NDArray[np.bool_]) -> "Fingerprints":
        return Fingerprints(self.hashes[chosen], self.checks[chosen], self.rows[chosen])

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame({"row": self.rows.astype(np.uint32), "hash": self.hashes, "check": self.checks})


NONE = Fingerprints(np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0, np.uint32))


def hash_keys(keys: pl.Series) -> pl.DataFrame:
    key = polars_hash.col("key").nchash
    return keys.to_frame("key").select(hash=key.xxh3_64(), check=key.xxhash32())


def in_pairs(keys: Sequence[str]) -> "array[int]":
    """The hash and then the check of each of a query's keys, as kernels look for them. It needs no polars."""
    spelled, pairs = list(map(str.encode, keys)), array("Q", bytes(16 * len(keys)))
    pairs[::2], pairs[1::2] = (
        array("Q", map(each, spelled)) for each in (xxh3_64_intdigest, xxh32_intdigest)
    )
    return pairs


def sort(hashed: pl.DataFrame) -> Fingerprints:
    rows = np.flatnonzero(ragged.present(hashed["hash"])).astype(np.uint32)
    hashes, checks = (
        (column[rows] if column.has_nulls() else column).to_numpy()
        for column in (hashed["hash"], hashed["check"])
    )
    order = _order(hashes)
    return Fingerprints(hashes[order], checks[order], rows[order])


def _order(hashes: NDArray[np.uint64]) -> Positions | slice:
    """Sorting is twice as quick as finding an order, so each hash carries its place in its low bits."""
    if (hashes[1:] >= hashes[:-1]).all():
        return slice(None)
    bits = len(hashes).bit_length()
    placed = hashes >> bits << bits | np.arange(len(hashes), dtype=np.uint64)
    placed.sort()
    nearly = (placed & (1 << bits) - 1).view(np.int64)
    close = np.flatnonzero((placed[1:] ^ placed[:-1]) >> bits == 0)  # their low bits must decide
    close = np.union1d(close, close + 1)
    nearly[close] = nearly[close][np.argsort(hashes[nearly[close]], kind="stable")]
    return nearly


def of(keys: pl.Series, rows: Positions | None = None) -> Fingerprints:
    """`rows` says where each key came from, if not from its own place."""
    prints = sort(hash_keys(keys))
    return prints if rows is None else Fingerprints(prints.hashes, prints.checks, rows[prints.rows])


def write(draft: SectionDraft, prints: Fingerprints) -> None:
    draft.add_array("hashes", prints.hashes)
    draft.add_array("fences", prints.hashes[::_STRIDE])
    draft.add_array("checks", prints.checks)
    draft.add_array("places", narrow(prints.rows))


def read(section: Section) -> Task[Fingerprints]:
    arrays = yield from together(Array(section, name).whole() for name in ("hashes", "checks", "places"))
    return Fingerprints(*arrays)


def read_hashes(section: Section) -> Task[NDArray[np.uint64]]:
    """Without filling the cache."""
    stored = Array(section, "hashes")
    return cached if (cached := stored.cached()) is not None else (yield from stored.fetch())


def read_at(section: Section, hashes: NDArray[np.uint64], places: Positions) -> Task[Fingerprints]:
    """Those at these places, which ascend, among the section's `hashes`."""
    checks, rows = yield from together(Array(section, name).take(places) for name in ("checks", "places"))
    return Fingerprints(hashes[places], checks, rows)


def find(section: Section, wanted: Fingerprints) -> Task[tuple[Positions, Positions]]:
    """Each match, as the row that the wanted key came from and the section's row that has it."""
    stored = Array(section, "hashes", keep=True)
    if stored.is_best_whole(len(wanted)) or len(wanted) * _STRIDE >= stored.length:
        indexes, places = _equal_pairs(wanted.hashes, (yield from stored.whole()))
    else:
        fences = yield from Array(section, "fences").whole()
        first = np.maximum(fences.searchsorted(wanted.hashes, "left") - 1, 0)
        starts = np.unique(spread(first, fences.searchsorted(wanted.hashes, "right"))) * _STRIDE
        lengths = np.minimum(_STRIDE, stored.length - starts)
        indexes, places = _equal_pairs(
            wanted.hashes, (yield from Array(section, "hashes").take_ranges(starts, lengths))
        )
        places = starts[places // _STRIDE] + places % _STRIDE
    if not len(places):
        return indexes, places
    order = np.argsort(places, kind="stable")
    indexes, places = indexes[order], places[order]
    checks, rows = yield from together(
        Array(section, name, keep=True).take(places) for name in ("checks", "places")
    )
    confirmed = checks == wanted.checks[indexes]
    return wanted.rows[indexes[confirmed]], rows[confirmed].astype(np.int64)


def pair(some: Fingerprints, others: Fingerprints) -> tuple[Positions, Positions]:
    """Each match, as the row that it came from on either side."""
    left, right = _equal_pairs(some.hashes, others.hashes)
    confirmed = some.checks[left] == others.checks[right]
    return some.rows[left[confirmed]], others.rows[right[confirmed]]


def places_of(wanted: NDArray[np.uint64], hashes: NDArray[np.uint64]) -> Positions:
    """Both ascend, and those that are wanted are distinct."""
    return np.sort(_equal_pairs(hashes, wanted)[0])


def repeated(runs: Sequence[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """The hashes that occur again, in any of these ascending runs. It goes a range of hashes at a time."""
    ranges = sum(map(len, runs)) // _SORTED_AT_ONCE + 1
    starts = np.array([number * 2**64 // ranges for number in range(1, ranges)], np.uint64)
    found = [NONE.hashes]
    for pieces in zip(*(np.split(run, run.searchsorted(starts)) for run in runs), strict=True):
        hashes = np.concatenate(pieces)
        hashes.sort(kind="stable")  # which merges the pieces, in half the time
        found.append(hashes[1:][hashes[1:] == hashes[:-1]])
    return np.concatenate(found)


def may_overlap(some: Fingerprints, others: Fingerprints) -> bool:
    return len(_equal_pairs(some.hashes, others.hashes)[0]) > 0


def _equal_pairs(left: NDArray[np.uint64], right: NDArray[np.uint64]) -> tuple[Positions, Positions]:
    if len(left) > len(right):
        return _equal_pairs(right, left)[::-1]
    likely = _likely_in(left, right) if len(left) * 16 > len(right) > _FEW else np.arange(len(left))
    left = left[likely]
    starts = np.searchsorted(right, left)
    found = np.flatnonzero(right.take(starts, mode="clip") == left)
    starts, ends = starts[found], starts[found] + 1
    repeated = np.flatnonzero(right.take(ends, mode="clip") == left[found])
    ends[repeated] = np.searchsorted(right, left[found[repeated]], "right")
    return np.repeat(likely[found], ends - starts), spread(starts, ends)


def _likely_in(some: NDArray[np.uint64], others: NDArray[np.uint64]) -> Positions:
    """The places of the hashes whose first bits are among the others'. That spares most of them a search."""
    bits = len(others).bit_length() + 3
    seen = np.zeros(1 << bits, bool)
    seen[(others >> 64 - bits).view(np.int64)] = True
    return np.flatnonzero(seen.take((some >> 64 - bits).view(np.int64)))
