from typing import Any

from django.core.management import CommandParser

import meeseeks_core as mc
from audience_site.connections import destinations, names
from audience_site.connections.models import Destination
from audience_site.platform import commands
from meeseeks_core.destinations.syncing import DESTINATIONS


class Command(commands.Command):
    help = "List, add, change, test or delete the places that syncs send to."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "action", nargs="?", default="list", choices=["list", "add", "set", "test", "delete"]
        )
        parser.add_argument("name", nargs="?", metavar="NAME")
        parser.add_argument("kind", nargs="?", metavar="KIND", help=f"for add: {', '.join(DESTINATIONS)}")
        parser.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", dest="pairs", help=_settings()
        )

    def handle(
        self, *, action: str, name: str | None, kind: str | None, pairs: list[str], **options: Any
    ) -> None:
        if action == "list":
            for each in Destination.objects.all():
                self.stdout.write(f"{each.name}\t{each.kind}")
        elif name is None or (action == "add") != (kind is not None):
            raise mc.BadInput(
                f"Use it like this: meeseeks destination {action} NAME{' KIND' * (action == 'add')}"
            )
        elif action == "test":
            self.stdout.write(destinations.test(names.find(Destination, name)))
        elif action == "delete":
            destinations.delete(None, names.find(Destination, name))
        else:
            chosen = Destination(name=name, kind=kind) if kind else names.find(Destination, name)
            self.stdout.write(f'Saved "{destinations.save(None, chosen, _values(pairs))}".')
            if chosen.service.is_service:
                self.say(destinations.NOT_TRIED)


def _values(pairs: list[str]) -> dict[str, str]:
    if not all("=" in each for each in pairs):
        raise mc.BadInput("Give each setting as --set KEY=VALUE.")
    return dict(each.split("=", 1) for each in pairs)


def _settings() -> str:
    keys = {
        name: (x.key if x.required else f"[{x.key}]" for x in kind.settings)
        for name, kind in DESTINATIONS.items()
    }
    return "; ".join(f"{name}: {' '.join(own)}" for name, own in keys.items())
