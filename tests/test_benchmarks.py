import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.engines.base import Engine
from benchmarks.queries import has
from benchmarks.race import Contest, Disagreement, race
from benchmarks.report.goals import leads
from benchmarks.results import COUNT, Heat, Results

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


def test_a_tiny_run_agrees_with_every_peer_and_writes_the_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("b")  # short, since it holds sockets
    small = ["--profiles", "2000", "--queries", "1", "--seed", "1", "--work", folder, "--root", folder]
    command = [sys.executable, "-m", "benchmarks", *small]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert done.returncode == 0, done.stderr
    deep = Results.load(folder / "benchmarks/results.json").heats[COUNT]["deep"]
    assert {name.split(",")[0] for name in deep.first} == {"ClickHouse", "DuckDB", "Redis sets", "Meeseeks"}
    page = (folder / "docs/performance.md").read_text()
    assert "on 2,000 profiles" in page
    assert "| not measured |" not in page
