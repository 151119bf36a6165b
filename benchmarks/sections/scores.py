"""A score of who fills a cart, learned from the shop's other fields and events, and written for everyone."""

import shutil
import time

import polars as pl
import psutil

import meeseeks_core as mc
from benchmarks import servers, shop
from benchmarks.race import expect
from benchmarks.run import Run
from benchmarks.say import say

SECONDS, MEGABYTES = "score s", "score MB"


def scores(run: Run) -> None:
    folder = run.folder / "shop"
    if not (folder / "whole").exists():
        shop.load(run)
    carts = pl.scan_parquet(folder / "carts-*.parquet").select(pl.n_unique("n")).collect().item()
    shards = shutil.copytree(folder / "shards", run.scratch("copy"), dirs_exist_ok=True)
    with servers.shards(shards) as urls, mc.connect(urls, "shop") as db:
        seconds, megabytes, report = servers.in_new_process(_score, urls)
        say(f"{report.model}, with an AUC of {report.auc:.3f}")
        expect((report.alike, db.count("likely is set")), (carts, run.profiles), "Those alike, and scored")
        found = db.count("carts is set and top 20% by likely") / carts
        expect(abs(found - report.gains[20]) < 0.02, True, "The gain chart is true of the written scores")
    run.results.figures |= {SECONDS: seconds, MEGABYTES: megabytes}


def _score(urls: list[str]) -> tuple[float, float, mc.ScoreReport]:
    """In a process with nothing cached, as a job's is."""
    with mc.connect(urls, "shop") as db, servers.PeakMemory(lambda: [psutil.Process()], own=True) as memory:
        start = time.perf_counter()
        report = db.add_score("likely", like="carts is set")
        seconds = time.perf_counter() - start
    return seconds, memory.megabytes, report
