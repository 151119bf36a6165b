"""A shop with ten events a person, in each engine. The peers get every sort order that they ask for."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

import meeseeks_core as mc
from benchmarks import servers
from benchmarks.engines.base import Engine, Unsupported
from benchmarks.product import Site
from benchmarks.race import Contest, race
from benchmarks.results import IN_USE
from benchmarks.run import Run
from benchmarks.say import say

LAST_DAY, DAYS, DAY = date(2026, 6, 30), 540, 86_400
PRODUCTS, CATEGORIES = 5000, 20
EVENTS = ("views", "carts", "orders")
SPEC = {"spend": "number", "plan": "category"} | {
    name: {"kind": "events", "properties": {"category": "category"}} for name in EVENTS
}
# A peer's table is named for its rows and its order, such as orders_by_person.
ORDERS = {"person": "n, t", "time": "t", "value": "value, t", "category": "category, t", "spend": "spend"}
_TABLE = re.compile(rf"\b(people|{'|'.join(EVENTS)})_by_({'|'.join(ORDERS)})\b")
_PEOPLE_IN_A_FILE = 250_000


@dataclass(frozen=True)
class Question:
    """In SQL all is whole numbers: a person `n`, a time `t` in seconds, and `cents` or `spend` in cents."""

    text: str
    clickhouse: Sequence[str]  # each way to ask it; the quickest counts
    duckdb: Sequence[str]


def since(days: int) -> tuple[date, int]:
    """The first of the shop's last so many days, and its first second."""
    day = LAST_DAY - timedelta(days - 1)
    return day, (day - date(1970, 1, 1)).days * DAY


class Asked(Engine):
    def __init__(self, name: str, ask: Callable[[str], Any], forms: Mapping[mc.Query, str]) -> None:
        self.name, self._ask, self._forms = name, ask, forms

    def count(self, query: mc.Query) -> Callable[[], int]:
        if (form := self._forms.get(query)) is None:
            raise Unsupported
        return lambda: int(self._ask(form))


class Shop:
    def __init__(self, run: Run, stack: ExitStack) -> None:
        import duckdb  # here, so that our own processes never load them
        from chdb.session import Session

        from benchmarks.engines.clickhouse import SETTINGS

        self._run, self._folder = run, run.folder / "shop"
        if not (self._folder / "whole").exists():
            load(run)
        urls = stack.enter_context(servers.shards(self._folder / "shards"))
        store = stack.enter_context(mc.Store(urls, cache_results=False, cache_folder=self._folder / "cache"))
        store.warm()
        self.db = store.open("shop")
        self._clickhouse = stack.enter_context(closing(Session(str(self._folder / "clickhouse"))))
        self._clickhouse.query(SETTINGS + ", schema_inference_make_columns_nullable = 0")
        self._duckdb = stack.enter_context(
            duckdb.connect(self._folder / "duck", config={"memory_limit": "5GB"})
        )
        self._duckdb.execute("SET enable_progress_bar = false")

    def race(self, task: str, kind: str, questions: Sequence[Question]) -> None:
        asked = {mc.as_query(each.text): each for each in questions}
        contest = Contest(task, kind, list(asked), lambda engine, query: engine.count(query))
        heat = self._run.results.heat(task, kind)
        if not heat.answers:
            for engine in self._peers(asked):
                self._run.settle()
                race(contest, engine, heat, self._run.budget_ms)
        self._run.settle()
        race(contest, Asked(IN_USE, self.db.count, {query: each.text for query, each in asked.items()}), heat)

    def _peers(self, asked: Mapping[mc.Query, Question]) -> Iterator[Engine]:
        peers = (
            ("ClickHouse", self._in_clickhouse, self._add_to_clickhouse),
            ("DuckDB", self._in_duckdb, self._add_to_duckdb),
        )
        for name, ask, add in peers:
            for number, forms in enumerate(
                zip(*(getattr(each, name.lower()) for each in asked.values()), strict=True), 1
            ):
                for rows, order in _TABLE.findall(forms[0]):
                    add(f"{rows}_by_{order}", f"{self._folder}/{rows}-*.parquet", ORDERS[order])
                yield Asked(f"{name}, form {number}", ask, dict(zip(asked, forms, strict=True)))

    def _in_clickhouse(self, sql: str) -> bytes:
        reply: bytes = self._clickhouse.query(sql, "TSV").bytes()
        return reply

    def _in_duckdb(self, sql: str) -> Any:
        return self._duckdb.execute(sql).fetchall()[0][0]

    def _add_to_clickhouse(self, table: str, files: str, order: str) -> None:
        if not int(self._in_clickhouse(f"EXISTS TABLE {table}")):
            self._clickhouse.query(f"""CREATE TABLE {table} ENGINE MergeTree ORDER BY ({order}) AS
                SELECT * FROM file('{files}')""")
            self._clickhouse.query(f"OPTIMIZE TABLE {table} FINAL")

    def _add_to_duckdb(self, table: str, files: str, order: str) -> None:
        self._duckdb.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM '{files}' ORDER BY {order}")


