"""The questions: drawn by a seed from the data's own values."""

from collections.abc import Callable
from datetime import timedelta
from random import Random

from benchmarks.data import CATEGORIES, DAYS, EVENTS, FIRST_DAY, LIST, TAGS, Data
from meeseeks_core import And, Condition, InList, Or, Query, Test


def has(field: str, *values: str) -> Condition:
    return Condition(field, Test("in", values))


def rare_values(data: Data, field: str) -> list[str]:
    known = data.values[field]
    return known[len(known) // 2 :]


class Draw:
    def __init__(self, data: Data, seed: str) -> None:
        self.data = data
        self.rng = Random(seed)

    def values(self, field: str, count: int) -> list[str]:
        """Common values are asked about more often than rare ones."""
        known = self.data.values[field]
        ranks = {int((len(known) + 1) ** self.rng.random()) - 1 for _ in range(count)}
        return [known[rank] for rank in sorted(ranks)]

    def term(self, fields: tuple[str, ...] = ()) -> Query:
        field = self.rng.choice(fields or CATEGORIES + TAGS)
        return has(field, *self.values(field, self.rng.randint(1, 3)))

    def plain(self) -> Query:
        return self.term(CATEGORIES[:2]) & self.term(CATEGORIES[2:4]) & self.term()

    def deep(self, depth: int = 5) -> Query:
        if not depth:
            return self.term()
        clauses = (self.deep(depth - 1), self.deep(self.rng.randrange(min(depth, 3))))
        return Or(clauses) if depth % 2 else And(clauses)

    def wide(self) -> Query:
        field = TAGS[0]
        return has(field, *self.values(field, self.rng.randint(50, 300))) & self.term(CATEGORIES[:4])

    def negated(self) -> Query:
        return self.rng.choice([~self.term() & ~self.term(), self.term() - (self.term() | self.term())])

    def rare(self) -> Query:
        field = self.rng.choice(TAGS)
        values = self.rng.sample(rare_values(self.data, field), self.rng.randint(1, 5))
        return has(field, *values) & self.term(CATEGORIES[:2])

    def number_range(self) -> Query:
        ends = sorted((self.rng.choice(self.data.head["spend"]) for _ in range(2)), key=float)
        return Condition("spend", Test("between", tuple(ends))) & self.term()

    def event_window(self) -> Query:
        length = self.rng.choice([7, 14, 30])
        first = FIRST_DAY + timedelta(self.rng.randrange(DAYS - length))
        window = Test("between", (str(first), str(first + timedelta(length - 1))))
        values = Test("in", tuple(self.values(EVENTS, self.rng.choice([2, 5, 20, 50]))))
        times = self.rng.choice([None, None, Test(">=", ("2",))])
        return Condition(EVENTS, values, window=window, times=times) & self.term(CATEGORIES[:2])

    def big_list(self) -> Query:
        return self.term() & self.rng.choice([InList(LIST), ~InList(LIST)])

    def among(self, field: str, ranks: slice, count: int) -> Query:
        return has(field, *self.rng.sample(self.data.values[field][ranks], count))

    def narrow(self) -> Query:
        """About one person in 400."""
        people = self.among("gender", slice(2), 1) & self.among("age", slice(5), 1)
        return people & self.among("keywords", slice(50, 100), 2)

    def middling(self) -> Query:
        """About one in 20."""
        people = self.among("keywords", slice(800, 1400), 200) & self.among("income", slice(5), 2)
        return people - self.among("domains", slice(30, 70), 20)

    def dense(self) -> Query:
        """About one in four."""
        people = self.among("gender", slice(2), 1) & self.among("age", slice(5), 2)
        return people | self.among("country", slice(3), 1)

    def audiences(self) -> dict[str, Query]:
        return {"narrow": self.narrow(), "middling": self.middling(), "dense": self.dense()}


KINDS: dict[str, Callable[[Draw], Query]] = {
    "plain": Draw.plain,
    "deep": Draw.deep,
    "many values": Draw.wide,
    "negated": Draw.negated,
    "rare values": Draw.rare,
    "number ranges": Draw.number_range,
    "event windows": Draw.event_window,
    "big lists": Draw.big_list,
}


def random_queries(data: Data, seed: str, each: int) -> dict[str, list[Query]]:
    """A smaller `each` gives the start of a larger one."""
    draws = {kind: Draw(data, f"{seed} {kind}") for kind in KINDS}
    return {kind: [make(draws[kind]) for _ in range(each)] for kind, make in KINDS.items()}


def uses_events(query: Query) -> bool:
    return any(isinstance(clause, Condition) and clause.field == EVENTS for clause in query.walk())


def only_terms(query: Query) -> bool:
    """Whether stored sets of people answer it, with no number or time to look at."""
    conditions = [clause for clause in query.walk() if isinstance(clause, Condition)]
    return all(condition.test.op == "in" and not condition.window for condition in conditions)
