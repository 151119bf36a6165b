"""Meeseeks, through its public library. Queries arrive as text, as the peers' arrive as SQL."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

import meeseeks_core as mc
from benchmarks.data import CATEGORIES, EVENTS, LIST, Data
from benchmarks.engines.base import TOP, Breakdown, Engine
from benchmarks.queries import uses_events

PEOPLE = "people"
SHOPPERS = "shoppers"


def load_people(data: Data, urls: list[str]) -> float:
    """The seconds that it took."""
    start = time.perf_counter()
    with mc.connect(urls, PEOPLE) as db:
        db.import_file(data.csv)
    return time.perf_counter() - start


def load_rest(data: Data, urls: list[str]) -> None:
    with mc.connect(urls, PEOPLE) as db:
        db.save_list(LIST, pl.read_parquet(data.listed)["id"])
    spec = dict.fromkeys(CATEGORIES[:2], "category") | {EVENTS: "events"}
    with mc.connect(urls, SHOPPERS, spec=spec) as db, db.transaction() as tx:
        for path in sorted(data.events.iterdir()):
            tx.replace(pl.read_parquet(path))


class Meeseeks(Engine):
    def __init__(self, urls: list[str], name: str, cache_folder: Path | None = None) -> None:
        """With a folder, it is warmed as the site's processes are."""
        self.name = name
        self.store = mc.Store(urls, cache_results=False, cache_folder=cache_folder)
        self.db = self.store.open(PEOPLE)
        if cache_folder:
            self.store.warm()

    def close(self) -> None:
        self.store.close()

    def count(self, query: mc.Query) -> Callable[[], int]:
        db, text = self.store.open(SHOPPERS) if uses_events(query) else self.db, str(query)
        return lambda: db.count(text)

    def count_each(self, scope: mc.Query, field: str, values: Sequence[str]) -> Callable[[], dict[str, int]]:
        text, queries = str(scope), [{field: value} for value in values]
        return lambda: dict(zip(values, self.db.count_many(queries, within=text), strict=True))

    def sample(self, query: mc.Query, k: int) -> Callable[[], Sequence[Any]]:
        text = str(query)
        return lambda: self.db.sample(text, k)

    def breakdown(self, query: mc.Query, fields: Sequence[str]) -> Callable[[], Breakdown]:
        text = str(query)

        def run() -> Breakdown:
            with self.db.snapshot() as view:
                return {field: view.breakdown(text, field, top=TOP) for field in fields}

        return run

    def export(self, query: mc.Query, path: Path) -> Callable[[], object]:
        def run() -> None:
            with self.db.snapshot() as view, path.open("wb") as file:
                mc.export(view, query, file)

        return run
