"""Later events go in runs beside a part's others, and nothing can tell that from a fresh load."""

from datetime import date, timedelta

import pytest

import meeseeks_core as mc
from meeseeks_core.fields.events import storage
from meeseeks_core.reading import warming
from meeseeks_core.reading.view import View
from meeseeks_core.storage import collection
from meeseeks_core.writing import editing, runs
from tests.faults.samples import files_holding

PEOPLE = 300
START = date(2026, 3, 1)
SPEC = {"orders": {"kind": "events", "properties": {"price": "number"}}, "views": "events", "email": "email"}
QUERIES = [
    "orders = item3",
    "orders has all (item1, item12) since 2026-03-02",
    'orders contains "day 13"',
    "orders is set since 2026-03-12 at least 2 times",
    "orders where (price > 7) total > 40",
    "first(orders) >= 2026-03-12",
    "last(orders) < 2026-03-12",
    "distinct(orders, value) > 11",
    "sequence (orders = item1) then (orders = item12) in 12 days",
    "top 20 by total(orders)",
]


@pytest.fixture(autouse=True)
def few_people_make_a_run(monkeypatch):
    monkeypatch.setattr(editing, "LEAST_ROWS", 10)


def day(number, people):
    """An order of two lines for each."""
    when = {"time": START + timedelta(number), "key": f"order {number}"}
    lines = [when | {"value": f"item{number}", "price": number}, when | {"amount": number}]
    return [
        {"id": f"u{n}", "orders": [lines[0], lines[1] | {"value": f"day {number} of {n}."}]} for n in people
    ]


HISTORY = [each for number in range(10) for each in day(number, range(10, PEOPLE))]
DAYS = [day(number, range(number % 3, PEOPLE, 3)) for number in range(10, 15)]


def fill(db):
    db.index_many({"id": f"u{n}"} for n in range(PEOPLE))
    db.update_many(HISTORY)
    db.compact()
    for each in DAYS:
        db.update_many(each)
    assert layout(db) == [(PEOPLE, 2)]
    return db


def layout(db):
    parts = db.handle.catalog.read(db.name).manifest.parts
    return [(part.live, sum(patch.is_run for patch in part.patches)) for part in parts]


def reads(db):
    return (
        db.count_many(QUERIES),
        db.breakdown(None, "orders", top=14),
        db.breakdown(QUERIES[0], "orders", top=2000),
        db.event_breakdown(None, "orders", "price"),
        db.quantiles("orders", [0, 1]),
        sorted(db.sample(None, PEOPLE, fields=["orders"]), key=lambda person: person["id"]),
    )


@pytest.fixture
def db(connect):
    return fill(connect(SPEC))


@pytest.fixture
def fresh(connect):
    fresh = connect(SPEC, dataset="fresh")
    fresh.update_many(
        [*({"id": f"u{n}"} for n in range(PEOPLE)), *HISTORY, *(each for own in DAYS for each in own)]
    )
    return fresh


