from __future__ import annotations

import uuid
from contextlib import suppress
from datetime import datetime

from django.db import models
from django.urls import reverse
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences.gate import REASONS
from audience_site.audiences.models import Audience, Made
from audience_site.datasets.models import Dataset
from audience_site.platform import home
from audience_site.platform.credentials import CredentialsLost, credentials_field, unseal
from meeseeks_core.destinations import syncing


class Destination(Made):
    """An account at a service, a receiver or a folder. Every dataset can use it."""

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=50)
    settings = models.JSONField(default=dict)  # those that are no secret
    credentials = credentials_field()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("destinations:edit", args=[self.pk])

    @property
    def service(self) -> type[syncing.Destination]:
        return syncing.find_destination(self.kind)

    @property
    def label(self) -> str:
        return self.service.label

    @property
    def secrets(self) -> dict[str, str]:
        """Without them, a sync can still find that it has nothing to send."""
        with suppress(CredentialsLost):
            return unseal(self.credentials)
        return {}

    @property
    def lacks_credentials(self) -> bool:
        return any(each.secret and each.required for each in self.service.settings) and not self.secrets

    @property
    def channel(self) -> str:
        return self.service(self.settings).channel

    def open(self, sync: str = "", target: str = "") -> syncing.Destination:
        return self.service(self.settings | self.secrets, sync=sync, target=target)


class Sync(Made):
    """Keeps an audience in a destination. Whom it has sent is in its ledger, which no backup has."""

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    name = models.CharField(max_length=200)
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="syncs")
    # None if a restore went back to before it was made.
    audience = models.ForeignKey(Audience, models.RESTRICT, null=True, related_name="syncs")
    group = models.CharField(max_length=200, blank=True)
    group_definition = models.JSONField(null=True)  # kept here, so that ending the split cannot widen it
    fields = models.JSONField(default=list)  # their permanent IDs
    is_exclusion = models.BooleanField(default=False)
    destination = models.ForeignKey(Destination, models.PROTECT, related_name="syncs")
    target = models.CharField(max_length=200, blank=True)

    cron = models.CharField(max_length=200, blank=True)
    after = models.CharField(max_length=100, blank=True)  # the key of a source's schedule
    is_paused = models.BooleanField(default=False)
    is_ending = models.BooleanField(default=False)  # it removes everyone, and is then deleted
    has_run = models.BooleanField(default=False)
    not_before = models.DateTimeField(null=True)  # the destination asked to be left alone until then
    checked = models.CharField(
        max_length=64, blank=True
    )  # the gate's fingerprint when nobody barred was there

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("syncs:detail", args=[self.dataset.name, self.pk])

    @property
    def schedule_key(self) -> str:
        return f"sync:{self.key.hex}"

    @property
    def ledger(self) -> syncing.Ledger:
        return syncing.Ledger(home.folder("syncs") / self.key.hex)

    @property
    def has_lost_ledger(self) -> bool:
        return self.has_run and not self.ledger.exists

    @property
    def query(self) -> mc.Query:
        """With permanent IDs, and not expanded."""
        if self.audience is None:
            raise mc.BadInput(
                "A restore went back to before its audience was chosen. Delete it, and make it again."
            )
        if self.group_definition is None:
            return self.audience.reference
        return self.audience.reference & mc.Query.from_json(self.group_definition)

    @property
    def last_run(self) -> SyncRun | None:
        return self.runs.filter(only_barred=False).first()

    def owes_erasure(self, since: datetime, until: datetime) -> bool:
        """Whether its destination has yet to be told of one between those times."""
        return any(since <= noted <= until for noted in self.ledger.notes().values())

    def set(self, **values: object) -> None:
        """Only these columns, since a run and a page may each be changing others."""
        vars(self).update(values)
        Sync.objects.filter(pk=self.pk).update(**values)


class SyncRun(models.Model):
    """Figures only: it names nobody."""

    class Outcome(models.TextChoices):
        UNFINISHED = "unfinished"  # under way, or killed
        DONE = "done"
        PAUSED = "paused"
        FAILED = "failed"
        CANCELLED = "cancelled"

    sync = models.ForeignKey(Sync, models.CASCADE, related_name="runs")
    only_barred = models.BooleanField(default=False)  # it only passed on opt-outs and erasures
    started = models.DateTimeField(default=timezone.now)
    finished = models.DateTimeField(null=True)
    outcome = models.CharField(max_length=20, choices=Outcome, default=Outcome.UNFINISHED)
    problem = models.TextField(blank=True)
    size = models.BigIntegerField(default=0)  # of the audience
    left_out = models.JSONField(default=dict)  # for each of the gate's reasons, and "unusable"
    added = models.BigIntegerField(default=0)
    updated = models.BigIntegerField(default=0)
    removed = models.BigIntegerField(default=0)
    delayed = models.BigIntegerField(default=0)
    rejected = models.JSONField(default=dict)  # by reason

    class Meta:
        ordering = ["-id"]

    @property
    def rejected_count(self) -> int:
        return sum(self.rejected.values())

    @property
    def left_out_count(self) -> int:
        return sum(self.left_out.values())

    @property
    def admitted(self) -> int:
        return self.size - self.left_out_count

    @property
    def summary(self) -> str:
        return f"Added {self.added:,}, updated {self.updated:,}, removed {self.removed:,}."

    @property
    def left_out_in_words(self) -> dict[str, int]:
        words = REASONS | {"unusable": "for having no address that the destination can use"}
        return {words[why]: count for why, count in self.left_out.items() if count}

    @property
    def remarks(self) -> list[str]:
        return [
            *(f"Left out {why}: {count:,}." for why, count in self.left_out_in_words.items()),
            *([f"Waiting because of a cap: {self.delayed:,}."] if self.delayed else []),
            *(f"Rejected {count:,}: {why}" for why, count in self.rejected.items()),
        ]
