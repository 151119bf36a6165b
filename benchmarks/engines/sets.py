"""The classic way: a Redis set of row numbers for each value, combined with SINTERSTORE and its kin."""

from collections.abc import Callable, Iterable

import polars as pl
import redis

from benchmarks.data import LIST, SEPARATOR, Data
from benchmarks.engines.base import Engine, Unsupported
from benchmarks.queries import only_terms
from meeseeks_core import Condition, Group, InList, Not, Or, Query

Command = tuple[object, ...]


class RedisSets(Engine):
    name = "Redis sets"

    def __init__(self, data: Data, url: str) -> None:
        self.data = data
        self.url = url
        self.client = redis.Redis.from_url(url, socket_timeout=None)

    def close(self) -> None:
        self.client.close()

    def engines(self) -> list[Engine]:
        return [self]

    def load_people(self) -> None:
        for field in self.data.categories + self.data.tags:
            people = self.data.scan().with_row_index("n")
            terms = people.select("n", value=pl.col(field).str.split(SEPARATOR)).explode("value").drop_nulls()
            sets = terms.group_by(f"{field}:" + pl.col("value").alias("key")).agg("n").collect()
            self.store(sets.iter_rows())

    def load_rest(self) -> None:
        people = self.data.scan().select("id").with_row_index("n").collect()
        listed = people.join(pl.read_parquet(self.data.listed), on="id")
        self.store([("everyone", people["n"].to_list()), (f"list:{LIST}", listed["n"].to_list())])
        self.client.save()

    def store(self, sets: Iterable[tuple[str, list[int]]]) -> None:
        pipeline = self.client.pipeline(transaction=False)
        for key, members in sets:
            pipeline.sadd(key, *members)
            if len(pipeline) > 1000 or len(members) > 1000:
                pipeline.execute()
        pipeline.execute()

    def count(self, query: Query) -> Callable[[], int]:
        if not only_terms(query):
            raise Unsupported
        commands: list[Command] = []
        result = plan(query, commands)
        temporary = [command[1] for command in commands]
        commands += [("SCARD", result), ("UNLINK", "nothing", *temporary)]

        def run() -> int:
            pipeline = self.client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            return int(pipeline.execute()[-2])

        return run


def plan(query: Query, commands: list[Command]) -> str:
    """Adds the commands that leave the query's people under a key, and returns that key."""

    def stored(command: str, keys: list[str]) -> str:
        if len(keys) == 1:
            return keys[0]
        key = f"temporary:{len(commands)}"
        commands.append((command, key, *keys))
        return key

    match query:
        case InList(name):
            return f"list:{name}"
        case Condition(field, test):
            return stored("SUNIONSTORE", [f"{field}:{value}" for value in test.values])
        case Or(clauses):
            return stored("SUNIONSTORE", [plan(clause, commands) for clause in clauses])
    clauses = query.clauses if isinstance(query, Group) else (query,)
    wanted = [plan(clause, commands) for clause in clauses if not isinstance(clause, Not)]
    unwanted = [plan(clause.clause, commands) for clause in clauses if isinstance(clause, Not)]
    return stored("SDIFFSTORE", [stored("SINTERSTORE", wanted or ["everyone"]), *unwanted])
