"""Loading orders and counting by conditions on them, beside ClickHouse in the best of three layouts."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

import polars as pl
import psutil

import meeseeks_core as mc
from benchmarks import orders, servers
from benchmarks.orders import Question
from benchmarks.race import expect, repeated, timed
from benchmarks.results import EVENTS, IN_USE, Heat
from benchmarks.run import Run
from benchmarks.say import say

LAYOUTS = {"by_category": "category, time", "by_value": "value, time", "by_person": "n, time"}
MOST_QUESTIONS = 5  # of each kind

Asked = list[dict[str, Question]]


def events(run: Run) -> None:
    folder = servers.in_new_process(orders.generated, run.folder / "orders", run.profiles)
    dice = Random(run.seed)
    asked = [dict(orders.questions(dice)) for _ in range(min(run.each, MOST_QUESTIONS))]
    if not run.results.heats.get(EVENTS):
        _time_clickhouse(run, folder, asked)
    _time_ours(run, folder, asked)


def load(folder: Path, urls: list[str]) -> float:
    """The seconds that it took."""
    start = time.perf_counter()
    with mc.connect(urls, "shop", spec=orders.SPEC) as db, db.transaction() as tx:
        for path in sorted((folder / "people").iterdir()):
            tx.replace(pl.read_parquet(path))
    return time.perf_counter() - start


def _time_ours(run: Run, folder: Path, asked: Asked) -> None:
    say("loading Meeseeks")
    figures, lines = run.results.figures, pl.scan_parquet(folder / "lines").select(pl.len()).collect().item()
    with servers.shards(run.scratch("events")) as urls:
        others = set(psutil.Process().children())
        with servers.PeakMemory(lambda: list(set(psutil.Process().children()) - others)) as loader:
            figures["events load s"] = servers.in_new_process(load, folder, urls)
        memory = servers.redis_memory(urls)
        figures |= {
            "events load MB": loader.megabytes,
            "event bytes": (memory - _id_bytes(folder, urls)) / lines,
        }
        with mc.Store(urls, cache_results=False, cache_folder=run.scratch("events cache")) as store:
            store.warm()
            run.settle()
            for index, questions in enumerate(asked):
                for kind, question in questions.items():
                    call = partial(store.open("shop").count, question.text)
                    _record(run.results.heat(EVENTS, kind), IN_USE, index, call, question)


def _id_bytes(folder: Path, urls: list[str]) -> int:
    """What the same people take with no events."""
    before = servers.redis_memory(urls)
    with mc.connect(urls, "ids") as db:
        db.index_many(pl.read_parquet(folder / "people", columns=["id"]))
    return servers.redis_memory(urls) - before


def _time_clickhouse(run: Run, folder: Path, asked: Asked) -> None:
    from chdb.session import Session  # here, so that our own processes never load it

    from benchmarks.engines.clickhouse import SETTINGS

    say("loading ClickHouse")
    with closing(Session(str(run.scratch("events clickhouse")))) as session:

        def count(sql: str) -> int:
            return int(session.query(sql, "CSV").bytes())

        session.query(SETTINGS)
        seconds = [
            sum(timed(partial(session.query, each))[0] for each in _loading(name, folder)) / 1000
            for name in LAYOUTS
        ]
        run.results.figures |= {
            "ClickHouse events s": sum(seconds),
            "ClickHouse events, one table s": seconds[0],
        }
        run.settle()
        for kind in asked[0]:
            trials = [timed(partial(count, sql))[0] for sql in _forms(asked[0][kind])]
            for form in sorted(range(len(trials)), key=trials.__getitem__)[:2]:
                for index, questions in enumerate(asked):
                    call = partial(count, list(_forms(questions[kind]))[form])
                    _record(
                        run.results.heat(EVENTS, kind),
                        f"ClickHouse, form {form}",
                        index,
                        call,
                        questions[kind],
                    )


def _loading(table: str, folder: Path) -> list[str]:
    texts = ", ".join(f"toLowCardinality({name}) AS {name}" for name in ("value", "category", "channel"))
    return [
        f"""CREATE TABLE {table} ENGINE MergeTree ORDER BY ({LAYOUTS[table]}) AS
        SELECT n, key, toDateTime(time) AS time, {texts}, price, amount, bought, opens
        FROM file('{folder}/lines/*.parquet') SETTINGS schema_inference_make_columns_nullable = 0""",
        f"OPTIMIZE TABLE {table} FINAL",
    ]


def _forms(question: Question) -> Iterator[str]:
    for table in LAYOUTS:
        lines = f"FROM {table} WHERE {question.lines}"
        if not question.verdicts:
            yield from (
                f"SELECT {distinct}(n) {lines} AND bought" for distinct in ("groupBitmap", "uniqExact")
            )
        for verdict in question.verdicts:
            for in_order in range(1 + (table == "by_person")):
                yield f"""SELECT count() FROM (SELECT n {lines} GROUP BY n HAVING {verdict})
                    SETTINGS optimize_aggregation_in_order = {in_order}"""


def _record(heat: Heat, engine: str, index: int, call: Callable[[], int], question: Question) -> None:
    for timings, (ms, answer) in ((heat.first, timed(call)), (heat.warm, repeated(call))):
        heat.answers += [answer] * (index == len(heat.answers))
        expect(answer, heat.answers[index], f"{engine}, count of `{question.text}`")
        timings.setdefault(engine, []).append(round(ms, 3))
