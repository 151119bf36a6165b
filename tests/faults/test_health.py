"""Each state that a shard can be in is named, and the next step that it gives works."""

import signal

import pytest

import meeseeks_core as mc
from tests.faults.cluster import free_port, wait_until


@pytest.fixture
def pair(start_server, open_store):
    """A store, its home, and another shard that holds both its people."""
    home, other = start_server(), start_server()
    store = open_store([home.url])
    store.add_shard(other.url)
    home.client.set("ballast", bytes(5_000_000))
    store.open("people", spec={"plan": "category"}).index_many([{"id": "a", "plan": "gold"}, {"id": "b"}])
    return store, home, other


def status_of(store, server):
    return next(each for each in store.shards() if each.address == server.url)


def test_a_shard_is_not_healthy_after_its_loss_is_accepted_until_a_backup_is_restored(pair, tmp_path):
    store, home, other = pair
    store.back_up(tmp_path / "backup")
    other.client.flushall()
    assert status_of(store, other).state == "blank"

    store.accept_loss()
    status = status_of(store, other)
    assert (status.state, status.profiles, status_of(store, home).state) == ("data missing", 0, "healthy")
    assert 'lost data of "people"' in status.problem
    assert "meeseeks restore FILE --replace" in status.problem

    store.restore(tmp_path / "backup", overwrite=True)
    assert [each.state for each in store.shards()] == ["healthy", "healthy"]
    assert sum(each.profiles for each in store.shards()) == 2


@pytest.mark.parametrize("fate", ["off", "blank"])
def test_a_drained_shard_is_not_needed_and_can_be_removed_in_any_state(pair, open_store, fate):
    store, home, other = pair
    store.drain_shard(other.url)
    other.kill() if fate == "off" else other.client.flushall()

    for each in (store, open_store([other.url, home.url])):
        db = each.open("people")
        db.index({"id": "c", "plan": "gold"})
        assert db.count("plan = gold") == 2
    status = status_of(store, other)
    assert status.drained
    assert f"meeseeks shards remove {status.id}" in status.problem
    assert store.check().problems == []
    with pytest.raises(mc.ShardRefused, match="cannot be used again"):
        store.undrain_shard(other.url)

    open_store([other.url, home.url]).remove_shard(status.id)
    assert [each.address for each in store.shards()] == [home.url]


def test_a_drained_shard_that_is_off_does_not_stop_memory_being_freed(pair, quick):
    store, home, other = pair
    store.drain_shard(other.url)
    other.kill()
    store.drop_dataset("people")

    def is_freed():
        store.catalog.collector.keep_collecting()
        return not home.client.keys("meeseeks:{[0-9a-f]*")

    wait_until(is_freed, 20)


def test_a_shard_that_is_down_is_given_up_only_if_it_holds_nothing(pair, start_server):
    store, _, other = pair
    spare = start_server()
    store.add_shard(spare.url)
    spare.kill()
    assert "as it holds no data, run `meeseeks shards remove" in status_of(store, spare).problem
    store.remove_shard(spare.url)
    assert store.open("people").count() == 2

    other.kill()
    with pytest.raises(mc.ShardUnavailable, match="Start it"):
        store.remove_shard(other.url)
    assert not status_of(store, other).draining


def test_no_count_of_profiles_is_claimed_while_the_home_is_down(pair):
    store, home, other = pair
    home.kill()
    assert (status_of(store, home).state, status_of(store, other).datasets) == ("down", None)


def test_a_shard_that_cannot_save_says_so(pair):
    store, _, other = pair
    (other.folder / "dump.rdb").mkdir()
    other.client.config_set("save", "3600 1")
    other.client.bgsave()
    wait_until(lambda: status_of(store, other).state == "cannot save")
    with pytest.raises(mc.WriteFailed, match="cannot write to its disk"):
        store.open("people").index({"id": "c"})
    assert store.open("people").count("plan = gold") == 1


@pytest.fixture
def replicated(start_server, open_store):
    ports = free_port(), free_port()
    options = ["--bind", "127.0.0.1", "--repl-diskless-sync-delay", "0", "--port"]
    old = start_server(*options, str(ports[0]))
    new = start_server(*options, str(ports[1]), "--replicaof", "127.0.0.1", str(ports[0]))
    wait_until(lambda: "online" in str(old.client.info("replication")))
    store = open_store([old.url])
    store.open("people", spec={}).index({"id": "a"})
    return store, old, new


def test_a_demoted_primary_gives_no_count_and_the_shard_moves_to_its_successor(replicated, open_store):
    store, old, new = replicated
    db = store.open("people")
    assert db.count() == 1
    new.client.replicaof("NO", "ONE")
    old.client.replicaof("127.0.0.1", new.client.config_get("port")["port"])
    for action in (db.count, lambda: db.index({"id": "b"})):
        with pytest.raises(mc.ShardRefused, match=f"is a replica.*meeseeks shards move {old.url} URL"):
            action()
    assert status_of(store, old).state == "replica"

    open_store([old.url]).change_shard_address(old.url, new.url)
    wait_until(lambda: old.client.hget("meeseeks:{home}:shard", "roster_version") == b"2")
    db.index({"id": "b"})
    assert db.count() == 2


def test_a_write_to_a_plain_shard_waits_for_its_replicas_and_a_read_does_not(replicated):
    store, old, new = replicated
    new.process.send_signal(signal.SIGSTOP)
    old.client.config_resetstat()
    assert store.open("people").count() == 1
    assert "cmdstat_wait" not in old.client.info("commandstats")
    with pytest.raises(mc.ShardUnavailable, match="did not confirm a write"):
        store.catalog.shards.home.call("SET", "meeseeks:probe", 1, timeout=0.4)
    new.process.send_signal(signal.SIGCONT)

    store.open("people").index({"id": "b"})
    old.kill()
    new.client.replicaof("NO", "ONE")
    store.change_shard_address(old.url, new.url)
    assert store.open("people").count() == 2
