"""The sorts of row. To add one: a class in `SORTS`, a case in `reader.py`, and its words in `sentence.py`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, ClassVar

import meeseeks_core as mc
from audience_site.audiences import operators
from audience_site.audiences.clauses import Clause, Group, Leaf, Menus, flaw_in
from audience_site.audiences.operators import Menu, Operator, named

ANYTHING = mc.Test("set")
LINE_PARTS = {"value": "category", "amount": "number"}  # what "where" can test beside the properties
OF_A_PROPERTY = ("distinct", "commonest")


class Garbled(mc.QueryError):
    def __init__(self) -> None:
        super().__init__("The builder's form could not be read. Reload the page.")


def properties_of(field: mc.Field | None) -> dict[str, str]:
    """The kind of each thing that a line of these events has, by its name."""
    return {each.name: each.kind for each in (field.properties if field else ())} | LINE_PARTS


def _property_menu(kind: str | None) -> Menu:
    return operators.menu_for(mc.KINDS[kind]) if kind else operators.CATEGORY


@dataclass(eq=False)
class Rankable(Leaf):
    """A value that can be tested, or else ranked."""

    above: mc.Query | None = None  # the people left by the clauses above it

    @property
    def is_rank(self) -> bool:
        return self.choice("test") in ("top", "bottom")

    def tests(self, menu: Menu, holds: str) -> Menus:
        yield "test", (*menu, *operators.RANKS.get(holds, ()))
        if self.is_rank:
            yield "among", operators.AMONG

    def tidy(self) -> None:
        if self.choice("among") == "these":
            self.groups.setdefault("among", Group("all"))
        else:
            self.groups.pop("among", None)

    def rank(self, by: str | mc.Formula) -> mc.InRank:
        rule = self.rules["test"]
        return mc.InRank(rule.op, rule.values[0].removesuffix("%").strip(), by, rule.unit == "%")

    def among(self, rank: mc.InRank) -> mc.InRank:
        return replace(rank, among=self.above if self.choice("among") == "above" else self.content("among"))


class OnField(Rankable):
    sort = "field"

    @property
    def field_id(self) -> str:
        return self.name

    def menus(self, spec: mc.Spec) -> Menus:
        kind = mc.kind_of(field) if (field := spec.find(self.name)) else None
        return self.tests(operators.menu_for(kind), kind.holds) if kind else self.tests(operators.VALUE, "")

    def stray(self, slot: str, key: str) -> Operator | None:
        return super().stray(slot, key) or operators.find(operators.RANKS["number"], key)

    @property
    def flaw(self) -> str:
        return flaw_in(self.rank(self.name)) if self.is_rank and self.is_filled else ""

    def affirmed(self) -> mc.Query:
        if self.is_rank:
            return self.among(self.rank(self.name))
        return mc.Condition(self.name, self.rules["test"].test())


class OnLines(Leaf):
    """Picks some of a field's events, by their values, their window and a "where"."""

    @property
    def field_id(self) -> str:
        return self.name

    def stray(self, slot: str, key: str) -> Operator | None:
        if slot in ("property", "same"):
            return named(key, key)
        return operators.find(operators.EVENT_VALUES, key) or super().stray(slot, key)

    def tidy(self) -> None:
        super().tidy()
        if "where" in self.groups and not self.groups["where"].clauses:
            del self.groups["where"]

    def windows(self, spec: mc.Spec) -> Menu:
        days = field.retention_days if (field := spec.find(self.name)) else None
        always = f"in the {days:,} day{'s' * (days > 1)} kept" if days else "on any date"
        return named("", always), *operators.WINDOW[1:]

    def events(self) -> mc.Condition:
        window, times, total = map(self.test, ("window", "times", "total"))
        values = self.rules["values"].test()
        return mc.Condition(self.name, values, None, window, times, total, self.content("where"))


class OnEvents(OnLines, Rankable):
    """Whether a person has such events, or a value computed from them."""

    sort = "events"
    leading = ("measure", "property")

    @property
    def is_computed(self) -> bool:
        return self.rules["measure"].operator not in operators.HAS

    @property
    def second_line(self) -> str:
        return "among" if self.is_rank else "values" if self.is_computed else "window"

    def menus(self, spec: mc.Spec) -> Menus:
        yield "measure", (*operators.HAS, *operators.FORMULAS)
        if self.is_computed:
            yield from self._formula_menus(properties_of(spec.find(self.name)))
        yield "values", operators.EVENT_VALUES[: -1 if self.is_computed else None]
        yield "window", self.windows(spec)
        if not self.is_computed:
            yield from {"times": operators.TIMES, "total": operators.TOTAL}.items()

    def _formula_menus(self, properties: dict[str, str]) -> Menus:
        function = self.choice("measure")
        if function in OF_A_PROPERTY:
            yield "property", tuple(named(name, f"{name} in") for name in properties if name != "amount")
        if function == "commonest":
            kind = properties.get(self.choice("property"))
            yield from self.tests(_property_menu(kind), mc.KINDS[kind].holds if kind else "")
        else:
            holds = "date" if function in ("first", "last") else "number"
            yield from self.tests(operators.BY_VALUE[holds], holds)

    def stray(self, slot: str, key: str) -> Operator | None:
        """A test that suited the measure before gives way to one that suits this."""
        return None if slot == "test" else super().stray(slot, key)

    def formula(self) -> mc.Formula:
        return mc.Formula(self.choice("measure"), self.events(), self.choice("property") or None)

    @property
    def flaw(self) -> str:
        if not (self.is_computed and self.is_filled):
            return ""
        return flaw_in(self.rank(self.formula()) if self.is_rank else self.affirmed())

    def affirmed(self) -> mc.Query:
        if not self.is_computed:
            return self.events()
        formula = self.formula()
        if self.is_rank:
            return self.among(self.rank(formula))
        moment: Any = formula.function
        if moment in ("first", "last") and formula.events == mc.Condition(self.name, ANYTHING):
            return mc.Condition(self.name, self.rules["test"].test(), moment)
        return mc.Computed(formula, self.rules["test"].test())