@contextmanager
def opened(run: Run) -> Iterator[Shop]:
    with ExitStack() as stack:
        yield Shop(run, stack)


@contextmanager
def served(run: Run) -> Iterator[tuple[Site, mc.Database]]:
    """By a warm site that is signed in, and by the library, on a copy of the shards."""
    folder = run.folder / "shop"
    if not (folder / "whole").exists():
        load(run)
    shards = shutil.copytree(folder / "shards", run.scratch("copy"), dirs_exist_ok=True)
    with (
        servers.shards(shards) as urls,
        mc.connect(urls, "shop") as db,
        Site(run.scratch("home"), urls).up() as site,
    ):
        site.sign_in()
        run.settle()
        yield site, db


def load(run: Run) -> None:
    say("loading the shop")
    folder, dice = run.blank("shop"), np.random.default_rng(0)
    with (
        servers.shards(folder / "shards") as urls,
        mc.connect(urls, "shop", spec=SPEC) as db,
        db.transaction() as transaction,
    ):
        for first in range(0, run.profiles, _PEOPLE_IN_A_FILE):
            tables = _tables(
                dice, np.arange(first, min(first + _PEOPLE_IN_A_FILE, run.profiles), dtype=np.uint32)
            )
            for name, table in tables.items():
                table.write_parquet(folder / f"{name}-{first}.parquet", compression="lz4")
            transaction.replace(_profiles(tables))
    (folder / "whole").touch()


def _tables(dice: np.random.Generator, people: np.ndarray) -> dict[str, pl.DataFrame]:
    """Six views, a cart and three orders a person. A cart follows a view, and half of them an order."""
    keenness = dice.gamma(1.0, size=len(people))

    def afresh(each: float) -> pl.DataFrame:
        owners = people.repeat(dice.poisson(each * keenness))
        products = (PRODUCTS ** dice.random(len(owners))).astype(np.uint16) - 1
        return pl.DataFrame(
            {
                "n": owners,
                "t": since(DAYS)[1] + dice.integers(DAYS * DAY, size=len(owners)),
                "value": products,
            }
        )

    def after(events: pl.DataFrame, share: float, seconds: int) -> pl.DataFrame:
        some = events.filter(dice.random(len(events)) < share)
        return some.with_columns(t=pl.col("t") + dice.integers(1, seconds, len(some)))

    carts = after(views := afresh(6), 1 / 6, 2 * 3600)
    orders = pl.concat([afresh(2.5), after(carts, 0.5, 3 * DAY)])
    orders = orders.with_columns(cents=(dice.lognormal(8.5, 0.8, len(orders))).astype(np.uint32) + 1)
    spends = dice.lognormal(10, 1.2, len(people)).astype(np.uint32)
    tables = {
        "people": pl.DataFrame(
            {"n": people, "spend": spends, "plan": dice.integers(4, size=len(people), dtype=np.uint8)}
        )
    }
    for name, events in zip(EVENTS, (views, carts, orders), strict=True):
        events = events.sort("n", "t").filter(
            (pl.col("n").diff() != 0).or_(pl.col("t").diff() != 0).fill_null(True)
        )
        tables[name] = events.with_columns(
            pl.col("t").cast(pl.UInt32), category=(pl.col("value") % CATEGORIES).cast(pl.UInt8)
        )
    return tables


def _profiles(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    def text(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.String)

    profiles = tables["people"].with_columns(
        text("plan"), id=text("n").str.zfill(9), spend=(pl.col("spend") / 100).round(2)
    )
    for name in EVENTS:
        amount = [(pl.col("cents") / 100).round(2).alias("amount")] if name == "orders" else []
        line = pl.struct(text("value"), text("category"), *amount, time=pl.from_epoch("t"))
        lines = tables[name].select("n", line.alias(name)).group_by("n").agg(name)
        profiles = profiles.join(lines, "n", "left")
    return profiles.drop("n")
