from typing import Any

from audience_site import commands
from audience_site.shards.models import Shard


class Command(commands.Command):
    help = "Print the shards' URLs for mc.connect, one a line."

    def handle(self, **options: Any) -> None:
        for url in Shard.objects.urls():
            self.stdout.write(url)
