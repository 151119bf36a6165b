"""Conditions on events that have a `where`, a window, a number of times or a total."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meeseeks_core import kernels
from meeseeks_core.fields import moments
from meeseeks_core.fields.base import Context, Matcher
from meeseeks_core.fields.events.lines import Lines, Slice
from meeseeks_core.fields.events.sieve import ALWAYS, Every, HasText, Sieve
from meeseeks_core.fields.number import number_intervals
from meeseeks_core.fields.term import Choice
from meeseeks_core.index import linesets, ranges, rowsets, timeline
from meeseeks_core.index.column import Column
from meeseeks_core.index.linesets import Bits, Span
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import NOBODY_AT_ALL, Selection, all_of
from meeseeks_core.kernels import address_of, in_parallel
from meeseeks_core.query.tree import Condition, Test
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, together

_AT_ALL = Intervals((1, np.inf))
_BY_PERSON_SHARE = 0.25  # with more of the lines than this, adding up in their own order beats scattering


def matcher(condition: Condition, context: Context) -> Matcher:
    if condition.test.op != "all":
        return Happened.of(condition, context)
    shared = Happened.of(replace(condition, test=Test("set")), context)
    sieve, keys = shared.sieve, Choice.of(condition).keys
    sieves = (Sieve((HasText("value", Choice("in", (key,))), *sieve.tests), sieve.window) for key in keys)
    return EachHappened(tuple(replace(shared, sieve=each) for each in sieves))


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
            return (yield from ranges.select(column, "last", self.sieve.window))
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
        lines, out = Lines(section), linesets.none(section.rows)
        if not (spans := (yield from lines.places_in(self.sieve.window))):
            return rowsets.NOBODY
        leading = self._with_postings(lines)
        if self._asks_only_whether and leading and len(self.sieve.tests) == 1:
            yield from _mark_by_postings(lines, leading[0], spans, out)
        elif (
            self._asks_only_whether or leading or spans[-1][1] - spans[0][0] < _BY_PERSON_SHARE * lines.count
        ):
            yield from self._judge_by_time(Slice(section, spans[0][0], spans[-1][1]), spans, out)
        else:
            yield from self._judge_by_person(lines, out)
        return rowsets.from_bits(out)

    def _with_postings(self, lines: Lines) -> list[HasText]:
        tests = (each for each in self.sieve.tests if isinstance(each, HasText) and each.choice)
        codings = ((each, lines.coding(each.name)) for each in tests)
        return [
            each for each, coding in codings if coding and timeline.has_postings(lines.section, coding.codes)
        ]

    def _judge_by_time(self, lines: Slice, spans: list[Span], out: Bits) -> Task[None]:
        first, size = lines.span[0], lines.section.rows
        bits = linesets.of_spans([(start - first, end - first) for start, end in spans], lines.count)
        yield from Every(self.sieve.tests).keep(lines, bits)
        people = yield from lines.people()
        passing = address_of(bits), lines.count, address_of(people)
        if self._asks_only_whether:
            kernels.mark_buyers(*passing, address_of(out))
            return
        figures = yield from lines.figures(with_amounts=self.total is not None)
        ranks = np.zeros(len(out) + 1, np.uint32)
        ranked = address_of(out), size, address_of(ranks)
        kernels.rank_people(*passing, *ranked)
        sums = np.zeros(ranks[-1], np.uint32), np.zeros(ranks[-1] if self.total else 0)
        kernels.judge_by_time(*passing, figures.address, self._rule, *ranked, *map(address_of, sums))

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
