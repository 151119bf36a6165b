"""Which servers a store accepts as its shards."""

import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import meeseeks_core as mc
from meeseeks_core.storage import keys
from tests.faults.cluster import free_port, wait_until
from tests.faults.copies import go_back, take_copy
from tests.faults.samples import answers, cold_answers, fill


@pytest.fixture
def pair(start_server, open_store):
    """The home, the other shard, and a dataset on both."""
    servers = [start_server(), start_server()]
    store = open_store([server.url for server in servers])
    db = store.open("people", spec={"plan": "category"})
    db.index({"id": "a", "plan": "gold"})
    [home] = [status.address for status in store.shards() if status.home]
    return *sorted(servers, key=lambda server: server.url != home), db


def names(server):
    return str(server.socket)


def test_urls_may_come_in_any_order_and_some_may_be_left_out(urls, open_store):
    expected = answers(fill(open_store(urls[:3])))
    assert cold_answers(urls[2::-1]) == expected
    assert cold_answers(urls[1:2]) == expected


def test_processes_that_start_together_found_one_store(urls):
    def write(number):
        with mc.connect(urls[number % 4 :] + urls[: number % 4], "people") as db:
            db.index({"id": number})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    with mc.connect(urls, "people") as db:
        assert db.count() == 8


def test_a_blank_server_is_not_enrolled_by_being_given(connect, urls):
    connect({"plan": "category"})
    with pytest.raises(mc.ShardRefused, match=f"{urls[2]} is blank"):
        mc.connect(urls[:3], "people")


@pytest.mark.parametrize("place", [0, 2])
def test_a_shard_of_another_store_is_refused_by_name(connect, urls, open_store, place):
    connect({"plan": "category"})
    open_store(urls[2:3]).datasets()
    with pytest.raises(mc.ShardRefused, match=f"{urls[2]} is another shard, or belongs to another store"):
        mc.connect([*urls[:place], urls[2], *urls[place:2]], "people")
    with pytest.raises(mc.ShardRefused, match="another store"):
        open_store(urls[:2]).add_shard(urls[2])


def test_a_shard_given_twice_is_refused(urls):
    with pytest.raises(mc.ShardRefused, match="the same shard"):
        mc.connect([urls[0], urls[0] + "?socket_timeout=3"])


def test_a_server_that_may_evict_is_refused_at_the_start_and_at_a_write(pair):
    home, other, db = pair
    other.client.config_set("maxmemory-policy", "allkeys-lru")
    for action in (lambda: mc.connect([home.url, other.url]), lambda: db.index({"id": "b"})):
        with pytest.raises(mc.ShardRefused, match=f"{names(other)} may evict keys"):
            action()


def test_a_replica_is_refused(start_server):
    port = free_port()
    start_server("--bind", "127.0.0.1", "--port", str(port))
    server = start_server("--replicaof", "127.0.0.1", str(port))
    with pytest.raises(mc.ShardRefused, match="is a replica"):
        mc.connect([server.url])


def test_servers_that_are_not_durable_get_one_warning_that_names_them(start_server):
    servers = [start_server("--appendfsync", "everysec"), start_server(), start_server("--appendonly", "no")]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with mc.connect([server.url for server in servers]) as db:
            db.index({"id": "a"})
            db.count()
    [warning] = [each for each in caught if each.category is mc.DurabilityWarning]
    assert [server.url in str(warning.message) for server in servers] == [True, False, True]


@pytest.mark.parametrize("which", [0, 1])
def test_a_shard_that_is_down_is_an_error_and_the_same_db_works_once_it_is_back(pair, which):
    server, db = pair[which], pair[2]
    assert db.count("plan = gold") == 1
    server.kill()
    for action in (db.count, lambda: db.index({"id": "b"}), lambda: db.save_list("staff", ["a"])):
        with pytest.raises(mc.ShardUnavailable, match=names(server)):
            action()
    server.start()
    assert db.count("plan = gold") == 1
    server.kill()
    server.start()
    db.index({"id": "b"})
    assert db.count() == 2


def test_a_shard_that_hangs_is_an_error_within_seconds(pair):
    _, other, db = pair
    other.process.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    with pytest.raises(mc.ShardUnavailable, match=names(other)):
        db.count()
    assert time.monotonic() - began < 15
    other.process.send_signal(signal.SIGCONT)
    assert db.count() == 1


@pytest.mark.parametrize("which", [0, 1])
def test_an_emptied_shard_is_refused_even_with_a_warm_cache(pair, which):
    home, other, db = pair
    assert db.count() == 1
    pair[which].client.flushall()
    for action in (db.count, lambda: db.index({"id": "b"}), lambda: mc.connect([home.url, other.url])):
        with pytest.raises(mc.ShardRefused, match=f"{names(pair[which])} is blank"):
            action()


