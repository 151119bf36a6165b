from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from audience_site.connections import running
from audience_site.connections.models import Sync, SyncRun
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules
from audience_site.jobs.periodic import every

RETRY_AFTER = timedelta(minutes=15)
AT_ONCE = 3  # so that a destination that hangs does not hold up the others


@every(timedelta(minutes=1))
def pass_on_opt_outs() -> None:
    """Here and not in a job, so that it never waits for a worker."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(_pass_on, _live()))


@every(timedelta(minutes=1))
def retry_failed_runs() -> None:
    """Of syncs that run by themselves, or are ending."""
    now = timezone.now()
    for sync in _live():
        last, is_automatic = (
            sync.last_run,
            sync.is_ending or ((sync.cron or sync.after) and not sync.is_paused),
        )
        has_failed = last and last.outcome in (SyncRun.Outcome.FAILED, SyncRun.Outcome.UNFINISHED)
        if (
            last
            and has_failed
            and is_automatic
            and now >= max((last.finished or last.started) + RETRY_AFTER, sync.not_before or now)
        ):
            schedules.start_now(sync.schedule_key)


def _live() -> list[Sync]:
    return list(
        Sync.objects.filter(dataset__in=Dataset.objects.live()).select_related("dataset", "destination")
    )


def _pass_on(sync: Sync) -> None:
    try:
        running.pass_on_barred(sync)
    finally:
        connection.close()
