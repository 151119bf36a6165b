"""Where a sync can send people. To add a service, subclass `Destination` and list it here."""

from meeseeks_core.destinations.services.base import Destination
from meeseeks_core.destinations.services.folder import FolderDestination
from meeseeks_core.destinations.services.google import GoogleAds
from meeseeks_core.destinations.services.klaviyo import Klaviyo
from meeseeks_core.destinations.services.mailchimp import Mailchimp
from meeseeks_core.destinations.services.meta import MetaAds
from meeseeks_core.destinations.services.webhook import Webhook
from meeseeks_core.errors import UnknownName

DESTINATIONS: dict[str, type[Destination]] = {
    each.name: each for each in (Webhook, FolderDestination, GoogleAds, MetaAds, Klaviyo, Mailchimp)
}


class UnknownDestinationKind(UnknownName):
    noun = "kind of destination"


def find_destination(name: str) -> type[Destination]:
    if name not in DESTINATIONS:
        raise UnknownDestinationKind(name, DESTINATIONS)
    return DESTINATIONS[name]
