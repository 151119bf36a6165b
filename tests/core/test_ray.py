"""A real Ray cluster of two nodes gives the answers that one process does, even as a node is killed."""

import os
import threading
from functools import partial
from unittest import mock

import pytest

import meeseeks_core as mc
from meeseeks_core.reading import spreading
from meeseeks_core.writing import building
from tests.core.test_against_model import STEPS, Twins

SMALL = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}


@pytest.fixture
def cluster(tmp_path):
    # Without this file, Ray asks each cloud's metadata address where it runs, even with its reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    alone = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # or it reports that its reports are off
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps it on loopback
    }
    with mock.patch.dict(os.environ, alone):
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster(initialize_head=True, head_node_args=SMALL | {"include_dashboard": False})
        try:
            cluster.add_node(**SMALL)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def test_two_nodes_agree_with_the_model_and_outlive_a_kill(cluster, connect, monkeypatch):
    monkeypatch.setattr(building, "PART_ROWS", 8)
    twins = Twins(partial(connect, ray_address=cluster.address), seed=1, population=120)
    for step in (Twins.index, Twins.index, Twins.save_list):
        step(twins)
    for step in twins.draw.sample(STEPS, 4):
        step(twins)
        twins.compare_every_read()
    for _ in range(30):
        twins.compare_query()

    def busy_nodes():
        with twins.db.snapshot() as snapshot:
            return len(spreading._spread(snapshot._view, spreading._count, snapshot._view.plan([None]), None))

    assert busy_nodes() == 2
    killer = threading.Timer(0.2, cluster.remove_node, [*cluster.worker_nodes], {"allow_graceful": False})
    killer.start()
    while killer.is_alive():
        assert twins.db.count() == len(twins.model.people)
    twins.compare_every_read()
    assert busy_nodes() == 1


def test_without_the_extra_the_error_says_what_to_install(urls, monkeypatch):
    monkeypatch.setattr("meeseeks_core.store.find_spec", lambda name: None)
    with pytest.raises(mc.BadInput, match=r"\[ray\]"):
        mc.connect(urls, ray_address="127.0.0.1:1")
