"""The reads whose work can be shared between machines: an operation on some parts, and a merge.

With no cluster, this process runs the same operation on all the parts.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import polars as pl

from meeseeks_core.common.folding import fold
from meeseeks_core.common.prefetch import prefetch
from meeseeks_core.execute import breakdown, ranking
from meeseeks_core.execute.breakdown import TopValues
from meeseeks_core.execute.ranking import Ranked
from meeseeks_core.index import postings, rowsets, vocabulary
from meeseeks_core.planner.plans import Plan
from meeseeks_core.reading import rows
from meeseeks_core.reading.retention import Counted
from meeseeks_core.reading.view import View
from meeseeks_core.spec import Field

P = ParamSpec("P")
T = TypeVar("T")

_ROWS_IN_A_REPLY = 1 << 18


def count(view: View, plan: Plan, within: Plan | None = None) -> list[int]:
    partials = [counts for _, counts in _spread(view, _count, plan, within)]
    return partials[0] if len(partials) == 1 else list(map(sum, zip(*partials, strict=True)))


def lowest(view: View, plan: Plan, k: int, seed: int) -> Ranked:
    partials = _spread(view, _lowest, plan, k, seed)
    if view.handle.nodes is None:
        return partials[0][1]
    return Ranked.merge(
        [each._replace(parts=np.array(own, np.uint32)[each.parts]) for own, each in partials], k
    )


def stored(view: View, plan: Plan, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
    """Every member's fields, in the order in which they are stored."""
    if (nodes := view.handle.nodes) is None:
        return rows.stored(view, _members(view, plan), fields)

    def frames() -> Iterator[pl.DataFrame]:
        for index, part in enumerate(view.manifest.parts):
            for start in range(0, part.live, _ROWS_IN_A_REPLY):
                [(_, some)] = nodes.run(view, _frames, (plan, fields, part.token, start), index)
                yield from some
                if sum(map(len, some)) < _ROWS_IN_A_REPLY:
                    break

    return prefetch(frames())


def commonest(view: View, plan: Plan, field: Field, wanted: TopValues) -> Counted:
    """Exact in three rounds. A value at the top has at least its share of the last place on some node."""
    if view.handle.nodes is None:
        return _commonest(view, plan, field, wanted)
    leaders = [found for _, found in _spread(view, _commonest, plan, field, replace(wanted, at_least=1))]
    totals = sorted(_summed(leaders).values(), reverse=True)
    floor = max([wanted.at_least, *totals[wanted.top - 1 : wanted.top]])
    share = math.ceil(floor / len(leaders))
    contenders = replace(wanted, top=2**62, at_least=share)
    counts = _summed([found for _, found in _spread(view, _commonest, plan, field, contenders)])
    if share > 1:
        exact = sum(each for _, each in _spread(view, _count_values, plan, field, list(counts)))
        counts = Counter(dict(zip(counts, np.asarray(exact).tolist(), strict=True)))
    best = sorted((-people, key) for key, people in counts.items() if people >= floor)[: wanted.top]
    column = view.run(view.layout.column(field))
    spellings = vocabulary.load(column.label, column.sections).table.spell([key for _, key in best])
    return [(spelling, -people) for spelling, (people, _) in zip(spellings, best, strict=True)]


def _spread(
    view: View, operation: Callable[Concatenate[View, P], T], *arguments: P.args, **_: P.kwargs
) -> list[tuple[Sequence[int], T]]:
    if view.handle.nodes is None or not view.parts:
        return [(range(len(view.parts)), operation(view, *arguments, **_))]
    return list(view.handle.nodes.run(view, operation, arguments))


def _summed(partials: Sequence[Counted]) -> Counter[str]:
    return sum(
        (Counter({fold(value): people for value, people in each}) for each in partials), Counter[str]()
    )


def _members(view: View, plan: Plan) -> rows.MembersByPart:
    return list(zip(view.parts, view.executor.members(plan).sets, strict=True))


def _count(view: View, plan: Plan, within: Plan | None) -> list[int]:
    return view.executor.count(plan, within)


def _lowest(view: View, plan: Plan, k: int, seed: int) -> Ranked:
    return view.run(ranking.lowest(_members(view, plan), k, seed))


def _frames(view: View, plan: Plan, fields: Sequence[Field], token: str, start: int) -> list[pl.DataFrame]:
    [index] = [index for index, part in enumerate(view.manifest.parts) if part.token == token]
    [members] = view.executor.only([index]).members(plan).sets
    chosen = rowsets.listing(members.rows()[start : start + _ROWS_IN_A_REPLY])
    return list(rows.stored(view, [(view.parts[index], chosen)], fields))


def _commonest(view: View, plan: Plan, field: Field, wanted: TopValues) -> Counted:
    column = view.run(view.layout.column(field))
    return (
        view.run(breakdown.of_words(column, view.executor.members(plan), wanted)) if column.sections else []
    )


def _count_values(view: View, plan: Plan, field: Field, keys: Sequence[str]) -> Any:
    found = view.run(postings.find(view.run(view.layout.column(field)), keys))
    return view.executor.members(plan).overlaps(found.between(0, len(keys)))
