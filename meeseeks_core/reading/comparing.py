"""How groups of people did, each against a control."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meeseeks_core.errors import BadInput
from meeseeks_core.execute import values
from meeseeks_core.fields import kind_of
from meeseeks_core.index.programs import Members
from meeseeks_core.kernels import in_parallel
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.reading import columns, following_up, statistics
from meeseeks_core.reading.columns import FieldLike
from meeseeks_core.reading.following_up import AfterEntry
from meeseeks_core.reading.statistics import Interval, Moments
from meeseeks_core.reading.view import View


@dataclass(frozen=True)
class GroupResult:
    """A figure is `None` if it needs a group that is empty, or a value that was not asked for."""

    people: int
    converted: int
    values: Moments | None = None
    by_day: tuple[int, ...] = ()  # with `AfterEntry`, how many had converted by the end of each day
    control: GroupResult | None = None  # the control has none, and so no differences

    @property
    def rate(self) -> float | None:
        return self.converted / self.people if self.people else None

    @property
    def mean(self) -> float | None:
        return self.values.mean if self.values and self.people else None

    @property
    def rate_difference(self) -> Interval | None:
        if not (self.control and self.control.people and self.people):
            return None
        return statistics.newcombe(self.converted, self.people, self.control.converted, self.control.people)

    @property
    def mean_difference(self) -> Interval | None:
        if not (self.control and self.control.values and self.values and self.control.people and self.people):
            return None
        return statistics.welch(self.values, self.control.values)


def compare(
    view: View,
    groups: Mapping[str, QueryLike],
    control: str,
    converted: QueryLike | AfterEntry,
    value: FieldLike | None,
) -> dict[str, GroupResult]:
    if not isinstance(groups, Mapping) or len(groups) < 2:
        raise BadInput('groups maps two or more names to queries, as in {"a": "list a", "b": "list b"}.')
    if control not in list(groups):
        raise BadInput(f'The control "{control}" is not one of the groups: {", ".join(map(str, groups))}.')
    members = [view.select(query) for query in groups.values()]
    amounts = None if value is None else _moments(view, value, members)
    if isinstance(converted, AfterEntry):
        outcomes = following_up.outcomes(view, converted, members)
        by_day = [each.by_day for each in outcomes]
        hits, amounts = [each.converted for each in outcomes], amounts or [each.amounts for each in outcomes]
    else:
        goal, by_day = as_query(converted), [()] * len(members)
        hits = view.executor.count(view.plan([as_query(query) & goal for query in groups.values()]))
    figures = {
        name: (members[at].size, hits[at], amounts[at] if amounts else None, by_day[at])
        for at, name in enumerate(groups)
    }
    held = GroupResult(*figures[control])
    return {name: held if name == control else GroupResult(*own, held) for name, own in figures.items()}


def _moments(view: View, value: FieldLike, groups: list[Members]) -> list[Moments]:
    field = columns.field_for(view, value)
    if kind_of(field).holds != "number" or kind_of(field).timed:
        raise BadInput(f'The value must be a number, such as total(orders), and "{field.name}" is not.')
    known = view.run(values.of(field, view.layout))

    def of_group(people: Members) -> Moments:
        def of_part(part: int) -> Moments:
            return Moments.of(_or_zero(view.run(known.take(part, people.sets[part].rows()))))

        return sum(in_parallel(of_part, [part for part, rows in enumerate(people.sets) if rows]), Moments())

    return list(map(of_group, groups))


def _or_zero(numbers: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(np.isfinite(numbers), numbers, 0.0)
