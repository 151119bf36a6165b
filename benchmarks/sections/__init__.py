from collections.abc import Callable

from benchmarks.results import REAL, Result
from benchmarks.run import Run
from benchmarks.sections import calls, change, engine, web

SIZES = (REAL, "100000", "1000000", "10000000")
SECTIONS: dict[str, Callable[[Run, Result], None]] = {
    "load": engine.load,
    "counts": engine.counts,
    "updates": engine.updates,
    "tasks": engine.tasks,
    "web": web.web,
    "feed": change.feed,
    "calls": calls.calls,
    "upkeep": calls.upkeep,
    "churn": change.churn,
}


def sections_at(size: str) -> list[str]:
    """The other sections name the generated data's fields."""
    return ["load", "counts"] if size == REAL else list(SECTIONS)
