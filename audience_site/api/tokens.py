"""Issuing, checking and revoking API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.http import HttpRequest
from django.utils import timezone
from ninja.security import HttpBearer

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.accounts.roles import Role
from audience_site.api.models import Token
from audience_site.platform import limits
from audience_site.platform.errors import Forbidden

PREFIX = "msk_"  # lets a secret scanner recognise one
LAST_USED_PRECISION = timedelta(minutes=5)  # so that a read does not cost a write
NAME_CHARACTERS = 100


def issue(by: User | None, user: User, name: str, role: str) -> str:
    """Returns the secret, which cannot be had again."""
    name = name.strip()
    limits.enforce(len(name), NAME_CHARACTERS, "characters in a token's name")
    if not name or not name.isprintable():
        raise mc.BadInput("Name the token after the program that will use it, on one line.")
    if not user.is_active:
        raise mc.BadInput(f'The user "{user}" is disabled.')
    if role not in Role.values or not user.has_role(role):
        raise mc.BadInput(f"A token cannot have a higher role than its user, who is a {user.role}.")
    secret = PREFIX + secrets.token_hex(24)
    Token.objects.create(user=user, name=name, role=role, digest=_digest(secret))
    audit.record(by, "made API token", name, owner=user.username, role=role)
    return secret


def holder(secret: str) -> User | None:
    """The token's user, with the lower of their own role and the token's. It must never be saved."""
    token = Token.objects.select_related("user").filter(digest=_digest(secret)).first()
    if token is None or not token.user.is_active:
        return None
    if token.last_used is None or timezone.now() - token.last_used > LAST_USED_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used=timezone.now())
    if token.user.has_role(token.role):
        token.user.role = token.role
    return token.user


class Bearer(HttpBearer):
    def __init__(self, role: Role) -> None:
        super().__init__()
        self.role = role

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        user = holder(token.strip())
        if user and not user.has_role(self.role):
            raise Forbidden(f"This needs a token with the {self.role} role.")
        return user


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
