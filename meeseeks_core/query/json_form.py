"""The versioned JSON form, which also keeps switched-off clauses."""

import json
from reprlib import repr as short_repr
from typing import Any

from meeseeks_core.common.scalars import as_seed, as_text, as_texts
from meeseeks_core.errors import QueryError
from meeseeks_core.query.checking import checked, enforce_clauses, enforce_depth, enforce_length, too_deep
from meeseeks_core.query.derived import Computed, Formula, InRank, InSequence, Step
from meeseeks_core.query.recorded import SENDS, InLog, Moved
from meeseeks_core.query.tree import (
    And,
    Condition,
    Everyone,
    Group,
    InAudience,
    InList,
    InSplit,
    Not,
    Off,
    Or,
    Query,
    SharesAddress,
    Test,
    Wrapper,
)

VERSION = 1
GROUPS: dict[str, type[Group]] = {"and": And, "or": Or}
WRAPPERS: dict[str, type[Wrapper]] = {"not": Not, "off": Off}
NAMED: dict[str, type[InList | InAudience]] = {"list": InList, "audience": InAudience}
KEYS: dict[type[Query], str] = {node: key for key, node in {**GROUPS, **WRAPPERS, **NAMED}.items()}
QUALIFIERS = ("window", "times", "total")


def to_json(query: Query) -> dict[str, Any]:
    return {"version": VERSION, "query": _written(checked(query))}


def from_json(document: object) -> Query:
    if isinstance(document, str | bytes):
        document = _loaded(document)
    match document:
        case {"version": int(version), "query": clause, **others} if not others and version is not True:
            if version != VERSION:
                raise QueryError(f"This query is in version {version} of the JSON form; {VERSION} is known.")
            return checked(_Reader().clause(clause, 0))
    raise QueryError(f'A query in JSON is an object with just "version": {VERSION} and "query".')


def _loaded(text: str | bytes) -> object:
    enforce_length(len(text))
    try:
        return json.loads(text)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise QueryError(f"The query is not valid JSON: {error}.") from None


def _written(query: Query) -> dict[str, Any]:
    match query:
        case SharesAddress() | InList(anywhere=True):
            raise QueryError("SharesAddress and anywhere=True have no JSON form. Store the clause inside.")
        case Group():
            return {KEYS[type(query)]: [_written(clause) for clause in query.clauses]}
        case Wrapper():
            return {KEYS[type(query)]: _written(query.clause)}
        case InList() | InAudience():
            return {KEYS[type(query)]: query.name}
        case InSplit():
            return {"split": {"seed": query.seed, "start": query.start, "end": query.end}}
        case Condition():
            moment = {"moment": query.moment} if query.moment else {}
            qualifiers = _written_qualifiers(query)
            where = {} if query.where is None else {"where": _written(query.where)}
            return {"field": query.field, **moment, **_written_test(query.test), **where, **qualifiers}
        case Computed():
            return {"computed": _written_formula(query.formula), **_written_test(query.test)}
        case InRank(end, size, by, percent, among):
            rank = {"end": end, "size": size, "by": by if isinstance(by, str) else _written_formula(by)}
            return {"rank": rank | _given(percent=percent, among=None if among is None else _written(among))}
        case InSequence():
            return {"sequence": list(map(_written_step, query.steps))}
        case Moved():
            return {query.direction: {"audience": query.audience.name, **_written_qualifiers(query)}}
        case InLog(log) if log == SENDS:
            return {"sends": _written_qualifiers(query)}
        case InLog(log):
            raise QueryError(f'The log "{log}" has no JSON form.')
    return {"everyone": True}


def _written_qualifiers(query: Query) -> dict[str, Any]:
    return {key: _written_test(test) for key in QUALIFIERS if (test := getattr(query, key, None))}


def _written_formula(formula: Formula) -> dict[str, Any]:
    return _given(function=formula.function, events=_written(formula.events), property=formula.property)


def _written_step(step: Step) -> dict[str, Any]:
    gap = step.gap and _written_test(step.gap)
    return _given(events=_written(step.events), gap=gap, same=step.same, negated=step.negated)


def _given(**entries: object) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value is not None and value is not False}


def _written_test(test: Test) -> dict[str, Any]:
    return {"op": test.op, "values": list(test.values)} | ({} if test.unit == "days" else {"unit": test.unit})


