import shlex
import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

import meeseeks_core as mc
from audience_site.audiences.lists import changes, entries
from audience_site.datasets.models import Dataset
from audience_site.platform.commands import Command as Base
from meeseeks_core import sources

ARGUMENTS = {
    "show": [],
    **{action: ["NAME", "FILE"] for action in ("save", "add", "remove")},
    "freeze": ["NAME", "QUERY"],
    **{action: ["NAME"] for action in ("unmatched", "put-back", "delete")},
}
UNMATCHED_SAID = 20


class Command(Base):
    help = (
        "Show the lists; save, add to or remove from one with a file; freeze a query as one; print the "
        "entries that match nobody; put back what a save replaced; or delete one."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="show", choices=list(ARGUMENTS))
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
        parser.add_argument("--column", action="append", help="a column of entries; it can be repeated")
        parser.add_argument("--confirm", type=int, metavar="N", help="how many entries come off")
        parser.add_argument("--yes", action="store_true", help="save, however many entries come off")
        parser.add_argument("--dataset")

    def handle(self, action: str, name: str, source: str, **options: Any) -> None:
        if None in [name, source][: len(ARGUMENTS[action])]:
            raise mc.BadInput(f"Use it like this: meeseeks list {action} {' '.join(ARGUMENTS[action])}")
        dataset = Dataset.objects.chosen(options["dataset"])
        if action == "show":
            for each in dataset.open().lists:
                self.stdout.write(f"{each.name}\t{each.match_on or 'id'}\t{each.size}")
        elif action == "freeze":
            frozen = changes.freeze(None, dataset, name, mc.Query.parse(source))
            self.stdout.write(f'Froze "{frozen.name}". Entries: {frozen.size:,}.')
        elif action == "unmatched":
            for entry in entries.unmatched(None, dataset, changes.find(dataset, name)):
                self.stdout.write(entry)
        elif action == "put-back":
            back = changes.put_back(None, dataset, name)
            self.stdout.write(f'Put back "{back.name}". Entries now: {back.size:,}.')
        elif action == "delete":
            changes.delete(None, dataset, name)
        else:
            read = self.read(dataset, name, source, options)
            self.report(self.change(dataset, action, name, read, options), read)

    def read(self, dataset: Dataset, name: str, source: str, options: dict[str, Any]) -> sources.Entries:
        stored = changes.look_up(dataset, name)
        content = sys.stdin.buffer.read() if source == "-" else Path(source)
        try:
            return entries.read(dataset, stored, content, options["column"] or [], options["match_on"])
        except sources.Question as question:
            raise mc.BadInput(
                f"{question.problem} Choose with --column: {', '.join(question.choices)}."
            ) from None

    def change(
        self, dataset: Dataset, action: str, name: str, read: sources.Entries, options: dict[str, Any]
    ) -> changes.Outcome:
        if action == "add":
            return changes.add(None, dataset, name, read.values, options["match_on"])
        if action == "save":
            if stored := changes.look_up(dataset, name):
                self.confirm(entries.loss(dataset, stored, read.values, options["match_on"]), options)
            return changes.replace(None, dataset, name, read.values, options["match_on"])
        try:
            return changes.remove(None, dataset, name, read.values, options["confirm"])
        except changes.NeedsConfirmation as doubt:
            raise mc.BadInput(f"{doubt} To go ahead, add --confirm {doubt.count}.") from None

    def confirm(self, loss: entries.Loss, options: dict[str, Any]) -> None:
        """A person is asked about any loss. A script is stopped only by what looks like the wrong file."""
        if not loss.count or options["yes"] or options["confirm"] == loss.count:
            return
        problem = f"{loss} Among them: {', '.join(loss.examples)}." if loss.examples else str(loss)
        if sys.stdin.isatty() and options["confirm"] is None:
            self.say(f"{problem}\nReplace the list? [y/N]")
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise mc.BadInput("Nothing was changed.")
        elif loss.is_drastic or options["confirm"] is not None:
            raise mc.BadInput(f"{problem} To go ahead, add --confirm {loss.count}, or --yes.")

    def report(self, outcome: changes.Outcome, read: sources.Entries) -> None:
        figures, stored = outcome.report, outcome.list
        match_on = "the ID and every email and phone" if outcome.anywhere else stored.match_on or "id"
        self.stdout.write(
            f'{outcome.action.capitalize()} "{stored.name}", which matches on {match_on}.\n'
            f"Read {figures.read + read.blank + len(read.rejected):,}: {figures.matched:,} matched, "
            f"{figures.unknown:,} unknown, {figures.duplicates:,} duplicates, {read.blank:,} blank, "
            f"{len(read.rejected):,} rejected.\nEntries now: {figures.size:,}."
        )
        for message in (*read.notes, *outcome.notes, *(f"Line {line}: {why}" for line, why in read.rejected)):
            self.say(message)
        for entry in outcome.unmatched.head(UNMATCHED_SAID):
            self.say(f"Matches nobody: {entry}")
        if len(outcome.unmatched) > UNMATCHED_SAID:
            self.say(f"For the rest: meeseeks list unmatched {shlex.quote(stored.name)}")
        if outcome.action == "replaced" and figures.changed:
            self.say(f"To undo this: meeseeks list put-back {shlex.quote(stored.name)}")
