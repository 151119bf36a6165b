from django.conf import settings
from django.db import models
from django.dispatch import receiver
from django.utils import timezone

from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.accounts.passwords import password_reset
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

    def revoke(self, by: User | None) -> None:
        self.delete()
        audit.record(by, "revoked API token", self.name, owner=self.user.username)


@receiver(password_reset)
def revoke_tokens(user: User, by: User | None, **signal: object) -> None:
    """Whoever had the old password could have made one."""
    for token in Token.objects.filter(user=user):
        token.revoke(by)
