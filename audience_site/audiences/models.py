import re
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

import meeseeks_core as mc
from audience_site.datasets.models import Dataset

PERMANENT_ID = re.compile(r"#[0-9]{1,18}")


class Defined(models.Model):
    """A name and a query. The query holds permanent IDs, so renaming what it uses cannot alter it."""

    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    definition = models.JSONField()

    class Meta:
        abstract = True

    @property
    def query(self) -> mc.Query:
        return mc.Query.from_json(self.definition)


class Audience(Defined):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="audiences")
    folded_name = models.TextField(editable=False)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    archived = models.BooleanField(default=False)
    tags = models.JSONField(default=list)
    version = models.PositiveIntegerField(default=0)
    changed = models.DateTimeField()
    changed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["folded_name"]
        constraints = [models.UniqueConstraint(fields=["dataset", "folded_name"], name="one_audience_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("audiences:detail", args=[self.dataset.name, self.pk])

    @property
    def permanent_id(self) -> str:
        return f"#{self.pk}"

    @property
    def reference(self) -> mc.InAudience:
        return mc.InAudience(self.permanent_id)


class Version(Defined):
    audience = models.ForeignKey(Audience, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField()
    size = models.PositiveBigIntegerField()

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["audience", "number"], name="one_version_a_number")]


class Favourite(models.Model):
    audience = models.ForeignKey(Audience, models.CASCADE, related_name="favourites")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["audience", "user"], name="one_favourite_a_user")]


class DailySize(models.Model):
    audience = models.ForeignKey(Audience, models.CASCADE, related_name="sizes")
    day = models.DateField()
    size = models.PositiveBigIntegerField()

    class Meta:
        ordering = ["day"]
        constraints = [models.UniqueConstraint(fields=["audience", "day"], name="one_size_a_day")]


class Made(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class NeverExport(Made):
    """A list or an audience whose people are left out of every sample, export and sync on its channel."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="never_export")
    list_id = models.CharField(max_length=64, null=True)
    audience = models.OneToOneField(Audience, models.RESTRICT, null=True, related_name="never_export")
    channel = models.CharField(max_length=20, blank=True, default="")  # empty is every channel
    kept_in = models.CharField(max_length=64, blank=True, default="")  # the list of all who have refused

    class Meta:
        db_table = "exports_neverexport"
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["dataset", "list_id"], name="one_rule_a_list")]

    @property
    def query(self) -> mc.Query:
        marked = self.audience.reference if self.audience else mc.InList(str(self.list_id))
        return marked | mc.InList(self.kept_in) if self.kept_in else marked


@dataclass(frozen=True)
class SplitGroup:
    name: str
    percent: float
    holdout: bool
    people: mc.Query  # of the whole dataset


def groups_of(shares: list[dict[str, Any]], seed: int) -> list[SplitGroup]:
    people = mc.split_groups({share["name"]: share["percent"] for share in shares}, seed)
    return [SplitGroup(**share, people=people[share["name"]]) for share in shares]


class Split(Made):
    """Never edited: a change of seed or percentages would move people between the groups."""

    audience = models.ForeignKey(Audience, models.CASCADE, related_name="splits")
    name = models.CharField(max_length=200)
    seed = models.BigIntegerField()
    shares = models.JSONField()  # [{"name": ..., "percent": ..., "holdout": ...}]
    list_ids = models.JSONField(default=list)  # of the dated lists made from its groups

    class Meta:
        db_table = "exports_split"
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def groups(self) -> list[SplitGroup]:
        return groups_of(self.shares, self.seed)

    @property
    def permanent_id(self) -> str:
        return f"#{self.pk}"

    @property
    def log(self) -> str:
        """The engine's, of who entered the experiment and when."""
        return f"split #{self.pk}"

    @property
    def held_shares(self) -> list[mc.Query]:
        return [group.people for group in self.groups if group.holdout]


class TrackedAudience(Made):
    """Who enters and leaves it is kept in the engine's logs."""

    audience = models.OneToOneField(Audience, models.CASCADE, related_name="tracking")
    recorded = models.DateTimeField(null=True)


class FrozenFrom(models.Model):
    """An audience that a list was made from, so that its holdouts stay out of the list's exports."""

    audience = models.ForeignKey(Audience, models.CASCADE, related_name="frozen")
    list_id = models.CharField(max_length=64)
    is_record = models.BooleanField(default=False)  # whether everyone on the list was in the audience

    class Meta:
        db_table = "exports_frozenfrom"
