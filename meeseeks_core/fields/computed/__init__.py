"""A formula with a name. Nothing is stored: each read works it out from the events."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from meeseeks_core.fields.base import Context, Kind, Matcher, Problems
from meeseeks_core.fields.category import Category
from meeseeks_core.fields.computed.measures import Measure, Measured
from meeseeks_core.fields.date import Date
from meeseeks_core.fields.number import Number
from meeseeks_core.fields.ordered import InIntervals
from meeseeks_core.fields.term import Choice
from meeseeks_core.query.derived import Formula
from meeseeks_core.query.tree import Condition, Test
from meeseeks_core.spec import Field


@dataclass(frozen=True, kw_only=True)
class BoundField(Field):
    """A computed field with its dates worked out, so that any part can read it."""

    events: Field
    measure: Measure


def stored_as(field: Field) -> Field:
    """The field whose sections hold it."""
    return field.events if isinstance(field, BoundField) else field


class ComputedKind(Kind):
    """It acts as the kind of its result."""

    name = "computed"
    description = "worked out from events, and always current"
    stored = False
    settings = ("time_zone",)

    def of(self, field: Field) -> Kind:
        return BY_RESULT[field.result or "number"]

    def collect(self, cells: Any, context: Context) -> tuple[pl.Series, Problems]:
        return self.read(pl.Series(range(len(cells))), context)

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        why = "It is computed from events, so nothing can be written to it."
        return pl.Series(dtype=self.dtype).clear(len(cells)), dict.fromkeys(range(len(cells)), why)


class ComputedNumber(ComputedKind, Number):
    pass


class ComputedDate(ComputedKind, Date):
    pass


class ComputedCategory(ComputedKind, Category):
    options = roles = ()  # type: ignore[assignment]


BY_RESULT = {"number": ComputedNumber(), "date": ComputedDate(), "category": ComputedCategory()}


def matcher(formula: Formula, test: Test, context: Context) -> Matcher:
    """The context is that of the events."""
    measure, name = Measure.of(formula, context), f"{formula.function}({context.field.name})"
    value = Field("", name, measure.result, personal=context.field.personal)
    plain = BY_RESULT[measure.result].matcher(Condition(name, test), context._replace(field=value))
    if isinstance(plain, InIntervals):
        return Measured(measure, plain.intervals)
    return Measured(measure, plain if isinstance(plain, Choice) else measure.any_value)
