from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

import meeseeks_core as mc
from audience_site.platform import commands
from audience_site.platform.engine import store
from audience_site.platform.terminal import progress_bar
from audience_site.privacy.backups import backup
from audience_site.server.preparing import prepare_database
from audience_site.server.standalone import servers_running


class Command(commands.Command):
    help = "Load a backup onto this home's shards. It replaces the users too."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--replace", action="store_true", help="delete the datasets that are here")

    def handle(self, *, file: Path, replace: bool, **options: Any) -> None:
        prepare_database()
        with servers_running(self.say), progress_bar("Restoring") as progress:
            try:
                kept = backup.restore(file, replace, progress)
            except mc.WouldOverwrite as error:
                raise CommandError(f"{error} To go ahead, add --replace.") from None
            names = ", ".join(store().datasets()) or "no datasets"
        self.say(f"Restored {names}. Everyone must sign in again, and API tokens must be made again.")
        for sentence in kept:
            self.say(sentence)
