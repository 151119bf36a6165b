"""From a query to the clauses that show it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import meeseeks_core as mc
from audience_site.audiences import operators
from audience_site.audiences.clauses import Clause, Group, Leaf, Rule
from audience_site.audiences.leaves import (
    ANYTHING,
    Everyone,
    InAudience,
    InLog,
    InSplit,
    Moved,
    OnEvents,
    OnField,
    OnList,
    OnProperty,
    Sequence,
    Step,
    properties_of,
)
from audience_site.audiences.operators import Menu, named


def clause_of(query: mc.Query, spec: mc.Spec) -> Clause:
    return Reader(spec).clause(query)


def alternatives(query: mc.Query) -> tuple[mc.Query, ...]:
    return query.clauses if isinstance(query, mc.Or) else (query,)


@dataclass
class Reader:
    spec: mc.Spec
    lines_of: str | None = None  # inside a "where", the field's ID

    def clauses(self, queries: Iterable[mc.Query]) -> list[Clause]:
        return [self.clause(query) for query in queries]

    def clause(self, query: mc.Query) -> Clause:
        match query:
            case mc.Off():
                clause = self.clause(query.clause)
                clause.off = True
                return clause
            case mc.Group():
                return self._group(query)
            case mc.Not():
                row = self._row(query.clause, negated=True)
                return row or Group("none", self.clauses(alternatives(query.clause)))
        if row := self._row(query, negated=False):
            return row
        raise mc.QueryError(f"The builder cannot show {query}.")

    def _group(self, query: mc.Query) -> Group:
        parts = query.clauses if isinstance(query, mc.Group) else (query,)
        return Group("any" if isinstance(query, mc.Or) else "all", self.clauses(parts))

    def _row(self, query: mc.Query, negated: bool) -> Clause | None:
        match query:
            case mc.Condition():
                return self._condition(query, negated)
            case mc.Computed(formula, test):
                return self._computed(formula, negated, test)
            case mc.InRank() if not negated:
                return self._rank(query)
            case mc.InSequence(steps):
                rows = [self._step(step, number == 0) for number, step in enumerate(steps)]
                sequence = Sequence("no sequence" if negated else "sequence", list(filter(None, rows)))
                return sequence if all(rows) else None
            case mc.Moved(direction, audience, window=window):
                key = f"not {direction}" if negated else direction
                return self._filled(Moved(audience.name), direction=key, window=window)
            case mc.InLog(log, times, window=window):
                return self._filled(
                    InLog(log), measure=Rule(operators.HAS[negated]), window=window, times=times
                )
            case mc.InList(name):
                return self._filled(OnList(name), negated, test=ANYTHING)
            case mc.InAudience(name):
                return self._filled(InAudience(name), negated, test=ANYTHING)
            case mc.InSplit():
                return self._filled(InSplit(str(query)), negated, test=ANYTHING)
            case mc.Everyone():
                return self._filled(Everyone(""), negated, test=ANYTHING)
        return None

    def _condition(self, condition: mc.Condition, negated: bool) -> Leaf | None:
        if self.lines_of is not None:
            name = self._spelled(self.lines_of, condition.field)
            return self._filled(OnProperty(f"{self.lines_of}:{name}"), negated, test=condition.test)
        if condition.moment:
            formula = mc.Formula(condition.moment, mc.Condition(condition.field, ANYTHING))
            return self._computed(formula, negated, condition.test)
        field = self.spec.find(condition.field)
        if condition.is_qualified or (field and mc.kind_of(field).timed):
            return self._lines(OnEvents(condition.field), condition, measure=Rule(operators.HAS[negated]))
        return self._filled(OnField(condition.field), negated, test=condition.test)

    def _computed(self, formula: mc.Formula, negated: bool, test: mc.Test | Rule, **more: Any) -> Leaf | None:
        field = formula.events.field
        choices = {"measure": formula.function, "property": self._spelled(field, formula.property), **more}
        return self._lines(OnEvents(field), formula.events, negated, test=test, **choices)

    def _rank(self, rank: mc.InRank) -> Leaf | None:
        test = Rule(operators.RANKS["number"][rank.end == "bottom"], [rank.size])
        test.unit, among = "%" if rank.percent else "people", "" if rank.among is None else "these"
        if isinstance(rank.by, str):
            leaf = self._filled(OnField(rank.by), test=test, among=among)
        else:
            leaf = self._computed(rank.by, False, test, among=among)
        if leaf and rank.among is not None:
            leaf.groups["among"] = self._group(rank.among)
        return leaf

    def _step(self, step: mc.Step, is_first: bool) -> Leaf | None:
        field = step.events.field
        ties = {"then": Rule(operators.THEN[step.negated]), "same": self._spelled(field, step.same)}
        return self._lines(Step(field, is_first=is_first), step.events, False, gap=step.gap, **ties)

    def _lines(self, leaf: Leaf, events: mc.Condition, negated: bool = False, **given: Any) -> Leaf | None:
        if events.where is not None:
            leaf.groups["where"] = Reader(self.spec, events.field)._group(events.where)
        tests = {"values": events.test, "window": events.window, "times": events.times, "total": events.total}
        return self._filled(leaf, negated, **tests, **given)

    def _filled(self, leaf: Leaf, negated: bool = False, **given: mc.Test | Rule | str | None) -> Leaf | None:
        """Each slot is given its test, its rule or its choice's key. `negated` is for the slot "test"."""

        def choose(slot: str, menu: Menu) -> Rule | None:
            match given[slot]:
                case Rule() as rule:
                    return replace(rule, operator=operators.find(menu, rule.operator.key) or rule.operator)
                case str(key):
                    return Rule(operators.find(menu, key) or named(key, key))
                case test:
                    return Rule.of(menu, test, negated and slot == "test")

        return leaf if leaf.fill(self.spec, choose) else None

    def _spelled(self, field: str, property_name: str | None) -> str:
        """As the spec spells it, since menus know a property by its name."""
        name = property_name or ""
        known = (each for each in properties_of(self.spec.find(field)) if mc.fold(each) == mc.fold(name))
        return next(known, name)
