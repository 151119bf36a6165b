"""What a dataset's fields are for, going by their names and what they hold."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import meeseeks_core as mc
from audience_site.platform.cells import cell_text, money_text

OF_AMOUNTS = ("total", "average", "largest")
CARTS = re.compile(r"cart|basket")

_ORDERS = re.compile(r"order|purchase|transaction|\bsales?\b|bought|booking|payment")
_BIRTHDAY = re.compile(r"birth|\bdob\b|\bborn\b|\bbday\b")
_SORT_OF_PRODUCT = re.compile(r"categor|department|type|brand|vendor", re.IGNORECASE)
_NOT_OF_THE_PRODUCT = re.compile(r"accepts|consent|marketing|subscri|currency", re.IGNORECASE)
# In a field that holds events of every sort, as a tracker names them.
_ORDER_EVENTS = ("Order Completed", "Placed Order", "purchase")
_CART_EVENTS = ("Product Added", "Added to Cart", "add_to_cart")


class Meanings:
    """Among the given fields, so that a viewer is never led to a personal one."""

    def __init__(self, snapshot: mc.Snapshot, fields: Sequence[mc.Field]) -> None:
        self.snapshot, self.fields = snapshot, fields
        self.events = [each for each in fields if mc.kind_of(each).timed]

    @cached_property
    def orders(self) -> mc.Condition | None:
        if (named := self._events(_ORDERS, _ORDER_EVENTS, self.with_amounts + self.events)) is not None:
            return named
        others = (each for each in self.with_amounts if not CARTS.search(words_of(each)))
        return next((mc.field(each.name).is_set() for each in others), None)

    @cached_property
    def carts(self) -> mc.Condition | None:
        return self._events(CARTS, _CART_EVENTS, self.events)

    @property
    def birthday(self) -> mc.Field | None:
        dates = (each for each in self.fields if mc.kind_of(each).holds == "date")
        return next((each for each in dates if _BIRTHDAY.search(words_of(each))), None)

    @cached_property
    def with_amounts(self) -> list[mc.Field]:
        return [each for each in self.events if self.snapshot.has_amounts(each.id)]

    def _events(
        self, name: re.Pattern[str], values: Sequence[str], among: list[mc.Field]
    ) -> mc.Condition | None:
        if named := next((each for each in among if name.search(words_of(each))), None):
            return mc.field(named.name).is_set()
        guesses = [mc.field(each.name).any_of(value) for each in self.events for value in values]
        counts = self.snapshot.count_many(guesses)
        return next((guess for guess, count in zip(guesses, counts, strict=True) if count), None)


def words_of(field: mc.Field) -> str:
    """`customerId` and `Customer_ID` are both "customer id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field.name).lower()))


def parts_of(events: mc.Field) -> list[str]:
    """What the events can be told apart by, the most telling first."""
    return sorted(
        [*(each.name for each in events.properties), "value"],
        key=lambda name: (bool(_NOT_OF_THE_PRODUCT.search(name)), not _SORT_OF_PRODUCT.search(name)),
    )


def is_money(field: mc.Field) -> bool:
    return field.formula is not None and mc.Formula.parse(field.formula).function in OF_AMOUNTS


def value_text(field: mc.Field, value: Any, currency: str) -> str:
    return money_text(value, currency) if value is not None and is_money(field) else cell_text(value)


def mail_tools_order(field: mc.Field) -> int:
    """For sorting columns: emails, names and phones come first."""
    firsts = [
        mc.kind_of(field).telltale == "@",
        field.role == "first_name",
        field.role == "last_name",
        mc.kind_of(field).finds_people,
    ]
    return [*firsts, True].index(True)
