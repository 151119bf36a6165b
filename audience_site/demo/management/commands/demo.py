from typing import Any

from django.core.management import CommandParser

from audience_site.accounts import audit
from audience_site.datasets.models import DEMO
from audience_site.demo import loader
from audience_site.platform.commands import Command as Base
from audience_site.platform.terminal import progress_bar


class Command(Base):
    help = "Make a dataset of invented people with example audiences, or replace an earlier demo's people."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--profiles", type=int, default=loader.PROFILES, help="default: %(default)s")
        parser.add_argument("--dataset", default=DEMO, help="default: %(default)s")

    def handle(self, *, profiles: int, dataset: str, **options: Any) -> None:
        with progress_bar("Inventing people") as progress:
            loader.load_demo(profiles, progress, dataset)
        audit.record(None, "loaded demo", dataset, profiles=profiles)
        self.say(f'Invented people in the dataset "{dataset}": {profiles:,}.')
