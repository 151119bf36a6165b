"""Where each row's items lie, in a column that has any number of items for a row."""

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.tasks import Task

Bounds = tuple[NDArray[np.int64], NDArray[np.int64]]


def write(draft: SectionDraft, name: str, lengths: Positions) -> None:
    if len(lengths) and lengths.min() == lengths.max():
        draft.facts[name] = int(lengths[0])
    else:
        draft.add_array(name, narrow(offsets_of(lengths)))


def bounds(section: Section, name: str, rows: Positions, *, keep: bool = False) -> Task[Bounds]:
    """The start and the end of each of these rows, which ascend."""
    wide = rows.astype(np.int64)
    if isinstance(length := section.facts[name], int):
        return wide * length, (wide + 1) * length
    offsets = yield from Array(section, name).take(np.column_stack([wide, wide + 1]).ravel(), keep=keep)
    return offsets[::2].astype(np.int64), offsets[1::2].astype(np.int64)


def offsets_of(lengths: Positions) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners(lengths: Positions) -> NDArray[np.uint32]:
    """The row of each item."""
    return np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)


def flatten(lists: pl.Series) -> tuple[pl.Series, NDArray[np.uint32]]:
    """The items of a column of lists, and the row of each."""
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return items, owners(lists.list.len().fill_null(0).to_numpy())


def nest(items: pl.Series, lengths: Positions, present: NDArray[np.bool_] | None = None) -> pl.Series:
    """A column of lists with these lengths. Unless `present` says otherwise, an empty one is null."""
    values = items.to_arrow(compat_level=pl.CompatLevel.newest())
    absent = pa.array(lengths == 0 if present is None else ~present)
    return pl.Series(pa.LargeListArray.from_arrays(offsets_of(lengths), values, mask=absent))
