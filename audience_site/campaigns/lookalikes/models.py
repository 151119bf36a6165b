from django.db import models
from django.urls import reverse

import meeseeks_core as mc
from audience_site.audiences.models import Audience, Made

_NO_BETTER = (
    "This score is no better than chance: nothing that it may learn from sets these people apart. "
    "An audience made from it would be about as good as a random one."
)
_SMALL = "The audience is too small to learn much from: {:,} people. A few hundred give a steadier score."
_GIVEAWAY = (
    "{} {} the answer away, telling alone who is in the audience. "
    "If that comes of being in it, leave it out and learn again."
)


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

    @property
    def warnings(self) -> list[str]:
        if not (report := self.report):
            return []
        give = "each give" if len(report.giveaways) > 1 else "gives"
        cases = [
            (not report.beats_chance, _NO_BETTER),
            (report.is_seed_small, _SMALL.format(report.alike)),
            (report.giveaways, _GIVEAWAY.format(", ".join(report.giveaways), give)),
            (self.is_outdated, "The audience has been edited since this score was learned."),
        ]
        return [words for applies, words in cases if applies]

    @property
    def is_outdated(self) -> bool:
        return self.outcome is not None and self.outcome["version"] != self.audience.version

    def closest(self, percent: int) -> mc.Query:
        return mc.field(self.field_id).top(percent, percent=True, among=~self.audience.reference)
