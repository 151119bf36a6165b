"""An audience as the builder holds it. Unlike a query, it can have unfinished clauses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import meeseeks_core as mc
from audience_site.audiences.operators import (
    OTHER_SUBJECTS,
    QUALIFIER_MENUS,
    VALUE,
    Menu,
    Operator,
    menu_for,
    operator_for,
)

MODES = {"all": "ALL of (intersect)", "any": "ANY of (union)", "none": "NONE of (exclude)"}
GROUPED_NUMBER = re.compile(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")


@dataclass
class Rule:
    """A test as far as it has been filled in. `values` is None until some are chosen."""

    operator: Operator
    values: list[str] | None = None

    def test(self) -> mc.Test | None:
        if self.operator.shape == "many":
            return None if self.values is None else self.operator.test(self.values)
        typed = [_ungrouped(value.strip()) for value in self.typed]
        return self.operator.test(typed) if all(typed) else None

    @property
    def typed(self) -> list[str]:
        return [*(self.values or []), "", ""][: self.operator.boxes]


def _ungrouped(typed: str) -> str:
    """The pages write 11,540, so people type it that way too."""
    return typed.replace(",", "") if GROUPED_NUMBER.fullmatch(typed) else typed


@dataclass(eq=False, kw_only=True)
class Clause:
    key: str = ""
    off: bool = False

    def walk(self) -> Iterator[Clause]:
        waiting = [self]
        while waiting:
            yield (clause := waiting.pop())
            if isinstance(clause, Group):
                waiting += reversed(clause.clauses)

    def query(self) -> mc.Query | None:
        """None if it is unfinished, or holds only unfinished clauses."""
        raise NotImplementedError

    def kept(self) -> mc.Query | None:
        query = self.query()
        return mc.Off(query) if self.off and query is not None else query

    @property
    def unfinished(self) -> bool:
        return self.query() is None


@dataclass(eq=False)
class Leaf(Clause):
    subject: str  # "field:<id>", "list:<id>", "audience:<id>", "split:<as text>" or "everyone:"
    rules: dict[str, Rule]  # "test", and for events any of QUALIFIERS

    def query(self) -> mc.Query | None:
        tests: dict[str, Any] = {slot: rule.test() for slot, rule in self.rules.items()}
        if None in tests.values():
            return None
        operator = self.rules["test"].operator
        query = about(self.subject, moment=operator.moment, **tests)
        return ~query if operator.negated else query


@dataclass(eq=False)
class Group(Clause):
    mode: str
    clauses: list[Clause] = field(default_factory=list)

    def parts(self) -> tuple[mc.Query, ...]:
        return tuple([query for clause in self.clauses if (query := clause.kept()) is not None])

    def query(self) -> mc.Query | None:
        return self.join(parts) if (parts := self.parts()) else None

    def join(self, parts: tuple[mc.Query, ...]) -> mc.Query:
        if self.mode == "none":
            return ~(parts[0] if len(parts) == 1 else mc.Or(parts))
        return mc.And(parts) if self.mode == "all" else mc.Or(parts)

    @property
    def unfinished(self) -> bool:
        return not self.clauses


@dataclass
class AudienceDraft:
    include: Group = field(default_factory=lambda: Group("all", key="include"))
    exclude: Group = field(default_factory=lambda: Group("none", key="exclude"))

    def walk(self) -> Iterator[Clause]:
        yield from self.include.walk()
        yield from self.exclude.walk()

    def unfinished(self) -> list[Clause]:
        return [clause for clause in self.walk() if clause is not self.exclude and clause.unfinished]

    def query(self) -> mc.Query:
        """Without the unfinished clauses."""
        parts = self.include.parts()
        if parts and self.include.mode == "any":
            parts = (mc.Or(parts),)
        if excluded := self.exclude.parts():
            parts = (*parts, ~mc.Or(excluded))
        if len(parts) == 1 and not isinstance(parts[0], mc.And):
            return parts[0]
        return mc.And(parts) if parts else mc.Everyone()

    def finished_query(self) -> mc.Query:
        if not self.include.clauses:
            raise mc.QueryError("Say whom to include first: add a condition, or start from everyone.")
        if self.unfinished():
            raise mc.QueryError("A clause is unfinished. Finish it or remove it first.")
        return mc.as_query(self.query())

    def give_keys(self) -> None:
        """The same edits give the same keys, so edits can be sent again after a reply is dropped."""
        taken = [int(clause.key[1:]) for clause in self.walk() if clause.key[1:].isdecimal()]
        keyless = (clause for clause in self.walk() if not clause.key)
        for number, clause in enumerate(keyless, max(taken, default=0) + 1):
            clause.key = f"c{number}"


def about(subject: str, **condition: Any) -> mc.Query:
    match subject.split(":", 1):
        case ["field", name]:
            return mc.Condition(name, **condition)
        case ["list", name]:
            return mc.InList(name)
        case ["audience", name]:
            return mc.InAudience(name)
        case ["split", text] if isinstance(split := mc.Query.parse(text), mc.InSplit):
            return split
        case ["everyone", ""]:
            return mc.Everyone()
    raise mc.QueryError("A clause is about nothing that the builder knows. Reload the page.")


def subject_of(query: mc.Query) -> str:
    match query:
        case mc.Condition():
            return f"field:{query.field}"
        case mc.InList():
            return f"list:{query.name}"
        case mc.InAudience():
            return f"audience:{query.name}"
        case mc.InSplit():
            return f"split:{query}"
    return "everyone:"


def sort_of(subject: str) -> str:
    return subject.partition(":")[0]


def field_of(subject: str, spec: mc.Spec) -> mc.Field | None:
    """None if the subject is not a field, or is one that has been deleted."""
    return spec.find(subject.removeprefix("field:")) if sort_of(subject) == "field" else None


def menu_of(subject: str, spec: mc.Spec) -> Menu:
    found = field_of(subject, spec)
    return menu_for(mc.kind_of(found)) if found else OTHER_SUBJECTS.get(sort_of(subject), VALUE)


def draft_of(query: mc.Query, spec: mc.Spec) -> AudienceDraft:
    draft = AudienceDraft()
    included = list(query.clauses) if isinstance(query, mc.And) else [query]
    match included:
        case [_, *_, mc.Not(clause=mc.Or() | mc.InList() | mc.InAudience() as excluded)]:
            draft.exclude.clauses = _clauses_of(_alternatives(excluded), spec)
            included.pop()
    if len(included) == 1 and isinstance(included[0], mc.Or):
        draft.include.mode, included = "any", list(included[0].clauses)
    draft.include.clauses = _clauses_of(included, spec)
    draft.give_keys()
    return draft


def clause_of(query: mc.Query, spec: mc.Spec) -> Clause:
    match query:
        case mc.Off():
            clause = clause_of(query.clause, spec)
            clause.off = True
            return clause
        case mc.Group():
            return Group("all" if isinstance(query, mc.And) else "any", _clauses_of(query.clauses, spec))
        case mc.Not():
            leaf = _leaf_of(query.clause, spec, negated=True)
            return leaf or Group("none", _clauses_of(_alternatives(query.clause), spec))
    if leaf := _leaf_of(query, spec, negated=False):
        return leaf
    raise mc.QueryError(f"The builder cannot show {query}.")


def _clauses_of(queries: Iterable[mc.Query], spec: mc.Spec) -> list[Clause]:
    return [clause_of(query, spec) for query in queries]


def _alternatives(query: mc.Query) -> tuple[mc.Query, ...]:
    return query.clauses if isinstance(query, mc.Or) else (query,)


def _leaf_of(query: mc.Query, spec: mc.Spec, negated: bool) -> Leaf | None:
    if isinstance(query, mc.Group | mc.Wrapper):
        return None
    subject = subject_of(query)
    test, moment = (query.test, query.moment) if isinstance(query, mc.Condition) else (mc.Test("set"), None)
    operator = operator_for(menu_of(subject, spec), test, negated, moment)
    if operator is None:
        return None
    rules = {"test": Rule(operator, list(test.values))}
    for slot, menu in QUALIFIER_MENUS.items():
        if (qualifier := getattr(query, slot, None)) and (operator := operator_for(menu, qualifier)):
            rules[slot] = Rule(operator, list(qualifier.values))
    return Leaf(subject, rules)
