"""Experiments: an audience divided at random into named groups, for as long as it is kept."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences.lists import changes
from audience_site.audiences.models import Audience, Split, SplitGroup
from audience_site.jobs.models import Job
from audience_site.jobs.running import start
from audience_site.platform import limits
from audience_site.platform.names import first_unused, numbered
from audience_site.platform.registry import Registry

NAME_CHARACTERS = 60  # these two and the audience's name make up the name of a list
GROUP_CHARACTERS = 40
ON_KEEPING = Registry[Callable[[Split], None]]("holdings")
ON_ENDING = Registry[Callable[[Split], None]]("holdings")


def create(
    user: User, audience: Audience, name: str, shares: Sequence[dict[str, Any]], seed: int | None
) -> Split:
    """Its holdout is in force from here on, whatever becomes of its lists."""
    check(shares)
    with transaction.atomic():
        Audience.objects.select_for_update().get(pk=audience.pk)  # or a double click would make two
        if mc.fold(name) in {mc.fold(each.name) for each in audience.splits.all()}:
            raise mc.BadInput(f'This audience already has a split called "{name}". Choose another name.')
        seed = mc.draw_seed() if seed is None else seed
        split = audience.splits.create(user=user, name=name, shares=shares, seed=seed)
        audit.record(user, "split audience", audience, dataset=audience.dataset.name, split=name, seed=seed)
    start_keeping(user, split)
    return split


def start_keeping(user: User, split: Split) -> Job | None:
    """Freezes each group as it is today, and enters whoever is new in the experiment."""
    if (job := latest_job(split)) and not job.is_over:
        return job
    if changes.is_slow_to_freeze(split.audience):
        return start(keep_job, f"Keeping the groups of {split} as lists", user, split_id=split.pk)
    _keep_as_lists(user, split)
    return None


def unkept(snapshot: mc.Snapshot, split: Split) -> list[SplitGroup]:
    """The groups that have no list for today."""
    names = [each.name for each in snapshot.lists if each.id in split.list_ids]
    return [group for group in split.groups if not any(_dated(snapshot, group) in name for name in names)]


def _dated(snapshot: mc.Snapshot, group: SplitGroup) -> str:
    return f", {group.name} ({snapshot.today})"


def keep_job(job: Job, split_id: int) -> None:
    if split := Split.objects.filter(pk=split_id).first():
        _keep_as_lists(job.user, split, job)


def latest_job(split: Split) -> Job | None:
    return Job.objects.of(keep_job).filter(arguments__split_id=split.pk).first()


def _keep_as_lists(user: User | None, split: Split, job: Job | None = None) -> None:
    audience = split.audience
    for hook in ON_KEEPING:
        hook(split)
    with audience.dataset.open().snapshot() as snapshot:
        groups, taken = unkept(snapshot, split), [each.name for each in snapshot.lists]
    for group in groups:
        name = first_unused(numbered(f"{audience.name[:70]}: {split.name}{_dated(snapshot, group)}"), taken)
        progress = partial(job.progress, note=f"Keeping “{group.name}” as a list") if job else None
        kept = changes.freeze(user, audience.dataset, name, audience.reference & group.people, progress)
        split.list_ids.append(kept.id)
        Split.objects.filter(pk=split.pk).update(list_ids=split.list_ids)  # `save` would revive an ended one


@transaction.atomic
def end(user: User | None, split: Split) -> None:
    for hook in ON_ENDING:
        hook(split)
    audit.record(user, "ended split", split.audience, dataset=split.audience.dataset.name, split=split.name)
    split.delete()


def check(shares: Sequence[dict[str, Any]]) -> None:
    limits.enforce(len(shares), limits.SPLIT_GROUPS, "groups")
    if len(shares) < 2:
        raise mc.BadInput("A split needs at least two groups.")
    if len({mc.fold(share["name"]) for share in shares}) < len(shares):
        raise mc.BadInput("Give each group its own name.")
    if not math.isclose(total := sum(share["percent"] for share in shares), 100):
        raise mc.BadInput(f"The groups add up to {total:g}%. Make them add up to 100%.")
    if all(share["holdout"] for share in shares):
        raise mc.BadInput("Every group is held out, so nobody would be reached.")