def test_a_home_from_an_older_copy_is_refused_until_the_loss_is_accepted(pair, open_store, tmp_path):
    home, other, db = pair
    take_copy(home, tmp_path / "old")
    db.index({"id": "b"})
    go_back(home, tmp_path / "old")
    store = open_store([home.url, other.url])
    for action in (db.count, store.open("people").count, lambda: db.index({"id": "c"})):
        with pytest.raises(mc.ShardRefused, match=f"{names(home)} has come back from an older copy"):
            action()
    assert [status.address for status in store.shards() if status.outdated] == [home.url]

    store.accept_loss()
    assert list(db.ids()) == ["a"]
    db.index({"id": "c"})
    assert (db.count(), store.check().problems) == (2, [])


def test_nothing_is_written_to_another_shard_that_came_back_from_an_older_copy(pair, open_store, tmp_path):
    home, other, db = pair
    home.client.set("ballast", bytes(5_000_000))  # so that new data goes to the other
    take_copy(other, tmp_path / "old")
    db.index({"id": "b"})
    take_copy(other, tmp_path / "new")
    go_back(other, tmp_path / "old")
    with pytest.raises(mc.ShardRefused, match=f"{names(other)} has come back from an older copy"):
        open_store([home.url]).open("others").index({"id": "c"})
    with pytest.raises(mc.DataMissing, match=names(other)):
        open_store([home.url]).open("people").count("plan = gold")
    assert any("older copy" in problem for problem in open_store([home.url]).check().problems)
    go_back(other, tmp_path / "new")
    assert sorted(db.ids()) == ["a", "b"]


@pytest.mark.parametrize("which", [0, 1])
def test_a_shard_can_move_to_a_new_address(pair, start_server, open_store, tmp_path, which):
    home, other, db = pair
    old, new, urls = pair[which], start_server(), [home.url, other.url]
    take_copy(old, tmp_path / "early")
    for id in "bcd":
        db.index({"id": id})
    home.client.set("ballast", bytes(5_000_000))
    db.index({"id": "e"})
    take_copy(old, tmp_path / "late")

    def move():
        open_store(urls).change_shard_address(old.url, new.url)

    with pytest.raises(mc.ShardRefused, match="is blank"):
        move()
    go_back(new, tmp_path / "late")
    with pytest.raises(mc.BadInput, match="Stop the old one"):
        move()
    old.kill()
    go_back(new, tmp_path / "early")
    with pytest.raises(mc.ShardRefused, match="older copy"):
        move()
    go_back(new, tmp_path / "late")
    move()

    db.index({"id": "f"})
    old.start()  # a process that is still given its URL must not read it
    with mc.connect(urls, "people") as again:
        assert again.count() == db.count() == 6


def test_another_shard_is_not_accepted_at_a_shards_new_address(pair, open_store):
    home, other, _ = pair
    with pytest.raises(mc.ShardRefused, match="is another shard"):
        open_store([home.url]).change_shard_address(other.url, home.url)


def test_a_password_stays_out_of_the_roster_and_of_errors(start_server, open_store):
    server = start_server()
    server.client.config_set("requirepass", "hunter2")
    open_store([f"unix://:hunter2@{server.socket}"]).datasets()
    assert b"hunter2" not in b"".join(server.client.hvals(keys.SHARD))
    for url in (f"unix://:hunter3@{server.socket}", "redis://:1/hunter@", "redis+cluster://:a/hunter@"):
        with pytest.raises(mc.MeeseeksError) as refusal:
            mc.connect([url])
        assert "hunter" not in str(refusal.value)


def test_an_upload_to_an_older_copy_does_not_count_against_the_newest_files(
    start_server, open_store, tmp_path
):
    server = start_server()
    db = open_store([server.url]).open("people", spec={})
    take_copy(server, tmp_path / "old")
    db.add_fields({"plan": "category"})
    take_copy(server, tmp_path / "new")
    with pytest.raises(mc.ShardRefused, match="older copy"), db.transaction() as tx:
        go_back(server, tmp_path / "old")
        tx.update([{"id": "a"}])
    go_back(server, tmp_path / "new")
    db.index({"id": "b"})
    assert list(db.ids()) == ["b"]


def test_the_home_moves_by_replication_and_gets_a_password(start_server, open_store):
    port = free_port()
    old = start_server("--bind", "127.0.0.1", "--port", str(port), "--repl-diskless-sync-delay", "0")
    db = open_store([old.url]).open("people", spec={})
    new = start_server("--replicaof", "127.0.0.1", str(port))
    wait_until(lambda: "online" in str(old.client.info("replication")))
    db.index({"id": "a"})
    old.process.terminate()
    old.process.wait()
    new.client.replicaof("NO", "ONE")
    store = open_store([old.url])
    store.change_shard_address(old.url, new.url)
    new.client.config_set("requirepass", "later")
    store = open_store([new.url])
    store.change_shard_address(new.url, f"unix://:later@{new.socket}")
    assert list(store.open("people").ids()) == ["a"]
