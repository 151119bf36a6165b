"""A short round of faults, and proof that the harness can tell right from wrong."""

import sys

import pytest

from meeseeks_core.storage.catalog import Catalog
from tests.faults.harness import model
from tests.faults.harness.connections import CLOCK, ERASURE, SOURCES, SYNC, Connections
from tests.faults.harness.faults import FAULTS
from tests.faults.harness.product import Product
from tests.faults.harness.running import run
from tests.faults.harness.worker import hurry
from tests.faults.harness.world import World

WORK = ["import", "export", "move", "feed", "update", "small export"]  # for each of the product's faults


@pytest.fixture(autouse=True)
def short_periods(monkeypatch):
    hurry(monkeypatch.setattr)


def test_every_answer_is_right_through_each_kind_of_fault():
    tally = run(World, seed=1, faults=len(FAULTS))
    assert {key[1] for key in tally if key[0] == "fault"} == set(FAULTS)
    assert tally["answers"] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says who is at a socket's other end")
def test_the_product_outlives_a_kill_of_each_of_its_processes(monkeypatch):
    hurry(monkeypatch.setattr, Product.slack)
    with Product(seed=1) as world:
        for fault, kind in zip(world.faults, WORK, strict=True):
            world.strike(fault, kind, share=0.7)  # when part of a file has been written
    assert {key[1] for key in world.tally if key[0] == "fault"} == set(world.faults)


def test_sources_and_syncs_that_are_killed_end_right():
    query, folder, listed = SOURCES
    steps = [(query, "after the swap"), (folder, "before the swap"), (folder, "after the swap"), (listed, 9)]
    steps += [(SYNC, step) for step in (12, 21, 30, 39, "after the swap")]
    with Connections(seed=1) as world:
        for fault, step in [*steps, (CLOCK, 5), (ERASURE, 2)]:
            world.strike(fault, step)
        assert world.tally["adds"] > 0


def test_the_harness_notices_a_reader_that_keeps_an_old_version(monkeypatch):
    monkeypatch.setattr(model, "KINDS", ["delete"])
    with World(seed=1) as world:
        catalog = world.readers[1].handle.catalog
        old = Catalog.read(catalog, model.DATASET)
        model.observe(world.readers[1])
        monkeypatch.setattr(catalog, "read", lambda name: old)
        with pytest.raises(AssertionError, match="not right for any moment"):
            for _ in range(5):
                world.strike("delay a message")


def test_the_harness_notices_a_lost_write():
    with World(seed=1) as world:
        world.state = model.Work("update", ({"id": "lost", "plan": "gold"},)).applied_to(world.state)
        with pytest.raises(AssertionError, match="A write was lost"):
            world.strike("cut a message")
