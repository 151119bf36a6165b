"""A random order of people that depends only on a seed and their IDs, never on where they are stored."""

import math
import secrets
from collections.abc import Sequence
from hashlib import blake2b
from itertools import starmap
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from meeseeks_core.columns import bitmaps
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.reading.parts import PartReader
from meeseeks_core.scalars import LARGEST_EXACT
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.tasks import Task, in_turns

RANKS = 2**64
_PEOPLE_AT_ONCE = 1 << 20


def draw_seed() -> int:
    """Small enough for JSON readers and spreadsheets to keep every digit."""
    return secrets.randbelow(min(LARGEST_EXACT, 10**15))


def rank(
    part: PartReader, rows: Positions, seed: int, purpose: Literal["sample", "split"]
) -> Task[NDArray[np.uint64]]:
    mask, factor = np.frombuffer(blake2b(f"{purpose}:{seed}".encode(), digest_size=16).digest(), "<u8")
    ranks = yield from IDENTITY.hashes((yield from part.ids()), rows)
    ranks ^= mask
    ranks *= factor | 1  # without this, different seeds would draw related samples
    return ranks


def lowest(
    members: Sequence[tuple[PartReader, BitMap]], k: int, seed: int
) -> Task[tuple[Positions, Positions]]:
    """The part and the row of each of the `k` members who rank lowest, in that order."""
    size = sum(len(rows) for _, rows in members)
    k = min(k, size)
    if not k:
        return np.empty(0, np.uint32), np.empty(0, np.uint32)
    share = (k + 5 * math.sqrt(k) + 10) / size  # nearly always enough, and spares sorting everyone

    def below(part: PartReader, bitmap: BitMap) -> Task[tuple[Positions, NDArray[np.uint64]]]:
        rows = bitmaps.to_rows(bitmap)
        ranks = yield from rank(part, rows, seed, "sample")
        kept = np.flatnonzero(ranks <= min(int(share * RANKS), RANKS - 1))
        return rows[kept], ranks[kept]

    at_once = len(members) * _PEOPLE_AT_ONCE // size + 1
    while True:
        found = yield from in_turns(starmap(below, members), at_once)
        if sum(len(rows) for rows, _ in found) >= k:
            break
        share *= 2
    order = np.argsort(np.concatenate([ranks for _, ranks in found]))[:k]
    parts = np.repeat(np.arange(len(found), dtype=np.uint32), [len(rows) for rows, _ in found])
    return parts[order], np.concatenate([rows for rows, _ in found])[order]
