"""Files of orders, against counts made from their own rows."""

import csv
import random
from collections import defaultdict
from datetime import date, datetime, timedelta

import pytest

import meeseeks_core as mc
from meeseeks_core.sources import Question

HEADINGS = ["Customer", "Order ID", "Date", "SKU", "Quantity", "Price", "Category", "Brand", "Status"]
KEYLESS = {"time": "Date", "value": "SKU", "amount": ["Quantity", "Price"]}
KEYED = KEYLESS | {"key": "Order ID", "properties": ["Category", "Brand", "Price"]}


def row(customer, order, when, price, sku="hat", quantity=1, status="paid"):
    return [customer, order, when, sku, quantity, price, "Wear", "Acme", status]


def shop_rows():
    draw, rows = random.Random(4), []
    for order in range(1000, 1600):
        customer, when = (
            f"c{draw.randrange(250)}",
            datetime(2026, 1, 1) + timedelta(seconds=draw.randrange(10**7)),
        )
        lines = [
            [
                customer,
                order,
                when,
                f"s{draw.randrange(30)}",
                draw.randint(1, 3),
                draw.choice([9.5, 20, 55]),
                draw.choice(["Garden", "Wear", ""]),
                draw.choice(["Acme", "Birch"]),
                "paid",
            ]
            for _ in range(draw.randint(1, 3))
        ]
        returned = lines[: draw.choice([0, 0, 0, 1, 3])]
        rows += lines + [
            [*each[:2], when + timedelta(days=9), each[3], -each[4], *each[5:]] for each in returned
        ]
    draw.shuffle(rows)
    return rows


@pytest.fixture
def db(connect):
    return connect()


@pytest.fixture
def load(db, tmp_path):
    def load(rows, columns=KEYED, headings=HEADINGS, **options):
        with (tmp_path / "orders.csv").open("w", newline="") as file:
            csv.writer(file).writerows([headings, *rows])
        options.setdefault("id_column", "Customer")
        return db.import_file(tmp_path / "orders.csv", events={"orders": columns}, **options)

    return load


def total(db):
    return db.event_totals(None, "orders").total


def test_a_shops_questions(db, load):
    rows, orders, spent = shop_rows(), defaultdict(float), defaultdict(float)
    for customer, order, _, _, quantity, price, *_ in rows:
        orders[customer, order] += quantity * price
        spent[customer] += quantity * price
    times = {each: sum(who == each and net > 0 for (who, _), net in orders.items()) for each in spent}
    garden = {r[0] for r in rows if r[6:8] == ["Garden", "Acme"] and r[4] > 0 and orders[r[0], r[1]] > 0}
    expected = {
        "orders where (category = garden and brand = acme)": garden,
        "orders is set exactly 1 times": {each for each in times if times[each] == 1},
        "orders is set at least 3 times": {each for each in times if times[each] >= 3},
        "orders is set total > 200": {each for each in spent if spent[each] > 200},
    }
    load(rows, KEYLESS)
    assert [load(rows).orders_replaced for _ in range(2)] == [0, 600]
    assert [each.kind for each in db.spec.field("orders").properties] == ["category", "category", "number"]
    assert {query: set(db.ids(query)) for query in expected} == expected


def test_bare_days_ask_whether_amounts_add(db, load):
    for _ in range(2):
        load([row("a", 1, "2026-01-05", 250)], KEYLESS)
    second = [row("a", 2, "2026-01-05", 10), row("a", 3, "2026-01-05", 20)]
    with pytest.raises(Question, match="1 stored event of") as asked:
        load(second, KEYLESS)
    assert (asked.value.option, list(asked.value.choices)) == ("same_day", ["add", "replace"])
    for answer, expected in (("add", 280), ("replace", 30)):
        load(second, KEYLESS, same_day=answer)
        assert total(db) == expected


def test_a_filtered_order_is_removed_only_when_told(db, load):
    load([row("a", 1, "2026-01-05", 500), row("a", 2, "2026-01-06", 7), row("b", 3, "2026-01-06", 1)])
    cancelled = [
        row("a", 1, "2026-01-05", 500, status="cancelled"),
        row("z", 9, "2026-01-05", 5, status="cancelled"),
    ]
    partly = [row("b", 3, "2026-01-06", 1, status="cancelled"), row("b", 3, "2026-01-06", 2)]
    with pytest.raises(Question, match="1 stored order,"):
        load(cancelled + partly, where="Status = paid")
    load(cancelled, where="Status = paid", filtered="keep")
    assert total(db) == 508
    assert load(cancelled, where="Status = paid", filtered="remove").orders_removed == 1
    report = load(cancelled + partly, where="Status = paid")
    assert (total(db), db.count(), report.updated, report.merged, report.orders_replaced) == (9, 2, 1, 0, 1)


