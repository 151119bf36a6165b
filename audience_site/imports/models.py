import secrets
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from audience_site.datasets.models import Dataset
from audience_site.jobs.models import Job, Status
from audience_site.platform import home


def new_token() -> str:
    return secrets.token_hex(16)


class Import(models.Model):
    """One file on its way in. It has a report once it has been applied."""

    filename = models.CharField(max_length=255)
    token = models.CharField(max_length=32, default=new_token)  # names its files on disk
    dataset = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="imports")
    dataset_name = models.CharField(max_length=200)  # of the dataset to create, while there is none
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)
    layout = models.CharField(max_length=64, blank=True)  # equal for files with the same headings
    options = models.JSONField(default=dict)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    report = models.JSONField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.filename

    def get_absolute_url(self) -> str:
        return reverse("imports:detail", args=[self.pk])

    @property
    def target(self) -> str:
        return self.dataset.name if self.dataset else self.dataset_name

    @property
    def upload(self) -> Path:
        return home.folder("uploads") / self.token

    @property
    def rejected_rows(self) -> Path:
        return home.folder("rejected") / f"{self.token}.csv"

    @property
    def is_busy(self) -> bool:
        return self.job is not None and not self.job.is_over

    @property
    def outcome(self) -> dict[str, Any]:
        """What the latest job came back with: a `forecast` or a `question`."""
        return (self.job.result or {}) if self.job and self.job.status == Status.DONE else {}

    @property
    def state(self) -> str:
        if self.report:
            return "imported"
        if self.is_busy:
            return "working"
        if not self.upload.exists():
            return "expired"
        return "checked" if "forecast" in self.outcome else "draft"

    @property
    def has_rejected_rows(self) -> bool:
        return self.state in ("checked", "imported") and self.rejected_rows.exists()

    def discard(self) -> None:
        self.upload.unlink(missing_ok=True)
        self.rejected_rows.unlink(missing_ok=True)
        self.delete()
