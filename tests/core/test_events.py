"""Orders as they are: keys, properties, refunds, and what an audience's events come to."""

import pickle
from datetime import UTC, date, datetime, timedelta

import pytest

import meeseeks_core as mc

ORDERS = {"kind": "events", "properties": {"aisle": "category", "price": "number"}}
JAN_1, JAN_2, FEB_1 = date(2026, 1, 1), date(2026, 1, 2), date(2026, 2, 1)


def line(key, value, amount, time=JAN_1, **properties):
    return {"key": key, "time": time, "value": value, "amount": amount, **properties}


def who(db, query):
    return "".join(sorted(db.ids(query)))


@pytest.fixture
def shop(connect):
    db = connect({"orders": ORDERS, "plan": "category"})
    hat, rake = {"aisle": "Wear", "price": 10}, {"aisle": "Garden", "price": 60}
    orders = {
        "a": [line(1, "hat", 10, **hat), line(1, "hat", 10, **hat), line(1, "rake", 60, JAN_2, **rake)],
        "b": [
            line(2, "hat", 60, aisle="wear", price=60),
            line(3, "hose", 10, FEB_1, aisle="Garden", price=10),
        ],
        "c": [line(4, "rake", 60, **rake), line(4, "rake", -60, FEB_1, **rake)],
        "d": [("hat", JAN_2, -5)],
        "e": [{"time": FEB_1}],
    }
    db.index_many(
        {"id": id, "orders": own, "plan": "gold" if id < "c" else None} for id, own in orders.items()
    )
    return db


@pytest.mark.parametrize(
    ("query", "people"),
    [
        ("orders is set", "abe"),
        ("orders = rake", "a"),
        ("orders where (aisle = garden and price > 50)", "a"),
        ("orders where (aisle = garden) and orders where (price > 50)", "ab"),
        ("orders where (aisle != wear)", "abe"),
        ("orders where (value is not set)", "e"),
        ("orders is set exactly 1 times total = 80", "a"),
        ("orders is set at most 0 times total < 0", "d"),
        ("orders is set on 2026-01-02", ""),
        ("last(orders) = 2026-01-01", "a"),
        ("orders has all (hat, hose) where (amount >= 10)", "b"),
    ],
)
def test_conditions(shop, query, people):
    assert who(shop, query) == people
    parsed = mc.Query.parse(query)
    assert parsed == mc.Query.parse(str(parsed)) == mc.Query.from_json(parsed.to_json())
    with shop.snapshot() as snapshot:
        assert pickle.loads(pickle.dumps(plan := snapshot._view.plan([query]))) == plan


def test_a_write_replaces_an_order_or_only_its_refunds(shop):
    def amounts():
        return sorted(each["amount"] for each in shop.fetch("a")["orders"])

    for refund in (-10, -20):
        shop.update({"id": "a", "orders": [line("1", "hat", refund, FEB_1)]})
        assert amounts() == [refund, 10, 10, 60]
    shop.update({"id": "a", "orders": [("cap", FEB_1, 7), line(" 1 ", "hat", 15)]})
    assert shop.fetch("a")["orders"] == [line("1", "hat", 15), ("cap", FEB_1, 7)]
    shop.update({"id": "a", "orders": [line("9", "CAP", 7, FEB_1)]})
    assert amounts() == [7, 15]


def test_hours_and_minutes_roll_from_now(connect):
    db, now = connect({"carts": "events", "due": "date"}), datetime.now(UTC)
    ages = {"a": timedelta(minutes=5), "b": timedelta(hours=23), "c": timedelta(hours=25)}
    db.index_many({"id": id, "carts": [("x", now - age)], "due": now + age} for id, age in ages.items())
    assert who(db, "carts is set within 24 hours") == who(db, mc.field("due").in_next(24, "hours")) == "ab"
    assert who(db, "last(carts) more than 30 minutes ago") == "bc"
    assert who(db, mc.field("carts").any_of("x").within(1, "hours")) == "a"
    assert who(db, f"carts = x within {10**15 - 1} hours") == "abc"


def test_sums(shop):
    assert shop.event_totals(None, "orders") == mc.EventSums(3, 4, 145)
    assert shop.event_totals("plan = gold", mc.field("orders").where("price > 50")).average == 60
    assert shop.event_totals("plan = none", "orders") == mc.EventSums(0, 0, 0)
    by_aisle = [mc.EventSums(2, 2, 70, "Garden"), mc.EventSums(2, 2, 80, "Wear"), mc.EventSums(1, 1, -5)]
    assert shop.event_breakdown(None, "orders", "AISLE") == by_aisle
    assert shop.event_breakdown(None, "orders", "aisle", containing="EA") == by_aisle[1:2]
    assert [each.value for each in shop.event_breakdown(None, "orders", "price", top=2)] == [10, 60]
    assert shop.event_breakdown("plan = none", "orders") == []
    assert shop.breakdown(None, "orders") == [("hat", 2), ("hose", 1), ("rake", 1)]


