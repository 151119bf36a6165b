"""What people did in the days after their own first record in a log."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels, limits
from meeseeks_core.errors import BadInput
from meeseeks_core.execute import lists
from meeseeks_core.fields import kind_of, moments
from meeseeks_core.fields.events.lines import Lines
from meeseeks_core.fields.events.sieve import Sieve
from meeseeks_core.index import linesets, programs, rowsets
from meeseeks_core.index.programs import Members
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.kernels import DAY_SECONDS, address_of, in_parallel
from meeseeks_core.query.derived import as_events
from meeseeks_core.query.tree import Condition
from meeseeks_core.reading import event_sums
from meeseeks_core.reading.statistics import Moments
from meeseeks_core.reading.view import View
from meeseeks_core.spec import ID
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, together

_NEVER = 1 << 50

Cohort = tuple[int, Sequence[RowSet]]  # a record's second, and its rows in each part


@dataclass(frozen=True)
class AfterEntry:
    """A goal: one of these events within `days` times 24 hours of the person's first record in the log."""

    log: str
    events: Condition | str  # a field, or a condition on it that picks values or lines
    days: int


class Outcome(NamedTuple):
    converted: int
    amounts: Moments  # of each person's events in those days, refunds included
    by_day: tuple[int, ...]


class _Active(NamedTuple):
    """The people of a part who have such events."""

    rows: NDArray[Any]
    days: NDArray[Any]  # of the first purchase, counted from 0. With only refunds, past the last
    totals: NDArray[Any]


def outcomes(view: View, goal: AfterEntry, groups: list[Members]) -> list[Outcome]:
    events = as_events(goal.events)
    field = view.spec.field(events.field)
    if not kind_of(field).timed:
        raise BadInput(f'"{field.name}" is of the kind {field.kind}, so it has no events to follow.')
    if type(goal.days) is not int or not 0 < goal.days <= limits.FOLLOW_UP_DAYS:
        raise BadInput(f"The days after entry must be a whole number from 1 to {limits.FOLLOW_UP_DAYS:,}.")
    sieve, cohorts = event_sums.sieve_of(view, events), view.run(_cohorts(view, goal.log))
    sections = view.run(view.layout.column(field)).slots
    work = [(part, section) for part, section in enumerate(sections) if section and cohorts]

    def of_part(item: tuple[int, Section]) -> list[tuple[NDArray[Any], Moments]]:
        part, section = item
        active = section.bundle.run_alone(_active(section, part, cohorts, sieve, goal.days))
        chosen = [group.sets[part].holds(active.rows) for group in groups]
        return [
            (np.bincount(active.days[own], minlength=goal.days)[: goal.days], Moments.of(active.totals[own]))
            for own in chosen
        ]

    parts = in_parallel(of_part, work)
    return [_outcome([each[at] for each in parts], group.size, goal.days) for at, group in enumerate(groups)]


def _outcome(parts: list[tuple[NDArray[Any], Moments]], people: int, days: int) -> Outcome:
    by_day = sum((each for each, _ in parts), np.zeros(days, np.int64)).cumsum().tolist()
    amounts = sum((each for _, each in parts), Moments())
    return Outcome(by_day[-1], amounts + Moments(people - amounts.count), tuple(by_day))


def _cohorts(view: View, log: str) -> Task[list[Cohort]]:
    records, ids = view.manifest.records(log), (yield from view.layout.column(ID))
    found = yield from together(lists.members(view.version.bundles_of(each.pieces), ids) for each in records)
    return [
        (record.second, programs.materialize(rows, view.layout.extent).compact())
        for record, rows in zip(records, found, strict=True)
    ]


def _active(section: Section, part: int, cohorts: list[Cohort], sieve: Sieve, days: int) -> Task[_Active]:
    lines, reach = Lines(section), days * DAY_SECONDS
    chosen = yield from _near(lines, sieve, cohorts[0][0] - DAY_SECONDS, cohorts[-1][0] + reach + 1)
    offsets, stamps = (yield from lines.offsets()), (yield from lines.stamps())
    figures = yield from lines.figures()
    records = _first_records(section.rows, part, cohorts)
    seconds = np.array([*(second for second, _ in cohorts), _NEVER]) - lines.origin
    columns = [
        address_of(offsets),
        address_of(stamps),
        stamps.itemsize,
        address_of(records),
        records.itemsize,
    ]
    table = array("q", [*columns, address_of(seconds)]).tobytes()
    most = min(len(chosen), section.rows)
    rows, firsts, totals = np.empty(most + 1, np.uint32), np.empty(most, np.int64), np.empty(most)
    outputs = address_of(rows), address_of(firsts), address_of(totals)
    kernels.sum_after_entry(address_of(chosen), len(chosen), table, figures.address, days, *outputs)
    return _Active(rows[1 : 1 + rows[0]], firsts[: rows[0]], totals[: rows[0]])


def _near(lines: Lines, sieve: Sieve, first: int, end: int) -> Task[NDArray[np.uint32]]:
    """The numbers of the lines that pass, from one second up to another."""
    bits = yield from sieve.passing(lines)
    seconds = lines.seconds_in(Intervals((first * moments.SECOND, end * moments.SECOND)))
    linesets.keep_spans(bits, (yield from lines.stamps()), [(2 * start, 2 * stop) for start, stop in seconds])
    return rowsets.from_bits(bits).rows()


def _first_records(size: int, part: int, cohorts: list[Cohort]) -> NDArray[Any]:
    """The number of each row's first record, or one past the last."""
    firsts = np.full(size, len(cohorts), np.min_scalar_type(len(cohorts)))
    for number in reversed(range(len(cohorts))):
        firsts[cohorts[number][1][part].rows()] = number
    return firsts
