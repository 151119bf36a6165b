"""Text to tree."""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, lru_cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import lark
from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from meeseeks_core import limits
from meeseeks_core.common.compiled import compiled
from meeseeks_core.errors import QueryError
from meeseeks_core.query import grammar
from meeseeks_core.query.checking import checked, enforce_clauses, enforce_depth, enforce_length
from meeseeks_core.query.derived import Computed, Formula, InRank, InSequence, Step, tested
from meeseeks_core.query.recorded import SENDS, InLog, Moved
from meeseeks_core.query.tree import (
    And,
    Condition,
    Everyone,
    InAudience,
    InList,
    InSplit,
    Not,
    Op,
    Or,
    Query,
    Test,
    Unit,
)

_SOURCE = Path(__file__)
LONGEST_REMEMBERED = 4_000
CLAUSE_STARTS = {
    "NAME",
    "_NOT",
    "_OPEN",
    "_EVERYONE",
    "_LIST",
    "_AUDIENCE",
    "_SPLIT",
    "_THEN",
    "MOVED",
    "_SENDS",
}
OPS: dict[str, Op] = {
    **{"<": "<", "<=": "<=", ">": ">", ">=": ">="},
    **{"BEFORE": "<", "UNTIL": "<=", "AFTER": ">", "SINCE": ">="},
    **{"LEAST": ">=", "MOST": "<=", "EXACTLY": "in"},
}
UNITS: dict[str, Unit] = {"d": "days", "h": "hours", "m": "minutes"}
# The first terminal here that the parser could have taken says what was expected.
EXPECTATIONS = {
    "_EVERYONE": "a condition, such as plan = gold",
    "NAME": "a field",
    "FUNCTION": "a computed value, such as total(orders within 365 days)",
    "VALUES": 'a value or ")"',
    "VALUE": "a value",
    "_IS": "a test, such as =, in, contains, between or is set",
    "_OR": '"and" or "or" (a value with spaces goes in double quotes)',
    "_OPEN_CHOICE": "values in brackets, such as (a, b)",
    "_OPEN": '"("',
    "_CLOSE": '")"',
    "_EQUALS": "a test, such as =, > or between",
    "$END": "the end of the query",
    "LENGTH": '"days", "hours", "minutes", "km" or "miles"',
    "UNIT": '"days", "hours" or "minutes"',
}
FORMULA_START = re.compile(r"\s*" + grammar.SIGNS["FUNCTION"], re.IGNORECASE)
A_VALUE = re.compile(grammar.VALUE)
NESTING = re.compile(rf'"[^"]*+"?|`[^`]*+`?|\(\s*+(?:{grammar.VALUES})?\s*+\)|([()])')
NOTS = re.compile(r'"[^"]*+"?|`[^`]*+`?|\b((?:not\s++)++)', re.IGNORECASE)


class QuerySyntaxError(QueryError):
    """Text that is not a query. `position` counts characters from 1."""

    def __init__(self, problem: str, position: int) -> None:
        super().__init__(problem, position)
        self.problem, self.position = problem, position

    def __str__(self) -> str:
        return f"Syntax error at position {self.position}: {self.problem}."


def parse(text: str) -> Query:
    if not isinstance(text, str):
        raise QueryError(f"Query text is a str, not {type(text).__name__}.")
    return _parse_remembering(text) if len(text) <= LONGEST_REMEMBERED else _parse(text)


def parse_formula(text: str) -> Formula:
    if not isinstance(text, str):
        raise QueryError(f"A formula's text is a str, not {type(text).__name__}.")
    return _formula_remembering(text) if len(text) <= LONGEST_REMEMBERED else _formula(text)


def _formula(text: str) -> Formula:
    formula: Formula = _read(text, "formula")
    checked(Computed(formula, Test("set")))
    return formula


def _parse(text: str) -> Query:
    return checked(_read(text, "start"))


def _read(text: str, start: str) -> Any:
    enforce_length(len(text))
    _refuse_deep_nesting(text)
    parser = _parser().parse_interactive(text, start)
    seen: Counter[str] = Counter()
    try:
        for token in parser.iter_parse():
            if token.type in CLAUSE_STARTS:
                seen[token.type] += 1
                enforce_clauses(seen[token.type])
        return parser.feed_eof()  # type: ignore[no-untyped-call]
    except UnexpectedToken as error:
        at_end = error.token.type == "$END"
        raise _syntax_error(text, len(text) if at_end else error.token.start_pos, error.expected) from None
    except UnexpectedCharacters as error:
        raise _syntax_error(text, error.pos_in_stream or 0, error.allowed) from None


