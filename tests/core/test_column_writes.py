"""A large update writes only what it changes, and nothing can tell that from a rewrite."""

from datetime import date, timedelta

import polars as pl
import pytest
import redis

import meeseeks_core as mc
from meeseeks_core.reading import warming
from meeseeks_core.storage import collection
from meeseeks_core.writing import building
from tests.faults.samples import files_holding

PEOPLE = 2000
COLUMNS = [f"c{number}" for number in range(30)]
SPEC = dict.fromkeys(COLUMNS, "number") | {"note": "category", "email": "email", "phone": "phone"}


def people(numbers=range(PEOPLE), **columns):
    """`n` is each person's number."""
    return pl.DataFrame({"n": numbers}).select(id=pl.format("u{}", "n"), **columns)


def everyone():
    n = pl.col("n")
    numbers = {name: n * (7 + place) % 1000 for place, name in enumerate(COLUMNS)}
    return people(**numbers, note=pl.format("first {}", n), email=pl.format("u{}@example.com", n))


@pytest.fixture
def db(connect):
    db = connect(SPEC, country="US")
    db.index_many(everyone())
    return db


def parts(db):
    return db.handle.catalog.read(db.name).manifest.parts


def patched(db):
    return [db.spec.field(patch.field).name for part in parts(db) for patch in part.patches]


@pytest.fixture
def bytes_sent(urls):
    def total():
        clients = [redis.Redis.from_url(url) for url in urls]
        found = sum(client.info("stats")["total_net_input_bytes"] for client in clients)
        list(map(redis.Redis.close, clients))
        return found

    def during(write):
        before = total()
        write()
        return total() - before

    return during


def test_one_column_costs_what_it_does_alone_however_many_batches_bring_it(db, bytes_sent, monkeypatch):
    whole = bytes_sent(lambda: db.index_many(everyone()))
    monkeypatch.setattr(building, "PART_ROWS", 500)
    assert bytes_sent(lambda: db.update_many(people(c3=-1 - pl.col("n")))) < whole / 10
    assert (patched(db), db.count("c3 < 0"), db.fetch("u7")["c3"]) == (["c3"], PEOPLE, -8)


def test_a_whole_file_again_writes_only_what_differs(db):
    before = parts(db)
    db.update_many(everyone())
    assert parts(db) == before
    email = pl.when(pl.col("id") == "u5").then(pl.lit("new@example.com")).otherwise("email")
    db.update_many(everyone().with_columns(c1=-1, email=email))
    assert (patched(db), [part.live for part in parts(db)]) == (["c1"], [PEOPLE - 1, 1])
    assert db.count_many(["c1 = -1", 'email = "new@example.com" and c2 = 45']) == [PEOPLE, 1]


def test_clearing_a_personal_field_leaves_no_earlier_copy(db):
    db.change_field("note", personal=True)
    before = parts(db)
    db.update_many(people(note=None))
    assert not before[0].places() & parts(db)[0].places()
    assert db.count_many([None, "note is set"]) == [PEOPLE, 0]


def test_no_cache_keeps_an_answer_from_before(db, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(warming, "LEAST_ROWS", 1000)
    reader, ruled = connect(cache_folder=tmp_path), mc.field("c0") == -5
    db.update({"id": "u1999", "email": "u0@example.com"})
    for start in (0, 300, 0):
        marks = pl.when(pl.col("n").is_between(start, start + 299)).then(-5).otherwise(0)
        db.update_many(people(c0=marks, note=pl.format("mark {}", marks)))
        for _ in range(2):
            counts = reader.count_many([ruled, 'note contains "-5"', mc.SharesAddress(ruled)])
            assert counts == [300, 300, 300 if start else 301]
            assert reader.holds([ruled, 'note contains "-5"'], "u0") == [not start] * 2
            reader.warm()
    assert sorted(patched(db)) == ["c0", "note"]


def test_rows_written_in_place_count_as_written(db):
    with db.transaction() as tx:
        for value in (-1, -2):
            tx.update(people(range(1000), c0=value, c1=None))
            tally = tx.tally()
        assert (tally.updated, tally.merged, tally.conflicting, tally.blanked) == (1000,) * 4
        assert tx.delete_others() == PEOPLE - 1000
    assert db.count_many([None, "c0 = -2", "c1 is set"]) == [1000, 1000, 0]


def test_someone_who_moves_later_in_the_write_takes_their_new_cells(db):
    with db.transaction() as tx:
        tx.update(people(c0=-1))
        tx.delete(["u1"])
        tx.update([{"id": "u2", "c1": -1}])
    assert db.count_many(["c0 = -1", "c0 = -1 and c1 = -1"]) == [PEOPLE - 1, 1]


def test_a_new_field_outlives_the_rewrite_that_a_country_field_causes(db):
    db.update_many(people(phone=pl.lit("020 7946 0018")))
    with db.transaction() as tx:
        tx.add_fields({"score": "number", "land": "category"})
        tx.update(people(score=1, land=pl.lit("GB")))
        tx.tally()
        tx.add_fields({"land": {"kind": "category", "role": "country"}})
    assert db.count('score = 1 and phone = "+442079460018"') == PEOPLE


def test_replaced_events_still_expire(db, monkeypatch):
    today = date.today()
    db.add_fields({"seen": {"kind": "events", "retention_days": 30}})
    db.update_many({"id": f"u{n}", "seen": [("old", today - timedelta(28))]} for n in range(PEOPLE))
    db.compact()
    db.update_many(people(seen=None))
    db.update_many({"id": f"u{n}", "seen": [("new", today)]} for n in range(PEOPLE))
    assert patched(db) == ["seen"] * 2  # cleared, and then a run
    assert not any(db.tidy() for _ in range(2))
    db.change_field("seen", retention_days=5)
    assert (patched(db), db.count("seen = new")) == ([], PEOPLE)


def test_patches_are_folded_in_once_they_weigh_much(db):
    for name in COLUMNS[:20]:
        db.update_many(people(**{name: -1}))
    assert len(patched(db)) == 20
    assert db.tidy()
    assert (patched(db), db.count("c0 = -1 and c19 = -1 and c20 >= 0")) == ([], PEOPLE)


def test_patches_move_with_their_shard_and_are_erased(start_server, monkeypatch):
    monkeypatch.setattr(collection, "GRACE_SECONDS", 0.1)
    servers = [start_server("--rdbcompression", "no") for _ in range(2)]
    with mc.Store([server.url for server in servers]) as store:
        db = store.open("people", spec=SPEC)
        db.index_many(everyone())
        for note in ("second {}", "third {}"):
            db.update_many(people(note=pl.format(note, "n"), c0=-1))
        [away] = [each.address for each in store.shards() if not each.home]  # either may be the home
        for _ in range(2):
            store.remove_shard(away)
            store.add_shard(away)
            store.rebalance()
        assert (patched(db), db.count('c0 = -1 and note starts with "third"')) == (["c0", "note"], PEOPLE)
        assert store.check().problems == []
        notes = ["first 1999", "second 1999", "third 1999"]
        assert any(files_holding(server.folder, notes[2]) for server in servers)
        db.erase("u1999")
        assert [files_holding(server.folder, *notes) for server in servers] == [[], []]
