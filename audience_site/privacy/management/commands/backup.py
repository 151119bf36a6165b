from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from audience_site.platform import commands
from audience_site.platform.terminal import progress_bar
from audience_site.privacy.backups import backup
from audience_site.server.standalone import servers_running


class Command(commands.Command):
    help = "Write everything to one file: profiles, lists, audiences and users."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def handle(self, *, file: Path, **options: Any) -> None:
        with servers_running(self.say), progress_bar("Backing up") as progress:
            sizes = backup.back_up(file, progress)
        self.say(f"Wrote {file}. Datasets: {len(sizes):,}. Profiles: {sum(sizes.values()):,}.")
