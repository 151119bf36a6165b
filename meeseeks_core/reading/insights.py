"""What an audience is like: histograms, and the values that set it apart. Built on the public reads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import count, pairwise
from typing import Any, Protocol

from meeseeks_core import limits
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.term import TermKind
from meeseeks_core.query import QueryLike
from meeseeks_core.query.objects import ComputedSubject, Subject, Testable
from meeseeks_core.query.tree import Query
from meeseeks_core.reading.columns import FieldLike
from meeseeks_core.spec import Field, Spec

OUTLIERS = 0.02  # the share at each end that may be left to an open bin
SUPPORT = 0.02  # a common value is held by this share of the audience,
SUPPORTERS = 5  # and by this many people
STANDARD_ERRORS = 3.3  # chance gets this far ahead once in 2,000 tries
CANDIDATES = 500  # of each field's values, commonest first

Edge = float | date


class Reads(Protocol):
    """The reads of a snapshot that others are made of."""

    spec: Spec

    def field(self, given: FieldLike, /) -> Field: ...
    def count_many(self, queries: Iterable[QueryLike], within: QueryLike = ...) -> list[int]: ...
    def quantiles(self, field: FieldLike, shares: Sequence[float]) -> list[Any]: ...
    def breakdown(
        self, query: QueryLike, field: str, *, top: int, at_least: int
    ) -> list[tuple[Any, int]]: ...


@dataclass(frozen=True)
class Bin:
    """From `low` up to, but without, `high`. None is an open end."""

    low: Edge | None
    high: Edge | None
    clause: Query
    count: int


@dataclass(frozen=True)
class Lift:
    field: str
    value: str
    count: int
    share: float
    baseline: float  # the share among those compared with
    beyond_chance: bool  # whether it is further above the baseline than luck explains

    @property
    def lift(self) -> float:
        return self.share / self.baseline if self.baseline else math.inf

    @property
    def clause(self) -> Query:
        return Subject(self.field).any_of(self.value)


def histogram(snapshot: Reads, query: QueryLike, given: FieldLike, bins: int) -> list[Bin]:
    """The edges come from everyone, so all queries share them. Each person with a value is in one bin."""
    limits.enforce(bins, limits.HISTOGRAM_BINS, "bins in a histogram")
    field = snapshot.field(given)
    named = Subject(field.name, "last" if kind_of(field).timed else None)
    subject: Testable[Any] = (
        named if snapshot.spec.find(field.id) else ComputedSubject(snapshot.spec.formula_of(field))
    )
    spans = _spans(snapshot.quantiles(given, [0, OUTLIERS, 0.25, 0.5, 0.75, 1 - OUTLIERS, 1]), bins)
    clauses = [_within(subject, low, high) for low, high in spans]
    counts = snapshot.count_many(clauses, within=query)
    return [Bin(*span, clause, people) for span, clause, people in zip(spans, clauses, counts, strict=True)]


def _spans(quantiles: list[Any], bins: int) -> list[tuple[Edge | None, Edge | None]]:
    if not quantiles:
        return []
    least, low, *_, high, most = quantiles
    if isinstance(low, date):
        edges: list[Any] = _round_days(low, high, bins)
    else:
        edges = _round_numbers(low, high, bins, whole=all(each == int(each) for each in quantiles))
    return list(pairwise([None] * bool(least < edges[0]) + edges + [None] * bool(most >= edges[-1])))


def _within(subject: Testable[Query], low: Edge | None, high: Edge | None) -> Query:
    if low is None:
        return subject < high
    if high is None:
        return subject >= low
    if isinstance(high, date):
        return subject.between(low, high - timedelta(days=1))
    return (subject >= low) & (subject < high)


def _round_numbers(low: float, high: float, bins: int, whole: bool) -> list[float]:
    """
    >>> _round_numbers(0.13, 0.47, bins=4, whole=False)
    [0.1, 0.2, 0.3, 0.4, 0.5]
    """
    start, end = Decimal(str(low)), Decimal(str(high))
    least = max((end - start) / bins, Decimal(whole)) or Decimal(1)
    step = next(each for each in _round_steps(least.adjusted()) if each >= least)
    edges = (float(step * n) for n in range(math.floor(start / step), math.floor(end / step) + 2))
    return sorted(set(filter(math.isfinite, edges))) or [low]


def _round_steps(exponent: int) -> Iterator[Decimal]:
    return (Decimal(digit).scaleb(power) for power in count(exponent) for digit in (1, 2, 5))


def _round_days(low: date, high: date, bins: int) -> list[date]:
    """Days, Mondays, or the first days of months, quarters or years."""
    first, last = low.toordinal() - 1, high.toordinal() - 1  # day 0 was a Monday
    for days in (1, 2, 7, 14):
        if last - first < days * bins:
            steps = _multiples(first, last, days)
            return [date.fromordinal(n + 1) for n in steps if n < date.max.toordinal()]
    first, last = (12 * day.year + day.month - 1 for day in (low, high))
    choices = (1, 2, 3, 6, *(12 * digit * 10**power for power in range(5) for digit in (1, 2, 5)))
    months = next(each for each in choices if last - first < each * bins)
    steps = _multiples(first, last, months)
    return [date(n // 12, n % 12 + 1, 1) for n in steps if 1 <= n // 12 <= date.max.year] or [low]


def _multiples(first: int, last: int, step: int) -> range:
    return range(first // step * step, last + step + 1, step)


def contrast(
    snapshot: Reads, query: QueryLike, names: Iterable[str] | None, against: QueryLike
) -> list[Lift]:
    size, others = snapshot.count_many([query, against])
    held = _common_values(snapshot, query, names, max(SUPPORTERS, math.ceil(SUPPORT * size)))
    baselines = snapshot.count_many([Subject(name).any_of(value) for name, value, _ in held], within=against)
    lifts = [
        Lift(name, value, people, people / size, base / others, _beyond_chance(people, size, base, others))
        for (name, value, people), base in zip(held, baselines, strict=True)
        if others
    ]
    return sorted(lifts, key=lambda each: (-each.lift, -each.count))


def _common_values(
    snapshot: Reads, query: QueryLike, names: Iterable[str] | None, floor: int
) -> list[tuple[str, str, int]]:
    if names is None:
        names = [field.name for field in snapshot.spec.fields if isinstance(kind_of(field), TermKind)]
    fields = [snapshot.spec.field(name) for name in names]
    return [
        (field.name, value, people)
        for field in fields
        for value, people in snapshot.breakdown(query, field.name, top=CANDIDATES, at_least=floor)
    ]


def _beyond_chance(people: int, size: int, baseline: int, others: int) -> bool:
    """A one-sided test of two proportions."""
    pooled = (people + baseline) / (size + others)
    error = math.sqrt(pooled * (1 - pooled) * (1 / size + 1 / others))
    return people / size - baseline / others > STANDARD_ERRORS * error
