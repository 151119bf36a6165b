import pytest

from benchmarks.engines.base import Engine
from benchmarks.queries import has
from benchmarks.race import Contest, Disagreement, race
from benchmarks.report.goals import leads
from benchmarks.results import Heat

TEN_QUERIES = Contest(
    "Count", "dense", [has("gender", "male")] * 10, lambda engine, query: engine.count(query)
)


class Says(Engine):
    def __init__(self, name, answer):
        self.name, self.answer = name, answer

    def count(self, query):
        return lambda: self.answer


def test_a_different_answer_stops_the_run():
    heat = Heat()
    race(TEN_QUERIES, Says("one", 5), heat)
    with pytest.raises(Disagreement, match=r"two, Count of .*: 6, where 5 was expected"):
        race(TEN_QUERIES, Says("two", 6), heat)


@pytest.mark.parametrize(("rival_ms", "queries_run"), [(-1, 1), (1e9, 10)])
def test_a_peer_over_its_budget_stops_unless_it_leads(rival_ms, queries_run):
    heat = Heat([5] * 10, first={"rival": [rival_ms] * 10})
    race(TEN_QUERIES, Says("peer", 5), heat, budget_ms=0)
    assert len(heat.first["peer"]) == queries_run


def test_each_query_is_compared_with_the_fastest_peer_that_ran_it():
    timings = {"Meeseeks": [2, 2], "Meeseeks, new process": [1, 1], "steady": [10, 10], "stopped": [4]}
    assert leads(timings, "Meeseeks") == [2, 5]
