"""Conditions on events that have a `where`, a window, a number of times, a total, a first or a last."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from meeseeks_core import kernels
from meeseeks_core.fields import moments
from meeseeks_core.fields.base import Context, Matcher
from meeseeks_core.fields.events.lines import Figures, Lines, Slice
from meeseeks_core.fields.events.sieve import ALWAYS, Every, HasText, Sieve
from meeseeks_core.fields.number import number_intervals
from meeseeks_core.fields.term import Choice
from meeseeks_core.index import linesets, ranges, rowsets, timeline
from meeseeks_core.index.column import Column
from meeseeks_core.index.linesets import Bits, Span
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import NOBODY_AT_ALL, Selection, all_of, any_of
from meeseeks_core.kernels import address_of, in_parallel
from meeseeks_core.query.tree import Condition, Test
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, together

_AT_ALL = Intervals((1, np.inf))
_BY_PERSON_SHARE = 0.25  # with more of the lines than this, adding up in their own order beats scattering


class _Passing(NamedTuple):
    """The lines that pass, in a slice of one run's timeline."""

    bits: Bits
    people: Positions
    figures: Figures | None

    @property
    def addresses(self) -> tuple[int, int, int]:
        return address_of(self.bits), len(self.people), address_of(self.people)


def matcher(condition: Condition, context: Context) -> Matcher:
    if condition.test.op != "all":
        return Happened.of(condition, context)
    shared = Happened.of(replace(condition, test=Test("set")), context)
    sieve, keys = shared.sieve, Choice.of(condition).keys
    sieves = (Sieve((HasText("value", Choice("in", (key,))), *sieve.tests), sieve.window) for key in keys)
    return EachHappened(tuple(replace(shared, sieve=each) for each in sieves))


@dataclass(frozen=True)
class FirstOrLast(Matcher):
    moment: str
    intervals: Intervals

    def select(self, column: Column) -> Task[Selection]:
        """A person's last event is in the last run that has them, and their first in the first."""
        layers = column.layers if self.moment == "last" else column.layers[::-1]
        tasks = [ranges.select(each, self.moment, self.intervals) for each in layers]
        found, *others = yield from together([*tasks, *(each.flagged("set") for each in layers[1:])])
        for own, people in zip(others, others[len(layers) - 1 :], strict=False):
            found = any_of([own, all_of([found, ~people])])
        return found


@dataclass(frozen=True)
class EachHappened(Matcher):
    each: tuple[Happened, ...]

    def select(self, column: Column) -> Task[Selection]:
        return all_of((yield from together(one.select(column) for one in self.each)) or [NOBODY_AT_ALL])


