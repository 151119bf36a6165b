from __future__ import annotations

import uuid
from datetime import datetime, timedelta
from pathlib import Path

from django.db import models
from django.urls import reverse
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences.gate import REASONS, Accounting
from audience_site.audiences.models import Audience, Made, Split, Version
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.models import Dataset
from audience_site.jobs.models import Job
from audience_site.platform import home, limits

LONGEST_WITHOUT_A_JOB = timedelta(hours=1)
STOPPED = "It was stopped before it finished."


class Export(Made):
    """What was asked for and, once it is finished, what came out. A sample that made no file is one too."""

    class Via(models.TextChoices):
        SITE = "site", "the site"
        API = "api", "the API"
        COMMAND = "command", "the command line"

    key = models.UUIDField(default=uuid.uuid4, editable=False)
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="exports")
    audience = models.ForeignKey(Audience, models.SET_NULL, null=True, related_name="exports")
    via = models.CharField(max_length=20, choices=Via, default=Via.SITE)
    title = models.CharField(max_length=250)
    definition = models.JSONField()  # the query, with permanent IDs
    versions = models.JSONField(default=dict)  # the number of each audience in it, by permanent ID
    wording = models.TextField(blank=True)  # as text, with the audiences in it spelled out as they then were
    format = models.CharField(max_length=50, default="csv")
    fields = models.JSONField(default=list)
    k = models.BigIntegerField(null=True)
    seed = models.CharField(max_length=20, blank=True)  # the largest do not fit a database's integers
    stratify = models.CharField(max_length=200, blank=True, default="")  # a field's permanent ID
    one_per = models.CharField(max_length=200, blank=True, default="")
    split = models.ForeignKey(Split, models.SET_NULL, null=True, related_name="exports")
    channel = models.CharField(max_length=20, blank=True, default="")  # whose rules alone it obeys
    holdouts = models.JSONField(default=list)  # the keys of those that it lets out
    with_holdout = models.BooleanField(default=False)  # whether its split's is one, and so has files
    is_exclusion = models.BooleanField(default=False)

    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    finished = models.DateTimeField(null=True)
    sent = models.DateTimeField(null=True)  # when a user marked it as sent
    failure = models.TextField(blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)  # the gate's, when it was last checked
    size = models.BigIntegerField(default=0)
    suppressed = models.BigIntegerField(default=0)
    shared_address = models.BigIntegerField(default=0)
    held_back = models.BigIntegerField(default=0)
    global_holdout = models.BigIntegerField(default=0)
    capped = models.BigIntegerField(default=0)
    released = models.BigIntegerField(default=0)  # held back, but let through as asked
    unusable = models.BigIntegerField(default=0)
    rows = models.BigIntegerField(default=0)
    file_count = models.IntegerField(default=1)
    escaped = models.BigIntegerField(default=0)
    files = models.JSONField(default=list)  # [{"name": ..., "group": ..., "rows": ..., "bytes": ...}]

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("exports:detail", args=[self.dataset.name, self.pk])

    def catalog(self) -> AudienceCatalog:
        """The audiences as they were when it was first planned."""
        if self.finished and not self.versions:  # the first release did not note them
            saved = Version.objects.filter(audience__dataset=self.dataset, created__lte=self.created)
            latest = saved.values_list("audience").annotate(models.Max("number"))
            then = AudienceCatalog(self.dataset, {f"#{pk}": number for pk, number in latest})
            return AudienceCatalog(self.dataset, then.versions_in(self.query))
        return AudienceCatalog(self.dataset, self.versions)

    def record(self, accounting: Accounting, usable: int) -> None:
        self.size, self.released = accounting.size, accounting.released
        for reason, count in accounting.left_out.items():
            setattr(self, reason, count)
        self.unusable = accounting.admitted - usable

    @property
    def query(self) -> mc.Query:
        return mc.Query.from_json(self.definition)

    @property
    def file_format(self) -> mc.Format:
        return mc.find_format(self.format)

    @property
    def sampling(self) -> dict[str, str]:
        return {name: field for name in ("stratify", "one_per") if (field := getattr(self, name))}

    @property
    def sampling_in_words(self) -> list[str]:
        words, spec = {"stratify": "in proportion by", "one_per": "one for each"}, self.dataset.open().spec
        fields = {words[name]: spec.find(field) for name, field in self.sampling.items()}
        return [f"{how} {field.name if field else 'deleted field'}" for how, field in fields.items()]

    @property
    def held_groups(self) -> set[str]:
        return {group.name for group in self.split.groups if group.holdout} if self.split else set()

    @property
    def folder(self) -> Path:
        return home.folder("exports") / self.key.hex

    @property
    def expires(self) -> datetime | None:
        return self.finished and self.finished + timedelta(days=limits.EXPORT_DAYS)

    @property
    def problem(self) -> str:
        if self.failure or self.finished:
            return self.failure
        is_over = self.job.is_over if self.job else timezone.now() > self.created + LONGEST_WITHOUT_A_JOB
        return ((self.job and self.job.error) or STOPPED) if is_over else ""

    @property
    def status(self) -> str:
        if self.problem:
            return "withdrawn" if self.finished else "failed"
        if not self.expires:
            return "working"
        if not self.files:
            return "delivered"
        return "ready" if timezone.now() < self.expires and self.folder.exists() else "expired"

    @property
    def left_out(self) -> dict[str, int]:
        """How many, by the reason in words."""
        barred = {words: getattr(self, reason) for reason, words in REASONS.items()}
        return barred | {"for having no usable email, phone or address": self.unusable}

    @property
    def release(self) -> str:
        return f"Held back, but let through as asked: {self.released:,}." if self.released else ""

    @property
    def not_picked(self) -> int:
        return self.size - sum(self.left_out.values()) - self.rows

    @property
    def shortfall(self) -> str:
        if self.k is None or self.rows == self.k * self.file_count:
            return ""
        asked = f"{self.k:,} in each of {self.file_count} files" if self.file_count > 1 else f"{self.k:,}"
        return f"You asked for {asked}, but only {self.rows:,} {'is' if self.rows == 1 else 'are'} available."

    @property
    def escaping(self) -> str:
        if not self.escaped:
            return ""
        return (
            f"Cells escaped with an apostrophe, so that a spreadsheet does not run them: {self.escaped:,}. "
            "JSON Lines and Parquet keep every value exact."
        )

    @property
    def remarks(self) -> list[str]:
        """Whatever makes the result differ from what was asked for."""
        remarks = [f"Left out {reason}: {count:,}." for reason, count in self.left_out.items() if count]
        return [remark for remark in (*remarks, self.release, self.shortfall, self.escaping) if remark]
