"""A shop's orders: ten lines a person over two years, with keys, three properties and refunds."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import polars as pl

SPEC = {
    "orders": {
        "kind": "events",
        "properties": {"category": "category", "channel": "category", "price": "number"},
    }
}
LAST_DAY, DAYS = date(2026, 6, 30), 730
PRODUCTS, CATEGORIES, CHANNELS = 5000, 20, ("web", "app", "store")
PEOPLE_IN_A_FILE = 100_000


def generated(folder: Path, people: int) -> Path:
    """`people` has a row for each person. `lines` is the same for SQL, with what Meeseeks must work out."""
    if not (folder / "whole").exists():
        for first in range(0, people, PEOPLE_IN_A_FILE):
            lines = _lines(first, min(PEOPLE_IN_A_FILE, people - first))
            event = pl.struct(
                "value", "time", "amount", "category", "channel", "price", key=pl.col("key").cast(pl.String)
            )
            profiles = lines.group_by("n", maintain_order=True).agg(orders=event)
            tables = {
                "people": profiles.select("orders", id="u" + pl.col("n").cast(pl.String)),
                "lines": lines.drop("time").rename({"placed": "time"}),
            }
            for name, table in tables.items():
                table.write_parquet(folder / name / f"{first:010}.parquet", compression="lz4", mkdir=True)
        (folder / "whole").touch()
    return folder


def _lines(first: int, people: int) -> pl.DataFrame:
    dice = np.random.default_rng(first)
    owners = np.arange(first, first + people, dtype=np.uint32).repeat(dice.geometric(1 / 4, people))
    start = np.datetime64(LAST_DAY - timedelta(DAYS - 1), "ms")
    orders = pl.DataFrame(
        {"n": owners, "placed": start + 1000 * dice.integers(DAYS * 86_400, size=len(owners))}
    )
    orders = orders.sort("n", "placed").with_row_index("key", 100_000_000 + 5 * first)
    orders = orders.with_columns(channel=pl.Series(CHANNELS)[dice.integers(len(CHANNELS), size=len(owners))])
    order = np.arange(len(orders)).repeat(dice.geometric(1 / 2.43, len(orders)))
    product = (PRODUCTS ** dice.random(len(order))).astype(np.int64)
    prices = (np.random.default_rng(0).lognormal(3.3, 0.8, PRODUCTS).round() + 0.95)[product]
    lines = orders[order].with_columns(
        time="placed",
        value=pl.Series([f"p{n}" for n in range(PRODUCTS)])[product],
        category=pl.Series([f"c{n}" for n in range(CATEGORIES)])[product % CATEGORIES],
        price=prices,
        amount=(prices * dice.geometric(0.8, len(order))).round(2),
    )
    refunds = lines.filter(dice.random(len(lines)) < 0.03)
    refunds = refunds.with_columns(pl.col("time") + timedelta(days=9), -pl.col("amount"))
    bought = (pl.col("amount") > 0) & (pl.col("amount").sum().over("key").round(2) > 0)
    lines = pl.concat([lines, refunds]).sort("key", maintain_order=True)
    return lines.with_columns(bought=bought, opens=bought & pl.col("key").is_first_distinct())


@dataclass(frozen=True)
class Question:
    text: str
    lines: str  # the same in SQL: which lines pass,
    verdicts: tuple[str, ...] = ()  # and ways to judge a person by them, if having a purchase is not enough


def questions(dice: Random) -> Iterator[tuple[str, Question]]:
    """One of each kind."""

    def window(days: int) -> tuple[str, str]:
        last = LAST_DAY - timedelta(dice.randint(1, 60))
        first = last - timedelta(days - 1)
        return f"between {first} and {last}", f"time >= '{first}' AND time < '{last + timedelta(1)}'"

    products = sorted({f"p{int(PRODUCTS ** dice.random())}" for _ in range(20)})
    one, category, spend = dice.choice(products), f"c{dice.randrange(CATEGORIES)}", dice.randint(200, 600)
    (month, in_month), (quarter, in_quarter), (year, in_year) = map(window, (30, 90, 365))
    twice = ("minIf(key, bought) < maxIf(key, bought)",)
    spent = (f"round(sum(amount), 6) > {spend} AND max(bought)",)
    kinds: dict[str, tuple[Any, ...]] = {
        "any order in 30 days": (f"is set {month}", in_month),
        "a product in 90 days": (f"= {one} {quarter}", f"value = '{one}' AND {in_quarter}"),
        "20 products in 90 days": (
            f"in ({', '.join(products)}) {quarter}",
            f"value IN {tuple(products)} AND {in_quarter}",
        ),
        "a category, ever": (f"where (category = {category})", f"category = '{category}'"),
        "a category at over 50 in 90 days": (
            f"where (category = {category} and price > 50) {quarter}",
            f"category = '{category}' AND price > 50 AND {in_quarter}",
        ),
        "a product twice in a year, not in the app": (
            f"= {one} where (channel != app) {year} at least 2 times",
            f"value = '{one}' AND channel != 'app' AND {in_year}",
            twice,
        ),
        "twice in 90 days": (f"is set {quarter} at least 2 times", in_quarter, twice),
        "3 orders, ever": ("is set at least 3 times", "opens", ("count() >= 3",)),
        "a total in a year": (f"is set {year} total > {spend}", in_year, spent),
    }
    return ((kind, Question(f"orders {text}", *sql)) for kind, (text, *sql) in kinds.items())
