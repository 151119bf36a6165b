import re

from django.conf import settings
from django.db import models
from django.urls import reverse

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


class DailySize(models.Model):
    audience = models.ForeignKey(Audience, models.CASCADE, related_name="sizes")
    day = models.DateField()
    size = models.PositiveBigIntegerField()

    class Meta:
        ordering = ["day"]
        constraints = [models.UniqueConstraint(fields=["audience", "day"], name="one_size_a_day")]