class _Reader:
    """Counts clauses as it reads, to stop early on a document that is too large."""

    def __init__(self) -> None:
        self.clauses = 0

    def clause(self, node: object, depth: int) -> Query:
        self.clauses += 1
        enforce_clauses(self.clauses)
        enforce_depth(depth)
        if isinstance(node, dict) and "field" in node:
            where = None if node.get("where") is None else self.clause(node["where"], depth + 1)
            return _condition(**{str(key): value for key, value in node.items()} | {"where": where})
        if isinstance(node, dict) and "computed" in node:
            test = _test({key: value for key, value in node.items() if key != "computed"})
            return Computed(self._formula(node["computed"], depth), test)
        match list(node.items()) if isinstance(node, dict) else None:
            case [(key, list(clauses))] if key in GROUPS:
                return GROUPS[key](tuple([self.clause(each, depth + 1) for each in clauses]))
            case [(key, clause)] if key in WRAPPERS:
                return WRAPPERS[key](self.clause(clause, depth + 1))
            case [(key, str(name))] if key in NAMED:
                return NAMED[key](name)
            case [("sequence", list(steps))]:
                return InSequence(tuple([self._step(each, depth) for each in steps]))
            case [("rank", rank)]:
                return self._rank(rank, depth)
            case [("entered" | "left" as direction, move)]:
                entries = _entries(move, "change of membership", ("audience",), ("window",))
                return Moved(direction, InAudience(entries.pop("audience")), **_tests(entries))
            case [("sends", dict(sends))] if sends.keys() <= {"window", "times"}:
                return InLog(SENDS, **_tests(sends))
            case [("everyone", True)]:
                return Everyone()
            case [("split", {"seed": seed, "start": start, "end": end, **others})]:
                if not others and {type(start), type(end)} <= {int, float}:
                    return InSplit(as_seed(seed), start, end)
        rest = "computed, rank, sequence, entered, left, sends, split, everyone"
        keys = ", ".join(["field", *KEYS.values(), rest])
        raise QueryError(f"{short_repr(node)} is not a clause. A clause is an object with one of: {keys}.")

    def _formula(self, node: object, depth: int) -> Formula:
        entries = _entries(node, "computed value", ("function", "events"), ("property",))
        entries["events"] = self.clause(entries["events"], depth + 1)
        return Formula(**entries)

    def _step(self, node: object, depth: int) -> Step:
        entries = _entries(node, "step", ("events",), ("gap", "same", "negated"))
        entries["events"] = self.clause(entries["events"], depth + 1)
        entries["gap"] = _test(entries["gap"]) if "gap" in entries else None
        return Step(**entries)

    def _rank(self, node: object, depth: int) -> InRank:
        entries = _entries(node, "rank", ("end", "size", "by"), ("percent", "among"))
        by = entries["by"] if isinstance(entries["by"], str) else self._formula(entries["by"], depth)
        among = self.clause(entries["among"], depth + 1) if "among" in entries else None
        return InRank(entries["end"], as_text(entries["size"]), by, entries.get("percent", False), among)


def _entries(node: object, noun: str, needed: tuple[str, ...], optional: tuple[str, ...]) -> dict[str, Any]:
    entries = {key: each for key, each in node.items() if each is not None} if isinstance(node, dict) else {}
    if not set(needed) <= entries.keys() <= {*needed, *optional}:
        keys = f"{', '.join(needed)}, and may have {', '.join(optional)}"
        raise QueryError(f"{short_repr(node)} is not a {noun}. A {noun} has {keys}.")
    return entries


def _condition(field: Any, where: Query | None, moment: Any = None, **rest: Any) -> Condition:
    qualifiers = {key: _test(test) for key in QUALIFIERS if (test := rest.pop(key, None)) is not None}
    return Condition(field, _test(rest), moment, where=where, **qualifiers)


def _tests(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: _test(each) for key, each in entries.items() if each is not None}


def _test(node: Any) -> Test:
    if isinstance(node, dict) and node.keys() <= {"op", "values", "unit"} and isinstance(node.get("op"), str):
        # Left out, the values of a choice would silently match nobody.
        values = node.get("values", [] if node["op"] in ("set", "valid") else None)
        if isinstance(values, list):
            return Test(node["op"], as_texts(values), node.get("unit", "days"))
    raise QueryError(f'{short_repr(node)} is not a test. A test has an "op" and a list of "values".')
