"""A sync of three in every ten profiles to an ad platform, after 1% of them have changed."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import polars_hash
import psutil

import meeseeks_core as mc
from benchmarks import servers
from benchmarks.race import expect, timed
from benchmarks.run import Run
from benchmarks.say import say
from meeseeks_core.destinations import syncing
from meeseeks_core.destinations.services.base import Batch, Receipt
from meeseeks_core.destinations.services.meta import MetaAds

SPEC = {"email": "email", "plan": "category", "consent": "category"}
LOADED_AT_ONCE = 1_000_000
JOB_CACHE_BYTES = 128 << 20  # the site's default


class Nowhere(MetaAds):
    """It notes the hashes instead of sending them, so that no service's speed is measured."""

    def __init__(self, batch_size: int, *, noting: bool) -> None:
        super().__init__({})
        vars(self)["batch_size"], self.noting = batch_size, noting
        self.sent: dict[str, set[str]] = {"POST": set(), "DELETE": set()}

    def _send(self, method: str, batch: Batch) -> Receipt:
        if self.noting:
            self.sent[method] |= {each.removeprefix("email:") for [each] in batch.addresses}
        return Receipt()


def syncs(run: Run) -> None:
    """Of those who change, a third leave, a third join and a third have a new address."""
    folder, dice = run.scratch("syncs"), np.random.default_rng(run.seed)
    tens = dice.choice(run.profiles // 10, (3, run.profiles // 1000), replace=False) * 10
    leavers, movers, joiners = _people(tens[0]), _people(tens[1] + 1), _people(tens[2] + 5)
    moved = movers.with_columns(email="new." + pl.col("email"))
    with servers.shards(folder) as urls, mc.connect(urls, "shop", spec=SPEC) as db:
        for start in range(0, run.profiles, LOADED_AT_ONCE):
            db.index_many(_people(np.arange(start, min(start + LOADED_AT_ONCE, run.profiles))))
        say("the first run")
        first_ms, _ = timed(partial(_send_all, db, folder, Nowhere(100_000, noting=False)))
        db.update_many(
            pl.concat(
                [leavers.with_columns(plan=pl.lit("free")), moved, joiners.with_columns(plan=pl.lit("gold"))]
            )
        )
        run.settle()
        with patch.dict(os.environ, MALLOC_ARENA_MAX="1"):  # as the site's jobs and commands have it
            seconds, megabytes, found = servers.in_new_process(_find_changes, urls, folder)
        expect(found, (2 * tens.shape[1],) * 2, "A sync's changes")
        run_ms, _ = timed(
            partial(_send_all, db, folder, destination := Nowhere(MetaAds.batch_size, noting=True))
        )
    expect(destination.sent["POST"] == _hashes(moved, joiners), True, "The sync's adds are right")
    expect(destination.sent["DELETE"] == _hashes(movers, leavers), True, "The sync's removals are right")
    run.results.figures |= {"sync diff s": seconds, "sync diff MB": megabytes}
    run.results.figures |= {"sync run s": run_ms / 1000, "sync first s": first_ms / 1000}


def _people(numbers: np.ndarray) -> pl.DataFrame:
    number, text = pl.col("n"), pl.col("n").cast(pl.String)
    return (
        pl.DataFrame({"n": numbers})
        .with_columns(text=text)
        .select(
            id=polars_hash.col("text").chash.sha2_256().str.head(32),
            email="person" + text + "@example.com",
            plan=pl.when(number % 10 < 3).then(pl.lit("gold")).otherwise(pl.lit("free")),
            consent=pl.when(number % 10 == 9).then(pl.lit("no")).otherwise(pl.lit("yes")),
        )
    )


@contextmanager
def _look(db: mc.Database) -> Iterator[syncing.Wanted]:
    """With a "never export" rule, as the site would have it."""
    refusing = mc.as_query("consent = no")
    barred = refusing | mc.SharesAddress(refusing, "meta")
    with db.snapshot() as snapshot:
        yield syncing.Wanted(snapshot, mc.as_query("plan = gold") - barred, (), barred, refusing)


def _send_all(db: mc.Database, folder: Path, destination: Nowhere) -> None:
    ledger = syncing.Ledger(folder / "ledger")
    with ledger.locked():
        syncing.Run(destination, ledger, partial(_look, db)).send_all()


def _find_changes(urls: list[str], folder: Path) -> tuple[float, float, tuple[int, int]]:
    """In a process with nothing cached, as a job's is."""
    db = mc.connect(urls, "shop", cache_bytes=JOB_CACHE_BYTES)
    with db, servers.PeakMemory(lambda: [psutil.Process()], own=True) as memory:
        start = time.perf_counter()
        with _look(db) as wanted:
            changes = syncing.find_changes(wanted, MetaAds.addressing, syncing.Ledger(folder / "ledger"))
        seconds = time.perf_counter() - start
    return seconds, memory.megabytes, (len(changes.fresh), changes.stale.height)


def _hashes(*people: pl.DataFrame) -> set[str]:
    return {hashlib.sha256(email.encode()).hexdigest() for email in pl.concat(people)["email"]}