class OnProperty(Leaf):
    """A row of a "where". Its name is the field's ID, a colon and the property's name."""

    sort = "property"

    @property
    def field_id(self) -> str:
        return self.name.partition(":")[0]

    @property
    def property_name(self) -> str:
        return self.name.partition(":")[2]

    def menus(self, spec: mc.Spec) -> Menus:
        yield "test", _property_menu(properties_of(spec.find(self.field_id)).get(self.property_name))

    def affirmed(self) -> mc.Query:
        return mc.Condition(self.property_name, self.rules["test"].test())


@dataclass(eq=False)
class Step(OnLines):
    sort = "step"
    leading = ("then",)
    TIES: ClassVar[tuple[str, ...]] = ("then", "gap", "same")

    is_first: bool = False  # then it has no step before it to be tied to

    @property
    def second_line(self) -> str:
        return "window" if self.is_first else "gap"

    def menus(self, spec: mc.Spec) -> Menus:
        shared = (name for name in properties_of(spec.find(self.name)) if name != "amount")
        menus = {
            "then": operators.THEN,
            "values": operators.EVENT_VALUES[:-1],
            "gap": operators.GAP,
            "same": (named("", "alike or not"), *(named(name, f"with the same {name}") for name in shared)),
            "window": self.windows(spec),
        }
        return ((slot, menu) for slot, menu in menus.items() if not (self.is_first and slot in self.TIES))

    def tidy(self) -> None:
        super().tidy()
        if self.is_first:
            self.rules = {slot: rule for slot, rule in self.rules.items() if slot not in self.TIES}

    def affirmed(self) -> mc.Query:
        return self.events()

    def step(self) -> mc.Step:
        return mc.Step(self.events(), self.test("gap"), self.choice("same") or None, self.negated)


class Sequence(Group):
    MODES: ClassVar[dict[str, str]] = {
        "sequence": "Did these in order",
        "no sequence": "Did not do these in order",
    }

    @property
    def steps(self) -> list[Step]:
        return [each for each in self.clauses if isinstance(each, Step)]

    def tidy(self) -> None:
        for number, step in enumerate(self.steps):
            step.is_first = number == 0 and not step.negated  # or it would lose its "no" unasked
            step.tidy()

    def stages(self) -> dict[Clause, mc.InSequence]:
        """Those who reach each step, as far as the first that is unfinished."""
        finished = list(takewhile(lambda step: step.is_filled, self.steps))
        whole = mc.InSequence(tuple([step.step() for step in finished]))
        return dict(zip(finished, whole.stages(), strict=True))

    def built(self) -> mc.Query | None:
        if not (stages := list(self.stages().values())):
            return None
        return stages[-1] if self.mode == "sequence" else ~stages[-1]

    @property
    def flaw(self) -> str:
        return flaw_in(self.built())

    @property
    def unfinished(self) -> bool:
        return not self.clauses or bool(self.flaw)


class Membership(Leaf):
    leading = ("test",)
    labels: ClassVar[tuple[str, ...]] = ("is set",)  # for being in it, and for not being in it

    def menus(self, spec: mc.Spec) -> Menus:
        pairs = zip(operators.SET, self.labels, strict=False)
        yield "test", tuple(replace(each, label=label) for each, label in pairs)

    def stray(self, slot: str, key: str) -> None:
        return None


class OnList(Membership):
    sort, labels = "list", ("On the list", "Not on the list")

    def affirmed(self) -> mc.Query:
        return mc.InList(self.name)


class InAudience(Membership):
    sort, labels = "audience", ("In the audience", "Not in the audience")

    def affirmed(self) -> mc.Query:
        return mc.InAudience(self.name)


class InSplit(Membership):
    sort = "split"

    def affirmed(self) -> mc.InSplit:
        if not isinstance(split := mc.Query.parse(self.name), mc.InSplit):
            raise Garbled
        return split


class Everyone(Membership):
    sort = "everyone"

    def affirmed(self) -> mc.Query:
        return mc.Everyone()


class Moved(Leaf):
    sort = "move"
    leading = ("direction",)

    def menus(self, spec: mc.Spec) -> Menus:
        yield from {"direction": operators.MOVES, "window": operators.WINDOW}.items()

    def affirmed(self) -> mc.Query:
        return mc.Moved(self.choice("direction"), mc.InAudience(self.name), window=self.test("window"))


class InLog(Leaf):
    sort = "log"
    leading = ("measure",)

    def menus(self, spec: mc.Spec) -> Menus:
        yield from {"measure": operators.HAS, "window": operators.WINDOW, "times": operators.TIMES}.items()

    def affirmed(self) -> mc.Query:
        return mc.InLog(self.name, self.test("times"), window=self.test("window"))


SORTS: dict[str, type[Leaf]] = {
    each.sort: each
    for each in (OnField, OnEvents, OnProperty, Step, OnList, InAudience, InSplit, Everyone, Moved, InLog)
}


def leaf_about(subject: str) -> Leaf:
    """With no rules yet."""
    sort, _, name = subject.partition(":")
    if sort not in SORTS:
        raise Garbled
    return SORTS[sort](name)
