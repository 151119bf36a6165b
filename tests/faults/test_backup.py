"""Backups through the library, and the stored fixtures of each format."""

import json
import random
from zipfile import ZipFile

import duckdb
import pytest

import meeseeks_core as mc
from meeseeks_core.storage import keys
from tests.faults import make_fixtures, traffic
from tests.faults.harness.worker import people_in_backup
from tests.faults.samples import answers, cold_answers, fill

pytestmark = pytest.mark.usefixtures("quick")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "backup"


def test_a_backup_gives_the_same_answers_on_any_number_of_shards(urls, open_store, path):
    store = open_store(urls[:1])
    db = fill(store)
    db.drop_field("name")
    db.add_fields({"name": "text"})
    saved = db.with_ids('plan = gold and not list "opted out"')
    store.open("empty", spec={"object": "category"})
    assert store.back_up(path) == {"empty": 0, "people": 598}
    assert path.stat().st_mode & 0o077 == 0

    other = open_store(urls[1:])
    other.restore(path)
    assert other.datasets() == store.datasets()
    assert cold_answers(urls[1:]) == answers(db)
    assert other.open("people").count(saved) == db.count(saved)
    assert other.check().problems == []


def test_other_tools_can_read_the_profiles(urls, open_store, path, tmp_path):
    store = open_store(urls[:2])
    db = fill(store)
    store.back_up(path)
    with ZipFile(path) as archive:
        archive.extractall(tmp_path)
        assert not any(b"redis.sock" in archive.read(name) for name in archive.namelist())
    profiles = f"'{tmp_path}/datasets/1/profiles/*.parquet'"
    [[found]] = duckdb.sql(f"SELECT count(*) FROM {profiles} WHERE plan = 'gold'").fetchall()
    assert found == db.count("plan = gold")


def test_objects_and_erased_opt_outs_are_kept(urls, open_store, path):
    options = {"index_fn": lambda obj: [("object", obj["tags"])]}
    store, other = open_store(urls[:1]), open_store(urls[1:2])
    db = store.open("things", **options)
    db.index_many([{"id": "kept", "tags": ["x"], "deep": {"a": [1]}}, {"id": "gone", "tags": ["y"]}])
    db.save_list("opted out", ["gone"])
    db.erase("gone")
    store.back_up(path)
    other.restore(path)
    restored = other.open("things", **options)
    assert restored.fetch("kept") == {"id": "kept", "tags": ["x"], "deep": {"a": [1]}}
    restored.index({"id": "gone", "tags": ["x"]})
    assert restored.count_many(["object = x", 'list "opted out"']) == [2, 1]


def test_a_restore_does_not_overwrite_unasked(urls, open_store, path):
    store = open_store(urls[:2])
    before = answers(db := fill(store, 50))
    store.back_up(path)
    db.unindex("p00001")
    store.open("later", spec={})
    with pytest.raises(mc.WouldOverwrite, match="later, people"):
        store.restore(path)
    assert db.count() == 47
    store.restore(path, overwrite=True)
    assert (list(store.datasets()), answers(db)) == (["people"], before)


def test_a_backup_made_under_writes_is_of_one_moment(urls, open_store, path):
    store = open_store(urls[:2])
    traffic.load(store)
    with traffic.Traffic(urls[:2], allowed=mc.SnapshotExpired) as running:
        store.back_up(path, progress=lambda done, total: done < 400 and running.go_on())
    rounds = [each["round"] for each in people_in_backup(path).values()]
    assert rounds.count(max(rounds)) == 21
    assert len(rounds) == traffic.PEOPLE + max(rounds)


def test_a_backup_that_fails_leaves_the_last_one(urls, open_store, path):
    store = open_store(urls[:1])
    fill(store, 50)
    path.write_bytes(b"the last one")
    with pytest.raises(ZeroDivisionError):
        store.back_up(path, progress=lambda done, total: 1 / 0)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"the last one"]


def test_a_damaged_backup_is_refused_or_restores_the_same(urls, open_store, path):
    store = open_store(urls[:1])
    before = answers(db := fill(store, 30))
    store.back_up(path)
    whole, draw, refused = path.read_bytes(), random.Random(1), 0
    for turn in range(40):
        damaged = bytearray(whole)
        place = draw.randrange(len(whole) - 600 if turn % 2 else 0, len(whole))  # half in its directory
        damaged[place] ^= 1 << draw.randrange(8)
        path.write_bytes(damaged[:place] if turn % 10 == 0 else damaged)
        try:
            store.restore(path, overwrite=True)
        except mc.BadInput:
            refused += 1
    assert refused > 20
    assert answers(db) == before


def test_a_newer_format_is_refused(urls, open_store, path):
    with ZipFile(path, "w") as archive:
        archive.writestr("index.json", json.dumps({"format": 2}))
    with pytest.raises(mc.BadInput, match="needs a newer Meeseeks"):
        open_store(urls[:1]).restore(path)


def test_an_archive_of_format_1_opens(urls, open_store):
    store = open_store(urls[:2])
    store.restore(make_fixtures.ARCHIVE)
    assert make_fixtures.summary(store.open("people")) == json.loads(make_fixtures.EXPECTED.read_text())


def test_redis_data_of_format_2_opens(urls, open_store, shared_servers):
    make_fixtures.load_keys(shared_servers[0].client)
    store = open_store(urls[:1])
    db = store.open("people")
    assert make_fixtures.summary(db) == json.loads(make_fixtures.EXPECTED.read_text())
    assert store.check().problems == []
    db.update({"id": "p00007", "plan": "new"})
    db.compact()
    assert db.count("plan = new") == 1


@pytest.mark.parametrize("lost", ["home", "profiles"])
def test_a_store_that_lost_a_shard_is_restored_in_place(urls, open_store, shared_servers, path, lost):
    before = answers(db := fill(store := open_store(urls[:2]), 300))
    store.back_up(path)
    shard = max(store.shards(), key=lambda each: getattr(each, lost))  # the other may hold nothing
    next(server for server in shared_servers if server.url == shard.address).client.flushall()
    admins = open_store(urls[:2])
    with pytest.raises(mc.ShardRefused, match="accept-loss"):
        admins.restore(path, overwrite=True)
    admins.accept_loss()
    with pytest.raises((mc.DataMissing, mc.UnknownDataset)):
        cold_answers(urls[:2])
    admins.restore(path, overwrite=True)
    assert answers(db) == cold_answers(urls[:2]) == before


def test_a_dataset_whose_description_is_damaged_can_be_restored_or_dropped(
    urls, open_store, shared_servers, path
):
    before = answers(fill(store := open_store(urls[:1]), 30))
    store.back_up(path)
    store.open("other", spec={})
    shared_servers[0].client.hset(keys.SHARD, mapping={"manifest:people": "x", "head:other": b"\xff"})
    store.drop_dataset("other")
    store.restore(path, overwrite=True)
    assert (list(store.datasets()), cold_answers(urls[:1])) == (["people"], before)