@dataclass(frozen=True)
class Happened(Matcher):
    sieve: Sieve
    times: Intervals
    total: Intervals | None

    @staticmethod
    def of(condition: Condition, context: Context) -> Happened:
        for value in condition.times.values if condition.times else ():
            moments.whole_number(value, context)
        times = number_intervals(condition.times, context) if condition.times else _AT_ALL
        is_no_choice = condition.test.op != "set" and not condition.test.values
        return Happened(
            Sieve.of(condition, context),
            Intervals((0, 0)) if is_no_choice else times,
            number_intervals(condition.total, context) if condition.total else None,
        )

    def select(self, column: Column) -> Task[Selection]:
        if (
            self._asks_only_whether
            and not self.sieve.tests
            and all(map(self._reaches_the_end, column.sections))
        ):
            tasks = [ranges.select(each, "last", self.sieve.window) for each in column.layers]
            return any_of((yield from together(tasks)))
        # Each section by itself, which bounds the memory that a column read afresh takes.
        found = in_parallel(lambda each: each.bundle.run_alone(self._exceptions(each)), column.sections)
        return ~column.holding(found) if self._matches_unset else column.holding(found)

    @cached_property
    def _matches_unset(self) -> bool:
        return bool(self.times.cover(0, 0) and (self.total is None or self.total.cover(0, 0)))

    @cached_property
    def _asks_only_whether(self) -> bool:
        return self.total is None and self.times == _AT_ALL

    @cached_property
    def _rule(self) -> bytes:
        """As `kernels.lines` reads it."""
        totals = (-1,) if self.total is None else (len(self.total.edges), *self.total.edges)
        return array("d", [self._matches_unset, *self.times.edges, *totals]).tobytes()

    def _reaches_the_end(self, section: Section) -> bool:
        """Then someone has an event in the window just if their last is in it."""
        lines = Lines(section)
        [(_, end)], own = lines.seconds_in(ALWAYS), self.sieve.window.edges
        return len(own) == 2 and own[1] >= (lines.origin + end) * moments.SECOND

    def _exceptions(self, section: Section) -> Task[RowSet]:
        """The people whose verdict differs from that of someone with no events."""
        runs, out = list(map(Lines, section.runs)), linesets.none(section.rows)
        places = yield from together([run.places_in(self.sieve.window) for run in runs])
        if not (windows := [(run, spans) for run, spans in zip(runs, places, strict=True) if spans]):
            return rowsets.NOBODY
        reach = sum(spans[-1][1] - spans[0][0] for _, spans in windows)
        if self._asks_only_whether:
            yield from together([self._mark_buyers(*each, out) for each in windows])
        elif self._with_postings(windows[0][0]) or reach < _BY_PERSON_SHARE * sum(run.count for run in runs):
            self._judge_by_time((yield from together([self._passing(*each) for each in windows])), out)
        else:
            yield from self._judge_by_person(Lines(section), out)
        return rowsets.from_bits(out)

    def _with_postings(self, lines: Lines) -> list[HasText]:
        tests = (each for each in self.sieve.tests if isinstance(each, HasText) and each.choice)
        codings = ((each, lines.coding(each.name)) for each in tests)
        return [
            each for each, coding in codings if coding and timeline.has_postings(lines.section, coding.codes)
        ]

    def _mark_buyers(self, run: Lines, spans: list[Span], out: Bits) -> Task[None]:
        if len(self.sieve.tests) == 1 and (leading := self._with_postings(run)):
            yield from _mark_by_postings(run, leading[0], spans, out)
        else:
            passing = yield from self._passing(run, spans)
            kernels.mark_buyers(*passing.addresses, address_of(out))

    def _passing(self, run: Lines, spans: list[Span]) -> Task[_Passing]:
        first = spans[0][0]
        lines = Slice(run.section, first, spans[-1][1])
        bits = linesets.of_spans([(start - first, end - first) for start, end in spans], lines.count)
        yield from Every(self.sieve.tests).keep(lines, bits)
        people = yield from lines.people()
        if self._asks_only_whether:
            return _Passing(bits, people, None)
        return _Passing(bits, people, (yield from lines.figures(with_amounts=self.total is not None)))

    def _judge_by_time(self, runs: list[_Passing], out: Bits) -> None:
        ranks, people, size = np.zeros(len(out) + 1, np.uint32), address_of(out), 64 * len(out)
        for each in runs:
            kernels.rank_people(*each.addresses, people, size, address_of(ranks))
        times, totals = np.zeros(ranks[-1], np.uint32), np.zeros(ranks[-1] if self.total else 0)
        sums = address_of(times), address_of(totals) if len(totals) else 0
        for each in runs:
            assert each.figures
            kernels.add_by_time(*each.addresses, each.figures.address, people, address_of(ranks), *sums)
        kernels.judge_sums(self._rule, people, size, *sums)

    def _judge_by_person(self, lines: Lines, out: Bits) -> Task[None]:
        bits, offsets = (yield from self.sieve.passing(lines)), (yield from lines.offsets())
        figures = yield from lines.figures(with_amounts=self.total is not None)
        passing = address_of(bits), address_of(offsets)
        kernels.judge_by_person(*passing, figures.address, self._rule, address_of(out), lines.section.rows)


def _mark_by_postings(lines: Lines, test: HasText, spans: list[Span], out: Bits) -> Task[None]:
    coding = lines.coding(test.name)
    assert coding
    if len(codes := (yield from test.codes_in(lines.section, coding))):
        for span in spans:
            yield from timeline.mark(lines.section, coding.codes, codes, span, out, buyers=True)
