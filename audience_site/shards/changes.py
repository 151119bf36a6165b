"""Changes to the set of shards, for the page and the commands."""

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.datasets.engine import store
from audience_site.shards.models import Shard

SCHEMES = ("redis://", "rediss://", "unix://", "redis+cluster://", "rediss+cluster://")


def probe(url: str) -> None:
    if not url.startswith(SCHEMES):
        raise mc.BadInput("A shard's URL starts with redis://, rediss://, unix:// or redis+cluster://.")
    mc.probe_shard(url)


def add(user: User | None, url: str) -> None:
    probe(url)
    store().add_shard(url)
    Shard.objects.get_or_create(location=url)
    audit.record(user, "added shard", mc.public_address(url))
