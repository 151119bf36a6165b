"""Changes to what a user may do. Each writes only what it names, so an old page cannot undo another."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction

from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.accounts.roles import ADMIN, Role
from meeseeks_core import BadInput


@transaction.atomic
def set_role(by: User, user: User, role: str, was: str) -> None:
    if role not in Role.values:
        raise BadInput(f"Choose a role: {', '.join(Role.values)}.")
    if user.role not in (was, role):
        raise BadInput(f"Not saved. Someone gave {user} the {user.role} role after you opened this page.")
    if _change(user, "role", role):
        audit.record(by, "changed role", user, role=role)


@transaction.atomic
def set_active(by: User, user: User, is_active: bool) -> None:
    if _change(user, "is_active", is_active):
        _end_sessions(user)  # on enabling too: a sign-in may have been under way when they were disabled
        audit.record(by, "enabled user" if is_active else "disabled user", user)


def _change(user: User, field: str, value: object) -> bool:
    admins = User.objects.filter(role=ADMIN, is_active=True)
    list(admins.select_for_update())  # or two admins could disable each other at once
    changed = User.objects.filter(pk=user.pk).exclude(**{field: value}).update(**{field: value})
    if not admins.exists():
        raise BadInput(f"{user} is the only admin. Make someone else an admin first.")
    user.refresh_from_db()
    return bool(changed)


def _end_sessions(user: User) -> None:
    for session in Session.objects.all():
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
