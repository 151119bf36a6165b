"""Sequences, computed values and ranks, each beside the best ways that we found to ask the peers."""

from collections.abc import Callable
from functools import partial
from random import Random

import meeseeks_core as mc
from benchmarks import shop
from benchmarks.product import Site, inputs
from benchmarks.race import expect, p95, timed
from benchmarks.run import Run
from benchmarks.shop import DAY, Question, since

SEQUENCES, COMPUTED, RANKS = "Sequences", "Computed values", "Ranks"
EDIT = "segments edit ms"
_QUESTIONS, _EDITS = 3, 20
_ONE_OF_EACH = """(sequence (carts is set since {}) then not (orders is set))
    and average(orders since {}) > 80 and top 10% by total(orders since {})"""
_IN_ORDER = " SETTINGS optimize_aggregation_in_order = 1"


def viewed_then_bought(dice: Random) -> Question:
    seen, bought = dice.sample(range(3, 60), 2)
    views = f"(SELECT n, t FROM views_by_value WHERE value = {seen}) AS v"
    orders = f"(SELECT n, t FROM orders_by_value WHERE value = {bought}) AS o"
    joined = f"FROM {views} JOIN {orders} ON v.n = o.n WHERE o.t > v.t AND o.t <= v.t + {30 * DAY}"
    return Question(
        f"sequence (views = {seen}) then (orders = {bought}) in 30 days",
        [
            f"SELECT groupBitmap(v.n) {joined}",
            f"SELECT groupBitmap(v.n) {joined} SETTINGS join_algorithm = 'hash'",
        ],
        [f"SELECT count(DISTINCT v.n) {joined}"],
    )


def abandoned_cart(dice: Random) -> Question:
    day, start = since(dice.randint(5, 9))
    carts, orders = (f"FROM {name}_by_time WHERE t >= {start}" for name in ("carts", "orders"))
    both = f"SELECT n, 2 * t::BIGINT AS x {carts} UNION ALL SELECT n, 2 * t::BIGINT + 1 AS x {orders}"
    last = f"SELECT count(*) FROM (SELECT n FROM ({both}) GROUP BY n HAVING max(x) % 2 = 0) AS kept"
    latest = f"(SELECT n, max(t) AS x {orders} GROUP BY n) AS o"
    joined = f"FROM (SELECT n, t {carts}) AS c LEFT JOIN {latest} ON c.n = o.n WHERE c.t > coalesce(o.x, 0)"
    return Question(
        f"sequence (carts is set since {day}) then not (orders is set)",
        [last, f"SELECT groupBitmap(c.n) {joined}"],
        [last, f"SELECT count(DISTINCT c.n) {joined}"],
    )


def viewed_then_carted(dice: Random) -> Question:
    day, start = since(dice.randint(25, 35))
    views, carts = (
        f"(SELECT n, value, t FROM {name}_by_time WHERE t >= {start})" for name in ("views", "carts")
    )
    joined = f"FROM {views} AS v JOIN {carts} AS c ON v.n = c.n AND v.value = c.value"
    joined += " WHERE c.t > v.t AND c.t <= v.t + 3600"
    return Question(
        f"sequence (views is set since {day}) then (carts is set) in 1 hour with same value",
        [f"SELECT groupBitmap(v.n) {joined}"],
        [f"SELECT count(DISTINCT v.n) {joined}"],
    )


def average(dice: Random) -> Question:
    (day, start), least = since(dice.randint(350, 380)), dice.randint(60, 100)
    return _having(f"average(orders since {day}) > {least}", start, f"sum(cents) > {least * 100} * count(*)")


def recent_total(dice: Random) -> Question:
    (day, start), least = since(dice.randint(80, 100)), dice.randint(100, 300)
    return _having(f"total(orders since {day}) > {least}", start, f"sum(cents) > {least * 100}")


def categories(dice: Random) -> Question:
    least = dice.randint(3, 6)
    bits = {
        "clickhouse": "bitCount(groupBitOr(bitShiftLeft(toUInt32(1), category)))",
        "duckdb": "bit_count(bit_or(1 << category::INT))",
    }
    forms = {peer: getattr(_having("", 0, f"{each} >= {least}"), peer) for peer, each in bits.items()}
    return Question(f"distinct(orders, category) >= {least}", **forms)


def _having(text: str, start: int, having: str) -> Question:
    grouped = f"WHERE t >= {start} GROUP BY n HAVING {having}"
    by_person, by_time = (
        f"SELECT count(*) FROM (SELECT n FROM orders_by_{order} {grouped})" for order in ("person", "time")
    )
    return Question(text, [by_person, by_time, by_person + _IN_ORDER], [by_person, by_time])


def top_by_spend(dice: Random) -> Question:
    percent, plan = dice.randint(5, 20), dice.randrange(4)
    return _top(
        f"top {percent}% by spend among (plan != {plan})",
        percent,
        [f"SELECT spend AS x FROM people_by_spend WHERE plan != {plan}"],
    )


def top_by_total(dice: Random) -> Question:
    (day, start), percent = since(dice.randint(350, 380)), dice.randint(5, 20)
    totals = f"SELECT sum(cents)::BIGINT AS x FROM orders_by_person WHERE t >= {start} GROUP BY n"
    return _top(f"top {percent}% by total(orders since {day})", percent, [totals])


def _top(text: str, percent: int, sources: list[str]) -> Question:
    """Counting each value first is one pass, and far quicker than a quantile and a second pass."""
    forms = [
        f"""SELECT sum(people) FROM (
            SELECT people, sum(people) OVER (ORDER BY x DESC ROWS UNBOUNDED PRECEDING) AS upto,
                sum(people) OVER () AS everyone
            FROM (SELECT x, count(*) AS people FROM ({source}) GROUP BY x))
        WHERE (upto - people) * 100 < everyone * {percent}"""
        for source in sources
    ]
    return Question(text, forms, forms)


KINDS: dict[str, dict[str, Callable[[Random], Question]]] = {
    SEQUENCES: {
        "viewed X, then bought Y": viewed_then_bought,
        "a cart, and no order since": abandoned_cart,
        "any view, then a cart of the same": viewed_then_carted,
    },
    COMPUTED: {
        "average in a year": average,
        "total in 90 days": recent_total,
        "distinct categories": categories,
    },
    RANKS: {"by a stored number": top_by_spend, "by a year's total": top_by_total},
}


def segments(run: Run) -> None:
    dice = Random(run.seed)
    with shop.opened(run) as opened:
        for task, kinds in KINDS.items():
            for kind, make in kinds.items():
                opened.race(
                    task, kind, list({each.text: each for each in map(make, [dice] * _QUESTIONS)}.values())
                )
    with shop.served(run) as (site, db):
        run.results.figures[EDIT] = p95(_edits(site, db, dice))


def _edits(site: Site, db: mc.Database, dice: Random) -> list[float]:
    """The site keeps results, so each edit gives every clause a date that it has not had."""
    days = [dice.sample(each, _EDITS + 1) for each in (range(1, 22), range(340, 365), range(365, 390))]
    first, *others = ([str(since(day)[0]) for day in each] for each in zip(*days, strict=True))
    form = inputs(site.get("/d/shop/audiences/new/", q=_ONE_OF_EACH.format(*first)))
    changes = (dict(zip(first, each, strict=True)) for each in others)
    timings, sizes = zip(*(timed(partial(site.edit, form, each, "/d/shop")) for each in changes), strict=True)
    expect(list(sizes), [db.count(_ONE_OF_EACH.format(*each)) for each in others], "The builder's sizes")
    return list(timings)
