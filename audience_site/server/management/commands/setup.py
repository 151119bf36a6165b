from typing import Any

from django.conf import settings
from django.core.management import CommandError

from audience_site.platform import commands
from audience_site.server.preparing import prepare_admin, prepare_database, refuse_an_unfit_jobs_server


class Command(commands.Command):
    help = "Without `up`: migrate the database, and make the first shards and the admin."

    def handle(self, **options: Any) -> None:
        if not settings.FIRST_SHARD_URLS:
            raise CommandError("Set MEESEEKS_SHARDS to the shards' URLs, or let `meeseeks up` run its own.")
        refuse_an_unfit_jobs_server()
        prepare_database()
        self.stdout.write(prepare_admin())
