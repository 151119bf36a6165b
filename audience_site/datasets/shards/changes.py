"""Changes to the set of shards, for the page and the commands."""

from operator import attrgetter

from django.db import transaction
from django.db.models import QuerySet

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.jobs.models import Job
from audience_site.jobs.running import start
from audience_site.platform.engine import store
from audience_site.platform.models import Shard

SCHEMES = ("redis://", "rediss://", "unix://", "redis+cluster://", "rediss+cluster://")
TITLES = {"rebalance": "Rebalancing", "drain": "Draining a shard", "remove": "Removing a shard"}


def statuses() -> list[tuple[mc.ShardStatus, Shard | None]]:
    """A shard that was added through the library has no row."""
    rows = {mc.public_address(row.url): row for row in Shard.objects.all()}
    return [
        (status, rows.get(status.address)) for status in sorted(store().shards(), key=attrgetter("address"))
    ]


def find(shard: str) -> tuple[mc.ShardStatus, Shard | None]:
    """By its ID, its URL or its built-in name."""
    known, wanted = statuses(), mc.public_address(shard) if shard.startswith(SCHEMES) else shard
    for status, row in known:
        if wanted in (status.id, status.address, row and row.is_private and row.location):
            return status, row
    for status, _ in known:
        if status.id == "?":  # without the roster, it is not known which shard has which ID
            raise mc.ShardUnavailable(str(status.problem))
    raise mc.UnknownShard(wanted, (status.address for status, _ in known))


def probe(url: str) -> None:
    if not url.startswith(SCHEMES):
        raise mc.BadInput("A shard's URL starts with redis://, rediss://, unix:// or redis+cluster://.")
    mc.probe_shard(url)


def add(user: User | None, url: str) -> None:
    probe(url)
    store().add_shard(url)
    Shard.objects.get_or_create(location=url)
    audit.record(user, "added shard", mc.public_address(url))


def undrain(user: User | None, shard: str) -> None:
    status, _ = find(shard)
    store().undrain_shard(status.id)
    audit.record(user, "put shard back in use", status.address)


def change_address(user: User | None, shard: str, url: str) -> None:
    probe(url)
    status, row = find(shard)
    store().change_shard_address(status.address, url)
    with transaction.atomic():
        if row:
            row.delete()
        Shard.objects.get_or_create(location=url)
    audit.record(user, "changed address of shard", mc.public_address(url), was=status.address)


def has_lost_writes(status: mc.ShardStatus) -> bool:
    return status.state in ("blank", "out of date") and not status.drained


def accept_loss(user: User | None) -> None:
    lost = [status.address for status, _ in statuses() if has_lost_writes(status)]
    store().accept_loss()
    audit.record(user, "accepted loss of recent writes", ", ".join(lost) or "all shards")


def move_data(user: User | None, action: str, shard: str, progress: mc.Progress) -> str:
    """One of TITLES. Returns what came of it, in words."""
    if action == "rebalance":
        moves = store().rebalance(progress)
        audit.record(user, "rebalanced", "all shards", moves=moves)
        return "The shards have been evened out." if moves else "No move would make the shards more even."
    status, row = find(shard)
    if action == "drain":
        store().drain_shard(status.id, progress)
        audit.record(user, "drained shard", status.address)
        return f"{status.address} holds no data, and takes no more. Remove it next, which empties its files."
    store().remove_shard(status.id, progress)
    if row:
        row.delete()
    audit.record(user, "removed shard", status.address)
    if status.state == "down":
        return f"{status.address} has been removed. It was off, so delete its files: they may hold profiles."
    return f"{status.address} has been removed. It can be shut down."


def jobs() -> QuerySet[Job]:
    """The newest first."""
    return Job.objects.of(run_job)


def start_job(user: User | None, action: str, shard: str) -> None:
    if (latest := jobs().first()) and not latest.is_over:
        raise mc.BadInput(f"{latest} is still under way. Wait for it, or cancel it.")
    start(run_job, TITLES[action], user, action=action, shard=shard)


def run_job(job: Job, action: str, shard: str) -> str:
    return move_data(job.user, action, shard, lambda done, total: job.progress(done, total, "Moving data"))
