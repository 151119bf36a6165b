"""The site through gunicorn: the builder, value search, insights, a large export, and a crowd."""

import json
import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from random import Random
from statistics import median

import meeseeks_core as mc
from benchmarks import queries
from benchmarks.engines.ours import PEOPLE
from benchmarks.product import PAGES, Site, inputs
from benchmarks.race import expect, p95, timed
from benchmarks.results import Result
from benchmarks.run import Run
from benchmarks.servers import PeakMemory

CROWD = 20
# The edited clause comes first, so what is left after every other clause changes with it.
TEN_CLAUSES = """keywords = {} and gender = male and age in (18-24, 25-34, 35-44)
    and (income in (i2, i3) or spend >= 100 or domains in (site3, site8)) and country != c1
    and not (domains = site20 or postcode = 00420 or list big)"""


class Builder:
    """The builder page, open on an audience whose first value is edited."""

    def __init__(self, site: Site, text: str = TEN_CLAUSES) -> None:
        self.site = site
        self.form = inputs(site.get(f"{PAGES}/audiences/new/", q=text.format("edited")))

    def edit(self, keyword: str) -> int:
        form = [(name, value.replace('"edited"', f'"{keyword}"')) for name, value in self.form]
        reply = self.site.post(f"{PAGES}/audiences/new/count/", form)
        return int(re.findall(r'id="audience-size"><[^>]*>([\d,]+)', reply)[0].replace(",", ""))


def insights(site: Site, text: str) -> str:
    query = json.dumps(mc.Query.parse(text).to_json())
    return site.post(f"{PAGES}/insights/", [("query", query), ("editable", "yes")])


def search(site: Site, piece: str) -> None:
    reply = site.get(f"{PAGES}/audiences/search/", field="keywords", search=piece)
    expect(f'data-value="to{piece}"' in reply, True, f"Whether a search for {piece} finds to{piece}")


def web(run: Run, result: Result) -> None:
    with (
        run.shards(copy=True) as urls,
        mc.connect(urls, PEOPLE) as db,
        Site(run.blank("home"), urls).up() as site,
    ):
        site.sign_in()
        figures = result.figures
        figures |= _export(site, db)  # first, while no process has a cache to add to its memory
        workers = site.processes("web")
        with PeakMemory(lambda: workers) as memory:
            figures |= _edits(site, db)
            figures |= _series("search", lambda n: search(site, f"pic{n}"), range(100, 140))
            figures |= _series(
                "insights", lambda n: insights(site, f"age = 25-34 and keywords = topic{n}"), range(16)
            )
            _fill_the_caches(run, site, db)
            figures |= _crowd(run, site)
        figures["web MB"] = memory.megabytes


def _series(name: str, call: Callable[[int], object], variants: Iterable[int]) -> dict[str, float]:
    """Every call is new. The first few warm the web processes, and only the very first is reported."""
    ms = [timed(partial(call, n))[0] for n in variants]
    warm = ms[len(ms) // 4 :]
    return {f"{name} first ms": ms[0], f"{name} median ms": median(warm), f"{name} p95 ms": p95(warm)}


def _edits(site: Site, db: mc.Database) -> dict[str, float]:
    opening, builder = timed(lambda: Builder(site))
    sizes: list[int] = []
    figures = _series("edit", lambda n: sizes.append(builder.edit(f"topic{n}")), range(160))
    expect(sizes, [db.count(TEN_CLAUSES.format(f"topic{n}")) for n in range(160)], "The builder's sizes")
    return {"open the builder first ms": opening, **figures}


def _export(site: Site, db: mc.Database) -> dict[str, float]:
    with PeakMemory(lambda: site.processes("web", "worker")) as memory:
        ms, file = timed(lambda: site.export(str(queries.DENSE)))
    expect(file.count(b"\n") - 1, db.count(queries.DENSE), "Exported rows")
    return {"export ms": ms, "export MB": memory.megabytes}


def _fill_the_caches(run: Run, site: Site, db: mc.Database) -> None:
    for asked in queries.random_queries(run.data, run.seed, run.each).values():
        for query in asked[:10] if not queries.uses_events(asked[0]) else ():
            expect(
                site.api("POST", "/count", query=str(query))["count"], db.count(query), f"The API on {query}"
            )
    for audience in queries.AUDIENCES.values():
        site.api("POST", "/sample", query=str(audience), k=10_000)
        insights(site, str(audience))


def _crowd(run: Run, site: Site) -> dict[str, float]:
    arrivals = run.folder / "arrivals.csv"
    run.data.scan().head(2_000_000).sink_csv(arrivals)
    builder, keywords = Builder(site), count(200)

    def person(number: int) -> list[float]:
        rng, ms = Random(number), list[float]()
        while not (ms and importing.done()):
            time.sleep(rng.uniform(0, 2))
            ms.append(timed(lambda: builder.edit(f"topic{next(keywords)}"))[0])
        return ms

    with ThreadPoolExecutor(CROWD + 1) as pool:
        importing = pool.submit(site.command, "import", arrivals, "--dataset", "arrivals")
        ms = [each for timings in pool.map(person, range(CROWD)) for each in timings]
        importing.result()
    return {"crowd edits": len(ms), "crowd median ms": median(ms), "crowd p95 ms": p95(ms)}