_parse_remembering = lru_cache(maxsize=512)(_parse)
_formula_remembering = lru_cache(maxsize=512)(_formula)


@cache
def _parser() -> Lark:
    """Its tables take ten times as long to make as to read."""
    sources = sha256(repr([grammar.grammar(), _SOURCE.read_bytes(), lark.__version__, sys.version]).encode())
    return Lark.load(BytesIO(compiled(_SOURCE.parent, f"parser-{sources.hexdigest()[:24]}", _tables)))


def _tables() -> bytes:
    parser = Lark(grammar.grammar(), parser="lalr", start=["start", "formula"], transformer=_TreeBuilder())
    parser.save(saved := BytesIO())
    return saved.getvalue()


def _refuse_deep_nesting(text: str) -> None:
    if text.count("(") > limits.QUERY_DEPTH:
        depth = 0
        for match in NESTING.finditer(text):
            depth += {"(": 1, ")": -1, None: 0}[match[1]]
            enforce_depth(depth)
    if text.lower().count("not") > limits.QUERY_DEPTH:
        enforce_depth(max((len(run.split()) for run in NOTS.findall(text)), default=0))


def _syntax_error(text: str, index: int, terminals: Iterable[str]) -> QuerySyntaxError:
    rest = text[index:]
    if re.fullmatch(r'"(?:[^"]++|"")*+|`(?:[^`]++|``)*+', rest):
        return QuerySyntaxError(f"this {rest[0]} is never closed", index + 1)
    keywords = " or ".join(f'"{name.strip("_").lower()}"' for name in sorted(terminals))
    expected = next((words for name, words in EXPECTATIONS.items() if name in terminals), keywords)
    found = f"found {rest.split(maxsplit=1)[0][:40]!r}" if rest.strip() else "the query ends"
    return QuerySyntaxError(f"expected {expected}, but {found}", index + 1)


def _unquoted(text: str, quote: str) -> str:
    return text[1:-1].replace(quote * 2, quote) if text[0] == quote else str(text)


def _op(token: Token) -> Op:
    return OPS.get(token.type) or OPS[token.value]


def _unit(token: Token) -> Unit:
    return UNITS[token[0].lower()]


Texts = tuple[str, ...]
Subject = str | Formula
Qualifier = tuple[str, Test | Query]


