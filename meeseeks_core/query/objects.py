"""Queries built in Python: `mc.field("spend") >= 100`, and the dict shorthand."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from numbers import Real
from typing import Generic, Literal, TypeVar

from meeseeks_core import limits
from meeseeks_core.common.scalars import as_seed, as_text, as_texts
from meeseeks_core.errors import BadInput, QueryError
from meeseeks_core.query.derived import Formula, Function, InRank, InSequence, Step, as_events, tested
from meeseeks_core.query.tree import (
    And,
    Condition,
    Everyone,
    InAudience,
    InList,
    InSplit,
    Op,
    Query,
    Test,
    Unit,
)

Tested = TypeVar("Tested", bound=Query)


class Testable(ABC, Generic[Tested]):
    """Something that awaits its test. Values are given one by one, or as a collection."""

    def any_of(self, *values: object) -> Tested:
        return self._tested("in", *values)

    def all_of(self, *values: object) -> Tested:
        return self._tested("all", *values)

    def none_of(self, *values: object) -> Query:
        return ~self.any_of(*values)

    def contains(self, *texts: object) -> Tested:
        return self._tested("contains", *texts)

    def starts_with(self, *texts: object) -> Tested:
        return self._tested("starts", *texts)

    def is_set(self) -> Tested:
        return self._tested("set")

    def is_not_set(self) -> Query:
        return ~self.is_set()

    def is_valid(self) -> Tested:
        return self._tested("valid")

    def __eq__(self, value: object) -> Tested:  # type: ignore[override]
        return self.any_of(value)

    def __ne__(self, value: object) -> Query:  # type: ignore[override]
        return self.none_of(value)

    def __lt__(self, value: object) -> Tested:
        return self._tested("<", value)

    def __le__(self, value: object) -> Tested:
        return self._tested("<=", value)

    def __gt__(self, value: object) -> Tested:
        return self._tested(">", value)

    def __ge__(self, value: object) -> Tested:
        return self._tested(">=", value)

    on, before, after = any_of, __lt__, __gt__

    def between(self, low: object, high: object) -> Tested:
        return self._tested("between", low, high)

    def within(self, days: int, unit: Unit = "days") -> Tested:
        """Today, or one of the `days` - 1 days before it. Hours and minutes roll from now."""
        return self._tested("within", days, unit=unit)

    def older_than(self, days: int, unit: Unit = "days") -> Tested:
        """More than `days` days ago: any day before those of `within`."""
        return self._tested("ago", days, unit=unit)

    def in_next(self, days: int, unit: Unit = "days") -> Tested:
        return self._tested("next", days, unit=unit)

    def anniversary_within(self, days: int) -> Tested:
        return self._tested("anniversary_within", days)

    def anniversary_in_next(self, days: int) -> Tested:
        return self._tested("anniversary_next", days)

    def near(
        self, place: tuple[float, float], distance: float, unit: Literal["km", "miles"] = "km"
    ) -> Tested:
        """`place` is a latitude and a longitude."""
        return self._tested("near", distance, unit, place)

    def top(self, size: float, *, percent: bool = False, among: Query | None = None) -> InRank:
        return InRank("top", as_text(size), self._ranked(), percent, among)

    def bottom(self, size: float, *, percent: bool = False, among: Query | None = None) -> InRank:
        return InRank("bottom", as_text(size), self._ranked(), percent, among)

    @abstractmethod
    def _tested(self, op: Op, *values: object, unit: Unit = "days") -> Tested: ...

    @abstractmethod
    def _ranked(self) -> str | Formula: ...


@dataclass(frozen=True, eq=False)
class Subject(Testable[Condition]):
    name: str
    moment: Literal["first", "last"] | None = None

    def where(self, where: Query | str) -> Condition:
        """Any event with a line that passes a test of its properties, `value` and `amount`."""
        return self.is_set().matching(where)

    def first(self) -> Subject:
        """The time of the first event, as a date."""
        return Subject(self.name, "first")

    def last(self) -> Subject:
        """The time of the last event, as a date."""
        return Subject(self.name, "last")

    def _tested(self, op: Op, *values: object, unit: Unit = "days") -> Condition:
        return Condition(self.name, Test.of(op, *values, unit=unit), self.moment)

    def _ranked(self) -> str | Formula:
        return Formula(self.moment, as_events(self.name)) if self.moment else self.name


@dataclass(frozen=True, eq=False)
class ComputedSubject(Testable[Query]):
    formula: Formula

    def _tested(self, op: Op, *values: object, unit: Unit = "days") -> Query:
        return tested(self.formula, Test.of(op, *values, unit=unit))

    def _ranked(self) -> Formula:
        return self.formula


def computed(function: Function, events: Condition | str, property: str | None = None) -> ComputedSubject:
    """`events` is a field's name, or a condition on it."""
    return ComputedSubject(Formula(function, as_events(events), property))


def sequence(events: Condition | str) -> InSequence:
    """Its first step. `then` and `then_not` add the others."""
    return InSequence((Step(as_events(events)),))


def field(name: str) -> Subject:
    return Subject(name)


def in_list(name: str) -> Query:
    return InList(name)


def audience(name: str) -> Query:
    return InAudience(name)


def everyone() -> Query:
    return Everyone()


def split_groups(weights: Mapping[str, float], seed: int) -> dict[str, InSplit]:
    """Disjoint groups that cover everyone. They lie in the order of their names, not of the dict."""
    _check_weights(weights)
    names = sorted(weights)
    sums = list(accumulate((float(weights[name]) for name in names), initial=0.0))
    spans = dict(zip(names, pairwise(each / sums[-1] for each in sums), strict=True))
    return {name: InSplit(as_seed(seed), *spans[name]) for name in weights}


def from_shorthand(choices: Mapping[str, object]) -> Query:
    """Fields are ANDed, and a field's values are ORed."""
    if not choices:
        raise QueryError("An empty dict is not a query. Use None for everyone.")
    if choices.keys() == {"version", "query"} and isinstance(choices["query"], Mapping):
        raise QueryError("This dict is a query's JSON form. Read it with Query.from_json().")
    clauses = tuple([Condition(name, Test("in", as_texts(values))) for name, values in choices.items()])
    return And(clauses) if len(clauses) > 1 else clauses[0]


def _check_weights(weights: Mapping[str, float]) -> None:
    if not isinstance(weights, Mapping) or not weights or not all(isinstance(key, str) for key in weights):
        raise BadInput('A split needs the name and weight of each group, as in {"a": 90, "holdout": 10}.')
    limits.enforce(len(weights), limits.QUERY_CLAUSES, "groups in a split")
    for name, weight in weights.items():
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 < float(weight) < math.inf:
            raise BadInput(f'The weight of the group "{name}" must be a number above 0.')
