from argparse import ArgumentParser
from typing import Any

from audience_site.connections.sources.tracking import keys
from audience_site.datasets.models import Dataset
from audience_site.platform import commands


class Command(commands.Command):
    help = "Print a new key for the tracking API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dataset", metavar="NAME")
        parser.add_argument(
            "--server",
            action="store_true",
            help="for a server, never a web page: it may change addresses and lift opt-outs",
        )

    def handle(self, *, dataset: str | None, server: bool, **options: Any) -> None:
        self.stdout.write(keys.make(None, Dataset.objects.chosen(dataset), for_server=server))
