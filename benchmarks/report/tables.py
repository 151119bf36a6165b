"""The results as Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median

from benchmarks.report.goals import Goal, Timings, best
from benchmarks.results import COUNT, IN_USE, NEW, UPDATED, Heat, Results, of_peers

NOTHING = "Not measured."
FIGURES = {
    "import s": "Import the CSV, seconds",
    "ClickHouse import s": "The same in ClickHouse, with its bitmaps",
    "DuckDB import s": "The same in DuckDB, with no index",
    "import MB": "The import's peak memory, MB",
    "RedisSets bytes": "Bytes for a profile in Redis sets, without its ID",
    "updates a second": "Updates a second, in 100 writes",
    "feed updates a second": "Updates a second through the feed",
    "events load s": "Loading orders, ten lines a person, seconds",
    "ClickHouse events s": "The same in ClickHouse, in its three sort orders",
    "ClickHouse events, one table s": "The same in ClickHouse, in one",
    "sync first s": "A sync's first run, with no service to wait for, seconds",
    "sync run s": "Its whole run after 1% changed, seconds",
    "month day s": "Importing a day's events, seconds",
    "refunds month bytes": "The month with refunds: bytes written, beside the files' size",
    "refunds month counts": "Counts after it, beside a fresh load",
    "column ms": "Updating one of 300 columns, ms",
    "many load s": "People with 1,000 events each: loading, seconds",
    "many count ms": "People with 1,000 events each: a count, ms",
    "many add ms": "People with 1,000 events each: adding one, ms",
    "one load s": "One person with very many events: loading, seconds",
    "one count ms": "One person with very many events: a count, ms",
    "one add ms": "One person with very many events: adding one, ms",
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, rule, *rows)]
    return "\n".join(lines) if len(lines) > 2 else NOTHING


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def mean(ms: Sequence[float] | None) -> str:
    return number(geometric_mean(ms)) if ms else ""


def goals(listed: Iterable[Goal], results: Results) -> str:
    def row(goal: Goal) -> list[str]:
        target = f"{'≤' if goal.at_most else '≥'} {number(goal.target)}{goal.unit}"
        if (value := goal.reached(results)) is None:
            return [goal.name, "", target, "not measured"]
        shown = f"{value:.5g}" if number(value) == number(goal.target) else number(value)
        return [goal.name, shown + goal.unit, target, "met" if goal.is_met(value) else "**missed**"]

    return table(["Measure", "Reached", "Goal", "Verdict"], map(row, listed))


def leader(timings: Timings) -> str:
    """The peer that was fastest on the most queries."""
    fastest = best(timings)
    wins = {name: sum(map(float.__eq__, ms, fastest)) for name, ms in of_peers(timings).items()}
    return max(wins, key=wins.__getitem__).partition(",")[0]


def counts(results: Results) -> str:
    def row(kind: str, heat: Heat) -> list[str]:
        warm = [heat.warm.get(IN_USE), heat.warm.get(UPDATED), best(heat.warm)]
        first = [heat.first.get(NEW), heat.first.get(IN_USE), best(heat.first)]
        return [kind.capitalize(), leader(heat.warm), *map(mean, warm + first)]

    ours = ["Warm", "After updates", "Peer, warm", "First run, new process", "First run, in use"]
    rows = [row(kind, heat) for kind, heat in results.heats.get(COUNT, {}).items()]
    return table(["Kind of query", "Best peer", *ours, "Peer, first run"], rows, labels=2)


def tasks(results: Results) -> str:
    def row(task: str, heats: Sequence[Heat]) -> list[str]:
        timings = [run for heat in heats for run in (heat.warm, heat.first)]
        cells = [
            mean([ms for run in runs for ms in pick(run)])
            for runs in (timings[::2], timings[1::2])
            for pick in (lambda run: run[IN_USE], best)
        ]
        return [task, " or ".join(sorted({leader(heat.warm) for heat in heats})), *cells]

    rows = [row(task, [*kinds.values()]) for task, kinds in results.heats.items() if task != COUNT]
    return table(["Task", "Best peer", "Warm", "Peer, warm", "First run", "Peer, first run"], rows, labels=2)


def waits(results: Results) -> str:
    rows = [
        [name, *map(number, (ms[0], median(ms), max(ms), results.trips[name]))]
        for name, ms in results.waits.items()
    ]
    return table(["What a user does", "First", "Median", "Slowest", "Round trips"], rows)


def figures(results: Results) -> str:
    rows = (
        [label, number(results.figures[name])] for name, label in FIGURES.items() if name in results.figures
    )
    return table(["Measure", "Reached"], rows)


def every_engine(results: Results) -> str:
    """Warm timings. An engine that stopped early is left out, since its mean is of other queries."""
    heats = {f"{task}, {kind}": heat for task, kinds in results.heats.items() for kind, heat in kinds.items()}
    engines = list(dict.fromkeys(name for heat in heats.values() for name in heat.warm))

    def cell(heat: Heat, engine: str) -> str:
        ms = heat.warm.get(engine, [])
        return mean(ms) if len(ms) >= len(heat.warm.get(IN_USE, [])) else ""

    return table(
        ["Task", *engines], ([name, *(cell(heat, e) for e in engines)] for name, heat in heats.items())
    )
