"""What an audience's events come to: in all, or for each value of a property."""

from dataclasses import dataclass, replace

import polars as pl
from xxhash import xxh3_128_digest

from meeseeks_core.errors import BadInput
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.events import storage, summing
from meeseeks_core.fields.events.matching import Happened
from meeseeks_core.fields.events.sieve import Sieve, part_named
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.kernels import in_parallel
from meeseeks_core.planner.plans import Match
from meeseeks_core.query import QueryLike
from meeseeks_core.query.tree import Condition, Test
from meeseeks_core.reading.view import View
from meeseeks_core.spec import Field, Property
from meeseeks_core.storage.bundles import Section


@dataclass(frozen=True)
class EventSums:
    people: int  # with a purchase
    times: int
    total: float  # refunds included
    value: str | float | None = None  # in a breakdown, where `None` is "not set"

    @property
    def average(self) -> float | None:
        return round(self.total / self.times, 6) if self.times else None


def has_amounts(view: View, field: Field) -> bool:
    sections = view.run(view.sections(field)) if kind_of(field).timed else []
    return any(storage.coding_of(section, "amount") for section in sections)


def in_all(view: View, query: QueryLike, events: str | Condition) -> EventSums:
    groups = _groups(view, query, events, None)
    return EventSums(*groups.row(0)[1:4]) if len(groups) else EventSums(0, 0, 0.0)


def by_part(
    view: View, query: QueryLike, events: str | Condition, by: str, top: int, containing: str
) -> list[EventSums]:
    groups = _groups(view, query, events, by)
    if containing:
        groups = groups.filter(pl.col("key").cast(pl.String).str.contains(containing, literal=True))
    best = groups.sort("people", "key", descending=[True, False], nulls_last=True).head(top)
    return [EventSums(*row[1:]) for row in best.rows()]


def _groups(view: View, query: QueryLike, events: str | Condition, by: str | None) -> pl.DataFrame:
    condition = events if isinstance(events, Condition) else Condition(str(events), Test("set"))
    field = view.spec.field(condition.field)
    if not kind_of(field).timed:
        raise BadInput(f'"{field.name}" is of the kind {field.kind}, so it has no events to add up.')
    sieve, part = sieve_of(view, condition), None if by is None else part_named(by, field)
    members = zip(view.run(view.layout.column(field)).slots, view.select(query).sets, strict=True)
    work = [(section, rows) for section, rows in members if section and rows]
    if not (frames := in_parallel(lambda each: _of_section(view, *each, sieve, part), work)):
        return pl.DataFrame(schema={"key": pl.String, "people": pl.Int64})
    spelling = pl.col("value").get(pl.col("people").arg_max())
    return (
        pl.concat(frames).group_by("key").agg(pl.sum("people", "times"), pl.sum("total").round(6), spelling)
    )


def sieve_of(view: View, condition: Condition) -> Sieve:
    """Through the planner, which narrows it to what retention keeps."""
    if condition.moment or condition.times or condition.total or condition.test.op == "all":
        raise BadInput("Events are added up by their values, where and window. Leave out the rest.")
    [node] = view.plan([replace(condition, times=Test(">=", ("1",)))]).nodes
    assert isinstance(node, Match)
    assert isinstance(node.matcher, Happened)
    return node.matcher.sieve


def _of_section(
    view: View, section: Section, members: RowSet, sieve: Sieve, by: Property | None
) -> pl.DataFrame:
    """Remembered, since a search asks again at every keystroke."""
    key = section.key, xxh3_128_digest(members.rows().data), sieve, by
    found: pl.DataFrame | None = section.cache.get(key) if view.handle.cache_results else None
    if found is None:
        found = view.run(summing.sums(section, members, sieve, by))
        section.cache.put(key, found, 1000 + int(found.estimated_size()) + 32 * len(found))
    return found
