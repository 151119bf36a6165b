"""Clauses worked out from a person's events or from other people: computed values, ranks and sequences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from meeseeks_core.query.tree import Condition, Query, Test, Unit

Function = Literal["count", "total", "average", "largest", "first", "last", "distinct", "commonest"]
OF_A_PROPERTY = ("distinct", "commonest")


@dataclass(frozen=True)
class Formula:
    """A value that each person gets from some of their events, such as `total(orders within 365 days)`."""

    function: Function
    events: Condition  # with values, a where and a window at most
    property: str | None = None  # of "distinct" and "commonest"; "value" is one too

    # The package fills these in, as it does for `Query`.
    parse: ClassVar[Callable[[str], Formula]]
    to_text: ClassVar[Callable[[Formula], str]]

    def __str__(self) -> str:
        return self.to_text()


@dataclass(frozen=True)
class Computed(Query):
    """A test of a formula's value."""

    formula: Formula
    test: Test

    @property
    def inside(self) -> tuple[Query, ...]:
        return (self.formula.events,)

    def with_inside(self, inside: Sequence[Any]) -> Query:
        return replace(self, formula=replace(self.formula, events=inside[0]))


@dataclass(frozen=True)
class InRank(Query):
    """The people with the highest or lowest values."""

    end: Literal["top", "bottom"]
    size: str  # a number of people, or a percentage
    by: str | Formula  # a field, if it is text
    percent: bool = False
    among: Query | None = None

    @property
    def children(self) -> tuple[Query, ...]:
        return () if self.among is None else (self.among,)

    @property
    def inside(self) -> tuple[Query, ...]:
        read = self.by.events if isinstance(self.by, Formula) else Condition(self.by, Test("set"))
        return (read, *self.children)

    def with_inside(self, inside: Sequence[Any]) -> Query:
        by = replace(self.by, events=inside[0]) if isinstance(self.by, Formula) else inside[0].field
        return replace(self, by=by, among=inside[1] if len(inside) > 1 else None)


@dataclass(frozen=True)
class Step:
    events: Condition  # with values, a where and a window at most
    gap: Test | None = None  # "within" so long of the step before
    same: str | None = None  # "value", or a property, that it shares with the step before
    negated: bool = False


@dataclass(frozen=True)
class InSequence(Query):
    """The people with some choice of events that fits every step, in order."""

    steps: tuple[Step, ...]

    @property
    def inside(self) -> tuple[Query, ...]:
        return tuple(step.events for step in self.steps)

    def with_inside(self, inside: Sequence[Any]) -> Query:
        return InSequence(
            tuple(replace(step, events=each) for step, each in zip(self.steps, inside, strict=True))
        )

    def then(
        self, events: Condition | str, within: int | None = None, unit: Unit = "days", same: str | None = None
    ) -> InSequence:
        gap = None if within is None else Test.of("within", within, unit=unit)
        return InSequence((*self.steps, Step(as_events(events), gap, same)))

    def then_not(
        self, events: Condition | str, within: int | None = None, unit: Unit = "days", same: str | None = None
    ) -> InSequence:
        return InSequence(
            (*self.steps, replace(self.then(events, within, unit, same).steps[-1], negated=True))
        )

    def stages(self) -> list[InSequence]:
        """Those who reach each step: the sequence as far as its first, its second and so on."""
        return [InSequence(self.steps[: number + 1]) for number in range(len(self.steps))]


def tested(formula: Formula, test: Test) -> Condition | Computed:
    """The first and last of all a field's events are indexed, so a plain condition tests them."""
    function, events = formula.function, formula.events
    is_whole = isinstance(events, Condition) and formula == Formula(function, as_events(events.field))
    if is_whole and (function == "first" or function == "last"):
        return Condition(events.field, test, function)
    return Computed(formula, test)


def as_events(events: Condition | str) -> Condition:
    """Text is a field's name."""
    return Condition(events, Test("set")) if isinstance(events, str) else events
