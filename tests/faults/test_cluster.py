"""Redis Cluster as one shard."""

import signal

import pytest

import meeseeks_core as mc
from meeseeks_core.storage import keys
from tests.faults import traffic
from tests.faults.cluster import HOST, Cluster, wait_until
from tests.faults.samples import answers, cold_answers, files_holding, fill

pytestmark = pytest.mark.usefixtures("quick")


@pytest.fixture
def cluster():
    cluster = Cluster()
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.remove()


def test_every_feature_works_on_a_cluster(cluster, urls, open_store, tmp_path):
    plain, store = open_store(urls[:1]), open_store([cluster.url])
    expected, found = answers(fill(plain)), answers(db := fill(store))
    assert [found[name] for name in ("counts", "everyone")] == [expected["counts"], expected["everyone"]]
    assert sum(bool(node.call("DBSIZE")) for node in cluster.nodes[:3]) > 1
    db.compact()
    db.change_field("name", kind="category")
    assert any(files_holding(node.folder, "p00001") for node in cluster.nodes[3:])
    assert db.erase("p00001").unreached == ()
    assert not any(files_holding(node.folder, "p00001") for node in cluster.nodes)
    assert store.check(sweep=True).problems == []

    before = answers(db)
    store.add_shard(urls[1])
    assert store.rebalance() > 0
    store.remove_shard(urls[1])
    store.back_up(tmp_path / "backup")
    store.restore(tmp_path / "backup", overwrite=True)
    assert cold_answers([cluster.url]) == before

    with pytest.raises(mc.ShardRefused, match=r"Give it as redis\+cluster://"):
        mc.connect([f"redis://{HOST}:{cluster.nodes[0].port}"])
    for node in cluster.nodes:
        node.call("CONFIG", "SET", "requirepass", "s@fe")
    assert cold_answers([cluster.url.replace("://", "://:s%40fe@")]) == before
    with pytest.raises(mc.ShardUnavailable, match="needs a password"):
        mc.connect([cluster.url])


def test_counts_stay_right_through_slot_migrations_and_a_killed_primary(cluster, open_store):
    store = open_store([cluster.url])
    db = traffic.load(store)
    home = cluster.slot_of(keys.SHARD)
    parts = store.catalog.read("traffic").manifest.parts
    with traffic.Traffic([cluster.url], allowed=mc.SnapshotExpired) as running:
        for slot in [*(cluster.slot_of(keys.blobs(part.token)) for part in parts[:2]), home]:
            cluster.migrate(slot, pause=0.1)
            running.go_on()
    assert db.count("kind = new") == running.acknowledged

    db.unindex_many(list(db.ids("kind = new")))
    db.update_many({"id": f"old{n}", "round": 0} for n in range(traffic.PEOPLE))
    lost = (mc.ShardUnavailable, mc.OutcomeUnknown, mc.WriteFailed, mc.SnapshotExpired)
    with traffic.Traffic([cluster.url], allowed=lost) as running:
        primary = cluster.owner(home)
        primary.kill()
        wait_until(lambda: cluster.owner(home) is not primary)
        running.go_on()
    assert running.acknowledged <= db.count("kind = new") <= running.begun
    assert store.check().problems == []


def test_a_write_is_not_acknowledged_until_the_replicas_have_it(cluster, open_store):
    db = traffic.load(open_store([cluster.url]))
    primary = cluster.owner(cluster.slot_of(keys.SHARD))
    replica = cluster.nodes[cluster.nodes.index(primary) + 3]
    replica.process.send_signal(signal.SIGSTOP)
    with pytest.raises(mc.OutcomeUnknown, match="replica"):
        db.rename_list("evens", "pairs")
    replica.process.send_signal(signal.SIGCONT)
    db.index({"id": "more"})
    assert db.count() == traffic.PEOPLE + 1
