"""Why one person is in an audience, or is not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from meeseeks_core.query.tree import Query


@dataclass(frozen=True)
class Verdict:
    clause: Query
    holds: bool | None  # `None` for a clause that is switched off
    children: tuple[Verdict, ...]


def explain(root: Query, holds: Callable[[list[Query]], list[bool]]) -> Verdict:
    clauses = _active_clauses(root)
    answers = dict(zip(clauses, holds(clauses), strict=True))

    def judge(clause: Query, is_on: bool) -> Verdict:
        is_on = is_on and clause in answers
        children = tuple(judge(child, is_on) for child in clause.children)
        return Verdict(clause, answers[clause] if is_on else None, children)

    return judge(root, True)


def _active_clauses(clause: Query) -> list[Query]:
    if clause.active() is None:
        return []
    return [clause, *(each for child in clause.children for each in _active_clauses(child))]
