from argparse import SUPPRESS, BooleanOptionalAction
from dataclasses import replace
from typing import Any

from django.core.management import CommandError, CommandParser

import meeseeks_core as mc
from audience_site.datasets import changes
from audience_site.datasets.models import Dataset
from audience_site.datasets.wording import ROLES
from audience_site.platform.commands import Command as Base
from audience_site.platform.templatetags.ui import people, percent
from audience_site.platform.terminal import progress_bar


def days(text: str) -> int | None:
    return None if text == "none" else int(text)


def role(text: str) -> str | None:
    return None if text == "none" else text


def properties(text: str) -> dict[str, str]:
    pairs = (each.rsplit("=", 1) for each in text.split(",") if each)
    return {name.strip(): kind.strip() for name, kind in pairs}


Options = dict[str, dict[str, Any]]
OF_A_FIELD: Options = {
    "kind": {"choices": mc.KINDS},
    "separator": {"help": "between tags in one cell"},
    "personal": {"action": BooleanOptionalAction, "help": "hidden from viewers"},
    "role": {"type": role, "choices": [*ROLES, None], "help": "in ad files, or `none`"},
    "retention_days": {"type": days, "help": "how long events are kept, or `none`"},
    "yes_no": {"action": BooleanOptionalAction, "help": "whether no also matches false"},
    "properties": {"type": properties, "metavar": "NAME=KIND,...", "help": "all of them"},
    "refunds": {"action": BooleanOptionalAction, "help": "what negative amounts are"},
}
OF_A_CHANGE: Options = {
    "name": {"help": "a new name for the field"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "of text made a number"},
    "date_order": {"choices": ["dmy", "mdy"], "help": "of text made a date"},
}
OF_THE_DATASET: Options = {
    "time_zone": {},
    "country": {"type": str.upper, "help": "of phone numbers without a country code"},
}
SETTINGS = OF_A_FIELD | OF_A_CHANGE | OF_THE_DATASET
ACTIONS: dict[str, tuple[type[changes.Change], Options]] = {
    "add": (changes.AddField, OF_A_FIELD),
    "change": (changes.EditField, OF_A_FIELD | OF_A_CHANGE),
    "drop": (changes.DropField, {}),
    "set": (changes.EditSettings, OF_THE_DATASET),
}


class Command(Base):
    help = "Show a dataset's fields, or review a change to them. Nothing changes without --apply."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", choices=ACTIONS, help="on a field; `set` is for the dataset")
        parser.add_argument("field", nargs="?", default="")
        parser.add_argument("--dataset")
        parser.add_argument("--apply", action="store_true", help="make the change")
        parser.add_argument(
            "--drop-unconvertible", action="store_true", help="clear values that do not convert"
        )
        settings = parser.add_argument_group("settings", argument_default=SUPPRESS)
        for name, how in SETTINGS.items():
            settings.add_argument(f"--{name.replace('_', '-')}", **how)

    def handle(self, *, action: str | None, dataset: str | None, **options: Any) -> None:
        change = draft(action, options)
        chosen = Dataset.objects.chosen(dataset)
        if change is None:
            self.show(chosen)
            return
        review = change.review(chosen, chosen.open())
        self.report(review)
        if review.refusal:
            raise changes.Refused(review.refusal)
        if not options["apply"]:
            self.say("Nothing has changed. Add --apply to make this change.")
            return
        if review.losses and not options["drop_unconvertible"]:
            raise CommandError("Nothing has changed. Add --drop-unconvertible to clear those values.")
        with progress_bar("Rebuilding") as progress:
            changes.apply(chosen, replace(change, losses=review.losses), None, progress)
        self.say("The change is applied.")

    def show(self, dataset: Dataset) -> None:
        with dataset.open().snapshot() as snapshot:
            fields = snapshot.spec.fields
            size, *filled = snapshot.count_many([None, *(mc.field(each.id).is_set() for each in fields)])
        self.say(
            f"{dataset}: {people(size)}, time zone {snapshot.spec.time_zone}, country {snapshot.spec.country}"
        )
        width = max((len(each.name) for each in fields), default=0)
        for each, count in zip(fields, filled, strict=True):
            kept = each.retention_days and f"kept {each.retention_days} days"
            notes = ", ".join(str(note) for note in (each.personal and "personal", each.role, kept) if note)
            self.stdout.write(
                f"{each.name:{width}}  {each.kind:8}  {percent(count, size):>6}  {notes}".rstrip()
            )
            for one in each.properties:
                self.stdout.write(f"  {one.name}: {one.kind}")

    def report(self, review: changes.Review) -> None:
        lines = review.steps + review.warnings
        if review.preview:
            lines += [f'"{before}" becomes {after}' for before, after in review.preview.samples]
        if review.preview and review.losses:
            examples = ", ".join(f'"{value}" ({count:,})' for value, count in review.preview.examples)
            lines.append(f"The values of {people(review.losses)} would not convert: {examples}.")
        lines += [f"Used by {each.use}{each.shift and f', which {each.shift}'}." for each in review.uses]
        self.stdout.write("\n".join(lines))


def draft(action: str | None, options: dict[str, Any]) -> changes.Change | None:
    change, allowed = ACTIONS[action] if action else (None, {})
    settings = {name: options[name] for name in SETTINGS if name in options}
    if stray := sorted(settings.keys() - set(allowed)):
        raise CommandError(f"--{stray[0].replace('_', '-')} does not go with `spec {action or ''}`.")
    if action and (action == "set") == bool(options["field"]):
        raise CommandError(
            "`spec set` takes no field." if action == "set" else f"Name the field to {action}."
        )
    if action == "add" and "kind" not in settings:
        raise CommandError("Say what the new field holds, with --kind.")
    return change(options["field"], settings) if change else None
