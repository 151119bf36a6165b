"""Sequences, computed values, ranks, anniversaries and places, by trying everything in plain Python."""

import calendar
import math
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from fractions import Fraction

import meeseeks_core as mc
from tests.core.model import Model, fold, number_passes, text_passes

SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60}


class BareDay(int):
    """The day's first second."""


def part_of(line, name):
    return dict(line.properties, value=line.value, amount=line.amount).get(name)


def is_anniversary(of, day):
    is_moved = (of.month, of.day) == (2, 29) and not calendar.isleap(day.year)
    return of.year < day.year and (day.month, day.day) == (of.month, 28 if is_moved else of.day)


def kilometres(one, other):
    """From the chord between the two, which is not how the engine does it."""

    def point(latitude, longitude):
        north, east = math.radians(latitude), math.radians(longitude)
        return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)

    return 2 * 6371.0088 * math.asin(min(math.dist(point(*one), point(*other)) / 2, 1))


class SegmentModel(Model):
    def __init__(self, spec, now):
        super().__init__(spec, now.tzinfo.key)
        self.now, self._ranks = now, {}

    def instant(self, when):
        return (int if isinstance(when, datetime) else BareDay)(super().instant(when))

    def last_second(self, when):
        return self.instant(self.day(when) + timedelta(days=1)) - 1 if isinstance(when, BareDay) else when

    def day_passes(self, when, test):
        if not test.op.endswith(("within", "next")):
            return super().day_passes(when, test)
        way = 1 if test.op.endswith("next") else -1
        days = [self.now.date() + timedelta(days=way * each) for each in range(int(test.values[0]))]
        if test.op.startswith("anniversary"):
            return any(is_anniversary(self.day(when), day) for day in days)
        return self.day(when) in days

    def holds(self, query, person_id):
        person = self.people[person_id]
        match query:
            case mc.Computed(formula, test):
                return self.passes(self.value(formula, person), formula, test)
            case mc.InSequence(steps):
                return self.follows(steps, person)
            case mc.InRank():
                return person_id in self.ranked(query)
            case mc.Condition(name, mc.Test("near", (distance, unit, *place))):
                reach = float(distance) * (1.609344 if unit == "miles" else 1)
                return name in person and kilometres(person[name], map(float, place)) <= reach
        return super().holds(query, person_id)

    def passes(self, value, formula, test):
        if value is None or test.op == "set":
            return value is not None
        if formula.function in ("first", "last"):
            return self.day_passes(value, test)
        return text_passes(value, test) if isinstance(value, str) else number_passes(value, test)

    def purchases(self, events, person):
        return [each[:3] for each in self.passing(events, person.get(events.field, [])) if each[3]]

    def value(self, formula, person):
        events, bought = formula.events, self.purchases(formula.events, person)
        times, total = self.figures(events, person.get(events.field, []))
        parts = [(part_of(line, formula.property), when) for line, _, when in bought]
        parts = [(part, when) for part, when in parts if part is not None]
        match formula.function:
            case "count" | "total":
                return times if formula.function == "count" else total
            case "average":
                return round(total / times, 6) if times else None
            case "first" | "last":
                return (min if formula.function == "first" else max)((w for *_, w in bought), default=None)
            case "distinct":
                return len({part for part, _ in parts})
            case "commonest":
                lines, latest = Counter(part for part, _ in parts), dict(sorted(parts))
                return max(sorted(lines), key=lambda part: (lines[part], latest[part]), default=None)
        totals = defaultdict(float)
        for line, order, *_ in self.passing(events, person.get(events.field, [])):
            totals[order] += line.amount or 0
        return max((round(totals[order], 6) for _, order, _ in bought), default=None)

    def follows(self, steps, person, before=None):
        """`before` is the field, line, order and time that the step before chose."""
        if not steps:
            return True
        step, name = steps[0], steps[0].events.field
        gap = int(step.gap.values[0]) * SECONDS[step.gap.unit] if step.gap else math.inf
        found = [(name, *each) for each in self.purchases(step.events, person)]
        if before is None:
            return any(self.follows(steps[1:], person, each) for each in found)
        if step.same:
            shared = part_of(before[1], step.same)
            found = [each for each in found if shared is not None and part_of(each[1], step.same) == shared]
        if not step.negated:
            later = [each for each in found if 0 < each[3] - before[3] <= gap]
            return any(self.follows(steps[1:], person, each) for each in later)
        deadline = self.last_second(before[3]) + gap
        return (not step.gap or deadline < self.now.timestamp()) and not any(
            self.last_second(when) >= before[3] and when <= deadline
            for field, line, order, when in found
            if not (field == before[0] and (line is before[1] or (line.key and order == before[2])))
        )

    def ranked(self, rank):
        if rank not in self._ranks:
            way = -1 if rank.end == "top" else 1
            values = ((self.ranked_value(rank.by, self.people[each]), each) for each in self.ids(rank.among))
            order = sorted((way * value, each) for value, each in values if value is not None)
            taken = order[
                : math.ceil(Fraction(rank.size) * len(order) / 100) if rank.percent else int(rank.size)
            ]
            tied = [each for each in order if rank.percent and taken and each[0] == taken[-1][0]]
            self._ranks[rank] = {each for _, each in taken + tied}
        return self._ranks[rank]

    def ranked_value(self, by, person):
        if isinstance(by, mc.Formula):
            return self.value(by, person) if self.purchases(by.events, person) else None
        return self.instant(person[by]) if isinstance(person.get(by), date) else person.get(by)

    def comparable(self, value):
        return (
            self.instant(value)
            if isinstance(value, date)
            else fold(value)
            if isinstance(value, str)
            else value
        )
