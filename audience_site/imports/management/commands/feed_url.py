from typing import Any

from django.conf import settings
from django.core.management import CommandError

from audience_site.imports.feed.feeds import eviction_risk
from audience_site.platform import commands


class Command(commands.Command):
    help = (
        "Print the URL of the Redis server that holds each dataset's feed, the list meeseeks:feed:<dataset>."
    )

    def handle(self, **options: Any) -> None:
        if risk := eviction_risk():
            raise CommandError(risk)
        self.stdout.write(settings.JOBS_URL)
