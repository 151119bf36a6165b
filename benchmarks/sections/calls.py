"""Every page, API call, command and library call, first and repeated, against what its job needs."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import polars as pl

import meeseeks_core as mc
from benchmarks import data, queries, servers
from benchmarks.engines.ours import PEOPLE, SHOPPERS
from benchmarks.product import PAGES, Site
from benchmarks.race import expect, timed
from benchmarks.results import Call, Result
from benchmarks.run import Run
from benchmarks.sections.web import TEN_CLAUSES, Builder, insights, search

INSTANT, PAGE, SECOND = 100, 250, 1000
DENSE, NARROW = str(queries.DENSE), str(queries.NARROW)
AUDIENCES = 500
REPEATS = 7  # each web process has a first call of its own


class Clock:
    def __init__(self, result: Result, group: str) -> None:
        self.result, self.group = result, group

    def __call__(self, name: str, need: float, call: Callable[[], object], again: bool = True) -> None:
        first = timed(call)[0]
        later = median(timed(call)[0] for _ in range(REPEATS)) if again else None
        self.result.calls.append(Call(name=f"{self.group}: {name}", first=first, repeated=later, need=need))


def calls(run: Run, result: Result) -> None:
    with run.shards(copy=True) as urls, ExitStack() as stack:
        site, clock = Site(run.blank("home"), urls), Clock(result, "Command")
        clock(
            "`up`, to ready on a new home", 10 * SECOND, lambda: stack.enter_context(site.up()), again=False
        )
        site.sign_in()
        with mc.connect(urls, PEOPLE) as db:
            _library_reads(run, Clock(result, "Library"), db, urls)
            _pages(run, Clock(result, "Page"), site)
            _api(run, Clock(result, "API"), site)
            _commands(run, clock, site)
            _library_writes(run, Clock(result, "Library"), db)


def _for_each(run: Run, a_second: float) -> float:
    """The need of a job that has to go through everyone, at so many a second."""
    return SECOND + SECOND * run.profiles / a_second


def _library_reads(run: Run, clock: Clock, db: mc.Database, urls: list[str]) -> None:
    people = iter(run.data.head["id"])
    script = f"import meeseeks_core as mc; mc.connect({urls!r}, {PEOPLE!r}).count()"
    clock(
        "start Python, connect and count",
        SECOND,
        lambda: subprocess.run([sys.executable, "-c", script], check=True),
    )
    clock("`count`", INSTANT, lambda: db.count(NARROW))
    clock("`count`, contains", INSTANT, lambda: db.count("keywords contains 1234"))
    clock("`fetch`, each time another person", INSTANT, lambda: db.fetch(next(people)))
    clock("`explain`", INSTANT, lambda: db.explain(DENSE, next(people)))
    clock(
        "`sample` 10,000 with every field",
        SECOND,
        lambda: db.sample(DENSE, 10_000, fields=run.data.head.columns[1:]),
    )
    clock("`ids` of 3 in 10", _for_each(run, 5e6), lambda: sum(1 for _ in db.ids(DENSE)))
    clock(
        "`split` of 3 in 10",
        _for_each(run, 5e6),
        lambda: list(map(len, db.split(DENSE, {"a": 9, "b": 1}, seed=1).values())),
    )
    clock("`breakdown` of 40,000 postcodes", PAGE, lambda: db.breakdown(DENSE, "postcode"))
    clock("`histogram`", PAGE, lambda: db.histogram(DENSE, "spend"))
    clock("`distinctive`", SECOND, lambda: db.distinctive(NARROW))


def _library_writes(run: Run, clock: Clock, db: mc.Database) -> None:
    people, new = iter(run.data.head["id"]), (f"new{n}" for n in count())
    million = run.data.scan().select("id").head(1_000_000).collect()["id"]
    rows = data.people(1000, seed=1).drop(data.EVENTS)
    clock("`index` one profile", INSTANT, lambda: db.index({"id": next(new), "gender": "male"}))
    clock("`update` one profile", INSTANT, lambda: db.update({"id": next(people), "spend": 1}))
    clock("`unindex` one profile", INSTANT, lambda: db.unindex(next(people)))
    clock("`index_many`, 1,000 profiles", PAGE, lambda: db.index_many(rows))
    clock(f"`save_list`, {len(million):,} IDs", 3 * SECOND, lambda: db.save_list("million", million))
    clock("`add_to_list`, one ID", INSTANT, lambda: db.add_to_list("million", [next(new)]))
    clock("`count` of that list", PAGE, lambda: db.count("list million"))
    clock(
        "`freeze_list` of 3 in 10", _for_each(run, 2e6), lambda: db.freeze_list("frozen", DENSE), again=False
    )
    clock("`add_fields`", INSTANT, lambda: db.add_fields({next(new): "category"}))


def _pages(run: Run, clock: Clock, site: Site) -> None:
    texts = [f"keywords = topic{n} and age != 75+ and spend > {n % 20}" for n in range(AUDIENCES)]
    one, two, *_ = [site.api("POST", "/audiences", name=f"A{n}", query=q)["id"] for n, q in enumerate(texts)]
    hundred = " or ".join(["keywords = {}", *(f"domains = site{n}" for n in range(100, 199))])
    audience, keywords = f"{PAGES}/audiences/{one}", (f"topic{n}" for n in count())
    pages = {
        f"audiences, {AUDIENCES} of them": f"{PAGES}/audiences/",
        "an audience": f"{audience}/",
        **{
            f"an audience's {tab}": f"{audience}/{tab}/"
            for tab in ("members", "versions", "exports", "experiments")
        },
        "edit an audience": f"{audience}/edit/",
        "lists": f"{PAGES}/lists/",
        "exports": f"{PAGES}/exports/",
        "never export": f"{PAGES}/never-export/",
        "a dataset's fields": f"/data/{PEOPLE}/",
        **{name: f"/{name}/" for name in ("data", "imports", "shards", "users", "audit", "tokens")},
    }
    for name, path in pages.items():
        clock(name, PAGE, partial(site.get, path))
    clock(
        f"a person, among {AUDIENCES} audiences",
        PAGE,
        lambda: site.get(f"{PAGES}/people/", id=run.data.head["id"][0]),
    )
    clock("compare", SECOND, lambda: site.get(f"{PAGES}/compare/", a=one, b=two))
    clock("new export", PAGE, lambda: site.get(f"{PAGES}/exports/new/", audience=one))
    clock("search every field", INSTANT, lambda: site.get(f"{PAGES}/audiences/search/", search="site12"))
    clock("search the keywords", INSTANT, lambda: search(site, "pic12"))
    clock("insights", SECOND, lambda: insights(site, f"keywords = {next(keywords)}"))
    for clauses, text in ((10, TEN_CLAUSES), (100, hundred)):
        clock(
            f"open a builder of {clauses} clauses",
            PAGE,
            partial(site.get, f"{PAGES}/audiences/new/", q=text.format("x")),
        )
        clock(f"edit a builder of {clauses} clauses", INSTANT, partial(_edit, Builder(site, text), keywords))


def _edit(builder: Builder, keywords: Iterator[str]) -> None:
    builder.edit(next(keywords))


def _api(run: Run, clock: Clock, site: Site) -> None:
    ids, names = run.data.head["id"].to_list(), (f"B{n}" for n in count())
    changes = [{"id": each, "spend": 5} for each in ids[:1000]]
    clock("count", INSTANT, lambda: site.api("POST", "/count", query=DENSE))
    clock("sample 10,000", PAGE, lambda: site.api("POST", "/sample", query=DENSE, k=10_000))
    clock("a profile", INSTANT, lambda: site.api("GET", f"/profiles/{ids[1]}"))
    clock(
        f"a person's audiences, of {AUDIENCES}",
        PAGE,
        lambda: site.api("GET", f"/profiles/{ids[1]}/audiences"),
    )
    for path in ("audiences", "lists", "exports"):
        clock(f"list the {path}", INSTANT, partial(site.api, "GET", f"/{path}"))
    clock("save an audience", INSTANT, lambda: site.api("POST", "/audiences", name=next(names), query=DENSE))
    clock(
        "export a narrow audience with 3 fields",
        2 * SECOND,
        lambda: site.export(NARROW, fields=["age", "spend", "keywords"]),
    )
    clock(f"save a list of {len(ids):,} IDs", SECOND, lambda: site.api("PUT", "/lists/sent", entries=ids))
    clock("update 1,000 profiles", PAGE, lambda: site.api("PATCH", "/profiles", profiles=changes))
    clock("delete a profile", INSTANT, lambda: site.api("DELETE", f"/profiles/{ids.pop()}"))


def _commands(run: Run, clock: Clock, site: Site) -> None:
    chosen, folder = ("--dataset", PEOPLE), run.blank("files")
    clock("`count`", SECOND, lambda: site.command("count", DENSE, *chosen))
    clock("`sample` 10,000", SECOND, lambda: site.command("sample", DENSE, "-k", 10_000, *chosen))
    clock("`shards`", SECOND, lambda: site.command("shards"))
    clock(
        "`export` 3 in 10",
        _for_each(run, 3e6),
        lambda: site.command("export", DENSE, "-o", folder, *chosen),
        again=False,
    )
    rows = run.data.head.head(50_000)
    writers: dict[str, Callable[[Path], object]] = {
        "csv": rows.write_csv,
        "xlsx": rows.write_excel,
        "jsonl": rows.write_ndjson,
        "parquet": rows.write_parquet,
    }
    for ending, write in writers.items():
        write(path := folder / f"from_{ending}.{ending}")
        clock(
            f"`import` {rows.height:,} rows of {ending}",
            5 * SECOND,
            partial(site.command, "import", path),
            again=False,
        )


def upkeep(run: Run, result: Result) -> None:
    """The jobs that go through all the data. Each runs once."""
    once, archive = partial(Clock(result, "Upkeep"), again=False), run.blank("files") / "backup"
    reading, rebuilding = _for_each(run, 200_000), _for_each(run, 100_000)
    with run.shards(copy=True) as urls, closing(mc.Store(urls)) as store:
        store.drop_dataset(SHOPPERS)
        db = store.open(PEOPLE)
        once("rename a field", INSTANT, lambda: db.change_field("postcode", name="zip"))
        once("preview a change of kind", _for_each(run, 5e6), lambda: db.preview_retype("zip", "number"))
        once("change a field's kind", rebuilding, lambda: db.change_field("income", kind="tags"))
        tenth = pl.read_parquet(run.data.listed)["id"]
        once("delete a tenth", _for_each(run, 5e6), lambda: db.unindex_many(tenth))
        once("`compact` after that", rebuilding, db.compact)
        expected, person = db.count(DENSE), db.sample(None, 1)[0]
        with Site(run.blank("home"), urls).up() as site:
            once("`check`", reading, lambda: site.command("check"))
            once("`backup`", reading, lambda: site.command("backup", archive))
            once("`erase`", 60 * SECOND, lambda: site.command("erase", person, "--dataset", PEOPLE))
    with servers.shards(run.blank("copy")) as urls, Site(run.blank("home"), urls).up() as site:
        once("`restore`", rebuilding, lambda: site.command("restore", archive))
        expect(int(site.command("count", DENSE)), expected, "The restored count")