def test_no_cache_keeps_an_answer_from_before_a_run(db, fresh, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(warming, "LEAST_ROWS", 100)
    reader, files = connect(cache_folder=tmp_path), []
    for number in (15, 16, 17):
        assert reads(reader) == reads(fresh)
        reader.warm()
        assert reads(reader) == reads(fresh)
        for each in (db, fresh):
            each.update_many(day(number, range(0, PEOPLE, number)))
        fresh.compact()
        reader.count()
        reader.handle.catalog.forget_replaced()
        files.append(list(tmp_path.glob("*/*+.*")))
    assert files == [[]] * 3, "Joined arrays go as soon as another run comes."


def test_later_events_are_added_without_reading_a_history(db, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(runs, "GROWTH", 0)
        patch.setattr(storage, "_take_times", None)
        db.update_many(day(20, range(100)))
    assert (layout(db), db.count("orders = item20")) == ([(PEOPLE, 3)], 100)


def test_a_few_new_people_each_day_do_not_have_a_part_with_runs_rewritten(db):
    for number in range(20, 23):
        db.update_many(day(number, range(PEOPLE - 20, PEOPLE + number - 15)))
        while db.tidy():
            pass
    assert [(live, bool(runs)) for live, runs in layout(db)] == [(PEOPLE, True), (7, False)]


def test_late_refunds_move_their_people_and_leave_the_others_where_they_are(db):
    [before] = db.handle.catalog.read(db.name).manifest.parts
    refund = {"time": START + timedelta(30), "key": "order 3", "amount": -1}
    for first in range(10, 70, 20):
        db.update_many({"id": f"u{n}", "orders": [refund]} for n in range(first, first + 20))
        while db.tidy():
            pass
    assert db.handle.catalog.read(db.name).manifest.parts[0].token == before.token
    assert layout(db)[0] == (PEOPLE - 60, 2)
    assert db.count("orders where (amount < 0) total < 0 at most 0 times") == 60


def test_a_file_that_overlaps_the_last_writes_only_what_is_new(db):
    before = db.handle.catalog.read(db.name).manifest.parts
    db.update_many(DAYS[-1])
    assert db.handle.catalog.read(db.name).manifest.parts == before
    db.update_many([*DAYS[-1], *day(20, range(20))])
    assert (layout(db), db.count("orders = item20")) == ([(PEOPLE, 3)], 20)


@pytest.mark.parametrize(
    "change",
    [
        {"orders": [{"key": "order 3", "time": date(2026, 4, 1), "amount": -3}]},
        {"orders": [{"key": "order 12", "time": date(2026, 4, 1), "value": "other"}]},
        {"orders": [("earlier", START)]},
        {"orders": None},
        {"email": "new@example.com"},
    ],
    ids=["late refund", "replacement", "backfill", "clearing", "address"],
)
def test_any_other_change_moves_only_that_person_with_their_history(db, fresh, change):
    db.change_field("orders", personal=True)
    for each in (db, fresh):
        each.update_many([*day(20, range(20)), {"id": "u12"} | change])
    fresh.compact()
    assert [live for live, _ in layout(db)] == [PEOPLE - 1, 1]
    assert reads(db) == reads(fresh)


def test_where_a_run_does_not_pay_nobody_loses_or_doubles_an_event(db, fresh, monkeypatch):
    monkeypatch.setattr(runs, "LEAST_SHARE", 2)
    for each in (db, fresh):
        each.update_many(person | {"views": [("page", START, 1)]} for person in day(20, range(200)))
    assert reads(db) == reads(fresh)
    assert db.count("total(views) = 1") == 200


def test_runs_follow_a_new_property_zone_and_backup(db, fresh, urls, tmp_path):
    for each in (db, fresh):
        each.add_fields({"orders": {"kind": "events", "properties": {"price": "number", "shop": "category"}}})
        each.update_many(
            {"id": f"u{n}", "orders": {"time": date(2026, 4, 1), "shop": "Oslo"}} for n in range(20)
        )
    assert db.count_many(["orders where (shop = oslo)", "count(orders where (shop is not set)) > 0"]) == [
        20,
        PEOPLE,
    ]
    with mc.Store(urls[:2]) as store:
        store.back_up(tmp_path / "backup")
        db.update_many(day(40, range(20)))
        store.restore(tmp_path / "backup", overwrite=True)
    assert reads(db) == reads(fresh)
    for each in (db, fresh):
        each.update_many(day(40, range(20)))
        with each.transaction() as tx:
            tx.configure(time_zone="Asia/Tokyo")
    assert reads(db) == reads(fresh)


def test_events_in_runs_expire(db, fresh, monkeypatch):
    monkeypatch.setattr(View, "today", START + timedelta(14))
    for each in (db, fresh):
        each.change_field("orders", retention_days=3)
    assert (layout(db), db.count("orders = item11"), db.count("orders = item12")) == ([(PEOPLE, 0)], 0, 100)
    assert reads(db) == reads(fresh)


def test_runs_move_with_their_shard_and_are_erased(start_server, monkeypatch, tmp_path):
    monkeypatch.setattr(collection, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(warming, "LEAST_ROWS", 100)
    servers = [start_server("--rdbcompression", "no") for _ in range(2)]
    with mc.Store([server.url for server in servers], cache_folder=tmp_path / "cache") as store:
        db = fill(store.open("people", spec=SPEC))
        before = reads(db)
        [away] = [each.address for each in store.shards() if not each.home]
        store.remove_shard(away)
        store.add_shard(away)
        store.rebalance()
        assert (layout(db), reads(db), store.check().problems) == ([(PEOPLE, 2)], before, [])
        db.warm()
        folders, theirs = (
            [*(server.folder for server in servers), tmp_path / "cache"],
            ["day 11 of 14.", "day 14 of 14."],
        )
        assert files_holding(folders[-1], theirs[0])
        assert any(files_holding(server.folder, theirs[1]) for server in servers)
        db.erase("u14")
        assert [files_holding(folder, *theirs) for folder in folders] == [[]] * 3
