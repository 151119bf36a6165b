import shutil
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

import meeseeks_core as mc
from audience_site.exports import files, planning, running
from audience_site.exports.management.ordering import account, add_arguments, order
from audience_site.exports.models import Export
from audience_site.platform.commands import Command as Base


class Command(Base):
    help = "Write an audience to a file, and print its path. Opt-outs and holdouts are left out."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("query", help='such as "plan = gold", or \'audience "Big spenders"\'')
        parser.add_argument(
            "-o", "--output", type=Path, default=Path(), help="a file, or a folder (default: this one)"
        )
        parser.add_argument("--format", default="csv", choices=list(mc.FORMATS))
        parser.add_argument(
            "--field",
            dest="fields",
            metavar="FIELD",
            action="append",
            default=[],
            help="a column beside the ID; repeatable",
        )
        parser.add_argument("-k", help="this many at random, instead of everyone")
        parser.add_argument("--seed", help="with -k: the same seed gives the same people")
        parser.add_argument(
            "--split", help="one file for each group of this split (default: the audience's newest)"
        )
        parser.add_argument(
            "--no-split", dest="split", action="store_const", const=planning.NO_SPLIT, help="one file"
        )
        add_arguments(parser)

    def handle(self, **options: Any) -> None:
        export = order(options, **{name: options[name] for name in ("format", "fields", "split")})
        output: Path = options["output"]
        if not output.parent.is_dir():
            raise mc.BadInput(f"There is no folder {output.parent}.")
        if export.split and not output.is_dir():
            raise mc.BadInput(
                f'The split "{export.split}" gives a file for each group. Name a folder, or add --no-split.'
            )
        for number, file in enumerate(running.write(export).files):
            self.copy(export, number, output / file["name"] if output.is_dir() else output)
        self.say(account("Exported", export))

    def copy(self, export: Export, number: int, path: Path) -> None:
        with files.open_file(export, number) as stored, mc.whole_file(path) as copy:
            shutil.copyfileobj(stored, copy)
        self.stdout.write(str(path))
