"""A formula with its dates worked out, and the conditions on one."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.errors import QueryError
from meeseeks_core.fields import moments
from meeseeks_core.fields.base import Context, Matcher
from meeseeks_core.fields.computed import history
from meeseeks_core.fields.computed.history import ALL_ALIKE, MILLION, Chosen, Rows
from meeseeks_core.fields.events.lines import Lines
from meeseeks_core.fields.events.sieve import Sieve, part_named
from meeseeks_core.fields.term import Choice
from meeseeks_core.index import linesets, rowsets
from meeseeks_core.index.column import Column
from meeseeks_core.index.linesets import Bits
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import Selection
from meeseeks_core.kernels import Sum, address_of, in_parallel
from meeseeks_core.query.derived import Formula, Function
from meeseeks_core.spec import Field, Result
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, done

_AMOUNTS = ("total", "average", "largest")


def result_of(formula: Formula, events: Field) -> Result:
    """The kind of its value."""
    if events.kind != "events":
        about = f'{formula.function}(...) takes events, and "{events.name}"'
        raise QueryError(f"{about} is of the kind {events.kind}.")
    if formula.function in ("first", "last"):
        return "date"
    kind = "number" if formula.property is None else part_named(formula.property, events).kind
    return kind if formula.function == "commonest" else "number"


class Worked(NamedTuple):
    """A measure of some people."""

    values: NDArray[Any]  # numbers, millionths, moments or codes of text. "Not set" is beyond them all
    buyers: Bits  # those with at least one of its events


@dataclass(frozen=True)
class Measure:
    function: Function
    sieve: Sieve
    property: str | None
    result: Result

    @staticmethod
    def of(formula: Formula, context: Context) -> Measure:
        """The context is that of the events."""
        result, name = result_of(formula, context.field), formula.property
        named = None if name is None else part_named(name, context.field).name
        return Measure(formula.function, Sieve.of(formula.events, context), named, result)

    @cached_property
    def is_always_set(self) -> bool:
        """With no events it is 0."""
        return self.function in ("count", "total", "distinct")

    @cached_property
    def any_value(self) -> Intervals:
        """What is not set is held as its end."""
        end = moments.END if self.result == "date" else math.inf
        return Intervals((-end, end))

    def without_events(self, people: int) -> NDArray[Any]:
        return np.full(people, 0.0 if self.is_always_set else self.any_value.edges[1])

    def work_out(self, section: Section, rows: Rows | None = None) -> Task[Worked]:
        """For these rows, which ascend, or else for all."""
        chosen = yield from Chosen.of(self.sieve, Lines(section), rows)
        count = section.rows if rows is None else len(rows)
        out = self.without_events(count) if self.result == "date" else np.empty(count)
        buyers, whose = linesets.none(count), 0 if rows is None else address_of(rows)
        yield from self._run(chosen, whose, count, address_of(out), address_of(buyers))
        if self.function == "commonest" and self.result == "number":
            out = (yield from self._decoded(chosen.lines, out)).fill_null(math.inf).to_numpy()
        return Worked(out, buyers)

    def _run(self, chosen: Chosen, rows: int, *outputs: int) -> Task[None]:
        function, lines = self.function, chosen.lines
        keys = ALL_ALIKE if self.property is None else (yield from history.keys_of(lines, self.property))
        own = yield from chosen.history(keys)
        if self.result == "date":
            kernels.find_ends(int(function == "last"), own.address, moments.SECOND, rows, *outputs)
        elif self.property is not None:
            tallies = np.zeros((keys.size, 2), np.int64)
            kernels.count_keys(int(function == "commonest"), own.address, address_of(tallies), rows, *outputs)
        else:
            in_units = not rows and function != "largest"
            scaling = history.scaled_figures(lines, with_amounts=function != "count", in_units=in_units)
            figures, unit = yield from scaling
            sums = Sum[function.upper()], own.address, figures.address
            if unit:
                scratch = np.zeros(((yield from history.most_lines(lines, 64)) + 1, 2))
                kernels.add_up_all(*sums, unit, address_of(scratch), *outputs)
            else:
                kernels.add_up(*sums, rows, *outputs)

    def restored(self, values: NDArray[Any]) -> NDArray[Any]:
        """From the millionths in which amounts are worked out."""
        return values / MILLION if self.function in _AMOUNTS else values

    def within(self, values: NDArray[Any], intervals: Intervals) -> NDArray[np.bool_]:
        """Which of its values, as they were worked out, are in the intervals."""
        edges = tuple(map(_in_millionths, intervals.edges)) if self.function in _AMOUNTS else intervals.edges
        if len(edges) == 2 and edges[0] == self.any_value.edges[0]:
            return values < edges[1]
        if len(edges) == 2 and edges[1] == math.inf and self.is_always_set:
            return values >= edges[0]
        return Intervals(edges).hold(values)

    def cells(self, section: Section | None, rows: Rows) -> Task[pl.Series]:
        """In the stored form of its result's kind."""
        values = (
            (yield from self.work_out(section, rows)).values if section else self.without_events(len(rows))
        )
        if self.result == "category":
            return (yield from self._decoded(Lines(section) if section else None, values))
        cells = pl.Series(self.restored(values))
        return cells.set(cells == self.any_value.edges[1], None)

    def _decoded(self, lines: Lines | None, codes: NDArray[np.float64]) -> Task[pl.Series]:
        if lines is None or (coding := lines.coding(self.property or "")) is None:
            return pl.Series(dtype=pl.String if self.result == "category" else pl.Float64).clear(len(codes))
        return (yield from coding.values(lines.section, codes.clip(max=coding.size).astype(np.uint32)))


