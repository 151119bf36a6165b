"""The engine beside its peers: loading, counting, sampling, breaking down and exporting."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import islice
from pathlib import Path

import polars as pl

import meeseeks_core as mc
from benchmarks import queries
from benchmarks.data import CATEGORIES
from benchmarks.engines.base import Breakdown, Engine
from benchmarks.engines.ours import PEOPLE, Meeseeks
from benchmarks.race import Contest, expect, first_run, race, timed
from benchmarks.results import COUNT, IN_USE, NEW, UPDATED, Heat
from benchmarks.run import Run
from benchmarks.say import say
from benchmarks.servers import in_new_process

K = 10_000


def load(run: Run) -> None:
    run.results.figures |= run.load_ours()
    if not run.tuning:
        run.results.figures |= run.load_peers()


def counts(run: Run) -> None:
    contests = _counting(run)
    heats = run.time_peers(contests)
    with run.shards() as urls:
        say(f"timing {NEW}")
        run.settle()
        heats = in_new_process(_first_runs, urls, contests, heats)
        run.results.heats[COUNT] = {c.kind: heat for c, heat in zip(contests, heats, strict=True)}
        _time_ours(run, Meeseeks(urls, IN_USE, run.folder / "cache"), contests)


def _first_runs(urls: list[str], contests: Sequence[Contest], heats: list[Heat]) -> list[Heat]:
    """The kinds take turns, so that no one of them fills the cache for the rest."""
    with closing(Meeseeks(urls, NEW)) as engine:
        for index in range(len(contests[0].queries)):
            for contest, heat in zip(contests, heats, strict=True):
                first_run(contest, index, engine, heat)
    return heats


def updates(run: Run) -> None:
    """Spoils a tenth of the profiles, then puts them right in 100 writes: the peers' answers hold again."""
    contests = [contest for contest in _counting(run) if not queries.uses_events(contest.queries[0])]
    run.time_peers(contests)
    people = run.data.scan().select("id", "age", "country", pl.col("spend").cast(pl.Float64))
    chosen = people.collect(engine="streaming").sample(fraction=0.1, shuffle=True, seed=run.seed)
    writes = chosen.iter_slices(max(chosen.height // 100, 50))
    with run.shards(copy=True) as urls, mc.connect(urls, PEOPLE) as db:
        say(f"updating {chosen.height:,} profiles")
        db.update_many(chosen.with_columns(age=pl.lit("wrong"), country=pl.lit("wrong"), spend=-1.0))
        expect(db.count("age = wrong"), chosen.height, "Spoiled profiles")
        ms = sum(timed(partial(db.update_many, rows))[0] for rows in writes)
        run.results.figures["updates a second"] = chosen.height / ms * 1000
        _time_ours(run, Meeseeks(urls, UPDATED, run.folder / "cache"), contests)


def tasks(run: Run) -> None:
    with run.shards() as urls, mc.connect(urls, PEOPLE) as db:
        contests = _analysing(run, db)
        run.time_peers(contests)
        _time_ours(run, Meeseeks(urls, IN_USE, run.folder / "cache"), contests)


def _time_ours(run: Run, engine: Meeseeks, contests: Sequence[Contest]) -> None:
    """First the process is put to use, on as many other queries as a count's race has."""
    say(f"timing {engine.name}")
    with closing(engine):
        run.settle()
        for others in queries.random_queries(run.data, f"{run.seed} earlier", run.each).values():
            for query in others:
                engine.count(query)()
        for contest in contests:
            race(contest, engine, run.results.heat(contest.task, contest.kind))


def _count(engine: Engine, query: mc.Query) -> Callable[[], int]:
    return engine.count(query)


def _counting(run: Run) -> list[Contest]:
    kinds = queries.random_queries(run.data, str(run.seed), run.each)
    return [Contest(COUNT, kind, asked, _count) for kind, asked in kinds.items()]


def _analysing(run: Run, db: mc.Database) -> list[Contest]:
    four, keywords, path = CATEGORIES[:4], run.data.values["keywords"][:1000], run.folder / "export.csv"
    audiences = queries.Draw(run.data, str(run.seed)).audiences()

    @cache
    def members(query: mc.Query) -> pl.Series:
        """Not a set, which Python's collector would go through while an engine is timed."""
        return pl.concat(frame["id"] for frame in db.rows(query))

    def sampled(query: mc.Query, ids: Sequence[str]) -> list[int]:
        """Each engine draws its own people, so compare how many there are, and how many belong."""
        expect(members(query).is_in(ids).sum(), min(K, len(members(query))), "Distinct members drawn")
        return [len(ids)]

    def totalled(query: mc.Query, each: dict[str, int]) -> list[int]:
        return [each[keyword] for keyword in keywords]

    contests = [
        contest
        for name, audience in islice(audiences.items(), run.each)
        for contest in (
            Contest("Sample 10,000", name, [audience], lambda e, q: e.sample(q, K), sampled, warm_ups=3),
            Contest("Break down four fields", name, [audience], lambda e, q: e.breakdown(q, four), _untied),
            Contest("Top keywords", name, [audience], lambda e, q: e.breakdown(q, ["keywords"]), _untied),
            Contest(
                "1,000 counts", name, [audience], lambda e, q: e.count_each(q, "keywords", keywords), totalled
            ),
        )
    ]
    written = partial(_written, path)
    return [
        *contests,
        Contest("Export IDs", "dense", [audiences["dense"]], lambda e, q: e.export(q, path), written),
    ]


def _untied(query: mc.Query, breakdown: Breakdown) -> dict[str, list[str]]:
    """Values that tie for the last place may differ, so only their counts are compared."""
    return {
        field: sorted(f"{value if count > top[-1][1] else ''} {count}" for value, count in top)
        for field, top in breakdown.items()
    }


def _written(path: Path, query: mc.Query, answer: object) -> list[int]:
    ids = pl.read_csv(path, infer_schema=False)["id"]
    path.unlink()
    return [len(ids), int((ids.hash() % 2**32).sum())]
