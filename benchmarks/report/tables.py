"""The results as Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from benchmarks.engines.ours import CACHED, DEFAULT, FETCHED
from benchmarks.report.goals import HEADLINE, Goal, best
from benchmarks.results import REAL, Call, Heat, Result

NOTHING = "Not measured."


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, rule, *rows)]
    return "\n".join(lines) if len(lines) > 2 else NOTHING


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def size_name(size: str) -> str:
    return "real data" if size == REAL else f"{int(size):,}"


def goals(listed: Iterable[Goal], results: Sequence[Result]) -> str:
    def row(goal: Goal) -> list[str]:
        target = f"{'≤' if goal.at_most else '≥'} {number(goal.target)}{goal.unit}"
        if not (reached := goal.reached(results)):
            return [goal.name, "", "", target, "not measured"]
        size, value = reached
        verdict = ("met" if goal.is_met(value) else "**missed**") + (
            "" if size == HEADLINE else " at this size"
        )
        shown = f"{value:.5g}" if number(value) == number(goal.target) else number(value)
        return [goal.name, size_name(size), shown + goal.unit, target, verdict]

    return table(["Measure", "Profiles", "Reached", "Goal", "Verdict"], map(row, listed))


def timings(result: Result) -> str:
    """A row for each kind of question, a column for each engine."""
    heats = [(task, kind, heat) for task, kinds in result.heats.items() for kind, heat in kinds.items()]
    engines = sorted(
        {name for *_, heat in heats for name in heat["ms"]}, key=lambda n: ("Meeseeks" not in n, n)
    )
    rows = [[task, kind, *(_cell(heat, engine) for engine in engines)] for task, kind, heat in heats]
    return table(["Task", "Kind", *engines], rows, labels=2)


def _cell(heat: Heat, engine: str) -> str:
    ms = heat["ms"].get(engine)
    if not ms:
        return ""
    subset = f" ({len(ms)} of {len(heat['answers'])})" if len(ms) < len(heat["answers"]) else ""
    return number(geometric_mean(ms)) + subset


def growth(results: Sequence[Result]) -> str:
    def row(task: str, result: Result) -> list[str]:
        heats = result.heats[task].values()
        ours = [[ms for heat in heats for ms in heat["ms"][mode]] for mode in (CACHED, FETCHED, DEFAULT)]
        theirs = [ms for heat in heats for ms in best(heat)]
        return [task, size_name(result.size), *(number(geometric_mean(ms)) for ms in (*ours, theirs))]

    fresh = [result for result in results if result.section != "updates"]
    tasks = dict.fromkeys(task for result in fresh for task in result.heats)
    rows = [row(task, result) for task in tasks for result in fresh if task in result.heats]
    return table(["Task", "Profiles", CACHED, FETCHED, DEFAULT, "Best peer"], rows)


def figures(results: Sequence[Result]) -> str:
    cells = {(r.section, name, r.size): value for r in results for name, value in r.figures.items()}
    sizes = list(dict.fromkeys(size for *_, size in cells))
    rows = [
        [*name, *(number(cells[*name, size]) if (*name, size) in cells else "" for size in sizes)]
        for name in sorted(dict.fromkeys(key[:2] for key in cells), key=lambda name: name[0])
    ]
    return table(["Section", "Figure", *map(size_name, sizes)], rows, labels=2)


def calls(results: Sequence[Result]) -> str:
    def share(call: Call) -> float:
        return (call["repeated"] or call["first"]) / call["need"]

    def cell(call: Call | None) -> str:
        return " / ".join(number(ms) for ms in (call["first"], call["repeated"]) if ms) if call else ""

    def row(name: str) -> list[str]:
        worst = worsts[name]
        verdict = "met" if share(worst) <= 1 else "**missed**"
        return [name, *(cell(made.get((name, size))) for size in sizes), number(worst["need"]), verdict]

    made = {(call["name"], result.size): call for result in results for call in result.calls}
    worsts = {call["name"]: call for call in sorted(made.values(), key=share)}
    sizes = sorted({size for _, size in made}, key=int)
    names = sorted(worsts, key=lambda name: -share(worsts[name]))
    return table(["Call", *map(size_name, sizes), "Needed", "Verdict"], map(row, names))


def runs(results: Sequence[Result]) -> str:
    sections: dict[tuple[str, ...], list[str]] = {}
    for result in results:
        about = [result.about[key] for key in ("day", "commit", "machine")]
        sections.setdefault((size_name(result.size), str(result.seed), *about), []).append(result.section)
    rows = [[", ".join(names), *run] for run, names in sections.items()]
    return table(["Sections", "Profiles", "Seed", "Day", "Commit", "Machine"], rows, labels=6)
