from typing import Any

from django.core.management import CommandError, CommandParser

from audience_site.imports.feed.feeds import eviction_risk
from audience_site.platform import commands
from audience_site.platform.engine import store
from audience_site.platform.terminal import progress_bar
from audience_site.server.standalone import servers_running


class Command(commands.Command):
    help = "Verify every checksum, and each shard's eviction and durability settings."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--sweep", action="store_true", help="delete keys that belong to no dataset")

    def handle(self, *, sweep: bool, **options: Any) -> None:
        with servers_running(self.say), progress_bar("Checking") as progress:
            report = store().check(sweep=sweep, progress=progress)
            problems = [*report.problems, *filter(None, [eviction_risk()])]
        for warning in report.warnings:
            self.say(f"Warning: {warning}")
        if problems:
            raise CommandError("\n".join([f"Problems found: {len(problems):,}.", *problems]))
        self.stdout.write(
            f"No damage. Datasets: {report.datasets:,}. Bytes verified: {report.verified_bytes:,}."
        )
        if report.orphans:
            fate = "They have been deleted." if sweep else "Delete them with --sweep."
            self.stdout.write(f"Keys that belong to no dataset: {report.orphans:,}. {fate}")
