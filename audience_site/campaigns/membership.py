"""Who entered and left the audiences that are tracked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise

from django.db import transaction
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import resolve
from audience_site.audiences.lists.changes import is_slow_to_freeze
from audience_site.audiences.models import Audience, TrackedAudience
from audience_site.datasets.uses import InUse, all_uses
from audience_site.jobs.models import Job
from audience_site.jobs.running import start

DAYS_SHOWN = 60


@dataclass(frozen=True)
class Day:
    day: date
    entered: int
    left: int
    changes: list[str]  # the audiences whose definitions were changed: it, and those that it is made from


def logs_of(audience: Audience) -> list[str]:
    return [mc.log_of(what, audience.permanent_id) for what in ("members", "entered", "left")]


def track(user: User | None, audience: Audience) -> Job | None:
    """Starts to track it if need be, and records it now. A large one is left to a job."""
    if TrackedAudience.objects.get_or_create(audience=audience, defaults={"user": user})[1]:
        audit.record(user, "tracked audience", audience, dataset=audience.dataset.name)
    if is_slow_to_freeze(audience):
        return start(record_job, f"Recording who is in {audience}", user, audience_id=audience.pk)
    record(audience)
    return None


def record_job(job: Job, audience_id: int) -> None:
    if audience := Audience.objects.exclude(tracking=None).filter(pk=audience_id).first():
        record(audience)


def record(audience: Audience) -> None:
    audience.dataset.open().track(audience.permanent_id, resolve.expand(audience.dataset, audience.reference))
    TrackedAudience.objects.filter(audience=audience).update(recorded=timezone.now())


@transaction.atomic
def untrack(user: User | None, audience: Audience) -> None:
    """Its history is deleted."""
    for use in all_uses(audience.dataset):
        if any(
            isinstance(each, mc.Moved) and each.audience == audience.reference for each in use.query.walk()
        ):
            raise InUse(f'The history of "{audience}" is used by {use}. {use.remedy}')
    if any(split.held_shares for split in audience.splits.all()):
        raise InUse(f'The history of "{audience}" records who is held back. End its experiment first.')
    if TrackedAudience.objects.filter(audience=audience).delete()[0]:
        audit.record(user, "untracked audience", audience, dataset=audience.dataset.name)
    for log in logs_of(audience):
        audience.dataset.open().drop_records(log)


def by_day(snapshot: mc.Snapshot, tracked: TrackedAudience, days: int = DAYS_SHOWN) -> list[Day]:
    audience, zone = tracked.audience, snapshot.spec.zone
    entered, left = (_sizes(snapshot.records(log)) for log in logs_of(audience)[1:])
    first = max(tracked.created.astimezone(zone).date(), snapshot.today - timedelta(days - 1))
    changes = [
        (time.astimezone(zone).date(), name) for time, name in _changes(audience) if time > tracked.created
    ]
    return [
        Day(day, entered[day], left[day], sorted({name for when, name in changes if when == day}))
        for day in (first + timedelta(number) for number in range((snapshot.today - first).days + 1))
    ]


def _sizes(records: list[mc.Record]) -> Counter[date]:
    return sum((Counter({each.time.date(): each.size}) for each in records), Counter())


def _changes(audience: Audience) -> Iterator[tuple[datetime, str]]:
    for each in resolve.AudienceCatalog(audience.dataset).reached_from(audience.reference, active=True):
        for old, new in pairwise(each.versions.order_by("number")):
            if old.definition != new.definition:
                yield new.created, each.name
