from datetime import timedelta

from django.utils import timezone

from audience_site.jobs import alerts, receipts, schedules
from audience_site.jobs.models import Job, Status
from audience_site.jobs.periodic import every
from audience_site.jobs.running import enqueue, queue


@every(timedelta(seconds=2))
def settle_receipts() -> None:
    receipts.settle()


@every(timedelta(seconds=10))
def recover_jobs() -> None:
    """Fails the jobs whose process is gone, and offers again those that the queue has lost."""
    Job.objects.fail_abandoned()
    if queue().is_empty():
        overdue = timezone.now() - timedelta(seconds=5)
        for job in Job.objects.filter(status=Status.QUEUED, created__lt=overdue).order_by("id"):
            enqueue(job)


@every(timedelta(seconds=2))
def start_scheduled_work() -> None:
    schedules.tick()


@every(timedelta(seconds=30))
def send_alerts() -> None:
    alerts.send_new()


@every(timedelta(hours=1))
def forget_old_runs() -> None:
    schedules.forget_old_runs()
