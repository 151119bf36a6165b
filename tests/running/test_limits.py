import sys

import pytest

from tests.running.limits import PAST, PEOPLE, capped_site, states

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
RATE = 200


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    with capped_site(tmp_path_factory.mktemp("limits"), rate=RATE, cpu_seconds=60) as caller:
        yield caller


@pytest.mark.parametrize("name", PAST)
def test_input_far_past_a_limit_is_refused_under_a_cap_on_memory_and_time(caller, name):
    attempt, limit = PAST[name]
    reply = attempt(caller)
    assert states(reply, limit), reply
    assert caller.api("count", {"query": "plan is not set"}) == (200, f'{{"count": {PEOPLE}}}')
    assert caller.processes[0].is_running()


def test_a_caller_in_a_hurry_is_refused_and_others_are_not(caller):
    assert states(caller.hurry(), RATE)
    assert caller.api("count", {"query": None})[0] == 200
