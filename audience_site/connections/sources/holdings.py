from audience_site.connections.hooks import SOURCES, STALENESS
from audience_site.connections.sources import drafts, freshness
from audience_site.connections.sources.models import Source
from audience_site.connections.sources.tracking.counts import Counts
from audience_site.datasets.lifecycle import COUNTS, ON_DELETE
from audience_site.datasets.models import Dataset
from audience_site.imports.running import AFTER_IMPORT, SCREENS

SCREENS.add(drafts.screen_for)
AFTER_IMPORT.add(drafts.finish)
STALENESS.add(freshness.staleness)


@SOURCES.add
def schedule_keys(dataset: Dataset) -> dict[str, str]:
    return {each.name: each.key for each in Source.objects.filter(dataset=dataset)}


@COUNTS.add
def count_sources(dataset: Dataset) -> dict[str, int]:
    return {"sources": count} if (count := Source.objects.filter(dataset=dataset).count()) else {}


@ON_DELETE.add
def forget_counts(dataset: Dataset) -> None:
    Counts(dataset).clear()
