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
from meeseeks_core.kernels import SLACK, address_of, in_parallel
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

    def between(
        self, first: int, last: int, people: RowSet, hashes: NDArray[np.uint64]
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint64]]:
        """The rows and ranks of those who rank from first to last, given every row's hash."""
        rows, ranks = np.empty(1 + len(people) + SLACK, np.uint32), np.empty(len(people), np.uint64)
        mixing = struct.pack("4Q", *self, first, last)
        kernels.keep_ranks(
            *people.pair, len(hashes), address_of(hashes), mixing, address_of(rows), address_of(ranks)
        )
        return rows[1 : 1 + rows[0]], ranks[: rows[0]]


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
    rows, _ = Order.of(split.seed, "split").between(start, end - 1, everyone, hashes)
    return rowsets.from_rows(rows, part.part.rows)


def lowest(members: Sequence[tuple[PartReader, RowSet]], k: int, seed: int) -> Task[Ranked]:
    """The `k` members who rank lowest, in that order."""
    size, order = sum(len(rows) for _, rows in members), Order.of(seed, "sample")
    if not (k := min(k, size)):
        return _NOBODY
    hashes = list(map(IDENTITY.hashes, (yield from together(part.ids() for part, _ in members))))
    at_hand, others = [], []
    for index, ((_, people), stored) in enumerate(zip(members, hashes, strict=True)):
        if (whole := stored.cached()) is None:
            others.append((index, people, stored))
        else:
            at_hand.append((index, people, whole))
    share = (k + 5 * math.sqrt(k) + 10) / size  # nearly always enough, and spares sorting everyone
    at_once = len(members) * _PEOPLE_AT_ONCE // size + 1
    while True:
        last = min(int(share * RANKS), RANKS - 1)
        ranked = in_parallel(partial(_below, order, last), at_hand)
        ranked += yield from in_turns((_fetched_below(order, last, *each) for each in others), at_once)
        if len((found := Ranked.merge(ranked, k)).rows) == k:
            return found
        share *= 2


def _below(order: Order, last: int, members: tuple[int, RowSet, NDArray[np.uint64]]) -> Ranked:
    part, people, hashes = members
    rows, ranks = order.between(0, last, people, hashes)
    return Ranked(np.full(len(rows), part, np.uint32), rows.copy(), ranks.copy())


def _fetched_below(order: Order, last: int, part: int, people: RowSet, hashes: Array) -> Task[Ranked]:
    rows = people.rows()
    found = _below(order, last, (part, rowsets.listing(np.arange(len(rows))), (yield from hashes.take(rows))))
    return found._replace(rows=rows.take(found.rows))
