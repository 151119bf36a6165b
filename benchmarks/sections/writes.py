"""What a write costs beside what it changes, on one person for every hundred profiles."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import polars as pl

import meeseeks_core as mc
from benchmarks import servers
from benchmarks.race import expect, timed
from benchmarks.run import Run

FIRST_DAY = date(2026, 1, 1)
DAY = 86_400
HISTORY_DAYS = 335
# Each with the same question in SQL, of one person's events.
QUESTIONS = {
    "orders = p7": "bool_or(value = 'p7')",
    "orders in (p1, p2) since 2026-11-20": "bool_or(value in ('p1', 'p2') and time >= '2026-11-20')",
    "orders is set since 2026-11-01 at least 9 times": "count(distinct time) filter (month(time) > 10) >= 9",
    "orders is set total > 2800": "sum(amount) > 2800",
    "last(orders) >= 2026-12-28": "max(time) >= '2026-12-28'",
}


def month(run: Run) -> None:
    """People with 50 events each. On each of 30 days, a file brings one more for a fifth of them."""
    for name, with_refunds in (("month", False), ("refunds month", True)):
        dice = np.random.default_rng(run.seed)
        history, *days = _month(dice, run.profiles // 100, with_refunds)
        with _dataset(run, {"orders": "events"}) as (db, urls):
            db.index_many(_profiles(history))
            start = servers.bytes_received(urls)
            ms, size = timed(partial(_import_daily, db, days, run.folder / "day.csv"))
            written, answers = servers.bytes_received(urls) - start, _answers(pl.concat([history, *days]))
            after = _count_ms(urls, answers)
        with _dataset(run, {"orders": "events"}) as (db, urls):
            db.index_many(_profiles(pl.concat([history, *days])))
            slowdown = after / _count_ms(urls, answers)
        figures = {"bytes": written / size, "counts": slowdown, "day s": ms / 30_000}
        run.results.figures |= {f"{name} {each}": value for each, value in figures.items()}


def _month(dice: np.random.Generator, people: int, with_refunds: bool) -> list[pl.DataFrame]:
    """The history, and each day. With refunds, events have keys, and 3% get half back nine days later."""
    days = [_events(dice, np.arange(people).repeat(50), 0, HISTORY_DAYS)]
    for day in range(HISTORY_DAYS, HISTORY_DAYS + 30):
        days.append(_events(dice, dice.choice(people, people // 5, replace=False), day, 1))
    if not with_refunds:
        return days
    history, *days = (
        each.with_columns(pl.col("amount") * 1.0, key=pl.col("time").dt.epoch("s").cast(pl.String))
        for each in days
    )
    count = len(days[0]) * 3 // 100 + 1
    older = history.sample(9 * count, shuffle=True, seed=0).iter_slices(count)
    refunds = (each.head(count).with_columns(pl.col("amount") / -2) for each in (*older, *days))
    return [history, *map(pl.concat, zip(days, refunds, strict=False))]


def _import_daily(db: mc.Database, days: Sequence[pl.DataFrame], path: Path) -> int:
    """The size of the files."""
    size = 0
    for events in days:
        events.write_csv(path, datetime_format="%FT%TZ")
        size += path.stat().st_size
        db.import_file(path, id_column="id", events={"orders": {name: name for name in events.columns[1:]}})
        while db.tidy():
            pass
    return size


def columns(run: Run) -> None:
    """Everyone's value changes in one of 300 columns."""
    dice, ids = np.random.default_rng(run.seed), _ids(np.arange(max(run.profiles // 100, 300)))
    table = pl.DataFrame({"id": ids} | {f"c{n}": dice.integers(1000, size=len(ids)) for n in range(300)})
    changed = table.select("id", c0=pl.col("c0") + 1).sample(fraction=1, shuffle=True, seed=run.seed)
    with _dataset(run, {"c0": "number"}) as (db, urls):
        db.index_many(changed)
        alone = servers.bytes_received(urls)
    with _dataset(run, dict.fromkeys(table.columns[1:], "number")) as (db, urls):
        db.index_many(table)
        start, (ms, _) = servers.bytes_received(urls), timed(partial(db.update_many, changed))
        run.results.figures |= {
            "column bytes": (servers.bytes_received(urls) - start) / alone,
            "column ms": ms,
        }
        expect(
            db.count("c0 > 500 and c1 < 500"),
            len(table.filter(pl.col("c0") > 499, pl.col("c1") < 500)),
            "Count",
        )


def histories(run: Run) -> None:
    """People with 1,000 events each, and then one with a tenth as many events as there are profiles."""
    dice, figures = np.random.default_rng(run.seed), run.results.figures
    for name, people, each in (("many", run.profiles // 100, 1000), ("one", 1, run.profiles // 10)):
        with _dataset(run, {"orders": "events"}) as (db, urls):
            ms, answers = 0.0, np.zeros(len(QUESTIONS), int)
            for some in np.array_split(np.arange(people), people // 5000 + 1):
                events = _events(dice, some.repeat(each), 0, 365)
                ms += timed(partial(db.index_many, _profiles(events)))[0]
                answers += _answers(events)
            figures[f"{name} load s"], figures[f"{name} count ms"] = (
                ms / 1000,
                _count_ms(urls, answers.tolist()),
            )
            figures[f"{name} add ms"], _ = timed(
                partial(db.update, {"id": _ids([0])[0], "orders": [("new", "2027-01-01")]})
            )


@contextmanager
def _dataset(run: Run, spec: dict[str, str]) -> Iterator[tuple[mc.Database, list[str]]]:
    with servers.shards(run.scratch("writes")) as urls, mc.connect(urls, "shop", spec=spec) as db:
        yield db, urls


def _ids(numbers: Sequence[int] | np.ndarray) -> pl.Series:
    return "u" + pl.Series(numbers).cast(pl.String)


def _events(dice: np.random.Generator, owners: np.ndarray, first_day: int, days: int) -> pl.DataFrame:
    start = np.datetime64(FIRST_DAY + timedelta(first_day), "ms")
    columns = {
        "id": _ids(owners),
        "value": "p" + pl.Series(dice.zipf(1.2, len(owners)) % 5000).cast(pl.String),
        "time": start + 1000 * dice.integers(days * DAY, size=len(owners)),
        "amount": dice.integers(1, 100, len(owners)),
    }
    return pl.DataFrame(columns)


def _profiles(events: pl.DataFrame) -> pl.DataFrame:
    return events.group_by("id").agg(orders=pl.struct(pl.exclude("id")))


def _answers(events: pl.DataFrame) -> list[int]:
    import duckdb  # here, so that our own processes never load it

    verdicts = ", ".join(f"{sql} as q{number}" for number, sql in enumerate(QUESTIONS.values()))
    people = duckdb.from_arrow(events.to_arrow()).aggregate(verdicts, "id")
    return list(people.aggregate("sum(columns(*)::int)").fetchall()[0])


def _count_ms(urls: list[str], answers: Sequence[int]) -> float:
    """Warm, with the result cache off."""
    with mc.connect(urls, "shop", cache_results=False) as db:
        expect([db.count(each) for each in QUESTIONS], answers, "Counts of events")
        return geometric_mean(min(timed(partial(db.count, each))[0] for _ in range(9)) for each in QUESTIONS)
