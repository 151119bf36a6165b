import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

import meeseeks_core as mc
from audience_site.commands import Command as Base
from audience_site.datasets.models import Dataset
from audience_site.lists import changes
from meeseeks_core import sources

NEEDS = {"show": (), "save": ("name", "source"), "add": ("name", "source"), "remove": ("name", "source"),
         "freeze": ("name", "source"), "delete": ("name",)}  # fmt: skip


class Command(Base):
    help = (
        "Show the lists; save, add to or remove from one with a file; freeze a query as one; or delete one."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="show", choices=list(NEEDS))
        parser.add_argument("name", nargs="?", metavar="NAME", help="the list")
        parser.add_argument(
            "source",
            nargs="?",
            metavar="FILE|QUERY",
            help="a file of entries (- for standard input), or the query to freeze",
        )
        parser.add_argument(
            "--match-on",
            metavar="FIELD",
            help="id, or an email or phone field (default: what finds the most people)",
        )
        parser.add_argument("--column", help="the file's column that holds the entries")
        parser.add_argument("--confirm", type=int, metavar="N", help="how many come off a never-export list")
        parser.add_argument("--dataset")

    def handle(self, action: str, name: str, source: str, **options: Any) -> None:
        if any({"name": name, "source": source}[needed] is None for needed in NEEDS[action]):
            rest = {"delete": "", "freeze": " QUERY"}.get(action, " FILE")
            raise mc.BadInput(f"Use it like this: meeseeks list {action} NAME{rest}")
        dataset = Dataset.objects.chosen(options["dataset"])
        if action == "show":
            for each in dataset.open().lists:
                self.stdout.write(f"{each.name}\t{each.match_on or 'id'}\t{each.size}")
        elif action == "freeze":
            frozen = changes.freeze(None, dataset, name, mc.Query.parse(source))
            self.stdout.write(f'Froze "{frozen.name}". Entries: {frozen.size:,}.')
        elif action == "delete":
            changes.delete(None, dataset, name)
        else:
            entries = self.read(dataset, name, source, options)
            self.report(self.change(dataset, action, name, entries, options), entries)

    def read(self, dataset: Dataset, name: str, source: str, options: dict[str, Any]) -> sources.Entries:
        stored = changes.look_up(dataset, name)
        match_on = options["match_on"] or ((stored.match_on or "id") if stored else None)
        content = sys.stdin.buffer.read() if source == "-" else Path(source)
        try:
            return sources.read_entries(content, column=options["column"], match_on=match_on)
        except sources.Question as question:
            raise mc.BadInput(
                f"{question.problem} Choose with --column: {', '.join(question.choices)}."
            ) from None

    def change(
        self, dataset: Dataset, action: str, name: str, entries: sources.Entries, options: dict[str, Any]
    ) -> changes.Outcome:
        if action != "remove":
            change = changes.add if action == "add" else changes.replace
            return change(None, dataset, name, entries.values, options["match_on"])
        try:
            return changes.remove(None, dataset, name, entries.values, options["confirm"])
        except changes.NeedsConfirmation as doubt:
            raise mc.BadInput(f"{doubt} To go ahead, add --confirm {doubt.count}.") from None

    def report(self, outcome: changes.Outcome, entries: sources.Entries) -> None:
        figures, match_on = outcome.report, outcome.list.match_on or "id"
        self.stdout.write(
            f'{outcome.action.capitalize()} "{outcome.list.name}", which matches on {match_on}.\n'
            f"Read {figures.read + entries.blank + len(entries.rejected):,}: {figures.matched:,} matched, "
            f"{figures.unknown:,} unknown, {figures.duplicates:,} duplicates, {entries.blank:,} blank, "
            f"{len(entries.rejected):,} rejected.\nEntries now: {figures.size:,}."
        )
        for message in (*entries.notes, *(f"Line {line}: {reason}" for line, reason in entries.rejected)):
            self.say(message)
