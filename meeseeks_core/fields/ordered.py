"""What numbers and dates share: values with an order, tested by intervals."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
import pyarrow as pa

from meeseeks_core.fields.base import Context, Kind, Matcher
from meeseeks_core.index import ragged, ranges, roaring, scaling
from meeseeks_core.index.column import Column
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.index.selections import Selection
from meeseeks_core.query.tree import Test
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task

Span = tuple[float, float]  # a value's first point, and the first point after it

_SCALE = Key[scaling.Scale]("scale")


@dataclass(frozen=True)
class InIntervals(Matcher):
    index: str
    intervals: Intervals

    def select(self, column: Column) -> Task[Selection]:
        return ranges.select(column, self.index, self.intervals)

    def is_quick(self) -> bool:
        return len(self.intervals.edges) <= 2


def intervals_of(test: Test, span_of: Callable[[str], Span], end: float) -> Intervals:
    """What a comparison admits, on a line from `-end` to `end`."""
    spans = [span_of(value) for value in test.values]
    if test.op == "in":
        return Intervals.of(spans)
    (start, after), (_, after_last) = spans[0], spans[-1]
    choices = {
        "<": (-end, start),
        "<=": (-end, after),
        ">": (after, end),
        ">=": (start, end),
        "between": (start, after_last),
    }
    return Intervals.of([choices[test.op]])


class Ordered(Kind):
    ordered = True
    index: ClassVar[str] = "order"  # the ranges that quantiles are read from

    @abstractmethod
    def point(self, value: float, context: Context) -> Any:
        """A value of the index, as users know it."""


class OrderedValue(Ordered):
    unset: ClassVar[float]  # stands for null among the values that are indexed

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        values, present = cells.to_arrow().fill_null(self.unset).to_numpy(), ragged.present(cells)
        roaring.write(draft, "set", present)
        draft.metadata[_SCALE], codes = scaling.scale(values[present])
        stored = np.zeros(len(values), np.uint64)  # 0 is null
        stored[present] = codes.astype(np.uint64) + 1
        draft.add_array("values", narrow(stored))
        ranges.write(draft, self.index, values, present)

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        stored = yield from Array(section, "values").take(rows)
        values = scaling.restore(section.metadata[_SCALE], stored - 1)
        return pl.Series(pa.array(values, mask=stored == 0))
