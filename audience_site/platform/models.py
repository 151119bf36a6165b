from typing import ClassVar

from django.conf import settings
from django.db import models

from audience_site.platform import home


def url_at(location: str) -> str:
    return location if "://" in location else home.server_url(settings.HOME, location)


class Shards(models.Manager["Shard"]):
    def urls(self) -> tuple[str, ...]:
        return tuple(url_at(location) for location in self.values_list("location", flat=True))


class Shard(models.Model):
    # A URL, or the name of a server that `meeseeks up` runs. A name follows the home folder when it
    # is moved, and keeps a copied home away from the original's servers.
    location = models.TextField(unique=True)

    objects: ClassVar[Shards] = Shards()

    class Meta:
        db_table = "shards_shard"
        ordering = ["id"]

    @property
    def url(self) -> str:
        """May hold a password: never show or log it."""
        return url_at(self.location)

    @property
    def is_private(self) -> bool:
        return self.url != self.location
