import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, ClassVar

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from audience_site.platform.credentials import credentials_field
from meeseeks_core import MeeseeksError

HEARTBEAT_SECONDS = 1
SILENCE_OF_THE_DEAD = timedelta(seconds=30)
PROGRESS_SECONDS = 0.25
WORKER_DIED = (
    "The process that was doing this stopped before it finished. "
    "Any change to the profiles was made wholly or not at all. Start it again."
)

running_job: ContextVar[int | None] = ContextVar("running_job", default=None)


def path_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"


class Cancelled(MeeseeksError):
    """Raised inside a job, at its next report of progress, once it should stop."""


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Jobs(models.Manager["Job"]):
    def of(self, function: Callable[..., Any]) -> models.QuerySet["Job"]:
        """The newest first."""
        return self.filter(function=path_of(function))

    def fail_abandoned(self) -> None:
        self.fail(heartbeat__lt=timezone.now() - SILENCE_OF_THE_DEAD)

    def fail(self, **conditions: Any) -> None:
        """For running jobs whose process is gone."""
        abandoned = self.filter(status=Status.RUNNING, **conditions)
        if abandoned.exists():
            abandoned.update(status=Status.FAILED, error=WORKER_DIED, finished=timezone.now())


class Job(models.Model):
    """Long work. The row is the truth about it; the queue carries only the row's ID."""

    title = models.TextField()
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    function = models.CharField(max_length=200)
    arguments = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED, db_index=True)
    stopping = models.BooleanField(default=False)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    note = models.TextField(blank=True)
    result = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    error = models.TextField(blank=True)
    created = models.DateTimeField(default=timezone.now)
    heartbeat = models.DateTimeField(null=True)
    finished = models.DateTimeField(null=True)

    objects: ClassVar[Jobs] = Jobs()
    reported_at = float("-inf")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.title

    @property
    def is_over(self) -> bool:
        return self.status not in (Status.QUEUED, Status.RUNNING)

    @property
    def percent(self) -> int | None:
        return min(100, 100 * self.done // self.total) if self.total else None

    def progress(self, done: int, total: int | None, note: str = "") -> None:
        if note == self.note and done != total and time.monotonic() - self.reported_at < PROGRESS_SECONDS:
            return
        self.note, self.reported_at = note, time.monotonic()
        if not self.row(status=Status.RUNNING, stopping=False).update(done=done, total=total or 0, note=note):
            raise Cancelled("Cancelled.")

    def cancel(self) -> None:
        """A running job shows as cancelled only once it has stopped: it may be too late to stop it."""
        self.row(status=Status.QUEUED).update(status=Status.CANCELLED, finished=timezone.now())
        self.row(status=Status.RUNNING).update(stopping=True)
        self.refresh_from_db()

    def row(self, **conditions: Any) -> models.QuerySet["Job"]:
        return Job.objects.filter(pk=self.pk, **conditions)


class Schedule(models.Model):
    """Work that is done again and again, by the clock, after other work or when asked. One run at a time."""

    key = models.CharField(max_length=100, unique=True)  # its owner's, such as "source:7"
    title = models.TextField()
    url = models.TextField(blank=True)  # of its page
    function = models.CharField(max_length=200)
    arguments = models.JSONField(default=dict)
    dataset = models.CharField(max_length=64)  # the key of the one whose time zone it keeps
    cron = models.CharField(max_length=200, blank=True)
    after = models.CharField(max_length=100, blank=True)  # the key of another
    since = models.DateTimeField(default=timezone.now)  # the times up to this one have been dealt with
    is_owed = models.BooleanField(default=False)  # a run is to start as soon as none is under way
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # the latest run
    is_settled = models.BooleanField(default=True)  # that run's end has been acted on

    def __str__(self) -> str:
        return self.title

    @property
    def is_busy(self) -> bool:
        return self.job is not None and not self.job.is_over


class Alert(models.Model):
    """A failure that lasts until its cause is gone."""

    key = models.CharField(max_length=100, unique=True)
    title = models.TextField()  # all that is sent out: the problem may quote personal data
    problem = models.TextField()
    url = models.TextField(blank=True)
    since = models.DateTimeField(default=timezone.now)
    told = models.ManyToManyField("AlertChannel", related_name="+", serialize=False)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.title


class AlertChannel(models.Model):
    """A mailbox or a chat room that hears of each alert."""

    label = models.TextField()
    credentials = credentials_field()  # a "url", and for email "to" and "sender"
    problem = models.TextField(blank=True)  # why the last message did not go

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.label
