"""The set algebra against plain sets, at every density where it changes its way of working."""

import random

import numpy as np
import pytest

from meeseeks_core.columns import bitmaps
from meeseeks_core.columns.selections import Extent, Held, Scope, all_of, any_of

EXTENT = Extent([70_000, 1, 9_000])
SHARES = (0, 0.0001, 0.002, 0.02, 0.06, 0.1, 0.5, 0.95, 0.9999, 1)


def held(mask, inverted):
    parts = np.split(mask != inverted, np.cumsum(EXTENT.sizes)[:-1])
    return Held(EXTENT, list(map(bitmaps.from_mask, parts)), inverted)


def as_mask(selection):
    rows = Scope(selection.held()).rows()
    starts = np.cumsum([0, *EXTENT.sizes])
    mask = np.zeros(EXTENT.total, bool)
    mask[
        np.concatenate([bitmaps.to_rows(each) + start for each, start in zip(rows, starts, strict=False)])
    ] = 1
    return mask


def draw(rng, known, depth):
    """A selection with its mask. It joins those known, so that later ones share it."""
    if not depth or rng.random() < 0.2:
        return rng.choice(known)
    operands = [draw(rng, known, depth - 1) for _ in range(rng.choice([2, 2, 3, 5, 20 if depth == 1 else 1]))]
    combine, logic = rng.choice([(all_of, np.all), (any_of, np.any)])
    selection, mask = combine([each for each, _ in operands]), logic([mask for _, mask in operands], axis=0)
    if rng.random() < 0.3:
        selection, mask = ~selection, ~mask
    if rng.random() < 0.1:
        selection = selection.held()
        known.append((selection, mask))
    return selection, mask


@pytest.mark.parametrize("seed", range(12))
def test_selections_agree_with_masks_and_change_no_operand(seed):
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    masks = [noise.random(EXTENT.total) < share for share in rng.sample(SHARES, 4) * 4]
    known = [(held(mask, rng.random() < 0.2), mask) for mask in masks]
    for _ in range(40):
        selection, mask = draw(rng, known, rng.randint(1, 3))
        scope, in_scope = rng.choice(known)
        assert selection.count() == mask.sum()
        assert (
            selection.count(scope.held()) == Scope(scope.held()).count(selection) == (mask & in_scope).sum()
        )
        assert (as_mask(selection.among(held(in_scope, False))) == mask & in_scope).all()
        assert (as_mask(selection) == mask).all()
    assert all((as_mask(selection) == mask).all() for selection, mask in known)


def test_groups_that_each_extend_the_last_run_at_any_depth(connect):
    db = connect({"plan": "category"})
    db.index_many({"id": number, "plan": f"p{number}"} for number in range(200))
    plans = [f"plan = p{number}" for number in range(130)]
    query = " or ".join(f"({' or '.join(plans[:length])})" for length in range(2, 131))
    for _ in range(45):
        query = f"plan = none or (plan is set and ({query}))"
    assert db.count(query) == 130
