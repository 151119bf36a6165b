"""Each goal, and how it is worked out from the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.engines.clickhouse import ClickHouseBitmaps, ClickHouseDictionary
from benchmarks.engines.ours import CACHED, FETCHED, IDLE, UPDATED
from benchmarks.results import REAL, Heat, Result, peers_in

HEADLINE = "10000000"
COUNTS = ("Count, fixed", "Count, random")


def best(heat: Heat, among: Callable[[str], bool] = lambda name: True) -> list[float]:
    """For each query, the fastest of the peers that ran it."""
    timings = [heat["ms"][name] for name in peers_in(heat) if among(name)]
    return [min(ms[i] for ms in timings if i < len(ms)) for i in range(max(map(len, timings), default=0))]


def leads(heat: Heat, engine: str, among: Callable[[str], bool] = lambda name: True) -> list[float]:
    return [theirs / ours for theirs, ours in zip(best(heat, among), heat["ms"][engine], strict=False)]


def faster(
    engine: str, *tasks: str, among: Callable[[str], bool] = lambda name: True
) -> Callable[[Result], float]:
    return lambda result: geometric_mean(
        [
            lead
            for task in tasks
            for heat in result.heats[task].values()
            for lead in leads(heat, engine, among)
        ]
    )


def worst_kind(engine: str) -> Callable[[Result], float]:
    return lambda result: min(
        geometric_mean(leads(heat, engine)) for heat in result.heats[COUNTS[1]].values()
    )


def figure(name: str, per: str | None = None) -> Callable[[Result], float]:
    return lambda result: result.figures[name] / (result.figures[per] if per else 1)


@dataclass(frozen=True)
class Goal:
    name: str
    section: str
    measure: Callable[[Result], float]
    target: float
    unit: str = "×"
    at_most: bool = False

    def reached(self, results: Sequence[Result]) -> tuple[str, float] | None:
        """At ten million profiles, or failing that at the largest size that has the figures."""
        ours = [result for result in results if result.section == self.section and result.size != REAL]
        for result in sorted(ours, key=lambda result: (result.size != HEADLINE, -int(result.size))):
            try:
                return result.size, self.measure(result)
            except (KeyError, ValueError):  # a peer did not run at this size
                continue
        return None

    def is_met(self, value: float) -> bool:
        return value <= self.target if self.at_most else value >= self.target


def is_bitmap_table(name: str) -> bool:
    return name == ClickHouseBitmaps.name


def reads_a_table(name: str) -> bool:
    return name != ClickHouseDictionary.name


AGAINST_PEERS = (
    Goal("Count, bitmaps cached", "counts", faster(CACHED, *COUNTS), 10),
    Goal("Count, bitmaps cached, the worst kind", "counts", worst_kind(CACHED), 2),
    Goal("Count, bitmaps cached, after updates", "updates", faster(CACHED + UPDATED, *COUNTS), 7),
    Goal("Count, cached, the worst kind after updates", "updates", worst_kind(CACHED + UPDATED), 2),
    Goal("Count, bitmaps fetched", "counts", faster(FETCHED, *COUNTS), 3),
    Goal("Count, fetched, after updates, once idle", "updates", faster(FETCHED + IDLE, *COUNTS), 2),
    Goal(
        "Three fixed queries, cached, to the bitmap table",
        "counts",
        faster(CACHED, COUNTS[0], among=is_bitmap_table),
        5,
    ),
    Goal(
        "Three fixed queries, fetched, to the bitmap table",
        "counts",
        faster(FETCHED, COUNTS[0], among=is_bitmap_table),
        2,
    ),
    Goal(
        "Sample 10,000, the peer's IDs in a table",
        "tasks",
        faster(CACHED, "Sample 10,000", among=reads_a_table),
        10,
    ),
    Goal("Sample 10,000, the peer's IDs in memory", "tasks", faster(CACHED, "Sample 10,000"), 10),
    Goal("Break down four fields", "tasks", faster(CACHED, "Break down four fields"), 10),
    Goal("Top keywords", "tasks", faster(CACHED, "Top keywords"), 10),
    Goal("1,000 counts in one scope", "tasks", faster(CACHED, "1,000 counts"), 10),
    Goal("Export the IDs of 3 people in 10", "tasks", faster(CACHED, "Export IDs"), 2),
    Goal("From CSV to ready, to the bitmap table", "load", figure("ClickHouse import s", per="import s"), 3),
    Goal("Memory, times smaller than Redis sets", "load", figure("RedisSets bytes", per="Redis bytes"), 5),
)

ALONE = (
    Goal("Import: peak process memory", "load", figure("import MB"), 4000, " MB", at_most=True),
    Goal("Feed: profile updates a second", "feed", figure("updates a second"), 15_000, ""),
    Goal(
        "Feed: from a change to its count, when idle, at worst",
        "feed",
        figure("delay ms"),
        1000,
        " ms",
        at_most=True,
    ),
    Goal(
        "Feed: median count, to the median at rest",
        "feed",
        figure("busy median ms", per="rest median ms"),
        3,
        at_most=True,
    ),
    Goal("Feed: 95th percentile count", "feed", figure("busy p95 ms"), 100, " ms", at_most=True),
    Goal(
        "Redis memory after three updates of everyone, to fresh",
        "churn",
        figure("after bytes", per="fresh bytes"),
        1.5,
        at_most=True,
    ),
    Goal(
        "Site: edit a 10-clause audience, 95th percentile",
        "web",
        figure("edit p95 ms"),
        50,
        " ms",
        at_most=True,
    ),
    Goal("Site: search the keywords, median", "web", figure("search median ms"), 50, " ms", at_most=True),
    Goal("Site: insights, median", "web", figure("insights median ms"), 500, " ms", at_most=True),
    Goal(
        "Site: export the IDs of 3 people in 10, peak memory",
        "web",
        figure("export MB"),
        500,
        " MB",
        at_most=True,
    ),
    Goal(
        "Site: 20 people edit during an import, 95th percentile",
        "web",
        figure("crowd p95 ms"),
        250,
        " ms",
        at_most=True,
    ),
    Goal(
        "Site: a web process's peak memory (512 MiB of cache + 400 MB)",
        "web",
        figure("web MB"),
        937,
        " MB",
        at_most=True,
    ),
)
