"""Every change to a destination. Only admins make them."""

from collections.abc import Mapping

from django.db import transaction

from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.connections import names
from audience_site.connections.models import Destination
from audience_site.datasets.uses import InUse
from audience_site.platform.credentials import seal

NOT_TRIED = (
    "Built from the service's published rules and tested against a stand-in. No real account has been tried: "
    "test the connection, and check the first run there."
)


@transaction.atomic
def save(user: User | None, destination: Destination, changes: Mapping[str, str]) -> Destination:
    """Settings that are not among the changes stay as they are. It calls nothing."""
    names.check(destination)
    values = destination.service.checked({**destination.settings, **destination.secrets, **changes})
    secret = {each.key for each in destination.service.settings if each.secret}
    destination.settings = {key: value for key, value in values.items() if key not in secret}
    destination.credentials = seal({key: value for key, value in values.items() if key in secret})
    destination.user = destination.user or user
    destination.save()
    destination.syncs.update(not_before=None, checked="")
    audit.record(user, "saved destination", destination, kind=destination.kind)
    return destination


def test(destination: Destination) -> str:
    return destination.open("Connection test").test()


@transaction.atomic
def delete(user: User | None, destination: Destination) -> None:
    if syncs := ", ".join(f'"{each}"' for each in destination.syncs.all()):
        raise InUse(f'"{destination}" cannot be deleted while syncs use it: {syncs}.')
    audit.record(user, "deleted destination", destination)
    destination.delete()
