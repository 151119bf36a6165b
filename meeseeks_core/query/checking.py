"""What every query must satisfy, whatever its form and whichever dataset it is for."""

import re
from collections.abc import Collection
from numbers import Real
from typing import get_args

from meeseeks_core import limits
from meeseeks_core.common.scalars import as_seed
from meeseeks_core.errors import LimitExceeded, QueryError
from meeseeks_core.query.derived import OF_A_PROPERTY, Computed, Formula, Function, InRank, InSequence, Step
from meeseeks_core.query.recorded import Direction, InLog, Moved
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
DATE_OPS = (*NUMBER_OPS, *RELATIVE_OPS, "anniversary_within", "anniversary_next")
TIMES_OPS = ("in", ">=", "<=")
CHOICE_OPS = ("in", "all", "contains", "starts")
VALUES_TAKEN = {"set": 0, "valid": 0, "between": 2, "near": 4}
RANK_SIZE = re.compile(r"[0-9]{1,15}")
RANK_PERCENT = re.compile(r"[0-9]{1,3}(\.[0-9]{1,15})?")


class QueryTooLarge(LimitExceeded, QueryError):
    """A query is past one of the limits."""


def checked(query: Query) -> Query:
    """The query itself. Goes level by level, so that no depth can overflow the stack."""
    level, depth, clauses, characters = [query], 0, 1, 0
    wheres: list[Query] = []
    ranks = 0
    while level:
        enforce_depth(depth)
        below: list[Query] = []
        for clause in level:
            characters += _check_clause(clause)
            ranks += isinstance(clause, InRank)
            inside = clause.inside
            if isinstance(clause, Condition) and clause.where is not None:
                wheres += (inside := (clause.where,))
            clauses += len(inside)
            enforce_length(characters)
            enforce_clauses(clauses)
            below += inside
        level, depth = below, depth + 1
    for where in wheres:
        _check_where(where)
    if ranks > limits.RANK_DEPTH:
        limits.enforce(_rank_depth(query), limits.RANK_DEPTH, "ranks inside each other")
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
        case Computed():
            return _check_formula(clause.formula) + _check_test(clause.test, OPS)
        case InRank():
            return _check_rank(clause)
        case InSequence():
            return _check_steps(clause.steps)
        case Moved():
            if clause.direction not in get_args(Direction) or not isinstance(clause.audience, InAudience):
                raise QueryError('A change of membership is "entered" or "left", and names an audience.')
            return _check_qualifiers(clause.window)
        case InLog():
            return _characters((clause.log,)) + _check_qualifiers(clause.window, clause.times)
    raise not_a_clause(clause)


def _check_formula(formula: Formula) -> int:
    if not isinstance(formula, Formula) or formula.function not in get_args(Function):
        raise QueryError(f"A computed value is one of: {', '.join(get_args(Function))}.")
    _check_chosen_events(formula.events, f"{formula.function}(...)")
    if (formula.function in OF_A_PROPERTY) != (formula.property is not None):
        raise QueryError(
            "distinct and commonest, and no others, name a property, as in distinct(orders, value)."
        )
    return 0 if formula.property is None else _characters((formula.property,))


def _check_rank(rank: InRank) -> int:
    if rank.end not in ("top", "bottom") or not isinstance(rank.percent, bool):
        raise QueryError('A rank\'s end is "top" or "bottom", and "percent" is true or false.')
    is_number = isinstance(rank.size, str) and (RANK_PERCENT if rank.percent else RANK_SIZE).fullmatch(
        rank.size
    )
    if not is_number or (rank.percent and float(rank.size) > 100):
        raise QueryError("A rank takes a whole number of people, or a percentage from 0 to 100.")
    return 0 if isinstance(rank.by, str) else _check_formula(rank.by)


def _rank_depth(query: Query) -> int:
    return isinstance(query, InRank) + max(map(_rank_depth, query.children), default=0)


def _check_steps(steps: tuple[Step, ...]) -> int:
    if not (isinstance(steps, tuple) and steps and all(isinstance(step, Step) for step in steps)):
        raise QueryError("A sequence takes a tuple of one or more steps.")
    limits.enforce(len(steps), limits.SEQUENCE_STEPS, "steps in a sequence")
    if steps[0].negated:
        raise QueryError("A sequence must begin with something that people did.")
    if steps[0] != Step(steps[0].events):
        raise QueryError('The first step of a sequence has no "in" or "with same".')
    if any(step.negated is not False for step in steps[:-1]) or not isinstance(steps[-1].negated, bool):
        raise QueryError('Only the last step of a sequence can be "then not".')
    for step in steps:
        _check_chosen_events(step.events, "A step")
    gaps = sum(_check_test(step.gap, ["within"]) for step in steps if step.gap is not None)
    return gaps + _characters(tuple(step.same for step in steps if step.same is not None))


def _check_chosen_events(events: Condition, taker: str) -> None:
    is_plain = isinstance(events, Condition) and not (events.moment or events.times or events.total)
    if not is_plain or getattr(events.test, "op", None) not in ("in", "contains", "starts", "set"):
        raise QueryError(f"{taker} takes an events field, with at most some values, a where and a window.")


def _check_where(where: Query) -> None:
    for clause in where.walk():
        is_plain = isinstance(clause, Condition) and not (clause.moment or clause.is_qualified)
        if not (is_plain or isinstance(clause, Group | Not | Off)):
            raise QueryError('"where" tests one line, so it takes only its properties, value and amount.')


def _check_events(condition: Condition) -> int:
    if condition.moment is None and not condition.is_qualified:
        return 0
    if condition.moment not in (None, "first", "last"):
        raise QueryError('The moment of an event is "first" or "last".')
    if condition.moment and condition.is_qualified:
        raise QueryError(f"The {condition.moment} time is a date: it takes no window, times, total or where.")
    return _check_qualifiers(condition.window, condition.times, condition.total)


def _check_qualifiers(window: Test | None, times: Test | None = None, total: Test | None = None) -> int:
    qualifiers = (window, DATE_OPS), (times, TIMES_OPS), (total, NUMBER_OPS)
    characters = sum(_check_test(test, ops) for test, ops in qualifiers if test)
    if times and len(times.values) != 1:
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
    elif test.op == "near" and test.values[1] not in ("km", "miles"):
        raise QueryError('A distance is in "km" or "miles".')
    return _characters(test.values)


def _characters(texts: tuple[str, ...]) -> int:
    try:
        joined = "".join(texts)
        joined.encode()
    except (TypeError, UnicodeEncodeError):
        raise QueryError("The names and values in a query must be valid Unicode text.") from None
    return len(joined)
