"""Invents what the demo's people do in the shop. Each frame has a row for each line, and says `who`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from audience_site.demo import shop
from audience_site.demo.drawing import Array, Menu, Words, label, lists

MINUTE, DAY = 60, 86_400
CHANCE_OF_A_CART = 0.22
CHANCE_OF_A_REFUND = 0.06

SEARCHES = Words([aisle.searches.split(", ") for aisle in shop.AISLES.values()])
PRODUCTS = Words([list(aisle.prices) for aisle in shop.AISLES.values()], 1.2)
PRICES = np.array([price for aisle in shop.AISLES.values() for price in aisle.prices.values()])
TILLS = Menu(shop.TILL_SHARES)


class Visits(NamedTuple):
    who: Array
    times: Array
    topics: Array


def searches(rng: np.random.Generator, visits: Visits) -> pl.DataFrame:
    return pl.DataFrame({"who": visits.who, "time": visits.times, "value": SEARCHES.pick(rng, visits.topics)})


def purchases(rng: np.random.Generator, checkouts: Visits, devices: Array) -> pl.DataFrame:
    """An order's first line is from the aisle that the person came for, and half of its others too."""
    order = np.repeat(np.arange(len(checkouts.who)), rng.geometric(0.72, len(checkouts.who)))
    strays = (np.diff(order, prepend=-1) == 0) & (rng.random(len(order)) < 0.5)
    topics = np.where(strays, rng.integers(len(shop.AISLES), size=len(order)), checkouts.topics[order])
    lines = _products(rng, Visits(checkouts.who[order], checkouts.times[order], topics))
    return lines.with_columns(
        amount=(pl.col("amount") * pl.Series(rng.geometric(0.85, len(order)))).round(2),
        key=(pl.col("time") % 10**8).cast(pl.String),
        channel=label(shop.TILLS, TILLS.pick_within(rng, devices[checkouts.who])[order]),
    )


def with_refunds(rng: np.random.Generator, bought: pl.DataFrame, end: int) -> pl.DataFrame:
    returned = bought.filter(rng.random(len(bought)) < CHANCE_OF_A_REFUND)
    refunds = _later(rng, returned, 2 * DAY, 14 * DAY).with_columns(-pl.col("amount"))
    return pl.concat([bought, refunds.filter(pl.col("time") < end)])


def browsing(
    rng: np.random.Generator, visits: Visits, bought: pl.DataFrame, start: int, end: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Views and carts: those that came to nothing, and those that led to each order placed online."""
    seen = _products(rng, visits).drop("amount")
    left = _later(rng, seen.filter(rng.random(len(seen)) < CHANCE_OF_A_CART), MINUTE, 20 * MINUTE)
    online = bought.filter(pl.col("time") >= start, pl.col("channel") != "store").select(seen.columns)
    paid = _later(rng, online, -30 * MINUTE, -MINUTE)
    views = pl.concat([seen, _later(rng, paid, -20 * MINUTE, -MINUTE)])
    return views, pl.concat([left.filter(pl.col("time") < end), paid])


def by_person(lines: pl.DataFrame, people: int) -> pl.Series:
    times = (pl.col("time") * 1_000_000).cast(pl.Datetime("us", "UTC"))
    events = lines.sort("who", maintain_order=True).drop("who").with_columns(times)
    return lists(np.bincount(lines["who"].to_numpy(), minlength=people), events.to_struct())


def _products(rng: np.random.Generator, visits: Visits) -> pl.DataFrame:
    products = PRODUCTS.menu.pick(rng, visits.topics)
    return pl.DataFrame({"who": visits.who, "time": visits.times, "amount": PRICES[products]}).with_columns(
        value=label(PRODUCTS.words, products), category=label(list(shop.AISLES), visits.topics)
    )


def _later(rng: np.random.Generator, lines: pl.DataFrame, least: int, most: int) -> pl.DataFrame:
    return lines.with_columns(pl.col("time") + pl.Series(rng.integers(least, most, len(lines))))
