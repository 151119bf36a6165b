import io
from typing import Any

from django.core.management import CommandParser

import meeseeks_core as mc
from audience_site.exports import planning, running
from audience_site.exports.management.ordering import account, add_arguments, order
from audience_site.platform.commands import Command as Base


class Command(Base):
    help = "Print K random IDs as CSV. Opt-outs and holdouts are left out first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("query", help='such as "plan = gold and spend > 100", or "everyone"')
        parser.add_argument("-k", required=True, help="how many people")
        parser.add_argument("--seed", help="the same seed gives the same people; by default one is drawn")
        add_arguments(parser)

    def handle(self, **options: Any) -> None:
        export = order(options, split=planning.NO_SPLIT)
        output = io.BytesIO()
        export.escaped = mc.write_csv([running.draw(export).to_frame()], output, for_excel=False)
        self.stdout.write(output.getvalue().decode(), ending="")
        self.say(account("Sampled", export))
