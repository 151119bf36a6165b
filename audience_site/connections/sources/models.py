from __future__ import annotations

from typing import ClassVar

from django.db import models
from django.urls import reverse
from django.utils import timezone

import meeseeks_core as mc
from audience_site.datasets.models import Dataset
from audience_site.imports.models import Import
from audience_site.platform.credentials import credentials_field, unseal


class UnknownSource(mc.UnknownName):
    noun = "source"


class Sources(models.Manager["Source"]):
    def ready(self) -> models.QuerySet[Source]:
        return self.filter(draft=None).select_related("dataset")

    def named(self, name: str) -> Source:
        if found := self.ready().filter(name__iexact=name).first():
            return found
        raise UnknownSource(name, self.ready().values_list("name", flat=True))


class Source(models.Model):
    """A query or a pattern of files, and how far it has been read."""

    name = models.CharField(max_length=100, unique=True)
    dataset = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="+")
    address = models.TextField()  # without the login or the settings
    has_credentials = models.BooleanField(default=False)
    credentials = credentials_field()
    query = models.TextField(blank=True)
    cursor = models.CharField(max_length=200, blank=True)
    cron = models.CharField(max_length=200, blank=True)
    list_name = models.CharField(max_length=200, blank=True)  # if it feeds a list
    options = models.JSONField(default=dict)  # of its imports
    makes_rules = models.BooleanField(default=True)  # of its next import's consent columns
    draft = models.OneToOneField(Import, models.CASCADE, null=True, related_name="+")  # while in the wizard
    imports = models.ManyToManyField(Import, related_name="+")

    # Each is a `Reached`. The dataset's mark says whether the pending one's import was committed.
    reached = models.JSONField(default=dict)
    pending = models.JSONField(default=dict)
    checked = models.DateTimeField(default=timezone.now)  # when its last good run began, or it was set up

    objects: ClassVar[Sources] = Sources()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("sources:detail", args=[self.pk])

    @property
    def key(self) -> str:
        """Of its schedule, its alert and its mark."""
        return f"source:{self.pk}"

    @property
    def url(self) -> str:
        return str(unseal(self.credentials)["url"]) if self.has_credentials else self.address

    @property
    def feeds(self) -> str:
        if self.list_name:
            return f"The list “{self.list_name}”"
        return f"The events “{', '.join(events)}”" if (events := self.options.get("events")) else "People"


class WriteKey(models.Model):
    """Lets a program send to the tracking API. Only its digest is kept."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    start = models.CharField(max_length=10)  # to tell it by
    is_for_server = models.BooleanField(default=False)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.start}…"
