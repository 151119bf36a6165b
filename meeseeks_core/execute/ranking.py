"""A random order of people that depends only on a seed and their IDs, never on where they are stored."""

from __future__ import annotations

import math
import secrets
import struct
from collections.abc import Sequence
from functools import partial
from hashlib import blake2b
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.common.scalars import LARGEST_EXACT
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.index import rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.kernels import address_of, in_parallel
from meeseeks_core.query.tree import InSplit
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.tasks import Task, in_turns, together

RANKS = 2**64
_PEOPLE_AT_ONCE = 1 << 20


def draw_seed() -> int:
    """Small enough for JSON readers and spreadsheets to keep every digit."""
    return secrets.randbelow(min(LARGEST_EXACT, 10**15))


class Order(NamedTuple):
    """A person's rank is their ID's hash, mixed with these."""

    mask: int
    factor: int  # without it, different seeds would draw related samples

    @staticmethod
    def of(seed: int, purpose: Literal["sample", "split", "one_per"]) -> Order:
        mask, factor = struct.unpack("<2Q", blake2b(f"{purpose}:{seed}".encode(), digest_size=16).digest())
        return Order(mask, factor | 1)

    def ranks(self, hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
        return (hashes ^ np.uint64(self.mask)) * np.uint64(self.factor)

    def keep(self, first: int, last: int, people: tuple[RowSet, NDArray[np.uint64]]) -> RowSet:
        """Those of a bitset who rank from first to last, given the hash of each of the part's rows."""
        bits, hashes = people
        kept, mixing = (
            np.empty(rowsets.words_for(len(hashes)), np.uint64),
            struct.pack("4Q", *self, first, last),
        )
        kernels.keep_ranks(bits.pair[0], len(hashes), address_of(hashes), mixing, address_of(kept))
        return rowsets.from_bits(kept).compact(len(hashes))


class Ranked(NamedTuple):
    """People, by the index of their part and their row."""

    parts: Positions
    rows: Positions
    ranks: NDArray[np.uint64]

    @staticmethod
    def merge(partials: Sequence[Ranked], k: int) -> Ranked:
        """The `k` who rank lowest, in that order."""
        parts, rows, ranks = map(np.concatenate, zip(_NOBODY, *partials, strict=True))
        order = np.argsort(ranks)[:k]
        return Ranked(parts[order], rows[order], ranks[order])


_NOBODY = Ranked(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0, np.uint64))


def in_split(part: PartReader, split: InSplit) -> Task[RowSet]:
    start, end = int(split.start * RANKS), int(split.end * RANKS)
    if start == end:
        return rowsets.NOBODY
    hashes = yield from IDENTITY.hashes((yield from part.ids())).whole()
    everyone = rowsets.complement(rowsets.NOBODY, part.part.rows)
    return Order.of(split.seed, "split").keep(start, end - 1, (everyone, hashes))


def lowest(members: Sequence[tuple[PartReader, RowSet]], k: int, seed: int) -> Task[Ranked]:
    """The `k` members who rank lowest, in that order."""
    size, order = sum(len(rows) for _, rows in members), Order.of(seed, "sample")
    if not (k := min(k, size)):
        return _NOBODY
    hashes = list(map(IDENTITY.hashes, (yield from together(part.ids() for part, _ in members))))
    share = (k + 5 * math.sqrt(k) + 10) / size  # nearly always enough, and spares sorting everyone
    at_once = len(members) * _PEOPLE_AT_ONCE // size + 1
    while True:
        last, sets = min(int(share * RANKS), RANKS - 1), [rows for _, rows in members]
        sets = in_parallel(partial(_thinned, order, last), list(zip(sets, hashes, strict=True)))
        tasks = (_below(order, last, index, sets[index], each) for index, each in enumerate(hashes))
        found = Ranked.merge((yield from in_turns(tasks, at_once)), k)
        if len(found.rows) == k:
            return found
        share *= 2


def _thinned(order: Order, last: int, people: tuple[RowSet, Array]) -> RowSet:
    """Where the hashes are at hand, a kernel drops those who rank too high, with no list made of them."""
    rows, hashes = people[0], people[1].cached()
    return rows if hashes is None or not rows.is_bitset else order.keep(0, last, (rows, hashes))


def _below(order: Order, last: int, part: int, people: RowSet, hashes: Array) -> Task[Ranked]:
    rows = people.rows()
    ranks = order.ranks((yield from hashes.take(rows)))
    kept = np.flatnonzero(ranks <= last)
    return Ranked(np.full(len(kept), part, np.uint32), rows[kept], ranks[kept])
