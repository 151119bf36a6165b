"""How current each source's data is."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from django.http import HttpRequest
from django.utils import timezone

from audience_site.connections.sources.models import Source
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules
from audience_site.jobs.models import Alert
from meeseeks_core import StorageError

GRACE = timedelta(hours=1)  # for a run to wait its turn and to end


@dataclass(frozen=True)
class Freshness:
    source: Source
    zone: ZoneInfo | None
    is_failing: bool

    @property
    def is_late(self) -> bool:
        due = schedules.next_time(self.source.cron, self.source.checked, self.zone)
        return due is not None and timezone.now() > due + GRACE

    @property
    def trouble(self) -> str:
        return "failing" if self.is_failing else "late" if self.is_late else ""

    @property
    def up_to(self) -> str:
        as_of = self.source.reached.get("as_of")
        return self._in_words(datetime.fromtimestamp(as_of, self.zone)) if as_of else ""

    @property
    def next_run(self) -> str:
        due = schedules.next_time(self.source.cron, timezone.now(), self.zone)
        return self._in_words(due) if due else ""

    @property
    def schedule(self) -> str:
        return schedules.in_words(self.source.cron)

    def _in_words(self, moment: datetime) -> str:
        year = (
            f" {moment.year}" if abs(moment.timestamp() - timezone.now().timestamp()) > 180 * 86_400 else ""
        )
        return f"{moment.day} {moment:%b}{year}, {moment:%H:%M}"


def of_sources(**conditions: Any) -> list[Freshness]:
    if not (found := list(Source.objects.ready().filter(**conditions))):
        return []
    failing, zone = set(Alert.objects.values_list("key", flat=True)), cache(schedules.zone_of)
    return [Freshness(each, zone(each.dataset.key), each.key in failing) for each in found if each.dataset]


def staleness(dataset: Dataset) -> str:
    """Why its data cannot be trusted to be current, or nothing."""
    troubled = (each for each in of_sources(dataset=dataset) if each.trouble)
    return " ".join(f"The source “{each.source}” is {each.trouble}." for each in troubled)


def footer(request: HttpRequest) -> dict[str, Any]:
    """For pages whose address names a dataset. A fragment never calls it."""

    def freshness() -> list[Freshness]:
        named = request.resolver_match and request.resolver_match.kwargs.get("dataset")
        try:
            return of_sources(dataset=named) if isinstance(named, Dataset) else []
        except StorageError:
            return []

    return {"freshness": cache(freshness)}
