"""Ranks compare people with each other, so each is worked out across all parts while a query is planned."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from meeseeks_core.errors import QueryError
from meeseeks_core.execute import values
from meeseeks_core.execute.cutting import after, limit
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.ordered import OrderedValue
from meeseeks_core.index import programs, rowsets
from meeseeks_core.index.programs import Members
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import Materialized, all_of
from meeseeks_core.query.derived import InRank
from meeseeks_core.reading import columns
from meeseeks_core.reading.view import View, ranked_by
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.tasks import together


@dataclass(frozen=True)
class Cutoff:
    value: Any  # that of the last person taken; `None` if nobody is
    people: int
    population: int  # how many were ranked


@dataclass(frozen=True)
class Ranking:
    cutoff: Cutoff
    rows: dict[str, RowSet]  # by the part's token


def outcome(view: View, rank: InRank) -> Ranking:
    """The builder names a rank many times, so a view works it out once."""
    if (key := repr(rank)) not in view.ranks:
        view.ranks[key] = _recalled(view, rank) if view.handle.cache_results else _worked_out(view, rank)
    known: Ranking = view.ranks[key]
    return known


def _recalled(view: View, rank: InRank) -> Ranking:
    _ranked(view, rank)  # for its error
    key = (
        "rank",
        repr(rank),
        view.meaning(rank.among),
        view.meaning(ranked_by(rank)),
        view.handle.translation,
    )
    return view.cache.remembered(key, lambda: _worked_out(view, rank), _weigh)


def _ranked(view: View, rank: InRank) -> Field:
    field = columns.field_for(view, rank.by)
    if not isinstance(kind_of(field), OrderedValue):
        hint = f" Try count({field.name}) or last({field.name})." if kind_of(field).timed else ""
        raise QueryError(f'A rank is by a number or a date, and "{field.name}" is neither.{hint}')
    return field


def _worked_out(view: View, rank: InRank) -> Ranking:
    field = _ranked(view, rank)
    known = view.run(values.of(field, view.layout))
    eligible = all_of([view.select(rank.among), view.run(known.present()), known.ranked()])
    population = programs.materialize(eligible, view.layout.extent)
    share = math.ceil(Fraction(rank.size) * population.size / 100)
    wanted = min(share if rank.percent else int(rank.size), population.size)
    if not wanted:
        return _outcome(view, None, [rowsets.NOBODY] * len(view.parts), population)
    is_top = rank.end == "top"
    cut = view.run(known.at(population, population.size - wanted if is_top else wanted - 1))
    taken = view.run(known.among(population, *((cut, limit(cut)) if is_top else (-limit(cut), after(cut)))))
    if taken.size > wanted and not rank.percent:
        tied = view.run(known.among(taken, cut, after(cut)))
        dropped = _highest_ids(view, tied, taken.size - wanted)
        taken = programs.materialize(all_of([taken, ~dropped]), view.layout.extent)
    kind = kind_of(field)
    [value] = kind.to_python(pl.Series([cut], dtype=kind.dtype), view.context(field))
    return _outcome(view, value, taken.compact(), population)


def _highest_ids(view: View, people: Members, count: int) -> Materialized:
    rows = [each.rows() for each in people.sets]
    stored = view.run(together(part.take(ID, own) for part, own in zip(view.parts, rows, strict=True)))
    ids = view.handle.translation.outward(pl.concat(stored))
    is_high = (ids > ids.bottom_k(len(ids) - count).max()).to_numpy()
    by_part = np.split(is_high, np.cumsum(list(map(len, rows)))[:-1])
    return Materialized([rowsets.listing(own[high]) for own, high in zip(rows, by_part, strict=True)])


def _outcome(view: View, value: Any, sets: list[RowSet], population: Members) -> Ranking:
    rows = {reader.part.token: own for reader, own in zip(view.parts, sets, strict=True)}
    return Ranking(Cutoff(value, sum(map(len, sets)), population.size), rows)


def _weigh(outcome: Ranking) -> int:
    return sum(map(rowsets.size_in_bytes, outcome.rows.values()))
