from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from audience_site.accounts.roles import ADMIN, MARKETER, VIEWER, Role, allows
from meeseeks_core import UnknownName


class UnknownUser(UnknownName):
    noun = "user"


class Users(BaseUserManager["User"]):
    def create_user(self, username: str, password: str | None = None, role: str = VIEWER) -> "User":
        user = self.model(username=username, role=role)
        user.set_password(password)
        user.save()
        return user

    def named(self, username: str) -> "User":
        user = self.filter(username=username).first()
        if user is None:
            raise UnknownUser(username, self.values_list("username", flat=True))
        return user


class User(AbstractBaseUser):
    """Disabled, never deleted, so that what they made and took keeps its name."""

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.CharField(max_length=20, choices=Role, default=VIEWER)
    is_active = models.BooleanField(default=True)

    objects: ClassVar[Users] = Users()
    USERNAME_FIELD = "username"

    class Meta:
        ordering = ["username"]

    def has_role(self, role: str) -> bool:
        return allows(self.role, role)

    @property
    def is_marketer(self) -> bool:
        return self.has_role(MARKETER)

    @property
    def is_admin(self) -> bool:
        return self.has_role(ADMIN)


class AuditEntry(models.Model):
    at = models.DateTimeField(default=timezone.now)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    action = models.CharField(max_length=100)
    subject = models.TextField()
    detail = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    receipt = models.CharField(max_length=20, null=True, unique=True)  # of the write that it tells of

    class Meta:
        ordering = ["-id"]

    def particulars(self) -> list[tuple[str, str]]:
        given = {name: value for name, value in self.detail.items() if value not in (None, "", [], {})}
        return [(name.replace("_", " "), _spoken(name, value)) for name, value in given.items()]


def _spoken(name: str, value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:,}" if type(value) is int and name not in ("export", "seed") else str(value)


class FailedSignIn(models.Model):
    """The name is kept as a digest, because people type passwords into that box."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    name_digest = models.CharField(max_length=64)
    address = models.CharField(max_length=64)


class Submission(models.Model):
    """A form that has been sent: a digest of it, and the address that it led to once it had acted."""

    digest = models.CharField(max_length=64, primary_key=True)
    led_to = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)
