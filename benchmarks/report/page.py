"""Fills in `page.md` from whatever has been measured."""

from collections.abc import Sequence
from pathlib import Path
from string import Template

from benchmarks.report import goals, tables
from benchmarks.report.chart import chart
from benchmarks.results import REAL, Result
from benchmarks.sections import SIZES, sections_at

TEMPLATE = Path(__file__).with_name("page.md")


def write(results: Sequence[Result], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    detailed = {section: _headline(results, section) for section in ("counts", "updates", "tasks")}
    picture = ""
    if counts := detailed["counts"]:
        (folder / "performance.svg").write_text(chart(counts))
        picture = "![Count times by kind of query, beside the best peer](performance.svg)\n\n"
    page = Template(TEMPLATE.read_text()).substitute(
        {section: _timings(result) for section, result in detailed.items()},
        chart=picture,
        against_peers=tables.goals(goals.AGAINST_PEERS, results),
        alone=tables.goals(goals.ALONE, results),
        missing=_missing(results),
        growth=tables.growth(results),
        figures=tables.figures(results),
        calls=tables.calls(results),
        runs=tables.runs(results),
        versions="; or ".join(sorted({result.about["versions"] for result in results})) or "none recorded",
    )
    (folder / "performance.md").write_text(page)


def summary(result: Result) -> str:
    """One section's tables, for the terminal."""
    listed = [goal for goal in goals.AGAINST_PEERS + goals.ALONE if goal.reached([result])]
    parts = [
        tables.timings(result),
        tables.figures([result]),
        tables.calls([result]),
        tables.goals(listed, [result]),
    ]
    return "".join(f"\n{part}\n" for part in parts if part != tables.NOTHING)


def _headline(results: Sequence[Result], section: str) -> Result | None:
    generated = [result for result in results if result.section == section and result.size != REAL]
    return max(generated, key=lambda result: (result.size == goals.HEADLINE, int(result.size)), default=None)


def _timings(result: Result | None) -> str:
    return (
        f"At {tables.size_name(result.size)} profiles:\n\n{tables.timings(result)}"
        if result
        else tables.NOTHING
    )


def _missing(results: Sequence[Result]) -> str:
    measured = {(result.size, result.section) for result in results}
    lines = []
    for size in dict.fromkeys([*SIZES, *(result.size for result in results)]):
        if absent := [f"`{name}`" for name in sections_at(size) if (size, name) not in measured]:
            name = "The real data" if size == REAL else f"{tables.size_name(size)} profiles"
            lines.append(f"- {name}: {', '.join(absent)}.")
    if not any(size != REAL and int(size) > int(goals.HEADLINE) for size, _ in measured):
        lines.append("- Anything above ten million profiles.")
    return "\n".join([*lines, "- Shards on other machines, and Redis Cluster."])
