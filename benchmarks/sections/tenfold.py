"""The site on ten times as many profiles, each with six single values, under its default settings."""

from functools import partial
from statistics import median

import polars as pl

import meeseeks_core as mc
from benchmarks import data, queries, servers
from benchmarks.engines.ours import PEOPLE
from benchmarks.product import PAGES, Site, inputs
from benchmarks.race import expect, timed
from benchmarks.run import Run
from benchmarks.sections.site import edit, open_insights, wait_until_warm

EDIT, INSIGHTS, MEGABYTES = "tenfold edit ms", "tenfold insights ms", "tenfold web MB"
COPIES = 100
SPEC = dict.fromkeys(data.CATEGORIES, "category") | {"spend": "number"}
TEN_CLAUSES = """postcode != {} and gender = male and age in (18-24, 25-34, 35-44)
    and (income in (i2, i3) or spend >= 100 or country in (c3, c8)) and country != c1
    and not (country = c20 or postcode = 00420 or income = i6)"""


def tenfold(run: Run) -> None:
    """The people are copies of a hundredth of them under new IDs, so a small dataset checks each size."""
    people, figures = data.people(run.profiles * 10 // COPIES, run.seed).select(*SPEC), run.results.figures
    draw = queries.Draw(run.data, f"{run.seed} tenfold")
    postcodes = draw.rng.sample(people["postcode"].to_list(), run.each)
    with servers.shards(run.scratch("tenfold")) as urls:
        with mc.connect(urls, "hundredth", spec=SPEC) as db:
            db.index_many(people.with_row_index("id"))
            expected = [COPIES * db.count(TEN_CLAUSES.format(each)) for each in postcodes]
        servers.in_new_process(_load, urls, people)
        with Site(run.scratch("home"), urls).up() as site:
            site.sign_in()
            wait_until_warm(workers := site.processes("web"))
            with servers.PeakMemory(lambda: workers, own=True) as memory:
                form = inputs(site.get(f"{PAGES}/audiences/new/", q=TEN_CLAUSES.format("edited")))
                edits = [timed(partial(edit, site, form, each)) for each in postcodes]
                waits = [timed(partial(open_insights, site, str(draw.dense())))[0] for _ in range(5)]
    expect([size for _, size in edits], expected, "The builder's sizes")
    figures |= {EDIT: median(ms for ms, _ in edits), INSIGHTS: max(waits), MEGABYTES: memory.megabytes}


def _load(urls: list[str], people: pl.DataFrame) -> None:
    with mc.connect(urls, PEOPLE, spec=SPEC) as db, db.transaction() as transaction:
        for copy in range(COPIES):
            transaction.replace(people.with_row_index("id", 10**9 + copy * len(people)))
