from typing import Any

from django.core.management import CommandParser
from django.template.defaultfilters import filesizeformat

import meeseeks_core as mc
from audience_site.datasets.shards import changes
from audience_site.platform import commands, disk
from audience_site.platform.models import Shard
from audience_site.platform.terminal import progress_bar

ACTIONS = {
    "status": ([], "each shard's ID, health, memory and profiles"),
    "add": (["url"], "enrol a blank server"),
    "rebalance": ([], "finish any drain, and even out the shards"),
    "drain": (["shard"], "move a shard's data to the others"),
    "undrain": (["shard"], "put a drained shard back in use"),
    "remove": (["shard"], "drain a shard, and take it out of the store"),
    "move": (["shard", "url"], "change a shard's address"),
    "accept-loss": ([], "go on with shards that are blank, or from an older copy"),
}


class Command(commands.Command):
    help = "Print the shards' URLs for mc.connect, one a line; or add, drain, remove or move one."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", metavar="ACTION")
        for name, (arguments, purpose) in ACTIONS.items():
            action = actions.add_parser(name, help=purpose)
            for argument in arguments:
                action.add_argument(argument, help="its ID, URL or name" if argument == "shard" else None)

    def handle(self, *, action: str | None, shard: str = "", url: str = "", **options: Any) -> None:
        match action:
            case None:
                self.stdout.write("\n".join(Shard.objects.urls()))
            case "status":
                self.stdout.write("\n".join(describe(status) for status, _ in changes.statuses()))
                if full := disk.problem():
                    self.say(full)
            case "add":
                changes.add(None, url)
            case "undrain":
                changes.undrain(None, shard)
            case "move":
                changes.change_address(None, shard, url)
            case "accept-loss":
                changes.accept_loss(None)
                left = [status.problem for status, _ in changes.statuses() if status.problem]
                self.say(
                    "\n".join(["Accepted.", *(left or ["Run `meeseeks check` to verify what is left."])])
                )
            case _:
                with progress_bar(changes.TITLES[action]) as progress:
                    self.say(changes.move_data(None, action, shard, progress))


def describe(status: mc.ShardStatus) -> str:
    role = "home" if status.home else "drained" if status.drained else "draining" if status.draining else "-"
    profiles = "unknown" if status.datasets is None else f"{status.profiles:,}"
    health = status.problem or f"{profiles} profiles, {filesizeformat(status.memory)}"
    return "\t".join([status.id, status.address, role, health])
