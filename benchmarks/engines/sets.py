"""The classic way: a Redis set of row numbers for each value, combined with SINTERSTORE and its kin."""

from collections.abc import Callable, Iterable

import polars as pl
import redis

from benchmarks.data import CATEGORIES, LIST, SEPARATOR, TAGS, Data
from benchmarks.engines.base import Engine, Unsupported
from benchmarks.queries import only_terms, rare_values
from meeseeks_core import Condition, Group, InList, Not, Or, Query

FEW = 8


class RedisSets(Engine):
    """Unless `whole`, it holds just what the queries of rare values need, since it is best at those."""

    name = "Redis sets"

    def __init__(self, data: Data, url: str, whole: bool) -> None:
        self.data, self.url, self.whole = data, url, whole
        self.client = redis.Redis.from_url(url, socket_timeout=None)

    def close(self) -> None:
        self.client.close()

    def engines(self) -> list[Engine]:
        return [self]

    def load_people(self) -> None:
        for field in CATEGORIES[: None if self.whole else 2] + TAGS:
            people = self.data.scan().with_row_index("n")
            terms = people.select("n", value=pl.col(field).str.split(SEPARATOR)).explode("value").drop_nulls()
            if field in TAGS and not self.whole:
                terms = terms.filter(pl.col("value").is_in(rare_values(self.data, field)))
            sets = terms.group_by("value").agg("n").collect(engine="streaming")
            self.store((f"{field}:{value}", members) for value, members in sets.iter_rows())

    def load_rest(self) -> None:
        if self.whole:
            people = self.data.scan().select("id").with_row_index("n").collect()
            listed = people.join(pl.read_parquet(self.data.listed), on="id")
            self.store([("everyone", people["n"].to_list()), (f"list:{LIST}", listed["n"].to_list())])
        self.client.save()

    def store(self, sets: Iterable[tuple[str, list[int]]]) -> None:
        pipeline = self.client.pipeline(transaction=False)
        for key, members in sets:
            for start in range(0, len(members), 100_000):
                pipeline.sadd(key, *members[start : start + 100_000])
                if len(pipeline) > 1000 or len(members) > 1000:
                    pipeline.execute()
        pipeline.execute()

    def size_of(self, key: str) -> int:
        size = self.client.scard(key)
        if not size and not self.whole:
            raise Unsupported
        return size

    def count(self, query: Query) -> Callable[[], int]:
        if not only_terms(query):
            raise Unsupported
        plan = Plan(self.size_of)
        result = plan.key(query)
        temporary = [command[1] for command in plan.commands]
        commands = [*plan.commands, ("SCARD", result), ("UNLINK", "nothing", *temporary)]

        def run() -> int:
            pipeline = self.client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
            return int(pipeline.execute()[-2])

        return run


class Plan:
    """Commands that leave a query's people under a key. It knows the sets' sizes for free."""

    def __init__(self, size_of: Callable[[str], int]) -> None:
        self.size_of = size_of
        self.sizes: dict[str, int] = {}
        self.commands: list[tuple[str, ...]] = []

    def key(self, query: Query) -> str:
        return self.stored("SUNIONSTORE", self.choices(query))

    def choices(self, query: Query) -> list[str]:
        """Keys whose union is the query's people."""
        match query:
            case InList(name):
                return self.loaded([f"list:{name}"])
            case Condition(field, test):
                return self.loaded([f"{field}:{value}" for value in test.values])
            case Or(clauses):
                return [key for clause in clauses for key in self.choices(clause)]
        clauses = query.clauses if isinstance(query, Group) else (query,)
        wanted = [self.choices(clause) for clause in clauses if not isinstance(clause, Not)]
        unwanted = [key for c in clauses if isinstance(c, Not) for key in self.choices(c.clause)]
        return [self.stored("SDIFFSTORE", [self.common(wanted or [self.loaded(["everyone"])]), *unwanted])]

    def common(self, wanted: list[list[str]]) -> str:
        """Starts from the smallest clause, and meets a short choice set by set, to avoid its large union."""
        smallest, *others = sorted(wanted, key=lambda keys: sum(self.sizes[key] for key in keys))
        single = [keys[0] for keys in others if len(keys) == 1]
        kept = self.stored("SINTERSTORE", [self.stored("SUNIONSTORE", smallest), *single])
        for keys in (keys for keys in others if len(keys) > 1):
            each = keys if len(keys) <= FEW else [self.stored("SUNIONSTORE", keys)]
            kept = self.stored("SUNIONSTORE", [self.stored("SINTERSTORE", [kept, key]) for key in each])
        return kept

    def loaded(self, keys: list[str]) -> list[str]:
        self.sizes |= {key: self.size_of(key) for key in keys}
        return keys

    def stored(self, command: str, keys: list[str]) -> str:
        if len(keys) == 1:
            return keys[0]
        key, sizes = f"temporary:{len(self.commands)}", [self.sizes[key] for key in keys]
        self.sizes[key] = {"SUNIONSTORE": sum(sizes), "SINTERSTORE": min(sizes)}.get(command, sizes[0])
        self.commands.append((command, key, *keys))
        return key
