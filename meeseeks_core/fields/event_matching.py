"""Conditions on events that have a window, a number of times or a total."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from meeseeks_core.fields import event_storage, moments
from meeseeks_core.fields.base import Context, Matcher
from meeseeks_core.fields.number import number_intervals
from meeseeks_core.fields.term import Choice
from meeseeks_core.index import ragged, rowsets, timeline
from meeseeks_core.index.column import Column
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import NOBODY_AT_ALL, Selection, all_of
from meeseeks_core.index.timeline import Occurrences
from meeseeks_core.kernels import in_parallel
from meeseeks_core.query.tree import Condition
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, together

_ALWAYS = Intervals((-moments.END, moments.END))


@dataclass(frozen=True)
class Happened(Matcher):
    choice: Choice | None  # `None` is any value
    window: Intervals
    times: Intervals | None
    total: Intervals | None

    @staticmethod
    def of(condition: Condition, context: Context) -> Happened:
        for value in condition.times.values if condition.times else ():
            moments.whole_number(value, context)
        return Happened(
            None if condition.test.op == "set" else Choice.of(condition),
            moments.intervals(condition.window, context) if condition.window else _ALWAYS,
            _whole(number_intervals(condition.times, context)) if condition.times else None,
            number_intervals(condition.total, context) if condition.total else None,
        )

    def select(self, column: Column) -> Task[Selection]:
        choice = self.choice
        if choice and not choice.keys:
            return NOBODY_AT_ALL
        if choice and choice.op == "all":
            each = (replace(self, choice=Choice("in", (key,))).select(column) for key in choice.keys)
            return all_of((yield from together(each)))
        keys = (yield from choice.few_keys(column)) if choice else [timeline.ANY_VALUE]
        by_key = yield from timeline.BY_VALUE.read(column, keys if choice and keys else (), tuple)
        found = yield from together(
            self._events(section, keys, [each[index] for each in by_key])
            for index, section in enumerate(column.sections)
        )
        if self.times is None and self.total is None:
            rows = [[rowsets.listing(each.rows) for each in blocks] for blocks in found]
            return column.uniting(rows, ascend=False)
        judge = partial(self._judge, keys is None or len(keys) > 1)
        exceptions = column.holding(in_parallel(judge, list(zip(column.sections, found, strict=True))))
        return ~exceptions if self._matches_unset() else exceptions

    def _matches_unset(self) -> bool:
        return bool(self.times and self.times.cover(0, 0) and (self.total is None or self.total.cover(0, 0)))

    def _events(
        self, section: Section, keys: Sequence[str] | None, lines: list[Occurrences]
    ) -> Task[list[Occurrences]]:
        """`keys` are the chosen values if those are few, and `lines` are their short timelines."""
        origin = section.metadata[event_storage.ORIGIN]
        window = Intervals(tuple(-(-edge // moments.SECOND) - origin for edge in self.window.edges))
        if keys is None:
            assert self.choice
            return [(yield from _scan(section, self.choice, window))]
        return timeline.within(lines + (yield from timeline.long_lines(section, keys, window)), window)

    def _judge(self, several_values: bool, found: tuple[Section, list[Occurrences]]) -> RowSet:
        """The people whose verdict differs from that of someone with no events."""
        section, events = found[0], timeline.merged(found[1])
        may_coincide = several_values and section.metadata[event_storage.COINCIDE]
        # With few events, number the people who have any, so that the work does not grow with the part.
        people: Positions | None = None
        person, size = events.rows, section.rows
        if len(person) < size // 64:
            people = rowsets.from_rows(person, size).rows()
            numbers = np.empty(size, np.uint32)
            numbers[people] = np.arange(len(people), dtype=np.uint32)
            person = numbers.take(person)
        slots = size if people is None else len(people)
        counts = np.zeros(
            slots, np.min_scalar_type(section.metadata[event_storage.MOST])
        )  # to fit the CPU's cache
        one = counts.dtype.type(1)  # of another type, it would take numpy's slow path
        np.add.at(counts, person, one)
        if may_coincide and self.times:
            np.subtract.at(counts, _repeated_times(person, events.seconds, counts), one)
        passes = self.times.hold(counts) if self.times else counts > 0
        if self.total:
            totals = np.zeros(slots) if events.amounts is None else np.bincount(person, events.amounts, slots)
            passes &= self.total.hold(totals.round(6))
        differs = passes != self._matches_unset()
        return rowsets.from_mask(differs) if people is None else rowsets.listing(people[differs])


def _scan(section: Section, choice: Choice, window: Intervals) -> Task[Occurrences]:
    chosen = yield from choice.chosen_codes(section)
    codes, lengths, times, amounts = section.bundle.run_alone(
        event_storage.take(section, np.arange(section.rows))
    )
    seconds = times // moments.SECOND - section.metadata[event_storage.ORIGIN]
    events = Occurrences(seconds, ragged.owners(lengths), np.nan_to_num(amounts))
    return events.only(chosen.take(codes) & window.hold(events.seconds))


def _whole(times: Intervals) -> Intervals:
    """With whole edges, so that counts are compared without first becoming floats."""
    return Intervals(tuple(math.ceil(min(max(edge, -1), 2**31 - 1)) for edge in times.edges))


def _repeated_times(person: Positions, seconds: Positions, counts: Positions) -> Positions:
    """The person of each event that shares its second with another of theirs, but for the first."""
    several = np.flatnonzero(counts.take(person) > 1)
    times = np.sort(seconds[several].astype(np.int64) * len(counts) + person[several])
    repeated: Positions = times[1:][times[1:] == times[:-1]] % len(counts)
    return repeated
