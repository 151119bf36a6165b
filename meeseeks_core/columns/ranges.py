"""Which rows have a number or a moment in some intervals.

Values are cut into bins of about equal size, each with a bitmap of the rows in it or above it. Whole bins
then cost two bitmaps however many there are, and only a bin that an interval's end falls in is opened.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from meeseeks_core.columns import bitmaps
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task, together

Bin = tuple[NDArray[np.uint32], NDArray[Any]]  # its rows, and their values in the same order

_MOST_BINS = 32
_LEAST_BIN_ROWS = 2048
SKETCH = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Intervals:
    """Ascending edges, by turns the start of an interval and the first value after it."""

    edges: tuple[float, ...]

    @staticmethod
    def of(intervals: Iterable[tuple[float, float]]) -> Intervals:
        edges: list[float] = []
        for start, end in sorted(each for each in intervals if each[0] < each[1]):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += start, end
        return Intervals(tuple(edges))

    def hold(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        if len(self.edges) == 2:
            return (values >= self.edges[0]) & (values < self.edges[1])
        return (np.searchsorted(self.edges, values, "right") % 2).astype(bool)

    def cover(self, least: float, greatest: float) -> bool | None:
        """Whether they hold all of these values or none; `None` if an edge falls between."""
        place = bisect_right(self.edges, least)
        return place % 2 == 1 if place == bisect_right(self.edges, greatest) else None


def write(draft: SectionDraft, name: str, values: NDArray[Any], present: NDArray[np.bool_]) -> None:
    kept = values[present]
    ordered = np.sort(kept)
    bins = min(len(kept) // _LEAST_BIN_ROWS + 1, _MOST_BINS)
    least = np.unique(ordered[np.arange(bins) * len(kept) // bins])
    greatest = ordered[np.r_[np.searchsorted(ordered, least[1:]), len(kept)] - 1]
    bin_of_row = np.zeros(draft.rows, np.uint8)
    bin_of_row[present] = np.searchsorted(least, kept, "right")
    for number in range(len(least)):
        bitmaps.write(draft, f"{name}.from{number}", bin_of_row > number)
        if least[number] < greatest[number]:
            draft.add_blob(f"{name}.bin{number}", values[bin_of_row == number + 1].tobytes())
    draft.facts[name] = {
        "dtype": values.dtype.str,
        "bins": list(zip(least.tolist(), greatest.tolist(), strict=True)),
        "sketch": ordered[(SKETCH * (len(kept) - 1)).astype(int)].tolist(),
    }


def select(section: Section, name: str, intervals: Intervals) -> Task[BitMap]:
    tasks = []
    covers = [intervals.cover(*extent) for extent in section.facts[name]["bins"]]
    for cover, run in groupby(range(len(covers)), covers.__getitem__):
        numbers = list(run)
        if cover:
            tasks.append(_in_bins(section, name, numbers[0], numbers[-1] + 1))
        elif cover is None:
            tasks += [_select_in_bin(section, name, number, intervals) for number in numbers]
    return bitmaps.union((yield from together(tasks)))


def extreme(section: Section, name: str, among: BitMap, *, greatest: bool) -> Task[float]:
    """One of the rows must have a value."""
    bins = section.facts[name]["bins"]
    for number in sorted(range(len(bins)), reverse=greatest):
        rows, values = yield from _open_bin(section, name, number)
        values = values[np.searchsorted(rows, bitmaps.to_rows(bitmaps.from_sorted(rows) & among))]
        if len(values):
            break
    found: float = (values.max() if greatest else values.min()).item()
    return found


def _in_bins(section: Section, name: str, start: int, end: int) -> Task[BitMap]:
    if end == len(section.facts[name]["bins"]):
        return (yield from bitmaps.read(section, f"{name}.from{start}"))
    above, too_high = yield from section.load(
        [f"{name}.from{start}", f"{name}.from{end}"], BitMap.deserialize
    )
    return above - too_high


def _open_bin(section: Section, name: str, number: int) -> Task[Bin]:
    key = (section.key, name, number)
    if (opened := section.cache.get(key)) is not None:
        return opened  # type: ignore[no-any-return]
    facts = section.facts[name]
    least, greatest = facts["bins"][number]
    tasks: list[Task[Any]] = [_in_bins(section, name, number, number + 1)]
    if least < greatest:
        tasks.append(section.fetch([f"{name}.bin{number}"]))
    members, *blobs = yield from together(tasks)
    rows = bitmaps.to_rows(members)
    values = np.frombuffer(blobs[0][0], facts["dtype"]) if blobs else np.broadcast_to(least, len(rows))
    return section.cache.put(key, (rows, values), rows.nbytes + values.nbytes)


def _select_in_bin(section: Section, name: str, number: int, intervals: Intervals) -> Task[BitMap]:
    rows, values = yield from _open_bin(section, name, number)
    return bitmaps.from_sorted(rows.compress(intervals.hold(values)))
