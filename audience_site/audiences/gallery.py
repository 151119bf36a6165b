"""Audiences that most shops want, fitted to a dataset's own fields."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.datasets.meanings import Meanings, words_of

_DONE_TO_THEM = re.compile(r"\b(sends?|sent|bounce|deliver|unsub|refund|complain)")


class Lacks(Exception):
    """What a template needs, and the dataset does not have."""


@dataclass(frozen=True)
class Template:
    name: str
    description: str
    fit: Callable[[Meanings], mc.Query]


@dataclass(frozen=True)
class Offer:
    template: Template
    query: mc.Query | None = None
    size: int | None = None
    lacks: str = ""


def _orders(fields: Meanings) -> mc.Condition:
    if fields.orders is None:
        raise Lacks("a field of orders")
    return fields.orders


def _abandoned_cart(fields: Meanings) -> mc.Query:
    if fields.carts is None:
        raise Lacks("a field of carts" if fields.orders is not None else "a field of carts and one of orders")
    return mc.sequence(fields.carts.within(7)).then_not(_orders(fields))


def _first_time(fields: Meanings) -> mc.Query:
    return (mc.computed("count", _orders(fields)) == 1) & mc.computed("last", _orders(fields)).within(30)


def _second_order(fields: Meanings) -> mc.Query:
    last = mc.computed("last", _orders(fields))
    return (mc.computed("count", _orders(fields)) == 1) & last.older_than(30) & last.within(90)


def _lapsed(fields: Meanings) -> mc.Query:
    return mc.computed("last", _orders(fields)).older_than(180)


def _vip(fields: Meanings) -> mc.Query:
    if not fields.snapshot.has_amounts((orders := _orders(fields)).field):
        raise Lacks(f"amounts in {orders.field}")
    return mc.computed("total", orders.within(365)).top(10, percent=True)


def _birthday(fields: Meanings) -> mc.Query:
    if fields.birthday is None:
        raise Lacks("a date field called birthday")
    return mc.field(fields.birthday.name).anniversary_in_next(7)


def _engaged(fields: Meanings) -> mc.Query:
    own_acts = [each for each in fields.events if not _DONE_TO_THEM.search(words_of(each))]
    if not (lately := [mc.field(each.name).is_set().within(90) for each in own_acts]):
        raise Lacks("a field of events, such as visits")
    return mc.Or(tuple(lately)) if len(lately) > 1 else lately[0]


TEMPLATES = (
    Template(
        "Abandoned cart", "Added to a cart in the last 7 days, and have not ordered since.", _abandoned_cart
    ),
    Template("First-time buyers", "Placed their only order in the last 30 days.", _first_time),
    Template("Second-order nudge", "Placed their only order 31 to 90 days ago.", _second_order),
    Template("Lapsed", "Have ordered, but not in the last 180 days.", _lapsed),
    Template("VIP", "The top 10% by what they spent in the last 365 days.", _vip),
    Template("Birthday this week", "Have a birthday in the next 7 days.", _birthday),
    Template("Engaged in 90 days", "Did anything at all in the last 90 days.", _engaged),
)


def offers(fields: Meanings) -> list[Offer]:
    """Those that fit come first."""
    return sorted((_offer(each, fields) for each in TEMPLATES), key=lambda offer: offer.query is None)


def _offer(template: Template, fields: Meanings) -> Offer:
    try:
        query = template.fit(fields)
    except Lacks as lack:
        return Offer(template, lacks=str(lack))
    return Offer(template, query, fields.snapshot.count(query))