@pytest.mark.parametrize("columns", [KEYLESS, KEYED])
def test_a_new_time_zone_doubles_nothing(db, load, columns):
    load(rows := shop_rows(), KEYLESS)
    before = total(db)
    db.change_settings(time_zone="America/New_York")
    assert load(rows, columns).events_removed
    assert total(db) == before
    load(rows, columns, time_zone="Asia/Tokyo")
    assert total(db) == before


@pytest.mark.parametrize("change", [{"value": "Brand"}, {"properties": ["Brand"]}, {"time": "Status"}])
def test_a_new_mapping_asks_before_doubling(db, load, change):
    rows = [row(f"c{n}", n, f"2026-01-05 10:00:{n:02}", 5, status="2026-01-09") for n in range(20)]
    load([*rows, row("c1", 99, "2025-01-01 10:00:00", 1, status="2025-01-02")], KEYLESS)
    with pytest.raises(Question, match="20 events"):
        load(rows, KEYLESS | change)
    assert load(rows, KEYLESS | change, replace_events="alike").events_removed == 20
    assert total(db) == 101


def test_an_hourly_event_is_not_taken_for_one_from_another_time_zone(db, load):
    load([row("a", 0, f"2026-01-05 {hour:02}:00", 1) for hour in range(20)], KEYLESS)
    db.change_settings(time_zone="America/New_York")
    with pytest.raises(Question, match="another time zone"):
        load([row("a", 0, "2026-01-05 15:00", 1)], KEYLESS)
    load([row("a", 0, "2026-01-05 15:00", 1)], KEYLESS, replace_events="none")
    assert total(db) == 21


def test_events_are_replaced_wholly_or_for_some_days(db, load):
    load([row("a", 1, "2026-01-05", 1), row("b", 2, "2026-01-31 23:00", 2), row("b", 3, "2026-02-01", 4)])
    report = load([row("a", 4, "2026-01-07", 8)], replace_events="2026-01-01..2026-01-31")
    assert (total(db), report.events_removed, report.updated) == (12, 2, 1)
    load([row("a", 5, "2026-01-07", 16)], replace_events="all", dry_run=True)
    assert total(db) == 12
    load([row("a", 5, "2026-01-07", 16)], replace_events="all")
    assert (total(db), db.count()) == (16, 2)
    with pytest.raises(mc.BadInput, match="days such as"):
        load([], replace_events="January")


def test_people_are_created_from_their_email(db, load):
    db.add_fields({"email": "email"})
    db.index_many(
        [{"id": "u1", "email": "a@example.com"}, {"id": "old@example.com", "email": "new@example.com"}]
    )
    given = ["A@example.com", "B@Example.com", "b@example.com", "old@example.com", "nobody"]
    report = load(
        [row(each, n, "2026-01-05", 1) for n, each in enumerate(given)], match_on="email", unmatched="create"
    )
    assert (report.created, report.updated, report.merged, report.rejected) == (1, 2, 1, 1)
    assert list(db.ids("email = b@example.com and orders is set exactly 2 times")) == ["b@example.com"]
    assert db.fetch("old@example.com")["email"] == "new@example.com"


def test_later_lines_take_their_orders_cells_and_blanks_are_not_set(db, load):
    rows = [
        ["a", "W1", "2026-01-05", "hat", 1, 5, "", "Acme", "paid"],
        ["", "W1", "", "", 1, 5, "Wear", "Acme", ""],
    ]
    load(rows, KEYED | {"key": "Ref"}, ["Customer", "Ref", *HEADINGS[2:]], where="Status = paid")
    last = {
        "key": "W1",
        "time": date(2026, 1, 5),
        "amount": 5,
        "Category": "Wear",
        "Brand": "Acme",
        "Price": 5,
    }
    assert (db.fetch("a")["orders"][1], total(db)) == (last, 10)


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_an_export_imports_again(db, load, connect, tmp_path, form):
    load(shop_rows())
    with db.snapshot() as snapshot, (path := tmp_path / f"out.{form}").open("wb") as file:
        mc.export(snapshot, None, file, format=form, fields=["orders"])
    (copy := connect(dataset="copy")).import_file(path)
    assert [copy.fetch(f"c{n}") for n in range(30)] == [db.fetch(f"c{n}") for n in range(30)]
