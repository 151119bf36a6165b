"""The tests that the builder offers, and their words."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

import meeseeks_core as mc

Shape = Literal["", "many", "number", "day", "days"]


@dataclass(frozen=True)
class Operator:
    op: mc.Op
    shape: Shape  # what the user fills in
    label: str
    unit: str = ""
    negated: bool = False
    moment: Literal["first", "last"] | None = None

    @cached_property
    def key(self) -> str:
        return " ".join(filter(None, [self.moment, "not" if self.negated else "", self.op, self.shape]))

    @property
    def boxes(self) -> int:
        return 0 if self.shape in ("", "many") else 2 if self.op == "between" else 1

    def test(self, values: Iterable[str]) -> mc.Test:
        return mc.Test(self.op, tuple(values))


Menu = tuple[Operator, ...]


def _both(op: mc.Op, shape: Shape, label: str, opposite: str) -> Menu:
    return Operator(op, shape, label), Operator(op, shape, opposite, negated=True)


def _reworded(menu: Menu, prefix: str) -> Menu:
    """For a date or an amount that narrows an event: "is before" becomes "before"."""
    tests = (each for each in menu if each.shape and not each.negated)
    return tuple(
        replace(each, label=f"{prefix} {each.label.removeprefix('is').strip()}".strip()) for each in tests
    )


SET = _both("set", "", "is set", "is not set")
WORDS = (
    *_both("contains", "many", "contains", "does not contain"),
    *_both("starts", "many", "starts with", "does not start with"),
)
VALUE = (*_both("in", "many", "is", "is not"), *WORDS, *_both("valid", "", "is valid", "is not valid"), *SET)
SEVERAL = (
    *_both("in", "many", "has any of", "has none of"),
    *_both("all", "many", "has all of", "does not have all of"),
    *WORDS,
)
NUMBER = (
    Operator(">=", "number", "is at least"),
    Operator(">", "number", "is more than"),
    Operator("<=", "number", "is at most"),
    Operator("<", "number", "is less than"),
    Operator("between", "number", "is between"),
    *_both("in", "number", "is exactly", "is not"),
    *_both("in", "many", "is any of", "is none of"),
    *SET,
)
DATE = (
    *(replace(each, unit="days") for each in _both("within", "days", "is in the last", "is not in the last")),
    Operator("ago", "days", "is more than", "days ago"),
    Operator("next", "days", "is in the next", "days"),
    Operator("<", "day", "is before"),
    Operator(">", "day", "is after"),
    Operator("<=", "day", "is on or before"),
    Operator(">=", "day", "is on or after"),
    Operator("between", "day", "is between"),
    *_both("in", "day", "is on", "is not on"),
    Operator("in", "many", "is on any of"),
    *SET,
)
EVENTS = (
    *_both("set", "", "has any", "has none"),
    *SEVERAL,
    *(replace(each, moment="last", label=f"last time {each.label}") for each in DATE),
    *(replace(each, moment="first", label=f"first time {each.label}") for each in DATE),
)
BY_VALUE = {"text": VALUE, "number": NUMBER, "date": DATE}
OTHER_SUBJECTS = {
    "list": _both("set", "", "On the list", "Not on the list"),
    "audience": _both("set", "", "In the audience", "Not in the audience"),
    "everyone": SET[:1],
    "split": SET[:1],
}
QUALIFIER_MENUS = {
    "window": _reworded(DATE, ""),
    "times": (
        Operator(">=", "number", "at least", "times"),
        Operator("<=", "number", "at most", "times"),
        Operator("in", "number", "exactly", "times"),
    ),
    "total": _reworded(NUMBER, "totalling"),
}
QUALIFIERS = {"window": "at any time", "times": "any number of times", "total": "any total"}
BY_KEY = {each.key: each for each in (*EVENTS, *VALUE, *NUMBER, *DATE)}


@cache
def menu_for(kind: mc.Kind) -> Menu:
    """Each test that the kind takes, in the first words that suit what it holds."""
    closest = EVENTS if kind.timed else SEVERAL if kind.several else ()
    menu: Menu = ()
    for words in (closest, BY_VALUE[kind.holds], *BY_VALUE.values(), SEVERAL):
        lacking = kind.ops - {each.op for each in menu if not each.moment}
        menu += tuple(each for each in words if each.moment or each.op in lacking)
    return menu


def operator_for(
    menu: Menu, test: mc.Test, negated: bool = False, moment: str | None = None
) -> Operator | None:
    """A test that is not on the menu still gets an operator, so that it can be shown with its error."""
    for each in menu if negated else (*menu, *BY_KEY.values()):
        fits = each.shape == "many" or each.boxes == len(test.values)
        if fits and (each.op, each.negated, each.moment) == (test.op, negated, moment):
            return each
    return None
