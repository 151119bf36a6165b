"""Which rows have a number or a moment in some intervals.

Values are cut into bins of about equal size, each with a bitmap of its rows. Every sixteenth bin is a step,
with a second bitmap of the rows in it or above it. A run of whole bins is then the difference of the steps
nearest its ends, put right by a few bins. Only a bin that an interval's end falls in has its values read.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import ixor
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyroaring import BitMap

from meeseeks_core.columns import bitmaps, ragged
from meeseeks_core.columns.flows import is_best_inverted
from meeseeks_core.columns.pieces import Piece
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.tasks import Task, together

Bin = tuple[NDArray[Any], Positions]  # its distinct values, and the place among them of each row's

_MOST_BINS = 256
_LEAST_BIN_ROWS = 2048
_STEP = 16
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
        return (self._array.searchsorted(values, "right") % 2).astype(bool)

    def cover(self, least: float, greatest: float) -> bool | None:
        """Whether they hold all of these values or none; `None` if an edge falls between."""
        place = bisect_right(self.edges, least)
        return place % 2 == 1 if place == bisect_right(self.edges, greatest) else None

    @cached_property
    def _array(self) -> NDArray[Any]:
        return np.array(self.edges)


def write(draft: SectionDraft, name: str, values: NDArray[Any], present: NDArray[np.bool_]) -> None:
    coded = pa.array(values[present]).dictionary_encode()
    distinct, ranks = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    codes = narrow(ranks).take(coded.indices.to_numpy())
    below = ragged.offsets_of(np.bincount(codes))  # how many rows have less than each distinct value
    bins = min(len(codes) // _LEAST_BIN_ROWS + 1, _MOST_BINS)
    firsts = np.unique(below.searchsorted(np.arange(bins + 1) * len(codes) // bins, "right") - 1)
    order = (
        np.repeat(np.arange(len(firsts) - 1, dtype=np.uint8), np.diff(firsts))
        .take(codes)
        .argsort(stable=True)
    )
    rows, codes, starts = np.flatnonzero(present).take(order), codes.take(order), below[firsts].tolist()
    above = BitMap()
    for number in reversed(range(len(firsts) - 1)):
        own, first, end = slice(starts[number], starts[number + 1]), firsts[number], firsts[number + 1]
        members = bitmaps.from_sorted(rows[own])
        above |= members
        draft.add_blob(f"{name}.bin{number}", bitmaps.pack(members))
        if number % _STEP == 0:
            draft.add_blob(f"{name}.step{number}", bitmaps.pack(above.copy()))
        if end - first > 1:
            draft.add_blob(f"{name}.values{number}", _pack_bin(distinct[first:end], codes[own] - first))
    draft.facts[name] = {
        "dtype": values.dtype.str,
        "least": distinct[firsts[:-1]].tolist(),
        "greatest": distinct[firsts[1:] - 1].tolist(),
        "starts": starts,
        "sketch": distinct[below.searchsorted(SKETCH * (len(codes) - 1), "right") - 1].tolist(),
    }


def select(section: Section, name: str, intervals: Intervals) -> Task[Piece]:
    facts = section.facts[name]
    runs, cut = _sort_bins(facts["least"], facts["greatest"], intervals)
    terms: set[str] = set()
    for start, end in runs:
        terms ^= _terms_from(start, len(facts["least"])) ^ _terms_from(end, len(facts["least"]))
    names = [f"{name}.{term}" for term in sorted(terms, reverse=True)]  # the steps first, which are bits
    tasks: list[Task[Any]] = [section.load(names, bitmaps.unpack)]
    stored, *partly = yield from together(tasks + [_in_bin(section, name, each, intervals) for each in cut])
    first, *others = [*stored, *partly] or [bitmaps.NOBODY]
    if not others:
        return first, False
    whole = sum(facts["starts"][end] - facts["starts"][start] for start, end in runs)
    inverted = is_best_inverted(whole / section.rows)
    rows = first.flip(0, section.rows) if inverted else first ^ others.pop(0)
    return reduce(ixor, others, rows), inverted


def extreme(section: Section, name: str, among: BitMap, *, greatest: bool) -> Task[float]:
    """One of the rows must have a value."""
    facts = section.facts[name]
    for number in sorted(range(len(facts["least"])), reverse=greatest):
        if (members := (yield from bitmaps.read(section, f"{name}.bin{number}"))).intersect(among):
            break
    if facts["least"][number] == facts["greatest"][number]:
        return facts["least"][number]  # type: ignore[no-any-return]
    distinct, codes = yield from _read_bin(section, name, number)
    codes = codes[bitmaps.to_rows(members).searchsorted(bitmaps.to_rows(members & among))]
    found: float = distinct[codes.max() if greatest else codes.min()].item()
    return found


def _sort_bins(
    least: list[float], greatest: list[float], intervals: Intervals
) -> tuple[list[tuple[int, int]], list[int]]:
    """The runs of bins that lie wholly in the intervals, and the bins that an edge cuts."""
    edges, runs, cut, number = intervals.edges, [], [], 0
    while number < len(least):
        place = bisect_right(edges, least[number])
        end = bisect_left(greatest, edges[place]) if place < len(edges) else len(least)
        if end == number:
            cut.append(number)
        elif place % 2:
            runs.append((number, end))
        number = max(end, number + 1)
    return runs, cut


def _terms_from(number: int, bins: int) -> set[str]:
    """Bitmaps whose symmetric difference is the rows in this bin or above it."""
    step = min(round(number / _STEP) * _STEP, bins)
    between = {f"bin{each}" for each in range(min(number, step), max(number, step))}
    return between if step == bins else between | {f"step{step}"}


def _in_bin(section: Section, name: str, number: int, intervals: Intervals) -> Task[BitMap]:
    tasks: list[Task[Any]] = [bitmaps.read(section, f"{name}.bin{number}"), _read_bin(section, name, number)]
    members, (distinct, codes) = yield from together(tasks)
    return bitmaps.from_sorted(bitmaps.to_rows(members).compress(intervals.hold(distinct).take(codes)))


def _read_bin(section: Section, name: str, number: int) -> Task[Bin]:
    decode = partial(_unpack_bin, section.facts[name]["dtype"])
    [found] = yield from section.load([f"{name}.values{number}"], decode)
    return found


def _pack_bin(distinct: NDArray[Any], codes: Positions) -> bytes:
    return len(distinct).to_bytes(8, "little") + distinct.tobytes() + narrow(codes).tobytes()


def _unpack_bin(dtype: str, blob: memoryview) -> Bin:
    distinct = np.frombuffer(blob, dtype, int.from_bytes(blob[:8], "little"), 8)
    return distinct, np.frombuffer(blob, np.min_scalar_type(len(distinct) - 1), offset=8 + distinct.nbytes)
