"""Experiments: an audience divided at random into named groups, for as long as it is kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import resolve
from audience_site.audiences.lists import changes
from audience_site.audiences.models import Audience, Group, Split
from audience_site.jobs.models import Job
from audience_site.jobs.running import start
from audience_site.platform import limits
from audience_site.platform.cells import number_text

NAME_CHARACTERS = 60  # these two and the audience's name make up the name of a list
GROUP_CHARACTERS = 40
FIELDS_COMPARED = 5
VALUES_COMPARED = 3


def create(
    user: User, audience: Audience, name: str, shares: Sequence[dict[str, Any]], seed: int | None
) -> Split:
    """Its holdout is in force from here on, whatever becomes of its lists."""
    _check(shares)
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
    """Freezes each group as it is today, so that results can be measured after the audience has moved on."""
    if (job := latest_job(split)) and not job.is_over:
        return job
    if changes.is_slow_to_freeze(split.audience):
        return start(keep_job, f"Keeping the groups of {split} as lists", user, split_id=split.pk)
    _keep_as_lists(user, split)
    return None


def unkept(snapshot: mc.Snapshot, split: Split) -> list[Group]:
    """The groups that have no list for today."""
    names = [each.name for each in snapshot.lists if each.id in split.list_ids]
    return [group for group in split.groups if not any(_dated(snapshot, group) in name for name in names)]


def _dated(snapshot: mc.Snapshot, group: Group) -> str:
    return f", {group.name} ({snapshot.today})"


def keep_job(job: Job, split_id: int) -> None:
    if split := Split.objects.filter(pk=split_id).first():
        _keep_as_lists(job.user, split, job)


def latest_job(split: Split) -> Job | None:
    return Job.objects.of(keep_job).filter(arguments__split_id=split.pk).first()


def _keep_as_lists(user: User | None, split: Split, job: Job | None = None) -> None:
    audience = split.audience
    with audience.dataset.open().snapshot() as snapshot:
        groups, taken = unkept(snapshot, split), {mc.fold(each.name) for each in snapshot.lists}
    for group in groups:
        name = _unused(f"{audience.name[:70]}: {split.name}{_dated(snapshot, group)}", taken)
        progress = partial(job.progress, note=f"Keeping “{group.name}” as a list") if job else None
        kept = changes.freeze(user, audience.dataset, name, audience.reference & group.people, progress)
        split.list_ids.append(kept.id)
        Split.objects.filter(pk=split.pk).update(list_ids=split.list_ids)  # `save` would revive an ended one


@transaction.atomic
def end(user: User, split: Split) -> None:
    audit.record(user, "ended split", split.audience, dataset=split.audience.dataset.name, split=split.name)
    split.delete()


def _unused(name: str, taken: set[str]) -> str:
    names = [name, *(f"{name} {number}" for number in range(2, len(taken) + 2))]
    return next(each for each in names if mc.fold(each) not in taken)


def _check(shares: Sequence[dict[str, Any]]) -> None:
    limits.enforce(len(shares), limits.SPLIT_GROUPS, "groups")
    if len(shares) < 2:
        raise mc.BadInput("A split needs at least two groups.")
    if len({mc.fold(share["name"]) for share in shares}) < len(shares):
        raise mc.BadInput("Give each group its own name.")
    if not math.isclose(total := sum(share["percent"] for share in shares), 100):
        raise mc.BadInput(f"The groups add up to {total:g}%. Make them add up to 100%.")
    if all(share["holdout"] for share in shares):
        raise mc.BadInput("Every group is held out, so nobody would be reached.")


@dataclass(frozen=True)
class Trait:
    """Something that people have or lack, and the share of each group that has it."""

    field: str
    value: str
    shares: list[float | None]  # None for an empty group

    @property
    def gap(self) -> float:
        """In percentage points."""
        known = [share for share in self.shares if share is not None]
        return 100 * (max(known, default=0) - min(known, default=0))


@dataclass(frozen=True)
class Balance:
    sizes: list[int]
    traits: list[Trait]

    @property
    def widest_gap(self) -> float:
        return max((trait.gap for trait in self.traits), default=0)


def balance(snapshot: mc.Snapshot, split: Split) -> Balance:
    """How alike the groups are today."""
    members = resolve.expand(split.audience.dataset, split.audience.reference)
    traits = _main_traits(snapshot, members)
    counts = [
        snapshot.count_many([mc.everyone(), *traits.values()], within=members & each.people)
        for each in split.groups
    ]
    return Balance(
        [group[0] for group in counts],
        [
            Trait(*label, [group[at] / group[0] if group[0] else None for group in counts])
            for at, label in enumerate(traits, start=1)
        ],
    )


def _main_traits(snapshot: mc.Snapshot, members: mc.Query) -> dict[tuple[str, str], mc.Query]:
    """Without those that all the members share, or none: on those, any split is even."""
    fields = [field for field in snapshot.spec.fields if not field.personal]
    traits: dict[tuple[str, str], mc.Query] = {}
    for field in [each for each in fields if mc.kind_of(each).is_category][:FIELDS_COMPARED]:
        for value, _ in snapshot.breakdown(members, field.id, top=VALUES_COMPARED):
            traits[field.name, value] = mc.field(field.id) == value
    for field in [each for each in fields if mc.kind_of(each).holds == "number"][:FIELDS_COMPARED]:
        for cut in snapshot.quantiles(field.id, [0.5, 0.9, 0.99]):
            traits[field.name, f"over {number_text(cut)}"] = mc.field(field.id) > cut
    size, *holders = snapshot.count_many([mc.everyone(), *traits.values()], within=members)
    return {label: traits[label] for label, count in zip(traits, holders, strict=True) if 0 < count < size}
