"""Tree to text."""

import re

from meeseeks_core.query import grammar
from meeseeks_core.query.checking import checked
from meeseeks_core.query.derived import Computed, Formula, InRank, InSequence, Step
from meeseeks_core.query.recorded import SENDS, InLog, Moved
from meeseeks_core.query.tree import (
    And,
    Condition,
    Group,
    InAudience,
    InList,
    InSplit,
    Not,
    Or,
    Query,
    SharesAddress,
    Test,
)

BARE_VALUE = re.compile(grammar.WORD)
BARE_NAME = re.compile(rf"(?!(?:{grammar.RESERVED})\Z){grammar.WORD}", re.IGNORECASE)

# {0} and {1} are values, {choice} is all of them in brackets, {some} leaves a lone value bare.
TESTS = {
    "=": "= {0}",
    "in": "in {choice}",
    "all": "has all {choice}",
    "contains": "contains {some}",
    "starts": "starts with {some}",
    "set": "is set",
    "valid": "is valid",
    **{sign: sign + " {0}" for sign in ("<", "<=", ">", ">=")},
    "between": "between {0} and {1}",
    "within": "within {0} {unit}",
    "ago": "more than {0} {unit} ago",
    "next": "in the next {0} {unit}",
    "anniversary_within": "anniversary within {0} days",
    "anniversary_next": "anniversary in the next {0} days",
    "near": "within {0} {1} of ({2}, {3})",
}
NEGATED = {
    "=": "!= {0}",
    "in": "not in {choice}",
    "contains": "does not contain {some}",
    "starts": "does not start with {some}",
    "set": "is not set",
    "valid": "is not valid",
}
WINDOWS = TESTS | {
    "=": "on {0}",
    "in": "on {choice}",
    "<": "before {0}",
    "<=": "until {0}",
    ">": "after {0}",
    ">=": "since {0}",
}
TIMES = {"=": "exactly {0} times", ">=": "at least {0} times", "<=": "at most {0} times"}
TOTALS = {op: f"total {wording}" for op, wording in TESTS.items()}


def to_text(query: Query) -> str:
    """Text that parses to the same tree, less switched-off clauses and groups of one."""
    active = checked(query).active()
    return "everyone" if active is None else _clause(active)


def formula_text(formula: Formula) -> str:
    return to_text(Computed(formula, Test("set"))).removesuffix(" is set")


def _clause(query: Query, bracketed: type[Group] | tuple[()] = ()) -> str:
    match query:
        case Group(clauses=(only,)):
            return _clause(only, bracketed)
        case Group() if isinstance(query, bracketed):
            return f"({_clause(query)})"
        case And(clauses=clauses):
            return " and ".join([_clause(each, Group) for each in clauses])
        case Or(clauses=clauses):
            return " or ".join([_clause(each, Group) for each in clauses])
        case Not(clause=Condition(is_qualified=False) as inner) if inner.test.op in NEGATED:
            return _condition(inner, NEGATED)
        case Not(clause=Computed(formula, test)) if test.op in NEGATED:
            return f"{_formula(formula)} {_test(test, NEGATED)}"
        case Not(clause=inner):
            return f"not {_clause(inner, Group)}"
        case Condition():
            return _condition(query, TESTS)
        case Computed(formula, test):
            return f"{_formula(formula)} {_test(test, TESTS)}"
        case InRank(end, size, by, percent, among):
            rank = f"{end} {size}{'%' * percent} by {_name(by) if isinstance(by, str) else _formula(by)}"
            return rank if among is None else f"{rank} among ({_clause(among)})"
        case InSequence(steps):
            return "sequence " + " then ".join(map(_step, steps))
        case Moved(direction, audience, window=window):
            return _qualified([direction, _quoted(audience.name, '"')], (window, WINDOWS))
        case InLog(log, times, window=window):  # only that of sends parses
            return _qualified(["sends()" if log == SENDS else f"<{log}>"], (window, WINDOWS), (times, TIMES))
        case SharesAddress(inner, format):  # this and the next are for people to read, and do not parse
            return f"<sharing a {format} address with {_clause(inner, Group)}>"
        case InList(name, anywhere=True):
            return f"<anywhere on {_clause(InList(name))}>"
        case InList(name):
            return "list " + _quoted(name, '"')
        case InAudience(name):
            return "audience " + _quoted(name, '"')
        case InSplit(seed, start, end):
            return f"split({seed}) between {_share(start)} and {_share(end)}"
    return "everyone"


def _formula(formula: Formula) -> str:
    events = _condition(formula.events, TESTS, is_set_implied=True)
    return f"{formula.function}({events}{'' if formula.property is None else ', ' + _name(formula.property)})"


def _step(step: Step) -> str:
    gap = "" if step.gap is None else _test(step.gap, {"within": " in {0} {unit}"})
    same = "" if step.same is None else f" with same {_name(step.same)}"
    return f"{'not ' * step.negated}({_condition(step.events, TESTS)}){gap}{same}"


def _name(name: str) -> str:
    return name if BARE_NAME.fullmatch(name) else _quoted(name, "`")


def _condition(condition: Condition, wordings: dict[str, str], is_set_implied: bool = False) -> str:
    name = _name(condition.field)
    subject = f"{condition.moment}({name})" if condition.moment else name
    where = [] if condition.where is None else [f"where ({_clause(condition.where)})"]
    test = (
        [] if (where or is_set_implied) and condition.test.op == "set" else [_test(condition.test, wordings)]
    )
    qualifiers = (condition.window, WINDOWS), (condition.times, TIMES), (condition.total, TOTALS)
    return _qualified([subject, *test, *where], *qualifiers)


def _qualified(start: list[str], *qualifiers: tuple[Test | None, dict[str, str]]) -> str:
    return " ".join([*start, *(_test(each, words) for each, words in qualifiers if each)])


def _test(test: Test, wordings: dict[str, str]) -> str:
    values = [value if BARE_VALUE.fullmatch(value) else _quoted(value, '"') for value in test.values]
    choice, lone = f"({', '.join(values)})", len(values) == 1
    wording = wordings["=" if lone and test.op == "in" else test.op]
    return wording.format(*values[:4], choice=choice, some=values[0] if lone else choice, unit=test.unit)


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote


def _share(number: float) -> str:
    return str(number).removesuffix(".0")
