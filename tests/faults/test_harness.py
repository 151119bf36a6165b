"""A short round of faults, and proof that the harness can tell right from wrong."""

import pytest

from meeseeks_core.storage.catalog import Catalog
from tests.faults.harness import model
from tests.faults.harness.faults import FAULTS
from tests.faults.harness.running import run
from tests.faults.harness.worker import hurry
from tests.faults.harness.world import World


@pytest.fixture(autouse=True)
def short_periods(monkeypatch):
    hurry(monkeypatch.setattr)


def test_every_answer_is_right_through_each_kind_of_fault():
    tally = run(seed=1, faults=len(FAULTS))
    assert {key[1] for key in tally if key[0] == "fault"} == set(FAULTS)
    assert tally["answers"] > 0


def test_the_harness_notices_a_reader_that_keeps_an_old_version(monkeypatch):
    monkeypatch.setattr(model, "KINDS", ["delete"])
    with World(seed=1) as world:
        catalog = world.readers[1].source.catalog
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
