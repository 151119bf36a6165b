"""The record of who changed or took what."""

from typing import Any

from audience_site.accounts.models import AuditEntry, User


def record(user: User | None, action: str, subject: object, /, **detail: Any) -> None:
    """`action` is in plain words, such as "saved audience". No user means the command line."""
    AuditEntry.objects.create(user=user, action=action, subject=str(subject), detail=detail)
