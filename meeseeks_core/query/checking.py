"""What every query must satisfy, whatever its form and whichever dataset it is for."""

from collections.abc import Collection
from numbers import Real
from typing import get_args

from meeseeks_core import limits
from meeseeks_core.common.scalars import as_seed
from meeseeks_core.errors import LimitExceeded, QueryError
from meeseeks_core.query.tree import (
    Condition,
    Everyone,
    Group,
    InAudience,
    InList,
    InSplit,
    Not,
    Off,
    Op,
    Query,
    Test,
    Unit,
    Wrapper,
    not_a_clause,
)

OPS = get_args(Op)
NUMBER_OPS = ("in", "<", "<=", ">", ">=", "between")
RELATIVE_OPS = ("within", "ago", "next")
DATE_OPS = (*NUMBER_OPS, *RELATIVE_OPS)
TIMES_OPS = ("in", ">=", "<=")
CHOICE_OPS = ("in", "all", "contains", "starts")
VALUES_TAKEN = {"set": 0, "valid": 0, "between": 2}


class QueryTooLarge(LimitExceeded, QueryError):
    """A query is past one of the limits."""


def checked(query: Query) -> Query:
    """The query itself. Goes level by level, so that no depth can overflow the stack."""
    level, depth, clauses, characters = [query], 0, 1, 0
    wheres: list[Query] = []
    while level:
        enforce_depth(depth)
        below: list[Query] = []
        for clause in level:
            characters += _check_clause(clause)
            inside = clause.children
            if isinstance(clause, Condition) and clause.where is not None:
                wheres += (inside := (clause.where,))
            clauses += len(inside)
            enforce_length(characters)
            enforce_clauses(clauses)
            below += inside
        level, depth = below, depth + 1
    for where in wheres:
        _check_where(where)
    return query


def enforce_depth(depth: int) -> None:
    if depth > limits.QUERY_DEPTH:
        raise too_deep()


def too_deep() -> QueryTooLarge:
    return QueryTooLarge(f"The query is nested too deep. The limit is {limits.QUERY_DEPTH} levels.")


def enforce_clauses(clauses: int) -> None:
    if clauses > limits.QUERY_CLAUSES:
        raise QueryTooLarge(f"The query has too many clauses. The limit is {limits.QUERY_CLAUSES:,}.")


def enforce_length(characters: int) -> None:
    if characters > limits.QUERY_CHARACTERS:
        raise QueryTooLarge(f"The query is too long. The limit is {limits.QUERY_CHARACTERS:,} characters.")


def _check_clause(clause: object) -> int:
    """Checks one node, and returns how many characters it holds."""
    match clause:
        case Condition():
            return _characters((clause.field,)) + _check_test(clause.test, OPS) + _check_events(clause)
        case Group() if not isinstance(clause.clauses, tuple | list):
            raise QueryError("A group takes a tuple of clauses.")
        case Group() | Wrapper() | Everyone():
            return 0
        case InList() | InAudience():
            return _characters((clause.name,))
        case InSplit():
            as_seed(clause.seed)
            are_numbers = all(isinstance(each, Real) for each in (clause.start, clause.end))
            if not (are_numbers and 0 <= clause.start <= clause.end <= 1):
                raise QueryError("A split's group runs from one number to a higher one, both from 0 to 1.")
            return 0
    raise not_a_clause(clause)


def _check_where(where: Query) -> None:
    for clause in where.walk():
        is_plain = isinstance(clause, Condition) and not (clause.moment or clause.is_qualified)
        if not (is_plain or isinstance(clause, Group | Not | Off)):
            raise QueryError('"where" tests one line, so it takes only its properties, value and amount.')


def _check_events(condition: Condition) -> int:
    if condition.moment is None and not condition.is_qualified:
        return 0
    qualifiers = (condition.window, DATE_OPS), (condition.times, TIMES_OPS), (condition.total, NUMBER_OPS)
    if condition.moment not in (None, "first", "last"):
        raise QueryError('The moment of an event is "first" or "last".')
    if condition.moment and condition.is_qualified:
        raise QueryError(f"The {condition.moment} time is a date: it takes no window, times, total or where.")
    characters = sum(_check_test(test, ops) for test, ops in qualifiers if test)
    if condition.times and len(condition.times.values) != 1:
        raise QueryError("A number of times is one number.")
    return characters


def _check_test(test: Test, ops: Collection[str]) -> int:
    if not (isinstance(test, Test) and isinstance(test.values, tuple | list)):
        raise QueryError("A condition's test is a Test, with a tuple of values.")
    if test.op not in ops:
        raise QueryError(f'"{str(test.op)[:50]}" is not a test here. Use one of: {", ".join(ops)}.')
    if test.unit != "days" and not (test.unit in get_args(Unit) and test.op in RELATIVE_OPS):
        raise QueryError('A unit is "days", "hours" or "minutes", and is for "within", "ago" and "next".')
    if test.op in CHOICE_OPS:
        limits.enforce(len(test.values), limits.CLAUSE_VALUES, "values in one clause")
    elif len(test.values) != (taken := VALUES_TAKEN.get(test.op, 1)):
        raise QueryError(f'The test "{test.op}" takes {taken} value(s), not {len(test.values)}.')
    return _characters(test.values)


def _characters(texts: tuple[str, ...]) -> int:
    try:
        joined = "".join(texts)
        joined.encode()
    except (TypeError, UnicodeEncodeError):
        raise QueryError("The names and values in a query must be valid Unicode text.") from None
    return len(joined)
