"""Passwords, tokens and addresses that hold them: encrypted at rest, and left out of backups."""

import json
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from cryptography.fernet import Fernet, InvalidToken
from django.db import models
from django.utils.crypto import salted_hmac

from meeseeks_core import BadInput

HIDDEN = "***"


class CredentialsLost(BadInput):
    def __init__(self) -> None:
        super().__init__(
            "Its credentials must be entered again. Backups leave them out, "
            "and a new MEESEEKS_SECRET_KEY cannot read them."
        )


def credentials_field() -> "models.TextField[str, str]":
    """Holds what `seal` returns. Django's serializers, and so backups, skip it."""
    return models.TextField(blank=True, editable=False, serialize=False)


def seal(values: Mapping[str, Any]) -> str:
    """Fernet's tokens begin with their format's version."""
    return _cipher().encrypt(json.dumps(values).encode()).decode()


def unseal(sealed: str) -> dict[str, Any]:
    try:
        return dict(json.loads(_cipher().decrypt(sealed)))
    except InvalidToken:
        raise CredentialsLost from None


def hide(text: str, secrets: Iterable[str]) -> str:
    """For a library's or a server's message, which may quote what it was given."""
    spellings = {form for each in secrets if each for form in (each, quote(each, safe=""), unquote(each))}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, HIDDEN)
    return text


def _cipher() -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("credentials", "key", algorithm="sha256").digest()))
