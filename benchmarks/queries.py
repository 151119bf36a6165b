"""The questions: three fixed ones, and random ones of each kind drawn from the data's own values."""

from collections.abc import Callable
from datetime import timedelta
from random import Random

from benchmarks.data import DAYS, EVENTS, FIRST_DAY, LIST, Data
from meeseeks_core import And, Condition, InList, Or, Query, Test


def has(field: str, *values: str) -> Condition:
    return Condition(field, Test("in", values))


def numbered(prefix: str, start: int, count: int) -> list[str]:
    return [f"{prefix}{rank}" for rank in range(start, start + count)]


MEN = has("gender", "male")
NARROW = MEN & has("age", "18-24") & has("keywords", "topic70", "topic71")
MIDDLING = (
    has("keywords", *numbered("topic", 1000, 200))
    & has("income", "i2", "i4")
    & ~has("domains", *numbered("site", 40, 20))
)
DENSE = (MEN & has("age", "18-24", "25-34")) | has("country", "c0")
FIXED = {"narrow": NARROW, "dense": DENSE, "wide": MIDDLING}
AUDIENCES = {"narrow": NARROW, "middling": MIDDLING, "dense": DENSE}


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
        field = self.rng.choice(fields or self.data.categories + self.data.tags)
        return has(field, *self.values(field, self.rng.randint(1, 3)))

    def plain(self) -> Query:
        return self.term(self.data.categories[:2]) & self.term(self.data.categories[2:4]) & self.term()

    def deep(self, depth: int = 5) -> Query:
        if not depth:
            return self.term()
        clauses = (self.deep(depth - 1), self.deep(self.rng.randrange(min(depth, 3))))
        return Or(clauses) if depth % 2 else And(clauses)

    def wide(self) -> Query:
        field = self.data.tags[0]
        return has(field, *self.values(field, self.rng.randint(50, 300))) & self.term(
            self.data.categories[:4]
        )

    def negated(self) -> Query:
        return self.rng.choice([~self.term() & ~self.term(), self.term() - (self.term() | self.term())])

    def rare(self) -> Query:
        field = self.rng.choice(self.data.tags)
        values = self.rng.sample(rare_values(self.data, field), self.rng.randint(1, 5))
        return has(field, *values) & self.term(self.data.categories[:2])

    def number_range(self) -> Query:
        ends = sorted((self.rng.choice(self.data.head["spend"]) for _ in range(2)), key=float)
        return Condition("spend", Test("between", tuple(ends))) & self.term()

    def event_window(self) -> Query:
        length = self.rng.choice([7, 14, 30])
        first = FIRST_DAY + timedelta(self.rng.randrange(DAYS - length))
        window = Test("between", (str(first), str(first + timedelta(length - 1))))
        values = Test("in", tuple(self.values(EVENTS, self.rng.choice([2, 5, 20, 50]))))
        times = self.rng.choice([None, None, Test(">=", ("2",))])
        return Condition(EVENTS, values, window=window, times=times) & self.term(self.data.categories[:2])

    def big_list(self) -> Query:
        return self.term() & self.rng.choice([InList(LIST), ~InList(LIST)])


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


def random_queries(data: Data, seed: int, each: int) -> dict[str, list[Query]]:
    """A smaller `each` gives the start of a larger one."""
    draws = {kind: Draw(data, f"{seed} {kind}") for kind in KINDS}
    return {kind: [make(draws[kind]) for _ in range(each)] for kind, make in KINDS.items()}


def uses_events(query: Query) -> bool:
    return any(isinstance(clause, Condition) and clause.field == EVENTS for clause in query.walk())


def only_terms(query: Query) -> bool:
    """Whether stored sets of people answer it, with no number or time to look at."""
    conditions = [clause for clause in query.walk() if isinstance(clause, Condition)]
    return all(condition.test.op == "in" and not condition.window for condition in conditions)
