from functools import cached_property

from django.conf import settings
from django.db import models
from django.utils import timezone

from audience_site.datasets.models import Dataset
from audience_site.jobs.models import Job


class Erasure(models.Model):
    """One request. It holds the person's ID and addresses only until the work is done."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="erasures")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)
    person = models.TextField(blank=True)
    traces = models.JSONField(default=list)
    was_found = models.BooleanField(default=False)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    attempts = models.PositiveIntegerField(default=0)
    done = models.JSONField(default=list)  # sentences
    unreached = models.JSONField(default=list)
    finished = models.DateTimeField(null=True)

    class Meta:
        db_table = "keeping_erasure"
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Erasure {self.pk}"

    @cached_property
    def untold(self) -> list[str]:
        """The destinations that may still have the person, for as long as that is so."""
        return [
            f'"{sync.destination}" has not been told yet. The sync "{sync}" keeps what it needs to remove '
            "the person, and tries every minute."
            for sync in self.dataset.syncs.all()
            if self.finished and sync.owes_erasure(self.created, self.finished)
        ]

    @property
    def is_busy(self) -> bool:
        return self.job is not None and not self.job.is_over
