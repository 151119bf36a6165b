"""One day or instant."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl

from meeseeks_core.fields import moments
from meeseeks_core.fields.base import Context, Matcher, Problems
from meeseeks_core.fields.ordered import InIntervals, OrderedValue
from meeseeks_core.query.tree import Condition
from meeseeks_core.spec import Spec
from meeseeks_core.storage.bundles import Section, SectionDraft


class Date(OrderedValue):
    name = "date"
    description = "one day or moment"
    holds = "date"
    ops = moments.OPS | {"set"}
    dtype = pl.Int64()
    settings = ("time_zone",)
    unset = moments.END

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        return moments.read(cells, context.spec.zone)

    def reread(self, cells: pl.Series, before: Spec, context: Context) -> pl.Series:
        return moments.move_days(cells, before.zone, context.spec.zone)

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        super().write(draft, cells, context)
        moments.note_forms(draft, cells)

    def show(self, cells: pl.Series, context: Context, sections: Sequence[Section]) -> pl.Series:
        return moments.show(cells, context.spec.zone, sections)

    def to_python(self, cells: pl.Series, context: Context) -> list[Any]:
        return [None if cell is None else moments.to_python(cell, context.spec.zone) for cell in cells]

    def test(self, condition: Condition, context: Context) -> Matcher:
        return InIntervals(self.index, moments.intervals(condition.test, context))

    def point(self, value: float, context: Context) -> date:
        return moments.day_of(int(value), context.spec.zone)
