from typing import Any

from django.core.management import CommandParser

from audience_site import commands
from audience_site.datasets.models import Dataset
from audience_site.keeping import erasing
from audience_site.keeping.standalone import servers_running


class Command(commands.Command):
    help = "Erase a person from a dataset, its files and the logs, and say what is out of reach."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("person", metavar="ID")
        parser.add_argument("--dataset", required=True)
        parser.add_argument(
            "--also",
            action="append",
            default=[],
            metavar="TEXT",
            help="an email address or phone number of theirs that the profile no longer has",
        )

    def handle(self, *, person: str, dataset: str, also: list[str], **options: Any) -> None:
        with servers_running(self.say):
            erasure = erasing.request(Dataset.objects.named(dataset), person, None, also)
            erasing.carry_out(erasure, lambda done, total, note: self.say(f"{note}..."))
        unreached = [f"- {each}" for each in erasure.unreached]
        self.stdout.write("\n".join([*erasure.done, "Out of reach:", *unreached]))
