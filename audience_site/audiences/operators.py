"""The menus of the builder's rows, and their words."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

import meeseeks_core as mc

Shape = Literal["", "many", "number", "day", "days", "rank", "place"]
TIME_UNITS = ("days", "hours", "minutes")


@dataclass(frozen=True)
class Operator:
    """An entry of a menu. Its `op` is a test's, another choice's name, or "" for no restriction."""

    op: str
    shape: Shape  # what the user fills in
    label: str
    after: str = ""  # the words that follow what is filled in
    units: tuple[str, ...] = ()
    negated: bool = False

    @cached_property
    def key(self) -> str:
        return " ".join(filter(None, ["not" if self.negated else "", self.op, self.shape]))

    @property
    def boxes(self) -> int:
        return 0 if self.shape in ("", "many") else {"between": 2, "near": 3}.get(self.op, 1)


Menu = tuple[Operator, ...]


def named(op: str, label: str) -> Operator:
    return Operator(op, "", label)


def _both(op: str, shape: Shape, label: str, opposite: str, units: tuple[str, ...] = ()) -> Menu:
    return Operator(op, shape, label, units=units), Operator(op, shape, opposite, units=units, negated=True)


def _reworded(menu: Menu, prefix: str) -> Menu:
    """For a date or an amount that narrows an event: "is before" becomes "before"."""
    tests = (each for each in menu if each.shape and not each.negated)
    return tuple(
        replace(each, label=f"{prefix} {each.label.removeprefix('is').strip()}".strip()) for each in tests
    )


def _ends(top: str, bottom: str) -> Menu:
    ends = {"top": top, "bottom": bottom}
    return tuple(Operator(end, "rank", label, units=("%", "people")) for end, label in ends.items())


SET = _both("set", "", "is set", "is not set")
WORDS = (
    *_both("contains", "many", "contains", "does not contain"),
    *_both("starts", "many", "starts with", "does not start with"),
)
CATEGORY = (*_both("in", "many", "is", "is not"), *WORDS, *SET)
VALUE = (*CATEGORY[:-2], *_both("valid", "", "is valid", "is not valid"), *SET)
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
PERIODS = (
    *_both("within", "days", "is in the last", "is not in the last", TIME_UNITS),
    Operator("ago", "days", "is more than", "ago", TIME_UNITS),
    Operator("next", "days", "is in the next", units=TIME_UNITS),
    Operator("<", "day", "is before"),
    Operator(">", "day", "is after"),
    Operator("<=", "day", "is on or before"),
    Operator(">=", "day", "is on or after"),
    Operator("between", "day", "is between"),
    *_both("in", "day", "is on", "is not on"),
    Operator("in", "many", "is on any of"),
)
DATE = (
    *PERIODS,
    Operator("anniversary_next", "days", "has an anniversary in the next", "days"),
    Operator("anniversary_within", "days", "had an anniversary in the last", "days"),
    *SET,
)
PLACE = _both("near", "place", "is within", "is not within", ("km", "miles"))
BY_VALUE = {"text": VALUE, "number": NUMBER, "date": DATE}
BY_KEY = {each.key: each for each in (*SEVERAL, *VALUE, *NUMBER, *DATE, *PLACE)}

RANKS = {
    "number": _ends("is in the top", "is in the bottom"),
    "date": _ends("is among the latest", "is among the earliest"),
}
AMONG = (
    named("", "among everyone"),
    named("above", "among those left above"),
    named("these", "among only some…"),
)

HAS = _both("has", "", "Has", "Has no")
FORMULAS = (
    named("count", "Number of"),
    named("total", "Total of"),
    named("average", "Average of"),
    named("largest", "Largest of"),
    named("first", "First of"),
    named("last", "Last of"),
    named("distinct", "Number of different"),
    named("commonest", "Commonest"),
)
EVENT_VALUES = (
    named("set", "of any kind"),
    Operator("in", "many", "of"),
    Operator("contains", "many", "containing"),
    Operator("starts", "many", "starting with"),
    Operator("all", "many", "of each of"),
)
WINDOW = (named("", "at any time"), *_reworded(PERIODS, ""))
TIMES = (
    named("", "any number of times"),
    Operator(">=", "number", "at least", "times"),
    Operator("<=", "number", "at most", "times"),
    Operator("in", "number", "exactly", "times"),
)
TOTAL = (named("", "any total"), *_reworded(NUMBER, "totalling"))

MOVES = (*_both("entered", "", "Entered", "Did not enter"), *_both("left", "", "Left", "Did not leave"))
THEN = _both("then", "", "then", "then no")
GAP = (named("", "any time later"), Operator("within", "days", "within", units=TIME_UNITS))


@cache
def menu_for(kind: mc.Kind) -> Menu:
    """Each test that the kind takes, in the first words that suit what it holds."""
    menu: Menu = ()
    closest = SEVERAL if kind.several else PLACE
    for words in (closest, BY_VALUE[kind.holds], *BY_VALUE.values(), SEVERAL, PLACE):
        lacking = kind.ops - {each.op for each in menu}
        menu += tuple(each for each in words if each.op in lacking)
    return menu


def find(menu: Iterable[Operator], key: str | None) -> Operator | None:
    return next((each for each in menu if each.key == key), None)


def operator_for(menu: Menu, test: mc.Test, negated: bool = False) -> Operator | None:
    """A test that is not on the menu still gets an operator, so that it can be shown with its error."""
    for each in menu if negated else (*menu, *BY_KEY.values()):
        fits = each.shape in ("many", "place") or each.boxes == len(test.values)
        if fits and (each.op, each.negated) == (test.op, negated):
            return each
    return None
