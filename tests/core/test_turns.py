"""Writers that meet: their order, their patience, and what one costs the others."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import meeseeks_core as mc
from meeseeks_core.storage import keys, lease
from meeseeks_core.storage.options import write_options
from tests.counting import round_trips
from tests.faults import timings
from tests.running.installation import eventually


@pytest.fixture
def db(connect):
    return connect({"consent": "category", "seen": "events"})


def in_line(db):
    return db.handle.catalog.shards.home.call("LLEN", keys.line(db.name))


def test_writes_apply_in_the_order_in_which_they_came(db):
    applied = []

    def write(number):
        with db.transaction() as tx:
            tx.update([{"id": "a", "consent": number}])
            applied.append(number)

    with ThreadPoolExecutor(8) as threads, db.transaction():
        for number in range(8):
            threads.submit(write, number)
            eventually(lambda: in_line(db) == number + 2)  # noqa: B023
    assert applied == list(range(8))
    assert db.fetch("a")["consent"] == "7"


def test_an_import_that_starts_again_keeps_its_place(db, tmp_path, monkeypatch):
    from meeseeks_core.sources.importing import running

    (tmp_path / "people.csv").write_text("id,consent\na,yes\n")
    later = []

    def overturn_once(*_):
        if later:
            return False
        later.append(threads.submit(db.update, {"id": "a", "consent": "no"}))
        return eventually(lambda: in_line(db) == 2)

    monkeypatch.setattr(running, "_overturns", overturn_once)
    with ThreadPoolExecutor() as threads:
        db.import_file(tmp_path / "people.csv")
    assert db.fetch("a")["consent"] == "no"


def test_a_writer_that_stalls_in_line_fails_and_does_not_join_again(db, monkeypatch):
    timings.shorten(monkeypatch.setattr)
    monkeypatch.setattr(lease.Lease, "renew", lambda self: None)

    def stall(seconds):
        time.sleep(timings.LEASE * 1.1)
        with write_options(on_wait=lambda seconds: None):
            threads.submit(db.update, {"id": "a", "consent": "no"}).result()

    def write():
        with write_options(on_wait=stall):
            db.update({"id": "a", "consent": "yes"})

    with ThreadPoolExecutor() as threads, db.lease(), pytest.raises(mc.WriteFailed, match="lost its turn"):
        stalled = threads.submit(write)
        eventually(lambda: in_line(db) == 2)
        monkeypatch.setattr(lease, "LEASE_SECONDS", 10)
        stalled.result()
    assert db.fetch("a")["consent"] == "no"


def test_an_impatient_writer_leaves_the_line_behind_a_long_write(db):
    def write():
        with write_options(patience=0.05):
            db.update({"id": "a", "consent": "yes"})

    with ThreadPoolExecutor() as threads, db.transaction():
        with pytest.raises(mc.WriteFailed, match="still running"):
            threads.submit(write).result()
        assert in_line(db) == 1
    assert db.count() == 0


def test_a_receipt_is_stored_only_by_a_commit(db):
    def refuse():
        raise mc.WriteFailed("No.")

    with write_options(receipt=lambda: ("first", "é")):
        db.update({"id": "a"})
    with write_options(receipt=lambda: ("second", ""), before_commit=refuse), pytest.raises(mc.WriteFailed):
        db.update({"id": "b"})
    assert (db.handle.catalog.receipts(), db.count()) == ({"first": "é"}, 1)


def test_a_long_write_keeps_only_its_own_datasets_old_data(db, connect, monkeypatch):
    timings.shorten(monkeypatch.setattr, slack=10)
    other, catalog = connect({"plan": "category"}, dataset="other"), db.handle.catalog
    db.index({"id": "a"})
    other.index({"id": "a"})
    with db.snapshot() as view:
        eventually(lambda: catalog.shards.home.call("ZCARD", keys.PINS))
        db.index({"id": "a", "consent": "no"})
        with db.transaction():
            other.index({"id": "a", "plan": "gold"})
            eventually(lambda: catalog.collector.collect() == 1, 10)
        assert view.fetch("a") == {"id": "a"}
    eventually(lambda: catalog.collector.collect() == 0, 20)


def test_one_person_with_many_events_does_not_shrink_everyones_batches(db):
    start = datetime(2020, 1, 1, tzinfo=UTC)
    db.index_many(pl.DataFrame({"id": range(5000)}).with_columns(consent=pl.lit("yes")))
    db.index({"id": "bot", "seen": [("page", start + timedelta(seconds=n)) for n in range(20_000)]})
    assert [len(frame) for frame in db.rows(None, ["consent"])] == [5000, 1]
    assert [len(frame) for frame in db.rows(None, ["consent"], k=6000, seed=1)] == [5001]


@pytest.mark.parametrize("shards", [1, 3])
def test_a_warm_write_takes_five_round_trips(connect, shards):
    db = connect({"consent": "category", "seen": "events"}, shards=shards)
    db.index_many({"id": n, "consent": "yes", "seen": [("page", "2026-01-01")]} for n in range(500))
    round_trips(db.update, {"id": 0, "consent": "no"})
    writes = [(db.update, {"id": id, "consent": "maybe"}) for id in (1, 1, "new")]
    writes += [(db.index, {"id": 2}), (db.unindex, 3)]
    assert [round_trips(*each) for each in writes] == [5] * 5


def test_a_write_sees_a_list_that_its_own_process_changed_after_it_took_its_turn(db, monkeypatch):
    monkeypatch.setattr(lease, "FRESH_SECONDS", 60)
    db.save_list("Chosen", ["ada"])
    with db.lease() as turn:
        db.add_to_list("Chosen", ["bob"])
        with db.transaction(lease=turn) as transaction:
            transaction.change_list("Chosen", remove=["bob"])
    assert [each.size for each in db.lists] == [1]
