from typing import Any

from django.core.management import CommandError, CommandParser

from audience_site.datasets.models import Dataset
from audience_site.insights.people import find
from audience_site.platform import commands
from audience_site.privacy import erasing
from audience_site.server.standalone import servers_running


class Command(commands.Command):
    help = "Erase a person from a dataset, its files and the logs, and say what is out of reach."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("person", metavar="ID", help="or their email address or phone number")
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
            chosen = Dataset.objects.named(dataset)
            erasure = erasing.request(chosen, self.identify(chosen, erasing.checked(person)), None, also)
            erasing.carry_out(erasure, lambda done, total, note: self.say(f"{note}..."))
        unreached = [f"- {each}" for each in erasure.unreached]
        self.stdout.write("\n".join([*erasure.done, *erasure.untold, "Out of reach:", *unreached]))

    def identify(self, dataset: Dataset, text: str) -> str:
        """With no match it goes on: lists, files and logs may still name someone who was deleted."""
        with dataset.open().snapshot() as snapshot:
            ids = find(snapshot, text) or [text]
        if len(ids) > 1:
            some = ", ".join(ids[:20]) + (", ..." if len(ids) > 20 else "")
            raise CommandError(f"{len(ids):,} profiles have this address. Erase each by its ID: {some}")
        if ids != [text]:
            self.say(f"Found {ids[0]}.")
        return ids[0]
