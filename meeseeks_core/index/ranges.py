"""Which rows have a number or a moment in some intervals.

Values are cut into bins of about equal size, each with a bitmap of its rows. Every sixteenth bin is a step,
with a second bitmap of the rows in it or above it. A run of whole bins is then the difference of the steps
nearest its ends, put right by a few bins. Only a bin that an interval's end falls in has its values read.

A part in the machine's cache folder has its rows sorted by value instead, so two slices put the steps right.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core.index import ragged, roaring, rowsets
from meeseeks_core.index.column import Column
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import Selection, all_of, any_of
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task, together

BinValues = tuple[NDArray[Any], Positions]  # its distinct values, and the place among them of each row's

_MOST_BINS = 256
_LEAST_BIN_ROWS = 2048
_STEP = 16
_FEW_EDGES = 64  # with more, it is quicker to test whole bins than to search for each
SKETCH = np.linspace(0, 1, 101)


class Bins(TypedDict):
    dtype: str
    least: list[float]  # value in each bin
    greatest: list[float]
    starts: list[int]  # how many rows are in the bins below each
    sketch: list[float]  # the value at each share of `SKETCH`


BinsKey = Key[Bins]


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
    if not present.any():
        draft.metadata[BinsKey(name)] = Bins(
            dtype=values.dtype.str, least=[], greatest=[], starts=[0], sketch=[]
        )
        return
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
    above = np.zeros(len(values), bool)
    for number in reversed(range(len(firsts) - 1)):
        own, first, end = slice(starts[number], starts[number + 1]), firsts[number], firsts[number + 1]
        above[rows[own]] = True
        draft.add_blob(f"{name}.bin{number}", roaring.pack_rows(rows[own]))
        if number % _STEP == 0:
            roaring.write(draft, f"{name}.step{number}", above)
        if end - first > 1:
            draft.add_blob(f"{name}.values{number}", _pack_bin(distinct[first:end], codes[own] - first))
    draft.metadata[BinsKey(name)] = Bins(
        dtype=values.dtype.str,
        least=distinct[firsts[:-1]].tolist(),
        greatest=distinct[firsts[1:] - 1].tolist(),
        starts=starts,
        sketch=distinct[below.searchsorted(SKETCH * (len(codes) - 1), "right") - 1].tolist(),
    )


def select(column: Column, name: str, intervals: Intervals) -> Task[Selection]:
    by_section = yield from together(_terms(section, name, intervals) for section in column.sections)
    # Asked last: a part that is mapped stays so, and its slices are in the order of their values.
    ascend = not any(mapped_name(each, name) in each.bundle.mapped for each in column.sections)
    above, unwanted, added = (
        column.uniting([each[term] for each in by_section], ascend=ascend) for term in range(3)
    )
    return any_of([all_of([above, ~unwanted]), added])


def names_in(section: Section) -> list[str]:
    return section.names_of(lambda value: isinstance(value, dict) and "sketch" in value)


def mapped_name(section: Section, name: str) -> str:
    return f"{section.name}:{name}.sorted"


def sort(section: Section, name: str) -> Task[NDArray[np.uint8]]:
    """End to end, for the cache folder: the values in order, the steps' bitsets, and each value's row."""
    bins = section.metadata[BinsKey(name)]
    count, dtype = len(bins["least"]), bins["dtype"]
    mixed = [number for number in range(count) if bins["least"][number] != bins["greatest"][number]]
    members = yield from roaring.fetch(section, [f"{name}.bin{number}" for number in range(count)])
    blobs = (yield from section.fetch([f"{name}.values{number}" for number in mixed])) if mixed else []
    rows = [each.rows() for each in members]
    values = [np.full(len(own), least, dtype) for own, least in zip(rows, bins["least"], strict=True)]
    for number, (distinct, codes) in zip(mixed, map(partial(_unpack_bin, dtype), blobs), strict=True):
        order = np.argsort(codes, kind="stable")
        rows[number], values[number] = rows[number].take(order), distinct.take(codes.take(order))
    above, steps = np.zeros(64 * rowsets.words_for(section.rows), bool), []
    for number in reversed(range(0, count, _STEP)):
        above[np.concatenate(rows[number : number + _STEP])] = True
        steps.append(np.packbits(above, bitorder="little"))
    return np.concatenate([each.view(np.uint8) for each in (*values, *reversed(steps), *rows)])


class _Sorted:
    """What `sort` made."""

    def __init__(self, whole: NDArray[np.uint8], bins: Bins, size: int) -> None:
        total, words = bins["starts"][-1], rowsets.words_for(size)
        self._values = whole[: 8 * total].view(bins["dtype"]).data
        self._rows = rowsets.listing(whole[-4 * total :].view(np.uint32))
        self._below = [*bins["starts"][:-1:_STEP], total]  # how many rows are below each step
        steps = whole[8 * total : -4 * total].view(np.uint64).reshape(-1, words)
        self._steps = [*([RowSet(each, total - self._below[at])] for at, each in enumerate(steps)), []]

    def terms(self, edges: Sequence[float]) -> list[list[RowSet]]:
        places = [bisect_left(self._values, edge) for edge in edges]
        *others, (start, end) = sorted(zip(places[::2], places[1::2], strict=True), key=_length)
        low, high = self._nearest_step(start), self._nearest_step(end)
        first, after = self._below[low], self._below[high]
        if end - start <= abs(first - start) + abs(after - end):
            return [[], [], self._slices(*others, (start, end))]
        unwanted = self._steps[high] + self._slices((first, start), (end, after))
        return [self._steps[low], unwanted, self._slices(*others, (start, first), (after, end))]

    def _nearest_step(self, place: int) -> int:
        above = bisect_left(self._below, place, 1)
        return above - (2 * place <= self._below[above - 1] + self._below[above])

    def _slices(self, *runs: tuple[int, int]) -> list[RowSet]:
        return [self._rows.slice(first, after) for first, after in runs if first < after]


_sorted: WeakKeyDictionary[Section, dict[str, _Sorted]] = WeakKeyDictionary()


def _sorted_in(section: Section, name: str) -> _Sorted | None:
    known = _sorted.setdefault(section, {})
    if name not in known and (whole := section.bundle.mapped.get(mapped_name(section, name))) is not None:
        known[name] = _Sorted(whole, section.metadata[BinsKey(name)], section.rows)
    return known.get(name)


def _length(run: tuple[int, int]) -> int:
    return run[1] - run[0]


def _terms(section: Section, name: str, intervals: Intervals) -> Task[list[list[RowSet]]]:
    """The rows are those in the first sets and not in the second, and those in the third."""
    if 0 < len(intervals.edges) <= _FEW_EDGES and (mapped := _sorted_in(section, name)):
        return mapped.terms(intervals.edges)
    bins = section.metadata[BinsKey(name)]
    runs, cut = _sort_bins(bins["least"], bins["greatest"], intervals)
    count, whole = len(bins["least"]), {number for run in runs for number in range(*run)}
    longest = max(runs, key=_length, default=(0, 0))
    low, high = (count if end == count else min(round(end / _STEP) * _STEP, count) for end in longest)
    if longest[1] - longest[0] <= abs(low - longest[0]) + abs(high - longest[1]):
        low = high = count  # its own bins are fewer than those that would put the steps right
    start, end = ([f"{name}.step{number}"] if number < count else [] for number in (low, high))
    stepped = set(range(low, high))
    extra, lacking = (
        [f"{name}.bin{number}" for number in each] for each in (stepped - whole, whole - stepped)
    )
    tasks: list[Task[Any]] = [roaring.read_many(section, [*start, *end, *extra, *lacking])]
    sets, *partly = yield from together(tasks + [_in_bin(section, name, each, intervals) for each in cut])
    added = len(sets) - len(lacking)
    return [sets[: len(start)], sets[len(start) : added], sets[added:] + partly]


def extreme(section: Section, name: str, dead: RowSet, *, greatest: bool) -> Task[float]:
    """Some row that is not dead must have a value."""
    bins = section.metadata[BinsKey(name)]
    for number in sorted(range(len(bins["least"])), reverse=greatest):
        if (is_live := ~dead.holds((yield from roaring.read(section, f"{name}.bin{number}")).rows())).any():
            break
    if bins["least"][number] == bins["greatest"][number]:
        return bins["least"][number]
    distinct, codes = yield from _read_bin(section, name, number)
    found: float = distinct[codes[is_live].max() if greatest else codes[is_live].min()].item()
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


def _in_bin(section: Section, name: str, number: int, intervals: Intervals) -> Task[RowSet]:
    tasks: list[Task[Any]] = [roaring.read(section, f"{name}.bin{number}"), _read_bin(section, name, number)]
    members, (distinct, codes) = yield from together(tasks)
    return rowsets.listing(members.rows().compress(intervals.hold(distinct).take(codes)))


def _read_bin(section: Section, name: str, number: int) -> Task[BinValues]:
    decode = partial(_unpack_bin, section.metadata[BinsKey(name)]["dtype"])
    [found] = yield from section.load(
        [f"{name}.values{number}"], decode, lambda found: sum(each.nbytes for each in found)
    )
    return found


def _pack_bin(distinct: NDArray[Any], codes: Positions) -> bytes:
    return len(distinct).to_bytes(8, "little") + distinct.tobytes() + narrow(codes).tobytes()


def _unpack_bin(dtype: str, blob: memoryview) -> BinValues:
    distinct = np.frombuffer(blob, dtype, int.from_bytes(blob[:8], "little"), 8)
    return distinct, np.frombuffer(blob, np.min_scalar_type(len(distinct) - 1), offset=8 + distinct.nbytes)
