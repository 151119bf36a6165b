"""Data that arrives by itself: from PostgreSQL, and through the tracking API."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter

import polars as pl
import pyarrow.parquet as parquet

import meeseeks_core as mc
from benchmarks import servers
from benchmarks.data import CATEGORIES, TAGS
from benchmarks.engines.ours import PEOPLE
from benchmarks.product import Site
from benchmarks.race import expect, timed
from benchmarks.run import Run
from benchmarks.say import say
from meeseeks_core import sources
from tests import databases

QUERY = "SELECT * FROM people"
BATCH = 1_000  # about as many as fit in the 500 KB that Segment's libraries send at most
MOST_EVENTS = 300_000


def postgresql(run: Run) -> None:
    """The database's own time is that of receiving its rows as Arrow, and dropping them."""
    from adbc_driver_postgresql import dbapi

    if not databases.find("initdb"):
        return say("PostgreSQL is not installed")
    path, figures = run.scratch("source") / "people.parquet", run.results.figures
    run.data.scan().sink_parquet(path)
    with databases.postgresql() as shop:
        with dbapi.connect(shop.url, autocommit=True) as connection, connection.cursor() as cursor:
            for batch in parquet.ParquetFile(path).iter_batches(100_000):
                cursor.adbc_ingest("people", batch, mode="create_append")
            shop.run("VACUUM FREEZE people")  # or the first reader would pay for it
            figures["postgresql send s"] = (
                timed(lambda: sum(map(len, cursor.execute(QUERY).fetch_record_batch())))[0] / 1000
            )
        answers = []
        for name, origin in (("parquet import s", str(path)), ("postgresql source s", shop.url)):
            with servers.shards(run.scratch("sourced")) as urls:
                figures[name], counts = servers.in_new_process(_load, origin, urls)
                answers.append(counts)
    expect(answers[1], answers[0], "A PostgreSQL source")
    expect(answers[0][:1], [run.profiles], "People from Parquet")
    figures["postgresql beyond s"] = figures["postgresql source s"] - figures["postgresql send s"]
    return None


def _load(origin: str, urls: list[str]) -> tuple[float, list[int]]:
    with mc.connect(urls, "warm") as db:  # so that neither is timed while kernels compile
        sources.import_file(db, b"id,city,tags\na,Oslo,x|y\n")
    with mc.connect(urls, "shop") as db:
        began = perf_counter()
        if origin.endswith(".parquet"):
            db.import_file(origin)
        else:
            for delivery in sources.open_origin(origin, QUERY).deliveries({}, sources.Options()):
                sources.import_file(db, delivery.content or b"", screen=sources.Screen(db))
        seconds = perf_counter() - began
        return seconds, [db.count(), *(db.count(f"{each} is set") for each in (*CATEGORIES, *TAGS))]


def tracking(run: Run) -> None:
    """Two senders, on the loaded people. The figures are for 10,000 events."""
    events = min(run.profiles // 2, MOST_EVENTS) // BATCH * BATCH
    ids = run.data.scan().select("id").gather_every(run.profiles // events).head(events).collect()["id"]
    bodies = [_batch(ids[start : start + BATCH], start) for start in range(0, events, BATCH)]
    with (
        run.shards(copy=True) as urls,
        Site(run.scratch("home"), urls).up() as site,
        mc.connect(urls, PEOPLE) as db,
        ThreadPoolExecutor(2) as senders,
    ):
        send = partial(site.send, f"/v1/batch?writeKey={site.command('write-key', '--dataset', PEOPLE)}")
        db.add_fields({"events": {"kind": "events", "properties": {"category": "category"}}})
        list(senders.map(send, [b'{"batch": []}'] * 8))  # each process loads its code
        began = perf_counter()
        list(senders.map(partial(send, Content_Type="application/json"), bodies))
        taken = perf_counter() - began
        servers.wait_until(lambda: db.count("events is set") == events, "the feed", pause=0.25)
        applied = perf_counter() - began
        orders = db.count('events = "Order Completed"')
    expect([orders], [events // 10], "Tracked orders")
    run.results.figures |= {
        "tracking taken s": taken * 10_000 / events,
        "tracking applied s": applied * 10_000 / events,
    }


def _batch(ids: pl.Series, first: int) -> bytes:
    messages = [
        {
            "type": "track",
            "userId": person,
            "messageId": f"{number:032x}",
            "timestamp": "2026-01-01T12:00:00.000+00:00",
            "event": "Product Viewed" if number % 10 else "Order Completed",
            "properties": {"category": f"c{number % 50}", "revenue": number % 90},
            "context": {"library": {"name": "analytics-python", "version": "2.4.0"}},
        }
        for number, person in enumerate(ids, first)
    ]
    return json.dumps({"batch": messages}).encode()
