"""The query tree. Values stay text here; each field's kind reads them when the query runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar, Literal, NamedTuple

from meeseeks_core.common.scalars import as_texts
from meeseeks_core.errors import QueryError

Op = Literal[
    "in",  # is, is any of, has any of, on a day
    "all",  # has all of
    "contains",
    "starts",
    "set",
    "valid",  # a well-formed email address or phone number
    "<",
    "<=",
    ">",
    ">=",
    "between",
    "within",  # in the last N days
    "ago",  # more than N days ago
    "next",  # in the next N days
    "anniversary_within",
    "anniversary_next",
    "near",  # its values are a distance, "km" or "miles", a latitude and a longitude
]
Unit = Literal["days", "hours", "minutes"]


class Reference(NamedTuple):
    to: Literal["field", "list", "audience"]
    name: str  # or permanent ID


def not_a_clause(given: object) -> QueryError:
    return QueryError(f"A clause must be a Query, not {type(given).__name__}. Convert it with as_query().")


class Query:
    """A set of people. Combine queries with `&`, `|`, `-` and `~`."""

    # The other forms are built on this tree, so the package fills these in.
    parse: ClassVar[Callable[[str], Query]]
    from_json: ClassVar[Callable[[dict[str, Any] | str | bytes], Query]]
    to_json: ClassVar[Callable[[Query], dict[str, Any]]]
    to_text: ClassVar[Callable[[Query], str]]

    def __str__(self) -> str:
        return self.to_text()

    def __and__(self, other: Query) -> Query:
        return And((*self._clauses_in(And), other))

    def __or__(self, other: Query) -> Query:
        return Or((*self._clauses_in(Or), other))

    def __sub__(self, other: Query) -> Query:
        return self & Not(other)

    def __rand__(self, other: object) -> Query:
        raise not_a_clause(other)

    __ror__ = __rsub__ = __rand__

    def __invert__(self) -> Query:
        return Not(self)

    def __bool__(self) -> bool:
        raise QueryError("A query is neither true nor false. Combine queries with &, | and ~.")

    def _clauses_in(self, group: type[Group]) -> tuple[Query, ...]:
        return self.clauses if isinstance(self, group) else (self,)

    @property
    def children(self) -> tuple[Query, ...]:
        """The sets of people that it is made of."""
        return ()

    @property
    def inside(self) -> tuple[Query, ...]:
        """A condition for each field that it reads, then its children. Only leaves name anything."""
        return self.children

    def with_inside(self, inside: Sequence[Any]) -> Query:
        return self

    def with_children(self, children: Sequence[Query]) -> Query:
        return self.with_inside((*self.inside[: len(self.inside) - len(self.children)], *children))

    def references(self) -> list[Reference]:
        """Every field, list and audience that it names at any depth, switched off or not."""
        named = (_reference_in(clause) for clause in self.walk())
        return list(dict.fromkeys(filter(None, named)))

    def renamed(self, rename: Callable[[Reference], str]) -> Query:
        """The same tree, with `rename(reference)` for each of its references."""

        def change(leaf: Any) -> Any:
            if (reference := _reference_in(leaf)) is None:
                return leaf
            return replace(leaf, **{"field" if reference.to == "field" else "name": rename(reference)})

        return self.rewrite(change)

    def walk(self) -> Iterator[Query]:
        """This clause and every clause inside it, parents first."""
        waiting = [self]
        while waiting:
            clause = waiting.pop()
            yield clause
            waiting.extend(reversed(clause.inside))

    def rewrite(self, change: Callable[[Query], Query]) -> Query:
        """The same tree, with each leaf replaced by `change(leaf)`."""
        if inside := self.inside:
            return self.with_inside([each.rewrite(change) for each in inside])
        return change(self)

    def active(self) -> Query | None:
        """Without the switched-off clauses. A group whose clauses are all off is off too."""
        if inside := self.inside:
            return self.with_inside([kept for each in inside if (kept := each.active()) is not None])
        return self


@dataclass(frozen=True)
class Test:
    __test__ = False  # pytest would collect it by its name

    op: Op
    values: tuple[str, ...] = ()
    unit: Unit = "days"  # of "within", "ago" and "next"

    @staticmethod
    def of(op: Op, *values: object, unit: Unit = "days") -> Test:
        """A test of Python values, or of collections of them."""
        return Test(op, tuple(chain.from_iterable(map(as_texts, values))), unit)


@dataclass(frozen=True)
class Condition(Query):
    """A test of one field. The attributes after `test` are for events."""

    field: str
    test: Test
    moment: Literal["first", "last"] | None = None  # `test` is then a test of that date
    window: Test | None = None  # a test of each event's date
    times: Test | None = None  # "in" (exactly), ">=" or "<="
    total: Test | None = None  # a test of the summed amounts
    where: Query | None = None  # a test of each line. Its conditions name properties, so it is no child

    @property
    def is_qualified(self) -> bool:
        return not (self.window is self.times is self.total is None and self.where is None)

    def active(self) -> Query:
        return self if self.where is None else replace(self, where=self.where.active())

    def matching(self, where: Query | str) -> Condition:
        """Only the lines that pass a test of their properties, `value` and `amount`."""
        return replace(self, where=Query.parse(where) if isinstance(where, str) else where)

    def within(self, days: int, unit: Unit = "days") -> Condition:
        return self.when("within", days, unit=unit)

    def between(self, first_day: object, last_day: object) -> Condition:
        return self.when("between", first_day, last_day)

    def when(self, op: Op, *values: object, unit: Unit = "days") -> Condition:
        """Only the events whose time passes a test, as in `when("<", date(2026, 1, 1))`."""
        return replace(self, window=Test.of(op, *values, unit=unit))

    def at_least(self, times: int) -> Condition:
        return replace(self, times=Test.of(">=", times))

    def at_most(self, times: int) -> Condition:
        return replace(self, times=Test.of("<=", times))

    def exactly(self, times: int) -> Condition:
        return replace(self, times=Test.of("in", times))

    def totalling(self, op: Op, *amounts: object) -> Condition:
        """With amounts whose sum passes a test, as in `totalling(">", 200)`."""
        return replace(self, total=Test.of(op, *amounts))


@dataclass(frozen=True)
class Everyone(Query):
    pass


@dataclass(frozen=True)
class InList(Query):
    name: str
    anywhere: bool = False  # internal: an entry may be the ID or any email or phone, whatever it matches on


@dataclass(frozen=True)
class InAudience(Query):
    """A saved audience. The site replaces it with the definition before the engine sees it."""

    name: str


@dataclass(frozen=True)
class InSplit(Query):
    """The people whom `seed` places from `start` up to `end`, on a line from 0 to 1."""

    seed: int
    start: float
    end: float


@dataclass(frozen=True)
class Wrapper(Query):
    clause: Query

    @property
    def children(self) -> tuple[Query, ...]:
        return (self.clause,)

    def with_inside(self, inside: Sequence[Any]) -> Query:
        return replace(self, clause=inside[0])


class Not(Wrapper):
    def active(self) -> Query | None:
        clause = self.clause.active()
        return None if clause is None else Not(clause)


class Off(Wrapper):
    """A clause that is kept with the query but has no effect."""

    def active(self) -> None:
        return None


@dataclass(frozen=True)
class SharesAddress(Wrapper):
    """Internal. `clause`, and those with an email or phone of its people or of an `anywhere` list in it."""

    format: str = "csv"  # addresses are compared as this file format spells them

    def active(self) -> Query | None:
        clause = self.clause.active()
        return None if clause is None else replace(self, clause=clause)


@dataclass(frozen=True)
class Group(Query):
    clauses: tuple[Query, ...]

    @property
    def children(self) -> tuple[Query, ...]:
        return self.clauses

    def with_inside(self, inside: Sequence[Any]) -> Query:
        return replace(self, clauses=tuple(inside))

    def active(self) -> Query | None:
        if not self.clauses:
            raise QueryError("A group has no clauses. Add one, or remove the group.")
        clauses = tuple([kept for clause in self.clauses if (kept := clause.active()) is not None])
        return type(self)(clauses) if clauses else None


class And(Group):
    pass


class Or(Group):
    pass


def _reference_in(leaf: Query) -> Reference | None:
    if isinstance(leaf, Condition):
        return Reference("field", leaf.field)
    if isinstance(leaf, InList | InAudience):
        return Reference("list" if isinstance(leaf, InList) else "audience", leaf.name)
    return None
