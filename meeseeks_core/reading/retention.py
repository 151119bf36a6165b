"""Hides the events that are past their retention but not yet deleted. With none, a read is left as it is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from meeseeks_core.columns.ranges import Intervals
from meeseeks_core.fields import kind_of, moments
from meeseeks_core.fields.events import oldest_kept
from meeseeks_core.fields.moments import END, Period
from meeseeks_core.folding import fold
from meeseeks_core.query import QueryLike
from meeseeks_core.query.tree import Condition, Group, Not, Or, Query, Test
from meeseeks_core.reading.breakdown import Wanted
from meeseeks_core.spec import Field

if TYPE_CHECKING:
    from meeseeks_core.reading.snapshot import Snapshot
    from meeseeks_core.reading.view import View

Counted = list[tuple[str, int]]
Tally = Callable[[Wanted], Counted]


def cutoff(view: View, field: Field) -> int | None:
    """The first moment that is kept, if any stored event is older."""
    if not field.retention_days:
        return None
    first = oldest_kept(view.context(field))
    return first if any(part.oldest.get(field.id, first) < first for part in view.manifest.parts) else None


def narrowed(view: View, queries: Iterable[Query]) -> Iterable[Query]:
    def narrow(clause: Query) -> Query:
        match clause:
            case Condition() if (field := view.spec.field(clause.field)) in cutoffs:
                return _since(cutoffs[field], clause, view)
            case Not():
                return Not(narrow(clause.clause))
            case Group():
                return replace(clause, clauses=tuple(map(narrow, clause.clauses)))
        return clause  # any other wrapper is switched off, or is planned by itself

    cutoffs = {field: first for field in view.spec.fields if (first := cutoff(view, field)) is not None}
    return map(narrow, queries) if cutoffs else queries


def hidden(view: View, frame: pl.DataFrame, fields: Sequence[Field]) -> pl.DataFrame:
    for field in fields:
        if len(frame) and cutoff(view, field) is not None:
            kept = kind_of(field).prepare(frame[field.id], view.context(field))
            frame = frame.with_columns(kept.alias(field.id))
    return frame


def commonest(snapshot: Snapshot, query: QueryLike, field: Field, stored: Tally, wanted: Wanted) -> Counted:
    """The `stored` counts are upper bounds, so only the leaders need to be counted again."""

    def rank(each: tuple[str, int]) -> tuple[int, str]:
        return -each[1], fold(each[0])

    tried = 2 * wanted.top
    while True:
        bounds = stored(replace(wanted, top=tried))
        counts = snapshot.count_many(
            [Condition(field.id, Test.of("in", value)) for value, _ in bounds], query
        )
        best = sorted(zip((value for value, _ in bounds), counts, strict=True), key=rank)[: wanted.top]
        if len(bounds) < tried or rank(best[-1]) <= rank(bounds[-1]):
            return [each for each in best if each[1] >= wanted.at_least]
        tried *= 8


def _since(first: int, condition: Condition, view: View) -> Query:
    context = view.context(field := view.spec.field(condition.field))
    kind_of(field).matcher(condition, context)  # it refuses what it always would
    is_of_a_moment = condition.moment and condition.test.op != "set"
    dates = condition.test if is_of_a_moment else condition.window
    edges = moments.intervals(dates, context).edges if dates else (-END, END)
    spans = [(max(start, first), end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if not is_of_a_moment:
        return replace(condition, moment=None, window=_period(*spans))
    if condition.moment == "last" or not spans:
        return replace(condition, test=_period(*spans))

    def any_in(start: float, end: float) -> Query:
        return Condition(condition.field, Test("set"), window=_period((start, end)))

    return Or(tuple(any_in(start, end) - any_in(first, start) for start, end in spans))


def _period(*spans: tuple[float, float]) -> Period:
    return Period("between", intervals=Intervals.of(spans))
