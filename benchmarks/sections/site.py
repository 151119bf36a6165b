"""What a user waits for under `meeseeks up`. It keeps results, so no question is asked twice."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import polars as pl
import psutil
import redis

import meeseeks_core as mc
from benchmarks import queries
from benchmarks.engines.ours import PEOPLE
from benchmarks.product import PAGES, Inputs, Site, inputs
from benchmarks.race import expect, timed
from benchmarks.run import Run
from benchmarks.servers import PeakMemory, wait_until

T = TypeVar("T")
EDIT, INSIGHTS, COMMAND = "Edits an audience of 10 clauses", "Opens insights", "Runs `meeseeks count`"
SAMPLE, WRITE, AFTER_WRITE = (
    "Samples 10,000 by API",
    "Updates a profile by API",
    "Opens insights after a write",
)
FED = 200_000
# The edited clause comes first, so what is left after every other clause changes with it.
TEN_CLAUSES = """keywords = {} and gender = male and age in (18-24, 25-34, 35-44)
    and (income in (i2, i3) or spend >= 100 or domains in (site3, site8)) and country != c1
    and not (domains = site20 or postcode = 00420 or list big)"""


class User:
    """Each thing is done as often as `--queries` says, or a quarter as often if it is slow."""

    def __init__(self, run: Run, site: Site, tally: Path) -> None:
        self.run, self.site, self.tally = run, site, tally
        self.draw = queries.Draw(run.data, f"{run.seed} site")
        self.often, self.seldom = run.each, run.each // 4 + 1

    def does(self, name: str, call: Callable[[T], Any], variants: Iterable[T]) -> list[Any]:
        trips, answers = [], []
        for variant in variants:
            before = self.tally.stat().st_size
            ms, answer = timed(partial(call, variant))
            trips.append(self.tally.stat().st_size - before)
            self.run.results.waits.setdefault(name, []).append(round(ms, 2))
            answers.append(answer)
        self.run.results.trips[name] = median(trips)
        return answers

    def unseen(self, make: Callable[[], object], count: int) -> list[str]:
        return list(dict.fromkeys(str(make()) for _ in range(count)))

    def keywords(self, ranks: slice) -> list[str]:
        return self.draw.rng.sample(self.run.data.values["keywords"][ranks], self.often)

    def people(self, count: int) -> list[str]:
        return self.draw.rng.sample(self.run.data.head["id"].to_list(), count)


def site(run: Run) -> None:
    with run.shards(copy=True) as urls, ExitStack() as stack:
        product = Site(home := run.scratch("home"), urls)
        product.count_round_trips(tally := home / "round-trips")
        stack.enter_context(product.up()).sign_in()
        user, workers = User(run, product, tally), product.processes("web")
        db = stack.enter_context(mc.connect(urls, PEOPLE))
        run.results.figures["warming s"] = timed(partial(wait_until_warm, workers))[0] / 1000
        with PeakMemory(lambda: workers, own=True) as memory:
            _builds(user, db)
            _asks(user, db)
            _writes(user)
        run.results.figures["web MB"] = memory.megabytes
        _feeds(user, db)


def wait_until_warm(workers: Sequence[psutil.Process]) -> None:
    def is_idle() -> bool:
        before = sum(sum(each.cpu_times()[:2]) for each in workers)
        time.sleep(1)
        return bool(sum(sum(each.cpu_times()[:2]) for each in workers) - before < 0.05)

    wait_until(is_idle, "the site to warm")


def _builds(user: User, db: mc.Database) -> None:
    site, opened = user.site, [TEN_CLAUSES.format("edited")]
    [page] = user.does("Opens the builder", lambda text: site.get(f"{PAGES}/audiences/new/", q=text), opened)
    form = inputs(page)

    def search(keyword: str) -> None:
        reply = site.get(f"{PAGES}/audiences/search/", field="keywords", search=keyword[2:])
        expect(f'data-value="{keyword}"' in reply, True, f"Whether a search finds {keyword}")

    keywords = user.keywords(slice(500))
    sizes = user.does(EDIT, partial(edit, site, form), keywords)
    user.does("Searches the keywords", search, user.keywords(slice(100, 1000)))
    user.does(INSIGHTS, partial(open_insights, site), user.unseen(user.draw.dense, user.seldom))
    user.does("Opens a person", lambda each: site.get(f"{PAGES}/people/", id=each), user.people(user.seldom))
    expect(sizes, [db.count(TEN_CLAUSES.format(each)) for each in keywords], "The builder's sizes")


def edit(site: Site, form: Inputs, value: str) -> int:
    """Puts the value in the place of "edited", and gives the audience's size."""
    return site.edit(form, {'"edited"': f'"{value}"'})


def open_insights(site: Site, text: str) -> None:
    query = json.dumps(mc.Query.parse(text).to_json())
    site.post(f"{PAGES}/insights/", [("query", query), ("editable", "yes")])


def _asks(user: User, db: mc.Database) -> None:
    site, draw = user.site, user.draw

    def counts(name: str, call: Callable[[str], int], texts: list[str]) -> None:
        expect(user.does(name, call, texts), [db.count(text) for text in texts], name)

    def by_api(text: str) -> int:
        return int(site.api("POST", "/count", query=text)["count"])

    counts("Counts by API", by_api, user.unseen(draw.deep, user.often))
    pieces = user.unseen(lambda: f"keywords contains {draw.rng.randrange(1000, 10_000)}", user.seldom)
    counts("Counts `contains` by API", by_api, pieces)
    counts(
        COMMAND,
        lambda text: int(site.command("count", text, "--dataset", PEOPLE)),
        user.unseen(draw.narrow, min(3, user.often)),
    )
    sample = partial(site.api, "POST", "/sample", k=10_000)
    user.does(SAMPLE, lambda text: sample(query=text), user.unseen(draw.middling, user.seldom))
    exported = user.unseen(draw.dense, 1)
    counts("Exports the IDs of a quarter", lambda text: site.export(text).count(b"\n") - 1, exported)


def _writes(user: User) -> None:
    def write(person: str) -> None:
        user.site.api("PATCH", "/profiles", profiles=[{"id": person, "spend": 1}])

    def after_writes(texts: list[str]) -> Iterable[str]:
        for text in texts:
            write(*user.people(1))
            yield text

    user.does(WRITE, write, user.people(user.often))
    unseen = user.unseen(user.draw.narrow, user.seldom)
    user.does(AFTER_WRITE, partial(open_insights, user.site), after_writes(unseen))


def _feeds(user: User, db: mc.Database) -> None:
    ids = pl.read_parquet(user.run.data.listed).head(FED)
    message = pl.struct(op=pl.lit("update"), profile=pl.struct("id", country=pl.lit("fed")))
    messages, key = ids.select(message.struct.json_encode()).to_series(), f"meeseeks:feed:{PEOPLE}"
    with redis.Redis.from_url(user.site.command("feed-url")) as queue:

        def feed() -> None:
            queue.rpush(key, *messages)
            wait_until(lambda: db.count("country = fed") == ids.height, "the feed", pause=0.05)

        user.run.results.figures["feed updates a second"] = ids.height / timed(feed)[0] * 1000
