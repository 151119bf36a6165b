"""Conditions on events that have a window, a number of times or a total."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from pyroaring import BitMap

from meeseeks_core.columns import bitmaps, ragged, timeline
from meeseeks_core.columns.ranges import Intervals
from meeseeks_core.columns.timeline import Occurrences
from meeseeks_core.fields import event_storage, moments
from meeseeks_core.fields.base import Context, Matcher
from meeseeks_core.fields.number import number_intervals
from meeseeks_core.fields.worded import Choice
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

    def matches_unset(self) -> bool:
        if self.times is None or (self.choice and not self.choice.keys):
            return False
        return bool(self.times.cover(0, 0) and (self.total is None or self.total.cover(0, 0)))

    def match(self, section: Section) -> Task[BitMap]:
        if self.choice and not self.choice.keys:
            return bitmaps.NOBODY
        if self.choice and self.choice.op == "all":
            each = (replace(self, choice=Choice("in", (key,))).match(section) for key in self.choice.keys)
            return bitmaps.intersection((yield from together(each)))
        events, may_coincide = yield from self._chosen_events(section)
        if self.times is None and self.total is None:
            return bitmaps.from_rows(events.rows, section.rows)
        return self._judge(events, may_coincide, section.rows)

    def _chosen_events(self, section: Section) -> Task[tuple[Occurrences, bool]]:
        """With whether one person may have several of them in one second."""
        origin = section.facts["origin"]
        window = Intervals(tuple(-(-edge // moments.SECOND) - origin for edge in self.window.edges))
        if self.choice is None:
            lines = yield from timeline.of_any_value(section, window)
        elif (keys := (yield from self.choice.few_keys(section))) is not None:
            lines = yield from timeline.BY_VALUE.read(section, keys)
        else:
            chosen = yield from self.choice.chosen_codes(section)
            codes, lengths, times, amounts = section.bundle.run_alone(
                event_storage.take(section, np.arange(section.rows))
            )
            events = Occurrences(
                times // moments.SECOND - origin, ragged.owners(lengths), np.nan_to_num(amounts)
            )
            return events.only(chosen.take(codes) & window.hold(events.seconds)), True
        return timeline.within(lines, window), self.choice is not None and len(lines) > 1

    def _judge(self, events: Occurrences, may_coincide: bool, size: int) -> BitMap:
        # With few events, number the people who have any, so that the work does not grow with the part.
        people: Positions | None = None
        person = events.rows
        if len(person) < size // 64:
            people = bitmaps.to_rows(bitmaps.from_rows(person, size))
            numbers = np.empty(size, np.uint32)
            numbers[people] = np.arange(len(people), dtype=np.uint32)
            person = numbers.take(person)
        slots = size if people is None else len(people)
        counts = np.zeros(slots, np.int32)
        np.add.at(counts, person, np.int32(1))
        if may_coincide and self.times:
            np.subtract.at(counts, _repeated_times(person, events.seconds, counts), np.int32(1))
        passes = self.times.hold(counts) if self.times else counts > 0
        if self.total:
            totals = np.zeros(slots) if events.amounts is None else np.bincount(person, events.amounts, slots)
            passes &= self.total.hold(totals.round(6))
        if people is None:
            return bitmaps.from_mask(passes)
        if self.matches_unset():
            return bitmaps.first(size) - bitmaps.from_sorted(people[~passes])
        return bitmaps.from_sorted(people[passes])


def _whole(times: Intervals) -> Intervals:
    """With whole edges, so that counts are compared without first becoming floats."""
    return Intervals(tuple(math.ceil(min(max(edge, -1), 2**31 - 1)) for edge in times.edges))


def _repeated_times(person: Positions, seconds: Positions, counts: Positions) -> Positions:
    """The person of each event that shares its second with another of theirs, but for the first."""
    several = np.flatnonzero(counts.take(person) > 1)
    times = np.sort(seconds[several].astype(np.int64) * len(counts) + person[several])
    repeated: Positions = times[1:][times[1:] == times[:-1]] % len(counts)
    return repeated
