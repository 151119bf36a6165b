from django.db import models
from django.urls import reverse

import meeseeks_core as mc
from audience_site.audiences.models import Audience, Made


class Lookalike(Made):
    """A score of how alike each person is to an audience, its seed."""

    audience = models.OneToOneField(Audience, models.CASCADE, related_name="+")
    field_id = models.CharField(max_length=20, blank=True)  # the score's, once it has been written
    ignored = models.JSONField(default=list)  # fields' permanent IDs
    outcome = models.JSONField(null=True)  # of the last training
    trained = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.audience.name

    def get_absolute_url(self) -> str:
        return reverse("lookalikes:detail", args=[self.audience.dataset.name, self.audience.pk])

    @property
    def key(self) -> str:
        return f"lookalike:{self.pk}"

    @property
    def report(self) -> mc.ScoreReport | None:
        if not self.outcome:
            return None
        report = self.outcome["report"]
        return mc.ScoreReport(**report | {"drivers": [mc.Driver(**each) for each in report["drivers"]]})

    def closest(self, percent: int) -> mc.Query:
        return mc.field(self.field_id).top(percent, percent=True, among=~self.audience.reference)
