import re
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from audience_site.accounts import audit
from audience_site.connections.sources import changes, freshness
from audience_site.connections.sources.models import Source
from audience_site.datasets.models import Dataset
from audience_site.imports import arguments
from audience_site.jobs import schedules
from audience_site.jobs.models import Status
from audience_site.platform import commands


class Command(commands.Command):
    help = "Add, run, change, list or remove the databases and folders that data comes from."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action")
        add = actions.add_parser("add", help="save a source")
        run = actions.add_parser("run", help="import what is new, and print the report")
        change = actions.add_parser(
            "change", help="give it another address, query, cursor, schedule or option"
        )
        remove = actions.add_parser("remove", help="forget it, and keep what it imported")
        actions.add_parser("list", help="print each source, and how fresh its data is")
        for each in (add, run, change, remove):
            each.add_argument("name", metavar="NAME")
        add.add_argument("url", metavar="URL", help="postgresql://, mysql://, sqlite:///, file:// or s3://")
        add.add_argument("--dataset", metavar="NAME", help="made if it is new")
        add.add_argument(
            "--list", dest="list_name", default="", metavar="NAME", help="add its rows to this list"
        )
        change.add_argument("--url", default="")
        for each in (add, change):
            each.add_argument("--query", metavar="SQL")
            each.add_argument("--cursor", metavar="COLUMN", help="a column that grows when a row changes")
            each.add_argument(
                "--every", metavar="CRON", help='such as "0 6 * * *", in the dataset\'s time zone'
            )
            each.add_argument(
                "--no-consent-rules",
                action="store_true",
                help='make no "never export" rule of a new consent column',
            )
            arguments.add_options(each)
        run.add_argument("--force", action="store_true", help="accept changed columns, or a large removal")

    def handle(self, *, action: str | None, **given: Any) -> None:
        getattr(self, action or "list")(**given)

    def add(self, *, name: str, url: str, dataset: str | None, list_name: str, **given: Any) -> None:
        query, cursor, cron = (given[each] or "" for each in ("query", "cursor", "every"))
        source = changes.described(name, _anchored(url), query, cursor, cron, list_name)
        source.makes_rules = not given["no_consent_rules"]
        dataset = dataset or Dataset.objects.chosen(None).name
        changes.add(None, source, dataset, arguments.options_from(given).to_json())
        self.say(f"Saved. Schedule: {schedules.in_words(source.cron)}. `meeseeks source run` runs it now.")

    def run(self, *, name: str, force: bool, **given: Any) -> None:
        source = Source.objects.named(name)
        if force:
            audit.record(None, "forced source", source, dataset=str(source.dataset))
        if (schedule := schedules.find(source.key)) and schedule.is_busy:
            self.say("Waiting for the run that is under way.")
        job = schedules.run_here(source.key, force=force)
        if job.status != Status.DONE:
            problem = arguments.with_flags(job.error).replace("force a run", "run it with --force")
            problem += " Give that to `meeseeks source change`." if job.result else ""
            raise CommandError(problem or "The run was cancelled.")
        self.stdout.write(f"Dataset: {source.dataset}\n{(job.result or {})['report']}")

    def change(self, *, name: str, url: str, **given: Any) -> None:
        source = Source.objects.named(name)
        source.makes_rules &= not given["no_consent_rules"]
        kept = {"query": source.query, "cursor": source.cursor, "every": source.cron}
        query, cursor, cron = (
            old if given[option] is None else given[option] for option, old in kept.items()
        )
        changes.change(
            None, source, _anchored(url), query, cursor, cron, arguments.options_from(given).to_json()
        )

    def remove(self, *, name: str, **given: Any) -> None:
        changes.remove(None, Source.objects.named(name))

    def list(self, **given: Any) -> None:
        for each in freshness.of_sources():
            state = each.trouble or (f"up to {each.up_to}" if each.up_to else "not read yet")
            source = each.source
            self.stdout.write(
                "\t".join(map(str, [source, source.dataset, source.address, each.schedule, state]))
            )


def _anchored(url: str) -> str:
    """A worker has another working folder, so `sqlite:///shop.db` and `file://in/*.csv` are made whole."""
    if (found := re.fullmatch("sqlite:///([^/].*)", url)) and Path(found[1]).is_file():
        return f"sqlite://{Path(found[1]).resolve()}"
    return f"file://{Path.cwd() / found[1]}" if (found := re.fullmatch("file://([^/].*)", url)) else url
