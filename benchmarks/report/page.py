"""Fills in `page.md` from one run."""

from pathlib import Path
from string import Template

from benchmarks.report import goals, tables
from benchmarks.results import Results

TEMPLATE = Path(__file__).with_name("page.md")


def write(results: Results, root: Path) -> None:
    page = Template(TEMPLATE.read_text()).substitute(
        results.about,
        profiles=f"{results.profiles:,}",
        seed=results.seed,
        against_peers=tables.goals(goals.AGAINST_PEERS, results),
        alone=tables.goals(goals.ALONE, results),
        counts=tables.counts(results),
        tasks=tables.tasks(results),
        waits=tables.waits(results),
        figures=tables.figures(results),
    )
    results.save(root / "benchmarks" / "results.json")
    (root / "docs").mkdir(exist_ok=True)
    (root / "docs" / "performance.md").write_text(page)


def summary(results: Results) -> str:
    """For the terminal."""
    measured = [goal for goal in goals.AGAINST_PEERS + goals.ALONE if goal.reached(results) is not None]
    makers = (tables.every_engine, tables.counts, tables.tasks, tables.waits, tables.figures)
    parts = [*(make(results) for make in makers), tables.goals(measured, results)]
    return "".join(f"\n{part}\n" for part in parts if part != tables.NOTHING)
