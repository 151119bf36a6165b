from collections.abc import Callable

from benchmarks.run import Run
from benchmarks.sections import engine, site

SECTIONS: dict[str, Callable[[Run], None]] = {
    "load": engine.load,
    "counts": engine.counts,
    "updates": engine.updates,
    "tasks": engine.tasks,
    "site": site.site,
}