def _only(qualifiers: tuple[Qualifier, ...], allowed: set[str], problem: str) -> dict[str, Any]:
    if len(given := dict(qualifiers)) < len(qualifiers) or not given.keys() <= allowed:
        raise QueryError(problem)
    return given


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Query]):
    """One method for each rule of the grammar."""

    def any_of(self, *clauses: Query) -> Query:
        return Or(clauses)

    def all_of(self, *clauses: Query) -> Query:
        return And(clauses)

    def negation(self, clause: Query) -> Query:
        return Not(clause)

    def everyone(self) -> Query:
        return Everyone()

    def in_list(self, name: Texts) -> Query:
        return InList(name[0])

    def in_audience(self, name: Texts) -> Query:
        return InAudience(*name)

    def in_split(self, seed: Token, start: Token, end: Token) -> Query:
        try:
            return InSplit(int(seed), float(start), float(end))
        except ValueError:
            problem = "expected numbers, as in split(1) between 0 and 0.5"
            raise QuerySyntaxError(problem, (seed.start_pos or 0) + 1) from None

    def condition(self, subject: Subject, test: Test, *qualifiers: Qualifier) -> Query:
        narrowed: dict[str, Any] = dict(qualifiers)
        if len(narrowed) < len(qualifiers):
            raise QueryError("A condition takes at most one window, number of times, total and where.")
        if isinstance(subject, str):
            return Condition(subject, test, **narrowed)
        if narrowed:
            about = f"{subject.function}(...) is one value: it takes no window, times or total after it."
            raise QueryError(f"{about} A window or a where goes inside its brackets.")
        return tested(subject, test)

    def any_event(self, subject: Subject, *qualifiers: Qualifier) -> Query:
        return self.condition(subject, Test("set"), *qualifiers)

    def negated_condition(self, subject: Subject, test: Test, *qualifiers: Qualifier) -> Query:
        return Not(self.condition(subject, test, *qualifiers))

    def subject(self, subject: Token | Formula) -> Subject:
        return subject if isinstance(subject, Formula) else _unquoted(subject, "`")

    def formula(self, opening: Token, events: Condition, name: Token | None = None) -> Formula:
        function: Any = opening[:-1].strip().lower()
        return Formula(function, events, name and _unquoted(name, "`"))

    def events(self, name: Token, *rest: Any) -> Query:
        has_test = rest and isinstance(rest[0], Test)
        return (self.condition if has_test else self.any_event)(_unquoted(name, "`"), *rest)

    def in_rank(self, opening: Token, by: Subject, among: Query | None = None) -> Query:
        end: Any
        end, size = opening.lower().removesuffix("%").split()
        return InRank(end, size, by, opening.endswith("%"), among)

    def in_sequence(self, first: Condition, *steps: Step) -> Query:
        return InSequence((Step(first), *steps))

    def moved(self, word: Token, name: Texts, *qualifiers: Qualifier) -> Query:
        direction: Any = word.strip().lower()
        only = _only(qualifiers, {"window"}, f'"{direction}" takes one window, and nothing else.')
        return Moved(direction, InAudience(*name), **only)

    def sends(self, *qualifiers: Qualifier) -> Query:
        problem = "sends() takes one window and one number of times, and nothing else."
        return InLog(SENDS, **_only(qualifiers, {"window", "times"}, problem))

    def step(self, *parts: Any) -> Step:
        negated = isinstance(parts[0], Token)
        events, *ties = parts[negated:]
        if len(dict(ties)) < len(ties):
            raise QueryError('A step takes at most one "in" and one "with same".')
        return Step(events, negated=negated, **dict(ties))

    def gap(self, number: Texts, unit: Token) -> Qualifier:
        return "gap", self.within(number, unit)

    def same(self, name: Token) -> tuple[str, str]:
        return "same", _unquoted(name, "`")

    def anniversary(self, test: Test) -> Test:
        if test.op not in ("within", "next") or test.unit != "days":
            raise QueryError('An anniversary is "within N days" or "in the next N days".')
        return replace(test, op="anniversary_next" if test.op == "next" else "anniversary_within")

    def place(self, distance: Texts, length: Token, point: Texts) -> Test:
        if len(point) != 2:
            raise QueryError("A place is a latitude and a longitude, such as (52.52, 13.405).")
        return Test("near", (*distance, "km" if length.lower() == "km" else "miles", *point))

    def is_in(self, values: Texts) -> Test:
        return Test("in", values)

    def has_all(self, values: Texts) -> Test:
        return Test("all", values)

    def contains(self, values: Texts) -> Test:
        return Test("contains", values)

    def starts(self, values: Texts) -> Test:
        return Test("starts", values)

    def is_set(self) -> Test:
        return Test("set")

    def is_valid(self) -> Test:
        return Test("valid")

    def comparison(self, sign: Token, value: Texts) -> Test:
        return Test(_op(sign), value)

    def between(self, low: Texts, high: Texts) -> Test:
        return Test("between", low + high)

    def within(self, number: Texts, unit: Token) -> Test:
        return Test("within", number, _unit(unit))

    def upcoming(self, number: Texts, unit: Token) -> Test:
        return Test("next", number, _unit(unit))

    def ago(self, number: Texts, unit: Token) -> Test:
        return Test("ago", number, _unit(unit))

    def where(self, clause: Query) -> Qualifier:
        return "where", clause

    def qualifier(self, qualifier: Qualifier) -> Qualifier:
        return qualifier

    def window(self, test: Test) -> Qualifier:
        return "window", test

    def times(self, bound: Token, number: Texts) -> Qualifier:
        return "times", Test(_op(bound), number)

    def total(self, test: Test) -> Qualifier:
        return "total", test

    def choice(self, values: str = "") -> Texts:
        # One token holds them all: the parser would take seconds over 100,000 tokens.
        return tuple(_unquoted(value, '"') for value in A_VALUE.findall(values))

    def value(self, token: Token) -> Texts:
        return (_unquoted(token, '"'),)
