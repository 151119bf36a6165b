"""The engine beside its peers: loading, counting, sampling, breaking down and exporting."""

from collections.abc import Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import polars as pl

import meeseeks_core as mc
from benchmarks import queries
from benchmarks.engines.base import Breakdown
from benchmarks.engines.ours import CACHED, DEFAULT, FETCHED, IDLE, PEOPLE, UPDATED, Meeseeks
from benchmarks.race import Contest, expect, race, timed
from benchmarks.results import REAL, Result
from benchmarks.run import Run
from benchmarks.say import say

K = 10_000
MODES = (FETCHED, CACHED, DEFAULT)  # a heap that has held a cache makes fetching a tenth slower


def load(run: Run, result: Result) -> None:
    result.figures |= run.load_ours()
    if not run.tuning:
        result.figures |= run.load_peers()


def counts(run: Run, result: Result) -> None:
    contests = _counting(run)
    run.time_peers(contests, result)
    with run.shards() as urls:
        for mode in MODES:
            _time_ours(Meeseeks(urls, mode), contests, result)


def updates(run: Run, result: Result) -> None:
    """Spoils a tenth of the profiles, then puts them right in 100 writes: the peers' answers hold again."""
    contests = [contest for contest in _counting(run) if not queries.uses_events(contest.queries[0])]
    run.time_peers(contests, result)
    people = run.data.scan().select("id", "age", "country", pl.col("spend").cast(pl.Float64))
    chosen = people.collect(engine="streaming").sample(fraction=0.1, shuffle=True, seed=run.seed)
    with run.shards(copy=True) as urls, mc.connect(urls, PEOPLE) as db:
        say(f"updating {chosen.height:,} profiles")
        db.update_many(chosen.with_columns(age=pl.lit("wrong"), country=pl.lit("wrong"), spend=-1.0))
        expect(db.count("age = wrong"), chosen.height, "Spoiled profiles")
        ms = sum(timed(partial(db.update_many, rows))[0] for rows in chosen.iter_slices(chosen.height // 100))
        result.figures["updates a second"] = chosen.height / ms * 1000
        _time_ours(Meeseeks(urls, CACHED, UPDATED), contests, result)
        result.figures["tidy s"] = timed(lambda: list(iter(db.tidy, False)))[0] / 1000
        _time_ours(Meeseeks(urls, FETCHED, IDLE), contests, result)


def tasks(run: Run, result: Result) -> None:
    with run.shards() as urls, mc.connect(urls, PEOPLE) as db:
        contests = [*_analysing(run, db), _exporting(run.folder / "export.csv")]
        run.time_peers(contests, result)
        for mode in MODES:
            _time_ours(Meeseeks(urls, mode), contests, result)


def _time_ours(engine: Meeseeks, contests: Sequence[Contest], result: Result) -> None:
    say(f"timing {engine.name}")
    with closing(engine):
        for contest in contests:
            race(contest, engine, result.heats[contest.task][contest.kind])


def _counting(run: Run) -> list[Contest]:
    fixed = {} if run.size == REAL else {name: [query] for name, query in queries.FIXED.items()}
    tasks = {"Count, fixed": fixed, "Count, random": queries.random_queries(run.data, run.seed, run.each)}
    return [
        Contest(task, kind, asked, lambda engine, query: engine.count(query))
        for task, kinds in tasks.items()
        for kind, asked in kinds.items()
    ]


def _analysing(run: Run, db: mc.Database) -> list[Contest]:
    four, keywords = run.data.categories[:4], run.data.values["keywords"][:1000]

    @cache
    def members(query: mc.Query) -> frozenset[str]:
        return frozenset(db.ids(query))

    def sampled(query: mc.Query, ids: Sequence[str]) -> list[int]:
        """Each engine draws its own people, so compare how many there are, and how many belong."""
        expect(len(members(query).intersection(ids)), min(K, len(members(query))), "Distinct members drawn")
        return [len(ids)]

    def totalled(query: mc.Query, each: dict[str, int]) -> list[int]:
        return [each[keyword] for keyword in keywords]

    return [
        contest
        for name, audience in queries.AUDIENCES.items()
        for contest in (
            Contest("Sample 10,000", name, [audience], lambda e, q: e.sample(q, K), sampled, warm_ups=4),
            Contest("Break down four fields", name, [audience], lambda e, q: e.breakdown(q, four), _untied),
            Contest("Top keywords", name, [audience], lambda e, q: e.breakdown(q, ["keywords"]), _untied),
            Contest(
                "1,000 counts", name, [audience], lambda e, q: e.count_each(q, "keywords", keywords), totalled
            ),
        )
    ]


def _untied(query: mc.Query, breakdown: Breakdown) -> dict[str, list[str]]:
    """Values that tie for the last place may differ, so only their counts are compared."""
    return {
        field: sorted(f"{value if count > top[-1][1] else ''} {count}" for value, count in top)
        for field, top in breakdown.items()
    }


def _exporting(path: Path) -> Contest:
    def written(query: mc.Query, answer: object) -> list[int]:
        ids = pl.read_csv(path, infer_schema=False)["id"]
        path.unlink()
        return [len(ids), int((ids.hash() % 2**32).sum())]

    return Contest(
        "Export IDs", "dense", [queries.DENSE], lambda engine, query: engine.export(query, path), written
    )
