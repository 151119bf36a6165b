"""Random choices for many people at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]


class Menu:
    """Weighted choices in groups, so that one call picks for everybody from their own group."""

    def __init__(self, weights: Sequence[Sequence[float]]) -> None:
        self.starts = np.cumsum([0, *map(len, weights)])
        # Group n's choices share out the line from n to n + 1.
        self.line = np.concatenate([n + np.cumsum(each) / np.sum(each) for n, each in enumerate(weights)])

    def pick(self, rng: np.random.Generator, groups: Array) -> Array:
        """Positions among the choices of all groups."""
        spots = np.searchsorted(self.line, groups + rng.random(groups.shape), side="right")
        return np.asarray(np.clip(spots, self.starts[groups], self.starts[groups + 1] - 1))

    def pick_within(self, rng: np.random.Generator, groups: Array) -> Array:
        return np.asarray(self.pick(rng, groups) - self.starts[groups])


class Words:
    """Groups of words, in each of which the earlier words are the commoner."""

    def __init__(self, groups: Sequence[Sequence[str]], skew: float = 0.7) -> None:
        self.menu = Menu([[rank**-skew for rank in range(1, len(group) + 1)] for group in groups])
        self.words = [word for group in groups for word in group]

    def pick(self, rng: np.random.Generator, groups: Array) -> pl.Series:
        return label(self.words, self.menu.pick(rng, groups))


def label(words: Sequence[str], codes: Array) -> pl.Series:
    return pl.Series(words, dtype=pl.String).gather(codes)


def lists(sizes: Array, items: pl.Series) -> pl.Series:
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    return pl.Series(pa.LargeListArray.from_arrays(offsets, items.rechunk().to_arrow()))
