"""When work that repeats is started. A time that was missed is made up for once, and runs never overlap."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.db import transaction
from django.utils import timezone

from audience_site.accounts.models import User
from audience_site.jobs import alerts, running
from audience_site.jobs.models import Job, Schedule, Status, path_of
from audience_site.platform.engine import store
from meeseeks_core import BadInput

WAIT_SECONDS = 0.2
RUNS_KEPT = timedelta(days=30)


def keep(
    key: str,
    function: Callable[..., Any],
    title: str,
    arguments: dict[str, Any],
    *,
    dataset: str,
    url: str = "",
    cron: str = "",
    after: str = "",
) -> Schedule:
    """Makes or changes one. Each run is a job that calls `function(job, **arguments)`."""
    cron = checked(cron)
    values = {"function": path_of(function), "title": title, "arguments": arguments, "dataset": dataset}
    Schedule.objects.filter(key=key).exclude(cron=cron).update(since=timezone.now())
    return Schedule.objects.update_or_create(values | {"url": url, "cron": cron, "after": after}, key=key)[0]


def clear(key: str) -> None:
    if (schedule := find(key)) and schedule.job:
        schedule.job.cancel()
    Schedule.objects.filter(key=key).delete()
    alerts.clear(key)


def clear_dataset(dataset: str) -> None:
    for schedule in Schedule.objects.filter(dataset=dataset):
        clear(schedule.key)


def find(key: str) -> Schedule | None:
    return Schedule.objects.select_related("job").filter(key=key).first()


def checked(cron: str) -> str:
    if not (cron := " ".join(cron.split())):
        return ""
    try:
        if len(cron.split()) != 5 or len(cron) > 200:
            raise CronSimError("It needs five fields: minute, hour, day, month and weekday")
        next(CronSim(cron, timezone.now()))
    except (CronSimError, StopIteration) as error:
        problem = f"{str(error) or 'That time never comes'}."
        raise BadInput(f'"{cron[:200]}" is no schedule. {problem} "0 6 * * *" is daily at 06:00.') from None
    return cron


def in_words(cron: str) -> str:
    return CronSim(cron, timezone.now()).explain() if cron else "Only when asked"


def zone_of(dataset: str) -> ZoneInfo | None:
    """None for a dataset that is gone."""
    names = [name for name, key in store().datasets().items() if key == dataset]
    return ZoneInfo(store().open(names[0]).spec.time_zone) if names else None


def next_time(cron: str, after: datetime, zone: ZoneInfo | None) -> datetime | None:
    return next(CronSim(cron, after.astimezone(zone)), None) if cron and zone else None


def start_now(key: str, user: User | None = None, /, **more: Any) -> Job | None:
    """Has a worker make a run, with `more` arguments. None if one is already under way."""
    if job := _claim(key, user, more):
        transaction.on_commit(lambda: running.enqueue(job))
    return job


def run_here(key: str, /, **more: Any) -> Job:
    """For commands: waits for any run that is under way, makes one in this process, and returns it ended."""
    while not (job := _claim(key, None, more)):
        Job.objects.fail_abandoned()
        if earlier := Schedule.objects.get(key=key).job_id:
            running.run(earlier)  # only if no worker has taken it
        time.sleep(WAIT_SECONDS)
    try:
        running.run(job.pk)
    finally:
        Job.objects.fail(pk=job.pk)  # if it was interrupted
        settle()
    job.refresh_from_db()
    return job


def tick() -> None:
    settle()
    now, zone = timezone.now(), cache(zone_of)
    for each in Schedule.objects.exclude(cron=""):
        if (due := next_time(each.cron, each.since, zone(each.dataset))) and due <= now:
            Schedule.objects.filter(pk=each.pk, since=each.since).update(since=now, is_owed=True)
    for each in Schedule.objects.select_related("job").filter(is_owed=True):
        if not each.is_busy:
            start_now(each.key)


def settle() -> None:
    """Acts on the runs that have ended, even those whose process died."""
    for each in Schedule.objects.select_related("job").filter(is_settled=False):
        _settle(each)


def forget_old_runs() -> None:
    """Or one that runs each minute would leave half a million jobs a year. The latest stays."""
    old = Job.objects.filter(
        function__in=Schedule.objects.values("function"), finished__lt=timezone.now() - RUNS_KEPT
    )
    old.exclude(pk__in=Schedule.objects.exclude(job=None).values("job")).delete()


def _settle(schedule: Schedule) -> None:
    if schedule.is_busy or not (job := schedule.job):
        return
    with transaction.atomic():
        if not Schedule.objects.filter(pk=schedule.pk, job=job, is_settled=False).update(is_settled=True):
            return
        if job.status == Status.FAILED:
            alerts.report(schedule.key, f"{schedule} failed", job.error, schedule.url)
        elif job.status == Status.DONE:
            alerts.clear(schedule.key)
            Schedule.objects.filter(after=schedule.key).update(is_owed=True)


def _claim(key: str, user: User | None, more: dict[str, Any]) -> Job | None:
    with transaction.atomic():
        schedule = Schedule.objects.select_for_update().get(key=key)
        if schedule.is_busy:
            return None
        _settle(schedule)
        arguments = schedule.arguments | more
        job = Job.objects.create(
            title=schedule.title, user=user, function=schedule.function, arguments=arguments
        )
        Schedule.objects.filter(key=key).update(job=job, is_settled=False, is_owed=False)
        return job
