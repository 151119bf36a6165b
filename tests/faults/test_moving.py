"""Rebalancing, draining and removing shards."""

import pytest

import meeseeks_core as mc
from meeseeks_core.storage import keys
from tests.faults import traffic
from tests.faults.samples import answers, cold_answers, fill

pytestmark = pytest.mark.usefixtures("quick")


def spread(store):
    return {status.address: status.profiles for status in store.shards()}


def others(store):
    return [status.address for status in store.shards() if not status.home]


def test_two_shards_to_five_to_one_under_reads_and_writes(start_server, open_store):
    servers = {server.url: server for server in (start_server() for _ in range(5))}
    first, later = list(servers)[:2], list(servers)[2:]
    store = open_store(first)
    db = traffic.load(store)
    with traffic.Traffic(first, allowed=mc.SnapshotExpired) as running:
        for url in later:
            store.add_shard(url)
        store.rebalance()
        assert min(spread(store).values()) > 0
        for url in others(store):
            running.go_on()
            store.remove_shard(url)
            assert servers[url].client.keys() == [keys.SHARD.encode()]
            running.go_on()
            servers[url].kill()
        running.go_on()
    assert list(spread(store).values()) == [traffic.PEOPLE + running.acknowledged] == [db.count()]
    assert store.check().problems == []
    with mc.connect(list(servers), "traffic") as given_all_five:
        assert given_all_five.count() == db.count()


def test_a_rebalance_evens_out_the_shards_and_changes_no_answer(urls, open_store):
    store = open_store(urls[:1])
    before = answers(fill(store, 1200))
    store.add_shard(urls[1])
    store.add_shard(urls[2])
    assert store.rebalance() >= 3
    assert min(spread(store).values()) > 300
    assert store.rebalance() == 0
    assert cold_answers(urls[:1]) == before


def test_an_interrupted_drain_resumes(urls, open_store):
    store = open_store(urls[:2])
    before = answers(fill(store, 1200))
    [shard] = others(store)

    def stop_after_one(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.drain_shard(shard, stop_after_one)
    assert cold_answers(urls[:2]) == before
    assert open_store(urls[:2]).rebalance() > 0
    assert spread(store)[shard] == 0
    assert cold_answers(urls[:2]) == before


def test_a_write_that_began_before_a_drain_puts_nothing_on_the_shard(urls, open_store):
    store = open_store(urls[:2])
    db = open_store(urls[:2]).open("people", spec={})
    with db.transaction() as tx:
        store.drain_shard(*others(store))
        tx.update([{"id": number} for number in range(1000)])
    assert spread(store)[others(store)[0]] == 0
    store.undrain_shard(*others(store))
    assert store.rebalance() > 0


def test_a_long_read_outlasts_a_drain(urls, open_store):
    store = open_store(urls[:2], cache_bytes=0)
    db = fill(store)
    with db.snapshot() as view:
        traffic.wait_until(lambda: store.catalog.shards.home.call("ZCARD", keys.PINS))
        store.drain_shard(*others(store))
        assert store.catalog.collector.collect() > 0
        assert len(list(view.ids())) == 598


def test_a_removed_shard_can_be_added_again(urls, open_store):
    store = open_store(urls[:2])
    before = answers(fill(store))
    [shard] = others(store)
    store.remove_shard(shard)
    assert cold_answers([shard]) == before
    store.add_shard(shard)
    assert store.rebalance() > 0
    assert cold_answers(urls[:2]) == before


def test_the_home_and_unknown_shards_cannot_be_drained(urls, open_store):
    store = open_store(urls[:1])
    with pytest.raises(mc.BadInput, match="home shard"):
        store.remove_shard(urls[0])
    with pytest.raises(mc.UnknownShard):
        store.drain_shard(urls[1])


def test_damage_is_not_copied(urls, open_store, shared_servers):
    store = open_store(urls[:2])
    [shard] = others(store)
    client, home = (shared_servers[(urls.index(shard) + each) % 2].client for each in (0, 1))
    home.set("ballast", bytes(5_000_000))  # a part goes to the emptier shard
    fill(store)
    for key in client.keys("*:id:hash"):
        client.setrange(key, 0, b"flipped!")
    with pytest.raises(mc.DataDamaged, match="id:hash"):
        store.remove_shard(shard)
    assert len(store.shards()) == 2
