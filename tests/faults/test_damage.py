"""Stored bytes that have changed or gone: a read is right or an error, and `check` always knows."""

import random

import pytest

import meeseeks_core as mc
from meeseeks_core.storage import keys
from meeseeks_core.storage.bundles import BundleDraft, SectionDraft
from tests.faults.cluster import wait_until
from tests.faults.samples import answers, cold_answers, fill

pytestmark = pytest.mark.usefixtures("quick")


def flip(data, draw):
    place = draw.randrange(len(data))
    return data[:place] + bytes([data[place] ^ draw.randrange(1, 256)]) + data[place + 1 :]


CHANGES = [
    flip,
    lambda data, draw: data[: draw.randrange(len(data))],
    lambda data, draw: data + draw.randbytes(draw.choice([1, 264])),
    lambda data, draw: draw.randbytes(len(data)),
    lambda data, draw: bytes(len(data)),
    lambda data, draw: None,
]


def stored_values(store, client):
    """Each as a key, and the entry's name if the key is a hash."""
    values = [(keys.SHARD, name) for name in ("id", "roster", "head:people", "manifest:people")]
    for _, token in sorted(store.catalog.read("people").manifest.places()):
        values += [(keys.blobs(token), name) for name in sorted(client.hkeys(keys.blobs(token)))]
        values += [(key, None) for key in sorted(client.keys(keys.array(token, "*")))]
    return values


def put(client, key, name, data):
    if name:
        client.hdel(key, name) if data is None else client.hset(key, name, data)
    else:
        client.delete(key) if data is None else client.set(key, data)


def test_no_change_to_a_stored_value_gives_a_wrong_answer_or_escapes_check(urls, shared_servers, open_store):
    store, client, draw = open_store(urls[:1]), shared_servers[0].client, random.Random(3)
    expected, errors = answers(fill(store, 60)), 0
    values = stored_values(store, client)
    for key, name in values[:4] * 3 + draw.sample(values, 60):
        saved = client.hget(key, name) if name else client.get(key)
        change = draw.choice(CHANGES[:-1] if name == "roster" else CHANGES)  # a store with none is founded
        put(client, key, name, change(saved, draw))
        try:
            assert cold_answers(urls[:1]) == expected
        except (mc.DataDamaged, mc.ShardRefused):
            errors += 1
        assert store.check().problems, (key, name)
        put(client, key, name, saved)
    assert errors > 20
    assert store.check().problems == []


def test_a_key_of_another_type_is_damage(urls, shared_servers, open_store):
    store, client = open_store(urls[:1]), shared_servers[0].client
    fill(store, 60)
    client.set(keys.blobs(store.catalog.read("people").manifest.parts[0].token), "overwritten")
    with pytest.raises(mc.DataDamaged):
        cold_answers(urls[:1])
    assert store.check().problems
    store.drop_dataset("people")
    wait_until(lambda: store.catalog.collector.collect() == 0)
    assert store.check(sweep=True).problems == []


def test_orphans_are_reported_and_swept_but_an_upload_under_way_is_not(urls, shared_servers, open_store):
    store, client = open_store(urls[:1]), shared_servers[0].client
    expected = answers(fill(store, 60))
    client.mset({keys.array("f" * 20, "id:text"): "left behind", "meeseeks:feed:people": 1, "theirs": 1})
    with store.catalog.uploads() as uploads:
        _, token = uploads.add(BundleDraft([SectionDraft("under way", 0)]))
        assert [store.check(sweep=sweep).orphans for sweep in (False, True, False)] == [1, 1, 0]
        assert client.exists(keys.blobs(token), "meeseeks:feed:people", "theirs") == 3
    assert cold_answers(urls[:1]) == expected


@pytest.mark.filterwarnings("ignore::meeseeks_core.DurabilityWarning")
def test_check_names_each_server_with_a_bad_setting(start_server, open_store):
    fragile, evicting = start_server("--appendfsync", "no"), start_server()
    open_store([fragile.url, evicting.url]).datasets()
    evicting.client.config_set("maxmemory-policy", "volatile-lru")
    report = open_store([fragile.url, evicting.url]).check()
    assert [evicting.url in each for each in report.problems] == [True]
    assert [fragile.url in each for each in report.warnings] == [True]


def test_a_full_shard_can_be_read_and_freed(start_server, open_store):
    server = start_server()
    store = open_store([server.url])
    expected = answers(db := fill(store))
    server.client.config_set("maxmemory", 1)
    with pytest.raises(mc.WriteFailed, match="is full"):
        db.index({"id": "one more"})
    assert cold_answers([server.url]) == expected
    assert db.unindex("p00001")
    store.drop_dataset("people")
    wait_until(lambda: not any(keys.token_of(key.decode()) for key in server.client.keys("*")))
