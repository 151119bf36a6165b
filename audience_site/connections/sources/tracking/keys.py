"""Write keys."""

import hashlib
import secrets

from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.connections.sources.models import WriteKey
from audience_site.datasets.models import Dataset

EVENTS = "events"  # the field that `track` adds to


def make(user: User | None, dataset: Dataset, *, for_server: bool) -> str:
    dataset.open().add_fields({EVENTS: "events"})
    secret = secrets.token_hex(20)
    key = WriteKey.objects.create(
        dataset=dataset, digest=_digest(secret), start=secret[:6], is_for_server=for_server
    )
    audit.record(user, "made write key", key, dataset=dataset.name, for_server=for_server)
    return secret


def find(secret: str) -> WriteKey | None:
    return WriteKey.objects.select_related("dataset").filter(digest=_digest(secret)).first()


def revoke(user: User | None, key: WriteKey) -> None:
    key.delete()
    audit.record(user, "revoked write key", key, dataset=key.dataset.name)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
