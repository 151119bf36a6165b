"""Where each row's items lie, in a column that has any number of items for a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section, SectionDraft, last_items, narrow
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task, together

Items = tuple[NDArray[Any], Positions]  # end to end, and how many each row has


def write(draft: SectionDraft, name: str, lengths: Positions) -> None:
    if len(lengths) and lengths.min() == lengths.max():
        draft.metadata[Key[int](name)] = int(lengths[0])
    else:
        draft.add_array(name, narrow(offsets_of(lengths)))


def take(section: Section, name: str, ends: str, rows: Positions, *, keep: bool = False) -> Task[Items]:
    """These rows' items in one array. The rows ascend."""
    [items], lengths = yield from take_many(section, [name], ends, rows, keep=keep)
    return items, lengths


def take_many(
    section: Section, names: Sequence[str], ends: str, rows: Positions, *, keep: bool = False
) -> Task[tuple[list[NDArray[Any]], Positions]]:
    arrays = [Array(section, name, keep=keep) for name in names]
    if isinstance(length := section.metadata[Key[object](ends)], int):  # or else it describes the array
        items = yield from together(array.take(rows, length) for array in arrays)
        return items, np.broadcast_to(length, len(rows))
    starts, afters = yield from bounds(Array(section, ends, keep=keep), rows)
    lengths = afters - starts
    return (yield from together(array.take_ranges(starts, lengths) for array in arrays)), lengths


def bounds(offsets: Array, rows: Positions) -> Task[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Where these rows' items start, and where they end."""
    pairs = (yield from offsets.take(rows, 2, stride=1)).astype(np.int64)
    return pairs[::2], pairs[1::2]


def offsets_of(lengths: Positions) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners(lengths: Positions) -> NDArray[np.uint32]:
    """The row of each item."""
    return np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)


def lengths_of(rows: Positions, size: int) -> Positions:
    """The reverse of `owners`."""
    ends, lengths = last_items(rows), np.zeros(size, np.int64)
    lengths[rows[ends]] = np.diff(ends, prepend=-1)
    return lengths


def flatten(lists: pl.Series) -> tuple[pl.Series, NDArray[np.uint32]]:
    """The items of a column of lists, and the row of each."""
    # A chunk at a time, since joining them would copy every item.
    arrays = [chunk.to_arrow(compat_level=pl.CompatLevel.newest()) for chunk in lists.get_chunks()]
    items = pl.concat([pl.Series(array.flatten()) for array in arrays], rechunk=False)
    return items, owners(np.concatenate([array.value_lengths().fill_null(0).to_numpy() for array in arrays]))


def present(cells: pl.Series) -> NDArray[np.bool_]:
    """Whether each cell is not null."""
    return cells.is_not_null().to_numpy() if cells.has_nulls() else np.ones(len(cells), bool)


def nest(items: pl.Series, lengths: Positions, given: NDArray[np.bool_] | None = None) -> pl.Series:
    """A column of lists with these lengths. Unless `given` says otherwise, an empty one is null."""
    values = items.to_arrow(compat_level=pl.CompatLevel.newest())
    absent = pa.array(lengths == 0 if given is None else ~given)
    return pl.Series(pa.LargeListArray.from_arrays(offsets_of(lengths), values, mask=absent))
