"""Each goal, and how it is worked out from the results."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean, median

from benchmarks.results import COUNT, EVENTS, IN_USE, NEW, UPDATED, Heat, Results, of_peers
from benchmarks.sections import campaigns, scores, segments, site, tenfold

Timings = dict[str, list[float]]
Measure = Callable[[Results], float]


def first(heat: Heat) -> Timings:
    return heat.first


def warm(heat: Heat) -> Timings:
    return heat.warm


def best(timings: Timings) -> list[float]:
    """For each query, the fastest of the peers that ran it."""
    peers = of_peers(timings).values()
    return [min(ms[i] for ms in peers if i < len(ms)) for i in range(max(map(len, peers), default=0))]


def leads(timings: Timings, engine: str) -> list[float]:
    return [theirs / ours for theirs, ours in zip(best(timings), timings.get(engine, []), strict=False)]


def faster(task: str, engine: str = IN_USE, run: Callable[[Heat], Timings] = warm) -> Measure:
    return lambda results: geometric_mean(
        [lead for heat in results.heats[task].values() for lead in leads(run(heat), engine)]
    )


def worst_kind(engine: str, task: str = COUNT) -> Measure:
    return lambda results: min(
        geometric_mean(leads(heat.warm, engine))
        for heat in results.heats[task].values()
        if engine in heat.warm
    )


def figure(name: str, per: str | None = None) -> Measure:
    return lambda results: results.figures[name] / (results.figures[per] if per else 1)


def trips(name: str) -> Measure:
    return lambda results: results.trips[name]


@dataclass(frozen=True)
class Goal:
    name: str
    measure: Measure
    target: float
    unit: str = "×"
    at_most: bool = False

    def reached(self, results: Results) -> float | None:
        try:
            return self.measure(results)
        except (KeyError, ValueError):  # its section did not run
            return None

    def is_met(self, value: float) -> bool:
        return value <= self.target if self.at_most else value >= self.target


AGAINST_PEERS = (
    Goal("Count, warm", faster(COUNT), 6),
    Goal("Count, warm, the worst kind of query", worst_kind(IN_USE), 2),
    Goal("Count, warm, the worst kind after updates", worst_kind(UPDATED), 2),
    Goal("Count, first run, in a process that began with nothing cached", faster(COUNT, NEW, first), 1.5),
    Goal("Count, first run, in a process that has been in use", faster(COUNT, IN_USE, first), 4),
    Goal("Sample 10,000", faster("Sample 10,000"), 8),
    Goal("Break down four fields", faster("Break down four fields"), 10),
    Goal("Top keywords", faster("Top keywords"), 10),
    Goal("1,000 counts in one scope", faster("1,000 counts"), 10),
    *(Goal(task, faster(task), 3) for task in segments.KINDS),
    Goal(EVENTS, faster(EVENTS), 3),
    Goal(f"{EVENTS}, the worst kind", worst_kind(IN_USE, EVENTS), 1),
    Goal("Loading events, beside ClickHouse", figure("ClickHouse events s", per="events load s"), 1),
    Goal("Import, beside ClickHouse with its bitmaps", figure("ClickHouse import s", per="import s"), 3),
)
ALONE = tuple(
    Goal(name, measure, target, unit, at_most=True)
    for name, measure, target, unit in (
        ("Round trips: an edit", trips(site.EDIT), 1, ""),
        ("Round trips: a sample", trips(site.SAMPLE), 2, ""),
        ("Round trips: insights after a write", trips(site.AFTER_WRITE), 5, ""),
        ("Round trips: a single write", trips(site.WRITE), 6, ""),
        (
            "Insights, the slowest, first call included",
            lambda results: max(results.waits[site.INSIGHTS]),
            150,
            " ms",
        ),
        (
            "An audience with a sequence, a computed value and a rank: all figures",
            figure(segments.EDIT),
            150,
            " ms",
        ),
        ("The results of an experiment on everyone", figure(campaigns.RESULTS), 300, " ms"),
        ("A priority page with ten levels", figure(campaigns.PRIORITIES), 200, " ms"),
        ("A score, learned and written for everyone", figure(scores.SECONDS), 60, " s"),
        ("The same, its process's own memory", figure(scores.MEGABYTES), 2000, " MB"),
        ("A web process's own memory", figure("web MB"), 400, " MB"),
        ("Ten times the profiles: an edit", figure(tenfold.EDIT), 100, " ms"),
        ("Ten times the profiles: insights, the slowest", figure(tenfold.INSIGHTS), 1500, " ms"),
        ("Ten times the profiles: a web process's own memory", figure(tenfold.MEGABYTES), 400, " MB"),
        ("Redis memory for a profile", figure("Redis bytes"), 229, " bytes"),
        (
            "Redis memory for an order line, beyond what the people's IDs take",
            figure("event bytes"),
            40,
            " bytes",
        ),
        ("Loading events: peak memory", figure("events load MB"), 4000, " MB"),
        ("A month of daily events: bytes written, beside the files' size", figure("month bytes"), 10, "×"),
        ("Counts after that month, beside a fresh load", figure("month counts"), 1.5, "×"),
        (
            "Updating one of 300 columns: bytes written, beside loading it with the IDs",
            figure("column bytes"),
            1,
            "×",
        ),
        (
            "A PostgreSQL source, beyond the database's own time, beside Parquet",
            figure("postgresql beyond s", per="parquet import s"),
            1.5,
            "×",
        ),
        ("The tracking API: 10,000 events, until they are counted", figure("tracking applied s"), 1, " s"),
        ("A sync of 3 in 10 profiles: finding the 1% that changed", figure("sync diff s"), 2, " s"),
        ("The same, its process's own memory", figure("sync diff MB"), 500, " MB"),
        (
            "`meeseeks count`, start to finish",
            lambda results: median(results.waits[site.COMMAND]),
            780,
            " ms",
        ),
    )
)
