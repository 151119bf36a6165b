from __future__ import annotations

from django.db import models
from django.urls import reverse
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences.models import Audience, Made, Split, SplitGroup, groups_of
from audience_site.datasets.models import Dataset


class Experiment(Made):
    """What is measured of a split, or of a global holdout. It outlives either."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="experiments")
    audience = models.ForeignKey(Audience, models.CASCADE, null=True, related_name="experiments")
    split = models.OneToOneField(Split, models.SET_NULL, null=True, related_name="experiment")
    name = models.CharField(max_length=200)
    seed = models.BigIntegerField()
    shares = models.JSONField()  # as a split's
    log = models.CharField(max_length=64)  # the engine's, of who entered it and when
    ended = models.DateTimeField(null=True)
    goal = models.JSONField(null=True)  # see `Goal`
    balance = models.JSONField(null=True)  # the traits of its first entrants, as they were then
    rates = models.JSONField(default=dict)  # each group's by day, for a goal that has no times of its own

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("campaigns:results", args=[self.dataset.name, self.pk])

    @property
    def groups(self) -> list[SplitGroup]:
        return groups_of(self.shares, self.seed)

    @property
    def control(self) -> SplitGroup:
        return next((each for each in self.groups if each.holdout), self.groups[0])

    @property
    def entrants(self) -> dict[str, mc.Query]:
        return {each.name: mc.InLog(self.log) & each.people for each in self.groups}

    @property
    def people(self) -> mc.Query:
        """Those whom it draws from."""
        return self.audience.reference if self.audience else mc.everyone()

    def set(self, **values: object) -> None:
        vars(self).update(values)
        Experiment.objects.filter(pk=self.pk).update(**values)


class Cap(Made):
    dataset = models.OneToOneField(Dataset, models.CASCADE, related_name="cap")
    sends = models.PositiveIntegerField()
    days = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"at most {self.sends} send{'s' * (self.sends > 1)} in {self.days} day{'s' * (self.days > 1)}"

    @property
    def reached(self) -> mc.Query:
        return mc.sends().within(self.days).at_least(self.sends)


class SentBatch(models.Model):
    """The record that a sync's batch was counted in, since after a kill the batch comes again."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+")
    batch_id = models.CharField(max_length=100, unique=True)
    record = models.CharField(max_length=100)
    created = models.DateTimeField(default=timezone.now)


class Priority(Made):
    """Audiences in an order. Each person goes to the first that they match."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="priorities")
    name = models.CharField(max_length=200)
    version = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("campaigns:priority", args=[self.dataset.name, self.pk])


class Level(models.Model):
    """Its people are an ordinary audience, so they are exported, synced and split as any are."""

    priority = models.ForeignKey(Priority, models.CASCADE, related_name="levels")
    position = models.PositiveIntegerField()
    source = models.ForeignKey(Audience, models.RESTRICT, related_name="+")
    audience = models.OneToOneField(Audience, models.RESTRICT, related_name="level")

    class Meta:
        ordering = ["position"]
