"""The pages of an experiment that everyone has entered, and of a priority group with ten levels."""

import json
from datetime import UTC, datetime
from functools import partial
from statistics import median
from typing import Any

import polars as pl

import meeseeks_core as mc
from benchmarks import shop
from benchmarks.product import Site
from benchmarks.race import expect, timed
from benchmarks.run import Run
from benchmarks.say import say

RESULTS, PRIORITIES = "results page ms", "priority page ms"
_OPENINGS, _DAYS = 7, 30
_ENTRIES = {plan: shop.since(60 - 7 * plan)[1] for plan in range(4)}  # a plan's people enter each week
_SPLIT = {
    **{"name": "Trial", "group0-name": "Mailed", "group0-percent": "90"},
    **{"group1-name": "Held", "group1-percent": "10", "group1-holdout": "on"},
}


def campaigns(run: Run) -> None:
    folder = run.folder / "shop"
    with shop.served(run) as (site, db):
        people = pl.scan_parquet(folder / "people-*.parquet")
        orders = pl.scan_parquet(folder / "orders-*.parquet")
        run.results.figures[RESULTS] = _results(site, db, people, orders)
        run.results.figures[PRIORITIES] = _priorities(site, people, orders)


def _results(site: Site, db: mc.Database, people: pl.LazyFrame, orders: pl.LazyFrame) -> float:
    audience = _api(site, "audiences", name="Trial", query="spend < 0")["id"]
    site.post(f"/d/shop/audiences/{audience}/experiments/", list(_SPLIT.items()))
    say("recording who entered")
    for plan, second in _ENTRIES.items():  # past the site, which would record them as of now
        db.record("split #1", f"plan = {plan}", at=datetime.fromtimestamp(second, UTC))
    since_entry = pl.col("t").cast(pl.Int64) - pl.col("plan").replace_strict(_ENTRIES, return_dtype=pl.Int64)
    bought = orders.join(people, "n").filter(since_entry.is_between(0, _DAYS * shop.DAY))
    expected = bought.select(pl.n_unique("n"), pl.col("cents").cast(pl.Int64).sum()).collect().row(0)
    groups = _api(site, "experiments/1/results")["groups"]
    cents = round(100 * sum(each["mean"] * each["people"] for each in groups))
    expect((sum(each["converted"] for each in groups), cents), expected, "Conversions and revenue")
    return _opening(site, "/d/shop/campaigns/experiments/1/")


def _priorities(site: Site, people: pl.LazyFrame, orders: pl.LazyFrame) -> float:
    day, start = shop.since(90)
    levels = {}
    for level in range(10):
        least, recent = 100 * (10 - level), orders.filter(pl.col("t") >= start, category=level)
        text = f"(plan = {level % 4} and spend > {least}) or orders where (category = {level}) since {day}"
        _api(site, "audiences", name=f"Level {level}", query=text)
        spenders = people.filter(pl.col("spend") > 100 * least, plan=level % 4)
        levels[f"Level {level}"] = pl.concat([spenders.select("n"), recent.select("n")]).with_columns(
            level=level
        )
    made = _api(site, "priorities", name="Week", audiences=list(levels))
    firsts = pl.concat(levels.values()).group_by("n").agg(pl.min("level")).collect()["level"]
    expected = [int((firsts == level).sum()) for level in range(10)]
    expect([each["gets"] for each in made["levels"]], expected, "The levels' sizes")
    return _opening(site, f"/d/shop/campaigns/priorities/{made['id']}/")


def _opening(site: Site, page: str) -> float:
    return median(timed(partial(site.get, page))[0] for _ in range(_OPENINGS))


def _api(site: Site, path: str, **body: object) -> Any:
    content = json.dumps(body).encode() if body else None
    headers = {"Authorization": f"Bearer {site.token}", "Content_Type": "application/json"}
    return json.loads(site.send(f"/api/datasets/shop/{path}", content, None, **headers))
