"""What a draft is made of. Unlike a query's clauses, these can be unfinished."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import meeseeks_core as mc
from audience_site.audiences.operators import BY_KEY, TIME_UNITS, Menu, Operator, operator_for

GROUPED_NUMBER = re.compile(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")

Menus = Iterator[tuple[str, Menu]]


@dataclass
class Rule:
    """A menu's choice, as far as it has been filled in."""

    operator: Operator
    boxes: list[str] = field(default_factory=list)
    chosen: list[str] | None = None  # kept while the operator takes none, in case the next one does
    unit: str = ""

    def __post_init__(self) -> None:
        if self.unit not in self.operator.units:
            self.unit = next(iter(self.operator.units), "")

    @staticmethod
    def of(menu: Menu, test: mc.Test | None, negated: bool = False) -> Rule | None:
        if test is None:
            return Rule(menu[0])
        if (operator := operator_for(menu, test, negated)) is None:
            return None
        values = list(test.values)
        if operator.shape == "many":
            return Rule(operator, chosen=values)
        unit = values.pop(1) if operator.shape == "place" else test.unit
        return Rule(operator, values, unit=unit)

    @property
    def op(self) -> Any:
        return self.operator.op

    @property
    def typed(self) -> list[str]:
        return [*self.boxes, "", "", ""][: self.operator.boxes]

    @property
    def is_finished(self) -> bool:
        return self.chosen is not None if self.operator.shape == "many" else all(self.values)

    @property
    def values(self) -> list[str]:
        if self.operator.shape == "many":
            return self.chosen or []
        return [_ungrouped(value.strip()) for value in self.typed]

    def test(self) -> mc.Test:
        values, unit = self.values, self.unit
        if self.operator.shape == "place":
            values.insert(1, unit)
        of_time: Any = unit if unit in TIME_UNITS else "days"
        return mc.Test(self.op, tuple(values), of_time)


def _ungrouped(typed: str) -> str:
    """The pages write 11,540, so people type it that way too."""
    return typed.replace(",", "") if GROUPED_NUMBER.fullmatch(typed) else typed


@dataclass(eq=False, kw_only=True)
class Clause:
    key: str = ""
    off: bool = False

    @property
    def inside(self) -> list[Clause]:
        raise NotImplementedError

    def walk(self, skipping_off: bool = False) -> Iterator[Clause]:
        waiting = [self]
        while waiting:
            clause = waiting.pop()
            if not (skipping_off and clause.off):
                yield clause
                waiting += reversed(clause.inside)

    def tidy(self) -> None:
        """Brings what is inside it in line with its own choices, after an edit."""

    def built(self) -> mc.Query | None:
        """None if it is unfinished, or holds only unfinished clauses."""
        raise NotImplementedError

    @property
    def flaw(self) -> str:
        """Why no query can say what has been filled in."""
        return ""

    def query(self) -> mc.Query | None:
        return None if self.flaw else self.built()

    def kept(self) -> mc.Query | None:
        query = self.query()
        return mc.Off(query) if self.off and query is not None else query

    @property
    def unfinished(self) -> bool:
        raise NotImplementedError


def flaw_in(query: mc.Query | None) -> str:
    try:
        mc.as_query(query)
    except mc.QueryError as error:
        return str(error)
    return ""


@dataclass(eq=False)
class Group(Clause):
    MODES: ClassVar[dict[str, str]] = {
        "all": "ALL of (intersect)",
        "any": "ANY of (union)",
        "none": "NONE of (exclude)",
    }

    mode: str
    clauses: list[Clause] = field(default_factory=list)

    @property
    def inside(self) -> list[Clause]:
        return self.clauses

    def parts(self) -> tuple[mc.Query, ...]:
        return tuple([query for clause in self.clauses if (query := clause.kept()) is not None])

    def built(self) -> mc.Query | None:
        return self.join(parts) if (parts := self.parts()) else None

    def join(self, parts: tuple[mc.Query, ...]) -> mc.Query:
        if self.mode != "none":
            return mc.And(parts) if self.mode == "all" else mc.Or(parts)
        # The negation of a lone condition would open again as "is not", and no longer as this group.
        return ~(parts[0] if len(parts) == 1 and isinstance(parts[0], mc.Not | mc.And) else mc.Or(parts))

    def content(self) -> mc.Query | None:
        """For a group that goes without saying, as the one after "where" does."""
        match self.built():
            case mc.And(clauses=(only,)) if not isinstance(only, mc.Group):
                return only
            case query:
                return query

    @property
    def unfinished(self) -> bool:
        return not self.clauses


@dataclass(eq=False)
class Leaf(Clause):
    """A row about one thing. Each sort of row is a subclass in `leaves.py`."""

    sort: ClassVar[str]
    leading: ClassVar[tuple[str, ...]] = ()  # the slots whose menus come before its name

    name: str  # of what it is about: a permanent ID, for most
    rules: dict[str, Rule] = field(default_factory=dict)  # by slot
    groups: dict[str, Group] = field(default_factory=dict)  # its "where" and its "among"

    @property
    def subject(self) -> str:
        return f"{self.sort}:{self.name}"

    @property
    def field_id(self) -> str | None:
        """The field that it reads."""
        return None

    @property
    def second_line(self) -> str:
        """The slot that starts it."""
        return ""

    @property
    def inside(self) -> list[Clause]:
        return list(self.groups.values())

    def menus(self, spec: mc.Spec) -> Menus:
        """Each slot and its menu, in order. A later one may depend on the rule of an earlier one."""
        raise NotImplementedError

    def stray(self, slot: str, key: str) -> Operator | None:
        """A choice that is not on its menu, as when a field's kind has changed. It stays, with its error."""
        return BY_KEY.get(key)

    def fill(self, spec: mc.Spec, choose: Callable[[str, Menu], Rule | None]) -> bool:
        """Whether every slot got a rule."""
        for slot, menu in self.menus(spec):
            if (rule := choose(slot, menu)) is None:
                return False
            self.rules[slot] = rule
        return True

    def choice(self, slot: str) -> Any:
        return self.rules[slot].op if slot in self.rules else ""

    def test(self, slot: str) -> mc.Test | None:
        return self.rules[slot].test() if self.choice(slot) else None

    def content(self, role: str) -> mc.Query | None:
        return self.groups[role].content() if role in self.groups else None

    def affirmed(self) -> mc.Query:
        """Its query, but for any "not"."""
        raise NotImplementedError

    @property
    def is_filled(self) -> bool:
        return all(rule.is_finished for rule in self.rules.values())

    @property
    def negated(self) -> bool:
        return any(rule.operator.negated for rule in self.rules.values())

    def built(self) -> mc.Query | None:
        if not self.is_filled:
            return None
        return ~self.affirmed() if self.negated else self.affirmed()

    @property
    def unfinished(self) -> bool:
        return not self.is_filled or bool(self.flaw)