def test_properties_and_refunds_can_change(shop):
    shop.add_fields({"orders": {"properties": {"size": "category"}}})
    shop.update({"id": "e", "orders": [line(5, "hat", 1, size="XL"), line(5, "hat", 1, size=9)]})
    with pytest.raises(mc.BadInput, match='"XL" is not a number'):
        shop.change_field("orders", properties={"size": "number"})
    shop.change_field("orders", properties={"size": "number", "price": "category"}, drop_unconvertible=True)
    assert who(shop, "orders where (size > 8 or price starts with 6) total < 61") == "abe"
    assert shop.fetch("b")["orders"][0] == line("2", "hat", 60, price="60")
    shop.add_fields({"orders": {"refunds": False}})
    assert who(shop, "orders is set") == "abcde"
    shop.change_field("orders", refunds=True)
    assert who(shop, "orders is set") == "abe"
    shop.change_field("orders", kind="tags")
    assert shop.fetch("e")["orders"] == ["hat"]


def test_a_range_of_days_is_removed_by_whole_orders(shop):
    assert shop.remove_events("orders", JAN_2, FEB_1) == 3
    assert (who(shop, "orders is set"), len(shop.fetch("c")["orders"])) == ("ab", 2)
    assert (shop.remove_events("orders"), shop.count(), shop.count("orders is set")) == (6, 5, 0)


def test_an_order_expires_whole(connect):
    db, today = connect({"orders": {**ORDERS, "retention_days": 30}}), date.today()
    db.index(
        {"id": "a", "orders": [line(1, "hat", 9, today - timedelta(days=40)), line(1, "hat", -2, today)]}
    )
    assert db.fetch("a") == {"id": "a"}


def test_a_backup_keeps_keys_and_properties(shop, urls, tmp_path):
    before = [shop.fetch(each) for each in "abcde"]
    with mc.Store(urls[:2]) as store:
        store.back_up(tmp_path / "backup.zip")
        shop.remove_events("orders")
        store.restore(tmp_path / "backup.zip", overwrite=True)
    assert [shop.fetch(each) for each in "abcde"] == before


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda db: db.count("orders where (colour = red)"), "no property"),
        (lambda db: db.count("orders where (aisle > 3)"), "does not apply"),
        (lambda db: db.count('orders where (list "x")'), "tests one line"),
        (lambda db: db.count("plan where (price > 3)"), "for events"),
        (lambda db: db.count("orders where (" * 200 + "a = 1" + ")" * 200), "too deep"),
        (lambda db: db.update({"id": "a", "orders": [line(1, "x", 1, colour="red")]}), 'no "colour"'),
        (lambda db: db.update({"id": "a", "orders": [line(1, "x", 1, price="dear")]}), "not a number"),
        (lambda db: db.update({"id": "a", "orders": [{"value": "x"}]}), "needs a time"),
        (lambda db: db.add_fields({"orders": {"properties": {"Time": "number"}}}), "already have"),
        (lambda db: db.add_fields({"orders": {"properties": {"price": "category"}}}), "change_field"),
        (lambda db: db.add_fields({"plan": {"properties": {"a": "number"}}}), "for events"),
        (lambda db: db.event_totals(None, "plan"), "no events"),
    ],
)
def test_mistakes_are_named(shop, attempt, words):
    with pytest.raises(mc.MeeseeksError, match=words):
        attempt(shop)


@pytest.mark.parametrize(("amount", "total"), [(0.1, 0.3), (1 / 3, 1), (4e12, 12e12)])
def test_a_total_is_the_same_for_everyone_at_once_as_for_one_person(connect, amount, total):
    db = connect({"orders": "events"})
    orders = [("hat", f"2026-01-0{day}", amount) for day in (1, 2, 3)]
    db.index_many([{"id": "a", "orders": orders[:1]}, {"id": "b"}, {"id": "c", "orders": orders}])
    assert list(db.ids(mc.as_query(f"total(orders) = {total:.1f}"))) == ["c"]
    assert db.sample("id = c", 1, fields=["total(orders)"])[0]["total(orders)"] == total
