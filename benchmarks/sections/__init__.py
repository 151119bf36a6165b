from collections.abc import Callable

from benchmarks.run import Run
from benchmarks.sections import (
    campaigns,
    engine,
    events,
    scores,
    segments,
    site,
    sources,
    syncs,
    tenfold,
    writes,
)

SECTIONS: dict[str, Callable[[Run], None]] = {
    "load": engine.load,
    "counts": engine.counts,
    "updates": engine.updates,
    "tasks": engine.tasks,
    "month": writes.month,
    "columns": writes.columns,
    "histories": writes.histories,
    "events": events.events,
    "segments": segments.segments,
    "postgresql": sources.postgresql,
    "tracking": sources.tracking,
    "syncs": syncs.syncs,
    "campaigns": campaigns.campaigns,
    "scores": scores.scores,
    "site": site.site,
    "tenfold": tenfold.tenfold,
}
