from typing import Any

from django.conf import settings

from audience_site import commands


class Command(commands.Command):
    help = (
        "Print the URL of the Redis server that holds each dataset's feed, the list meeseeks:feed:<dataset>."
    )

    def handle(self, **options: Any) -> None:
        self.stdout.write(settings.JOBS_URL)
