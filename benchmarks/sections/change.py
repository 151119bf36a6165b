"""Steady change: the feed, and what repeated updates leave behind in Redis."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from random import random
from statistics import median

import polars as pl
import redis

import meeseeks_core as mc
from benchmarks import queries
from benchmarks.data import LIST
from benchmarks.engines.ours import PEOPLE, SHOPPERS
from benchmarks.product import Site
from benchmarks.race import expect, p95, timed
from benchmarks.results import Result
from benchmarks.run import Run
from benchmarks.say import say
from benchmarks.servers import redis_memory, wait_until
from meeseeks_core.storage.collection import GRACE_SECONDS

FEED = f"meeseeks:feed:{PEOPLE}"
PAUSE_SECONDS = 0.05


def feed(run: Run, result: Result) -> None:
    ids = _ids(run).sample(min(run.profiles // 2, 500_000), shuffle=True, seed=run.seed)
    with (
        run.shards(copy=True) as urls,
        mc.connect(urls, PEOPLE, cache_results=False) as db,
        Site(run.blank("home"), urls).up() as site,
        redis.Redis.from_url(site.command("feed-url")) as queue,
    ):
        rest = list(islice(_counting(db), 15, 60))
        delays = [_delay(queue, db, ids[n], f"single{n}") for n in range(6)]
        result.figures["delay ms"] = max(delays[1:])  # the first also waits for the consumer to start
        result.figures["rest median ms"] = median(rest)
        result.figures |= _backlog(queue, db, ids)
        expect(db.count(), run.profiles, "Profiles after the feed")


def _delay(queue: redis.Redis, db: mc.Database, person: pl.DataFrame, country: str) -> float:
    time.sleep(0.5 + random())
    start = time.perf_counter()
    queue.rpush(FEED, *_messages(person, country))
    wait_until(lambda: db.count({"country": country}), "the feed", seconds=60)
    return (time.perf_counter() - start) * 1000


def _backlog(queue: redis.Redis, db: mc.Database, ids: pl.DataFrame) -> dict[str, float]:
    batches = [_messages(people, "fed") for people in ids.iter_slices(50_000)]
    counts, busy = _counting(db), list[float]()

    def has_caught_up() -> bool:
        busy.append(next(counts))
        return not queue.llen(FEED) and db.count("country = fed") == ids.height

    start = time.perf_counter()
    for messages in batches:
        queue.rpush(FEED, *messages)
    wait_until(has_caught_up, "the feed", pause=0)
    rate = ids.height / (time.perf_counter() - start)
    return {"updates a second": rate, "busy median ms": median(busy), "busy p95 ms": p95(busy)}


def _ids(run: Run) -> pl.DataFrame:
    return pl.read_parquet(run.data.events, columns=["id"])


def _messages(people: pl.DataFrame, country: str) -> Sequence[str]:
    profile = pl.struct("id", country=pl.lit(country), spend=pl.int_range(pl.len()) / 100)
    return (
        people.select(pl.struct(op=pl.lit("update"), profile=profile).struct.json_encode())
        .to_series()
        .to_list()
    )


def _counting(db: mc.Database) -> Iterator[float]:
    for text in cycle(map(str, queries.FIXED.values())):
        time.sleep(PAUSE_SECONDS)
        yield timed(partial(db.count, text))[0]


def churn(run: Run, result: Result) -> None:
    """Updates everyone three times, in writes that each touch a random tenth of them."""
    ids = _ids(run)
    with run.shards(copy=True) as urls, closing(mc.Store(urls)) as store:
        db = store.open(PEOPLE)
        store.drop_dataset(SHOPPERS)  # this and the list take no updates, so they would flatter the ratio
        db.drop_list(LIST)
        result.figures["fresh bytes"] = _settled_memory(urls) / run.profiles
        start = time.perf_counter()
        for turn in (1, 2, 3):
            say(f"updating everyone, {turn} of 3")
            changed = ids.sample(fraction=1, shuffle=True, seed=turn).with_columns(
                spend=-1000 * turn - pl.int_range(pl.len()) % 50_000 / 100
            )
            for rows in changed.iter_slices(run.profiles // 10):
                db.update_many(rows)
            expect(
                [db.count(), db.count(f"spend <= {-1000 * turn}")],
                [run.profiles] * 2,
                "Everyone, and the updated",
            )
        result.figures["updates a second"] = 3 * run.profiles / (time.perf_counter() - start)
        result.figures["after bytes"] = _settled_memory(urls) / run.profiles


def _settled_memory(urls: list[str]) -> int:
    time.sleep(2 * GRACE_SECONDS + 2)  # the collector looks once in each grace period
    return redis_memory(urls)