@dataclass(frozen=True)
class Measured(Matcher):
    measure: Measure
    test: Intervals | Choice

    @classmethod
    def select_each(cls, matchers: Sequence[Self], column: Column) -> Task[list[Selection]]:
        """Those with one measure, such as a histogram's bins, work it out once."""
        by_measure: dict[Measure, list[Self]] = defaultdict(list)
        for each in matchers:
            by_measure[each.measure].append(each)
        found: dict[Measured, Selection] = {}
        for some in by_measure.values():
            by_section = in_parallel(partial(_judge, some), column.sections)
            for number, each in enumerate(some):
                exceptions = column.holding([sets[number] for sets in by_section])
                found[each] = ~exceptions if each.matches_without_events() else exceptions
        return done([found[each] for each in matchers])

    def matches_without_events(self) -> bool:
        return self.measure.is_always_set and isinstance(self.test, Intervals) and bool(self.test.cover(0, 0))

    def exceptions(self, section: Section, values: NDArray[Any]) -> Task[RowSet]:
        """The people whose verdict differs from that of someone with no events."""
        if isinstance(self.test, Choice):
            if (coding := Lines(section).coding(self.measure.property or "")) is None:
                return rowsets.NOBODY
            chosen = np.append(self.test.picks((yield from coding.folded(section))).to_numpy(), False)
            return rowsets.from_mask(chosen.take(values.clip(max=coding.size).astype(np.uint32)))
        passes = self.measure.within(values, self.test)
        return rowsets.from_mask(~passes if self.matches_without_events() else passes)


def _in_millionths(edge: float) -> float:
    """The least number that is not below the edge once it is divided."""
    scaled = edge * MILLION
    if math.isfinite(scaled) and abs(scaled) >= 0.5:  # a smaller one has no whole number near it
        scaled = math.nextafter(math.nextafter(scaled, -math.inf), -math.inf)
        while scaled / MILLION < edge:
            scaled = math.nextafter(scaled, math.inf)
    return scaled


def _judge(matchers: Sequence[Measured], section: Section) -> list[RowSet]:
    values = section.bundle.run_alone(matchers[0].measure.work_out(section)).values
    return [section.bundle.run_alone(each.exceptions(section, values)) for each in matchers]
