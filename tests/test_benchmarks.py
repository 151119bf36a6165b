import json
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("chdb")

from benchmarks.engines.base import Engine
from benchmarks.queries import DENSE
from benchmarks.race import Contest, Disagreement, race
from benchmarks.report.goals import leads

TEN_QUERIES = Contest("Count", "dense", [DENSE] * 10, lambda engine, query: engine.count(query))


class Says(Engine):
    def __init__(self, name, answer):
        self.name, self.answer = name, answer

    def count(self, query):
        return lambda: self.answer


def test_a_different_answer_stops_the_run():
    heat = {"answers": [], "ms": {}}
    race(TEN_QUERIES, Says("one", 5), heat)
    with pytest.raises(Disagreement, match=r"two, Count of .*: 6, where 5 was expected"):
        race(TEN_QUERIES, Says("two", 6), heat)


@pytest.mark.parametrize(("rival_ms", "queries_run"), [(-1, 1), (1e9, 10)])
def test_a_peer_over_its_budget_stops_unless_it_leads(rival_ms, queries_run):
    heat = {"answers": [5] * 10, "ms": {"rival": [rival_ms] * 10}}
    race(TEN_QUERIES, Says("peer", 5), heat, budget_ms=0)
    assert len(heat["ms"]["peer"]) == queries_run


def test_each_query_is_compared_with_the_fastest_peer_that_ran_it():
    heat = {"ms": {"Meeseeks": [2, 2], "Meeseeks, other": [1, 1], "steady": [10, 10], "stopped": [4]}}
    assert leads(heat, "Meeseeks") == [2, 5]


def test_a_tiny_run_agrees_with_every_peer_and_writes_the_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("b")  # short, since it holds sockets

    def bench(*options):
        small = ["--profiles", "2000", "--queries", "1", "--work", folder, "--root", folder]
        command = [sys.executable, "-m", "benchmarks", *small, *options]
        done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
        assert done.returncode == 0, done.stderr
        return done.stdout

    bench("--only", "load,counts,tasks")
    saved = folder / "benchmarks/results/2000-counts.json"
    before = saved.read_text()
    assert len(json.loads(before)["heats"]["Count, random"]["deep"]["ms"]) == 7
    page = (folder / "docs/performance.md").read_text()
    assert "| Count, bitmaps cached | 2,000 |" in page
    assert "| Feed: profile updates a second |  |  | ≥ 15,000 | not measured |" in page
    assert (folder / "docs/performance.svg").exists()

    assert "| Count, bitmaps cached | 2,000 |" in bench("--only", "counts", "--tune")
    assert saved.read_text() == before
