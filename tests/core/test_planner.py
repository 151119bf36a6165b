"""The planner's passes, and that what they make is plain data."""

import doctest
import pickle
from datetime import date

import pytest

import meeseeks_core as mc
from meeseeks_core import planner
from meeseeks_core.planner import passes, plans, retention
from meeseeks_core.planner.context import Planning
from meeseeks_core.storage.manifest import Manifest, Part

FIELDS = (
    mc.Field("#1", "plan", "category"),
    mc.Field("#2", "age", "number"),
    mc.Field("#3", "orders", "events", retention_days=30),
    mc.Field("#4", "spend", "computed", formula="total(#3)", result="number"),
)
PART = Part("token", "shard", 1, 1, 1, 3, 0, oldest={"#3": 0})


@pytest.fixture
def planning():
    return Planning(Manifest("id", mc.Spec(FIELDS), (PART,)), date(2026, 3, 31), lambda clause: {})


@pytest.mark.parametrize("module", [passes, plans, retention])
def test_the_examples_give_what_is_shown(module, planning):
    given = {"planning": planning, "parse": mc.Query.parse, "Off": mc.Off}
    results = doctest.testmod(module, extraglobs=given)
    assert results.attempted > 0
    assert results.failed == 0


def test_every_pass_has_an_example():
    assert [each.__name__ for each in planner.PASSES if ">>>" not in each.__doc__] == []


def test_a_plan_is_plain_data(planning):
    text = "plan contains old and not (age > 30 or id = u1) or orders = hat at least 2 times"
    text += " or spend > 1 or sequence (orders = hat) then not (orders is set) in 2 days with same value"
    plan = planner.plan([mc.as_query(text), mc.InSplit(1, 0, 0.5)], planning)
    assert pickle.loads(pickle.dumps(plan)) == plan
    assert " at 0x" not in repr(plan)
