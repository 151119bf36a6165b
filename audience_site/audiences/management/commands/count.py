from typing import Any

from django.core.management import CommandParser

import meeseeks_core as mc
from audience_site.audiences.resolve import expand
from audience_site.datasets.models import Dataset
from audience_site.platform import commands


class Command(commands.Command):
    help = "Print how many people match a query."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("query", help="such as 'gender = male and spend >= 100'")
        parser.add_argument("--dataset", help="not needed when there is just one")

    def handle(self, *, query: str, dataset: str | None, **options: Any) -> None:
        chosen = Dataset.objects.chosen(dataset)
        self.stdout.write(str(chosen.open().count(expand(chosen, mc.as_query(query)))))
