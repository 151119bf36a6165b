from django.conf import settings
from django.db import models
from django.utils import timezone

from audience_site.accounts.roles import Role


class Token(models.Model):
    """Only its digest is kept. Secrets are long and random, so a slow hash would add nothing."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    role = models.CharField(max_length=20, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now)
    last_used = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name
