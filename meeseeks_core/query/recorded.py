"""Clauses on what has been recorded of people: their sends, and their entering and leaving audiences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from meeseeks_core.query.tree import InAudience, Op, Query, Test, Unit

SENDS = "sends"

Direction = Literal["entered", "left"]


@dataclass(frozen=True, kw_only=True)
class Recorded(Query):
    window: Test | None = None  # a test of each record's time

    def within(self, days: int, unit: Unit = "days") -> Self:
        return self.when("within", days, unit=unit)

    def between(self, first_day: object, last_day: object) -> Self:
        return self.when("between", first_day, last_day)

    def when(self, op: Op, *values: object, unit: Unit = "days") -> Self:
        return replace(self, window=Test.of(op, *values, unit=unit))


@dataclass(frozen=True)
class InLog(Recorded):
    """The people in a log's records. A log with no records has nobody."""

    log: str
    times: Test | None = None  # "in" (exactly), ">=" or "<=". Without it, at least once

    def at_least(self, times: int) -> InLog:
        return replace(self, times=Test.of(">=", times))

    def at_most(self, times: int) -> InLog:
        return replace(self, times=Test.of("<=", times))

    def exactly(self, times: int) -> InLog:
        return replace(self, times=Test.of("in", times))


@dataclass(frozen=True)
class Moved(Recorded):
    """Into or out of a saved audience. The site replaces it with its log before the engine sees it."""

    direction: Direction
    audience: InAudience

    @property
    def inside(self) -> tuple[Query, ...]:
        return (self.audience,)

    def with_inside(self, inside: Sequence[Any]) -> Query:
        return replace(self, audience=inside[0])

    def logged_as(self, name: str) -> InLog:
        return InLog(log_of(self.direction, name), window=self.window)


def log_of(what: Direction | Literal["members"], tracked: str) -> str:
    return f"{what} {tracked}"


def sends() -> InLog:
    return InLog(SENDS)


def entered(audience: str) -> Moved:
    return Moved("entered", InAudience(audience))


def left(audience: str) -> Moved:
    return Moved("left", InAudience(audience))
