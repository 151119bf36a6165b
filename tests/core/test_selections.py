"""The set algebra against plain sets, at every density where it changes its way of working."""

import random

import numpy as np
import pytest

from meeseeks_core.index import programs, roaring, rowsets
from meeseeks_core.index.programs import Extent
from meeseeks_core.index.selections import EVERYONE, Materialized, Sets, all_of, any_of

EXTENT = Extent([70_000, 1, 9_000, 64])
SHARES = (0, 0.0001, 0.001, 0.007, 0.02, 0.1, 0.5, 0.95, 0.9999, 1)


def by_part(mask):
    return np.split(mask, np.cumsum(EXTENT.sizes)[:-1])


def as_mask(members):
    starts = np.cumsum([0, *EXTENT.sizes])
    mask = np.zeros(EXTENT.total, bool)
    mask[np.concatenate([each.rows() + start for each, start in zip(members.sets, starts, strict=False)])] = 1
    return mask


def leaf(rng, noise, shares):
    """One set or the union of several, whose rows ascend or are shuffled."""
    masks = [noise.random(EXTENT.total) < rng.choice(shares) for _ in range(rng.choice([1, 1, 2, 3, 7]))]
    sets = [list(map(rowsets.from_mask, each)) for each in zip(*map(by_part, masks), strict=True)]
    if rng.random() < 0.1:
        shuffled = [[rowsets.listing(noise.permutation(each.rows())) for each in own] for own in sets]
        return Sets.of(shuffled, ascend=False), np.any(masks, axis=0)
    return Sets.of(sets) if len(masks) > 1 else Materialized([own for [own] in sets]), np.any(masks, axis=0)


def draw(rng, known, depth):
    """A selection with its mask. It may join those known, so that later ones share it."""
    if not depth or rng.random() < 0.2:
        return rng.choice(known)
    operands = [draw(rng, known, depth - 1) for _ in range(rng.choice([2, 2, 3, 5, 20 if depth == 1 else 1]))]
    combine, logic = rng.choice([(all_of, np.all), (any_of, np.any)])
    selection, mask = combine([each for each, _ in operands]), logic([mask for _, mask in operands], axis=0)
    if rng.random() < 0.3:
        selection, mask = ~selection, ~mask
    if rng.random() < 0.1:
        known.append((selection, mask))
    return selection, mask


@pytest.mark.parametrize("seed", range(12))
def test_selections_agree_with_masks_and_change_no_operand(seed, monkeypatch):
    monkeypatch.setattr(programs, "_ROWS_FOR_A_THREAD", 1 if seed % 2 else 10**9)
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    shares = [SHARES[seed % 3], *rng.sample(SHARES, 2)]
    known = [leaf(rng, noise, shares[: 1 + number % 3]) for number in range(24)]
    known += [(EVERYONE, np.ones(EXTENT.total, bool)), (~EVERYONE, np.zeros(EXTENT.total, bool))]
    for _ in range(40):
        selection, mask = draw(rng, known, rng.randint(1, 3))
        scope, in_scope = rng.choice(known)
        assert programs.count([selection], EXTENT) == [mask.sum()]
        assert programs.count([all_of([selection, scope])], EXTENT) == [(mask & in_scope).sum()]
        assert (as_mask(members := programs.materialize(selection, EXTENT)) == mask).all()
        assert members.count_each([each for each, _ in known]) == [(mask & own).sum() for _, own in known]
    assert programs.count([each for each, _ in known], EXTENT) == [mask.sum() for _, mask in known]


@pytest.mark.parametrize("size", [1, 64, 65_536, 70_001, 600_000])
@pytest.mark.parametrize("shape", ["scattered", "runs", "one crowded stretch"])
def test_stored_bitmaps_come_back_at_every_density(size, shape):
    noise = np.random.default_rng(size)
    for share in SHARES:
        mask = noise.random(size) < share
        if shape == "runs":
            mask = np.repeat(mask, 37)[:size] & (np.arange(size) % 200_000 > 5)
        elif shape == "one crowded stretch":
            mask = (np.cumsum(mask) <= 4500) & mask
        for packed in roaring.pack_mask(mask), roaring.pack_rows(np.flatnonzero(mask)):
            rows = roaring.unpack(size, memoryview(packed))
            assert (len(rows), rows.rows().tolist()) == (mask.sum(), np.flatnonzero(mask).tolist())
            assert (rows.holds(np.arange(size)) == mask).all()


def test_groups_that_each_extend_the_last_run_at_any_depth(connect):
    db = connect({"plan": "category"})
    db.index_many({"id": number, "plan": f"p{number}"} for number in range(200))
    plans = [f"plan = p{number}" for number in range(130)]
    query = " or ".join(f"({' or '.join(plans[:length])})" for length in range(2, 131))
    for _ in range(45):
        query = f"plan = none or (plan is set and ({query}))"
    assert db.count(query) == 130


def test_a_query_of_very_many_groups_is_counted(connect):
    db = connect({"plan": "category", "town": "category"})
    for part in range(3):
        db.index_many({"id": f"{part} {row}", "plan": row, "town": row} for row in range(100))
    query = " or ".join(f"(plan = {plan} and town != {town})" for plan in range(50) for town in range(45))
    assert db.count(query) == 150
