"""The numbers or moments of a field, stored or computed, for whatever must put people in order."""

from typing import Any

from numpy.typing import NDArray

from meeseeks_core.execute.cutting import Values
from meeseeks_core.execute.layout import Layout
from meeseeks_core.fields.computed import BoundField
from meeseeks_core.fields.computed.measures import Worked
from meeseeks_core.fields.ordered import OrderedValue
from meeseeks_core.index import linesets, ranges, rowsets
from meeseeks_core.index.column import Column
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import EVERYONE, Materialized, Selection
from meeseeks_core.kernels import in_parallel
from meeseeks_core.spec import Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, done


def of(field: Field, layout: Layout) -> Task[Values]:
    column = yield from layout.column(field)
    return (
        ComputedValues(layout, column, field)
        if isinstance(field, BoundField)
        else StoredValues(layout, column, field)
    )


class StoredValues(Values):
    def __init__(self, layout: Layout, column: Column, field: Field) -> None:
        super().__init__(layout)
        self._column, self._field = column, field

    def take(self, part: int, rows: Positions) -> Task[NDArray[Any]]:
        return (yield from self.layout.parts[part].take(self._field, rows)).to_numpy()

    def select(self, intervals: Intervals) -> Task[Selection]:
        return ranges.select(self._column, OrderedValue.index, intervals)

    def present(self) -> Task[Selection]:
        return self._column.flagged("set")

    def ranked(self) -> Selection:
        return EVERYONE


class ComputedValues(Values):
    def __init__(self, layout: Layout, column: Column, field: BoundField) -> None:
        super().__init__(layout)
        self._measure = field.measure
        self._parts = in_parallel(self._work_out, list(zip(column.slots, layout.extent.sizes, strict=True)))

    def take(self, part: int, rows: Positions) -> Task[NDArray[Any]]:
        return done(self._measure.restored(self._parts[part].values.take(rows)))

    def select(self, intervals: Intervals) -> Task[Selection]:
        def select(part: Worked) -> RowSet:
            return rowsets.from_mask(self._measure.within(part.values, intervals))

        return done(Materialized(in_parallel(select, self._parts)))

    def present(self) -> Task[Selection]:
        return done(EVERYONE) if self._measure.is_always_set else self.select(self._measure.any_value)

    def ranked(self) -> Selection:
        return Materialized([rowsets.from_bits(each.buyers) for each in self._parts])

    def _work_out(self, part: tuple[Section | None, int]) -> Worked:
        section, size = part
        if section is None:
            return Worked(self._measure.without_events(size), linesets.none(size))
        return section.bundle.run_alone(self._measure.work_out(section))
