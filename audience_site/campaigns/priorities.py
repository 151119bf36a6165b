"""Audiences in an order, so that nobody gets two of the campaigns."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import saving
from audience_site.audiences.gate import gate_for
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.campaigns.models import Level, Priority
from audience_site.datasets.models import Dataset
from audience_site.platform import limits

NAME_CHARACTERS = 60


@transaction.atomic
def create(user: User | None, dataset: Dataset, name: str, sources: Sequence[Audience] = ()) -> Priority:
    Dataset.objects.select_for_update().get(pk=dataset.pk)
    if not (name := " ".join(name.replace("\0", "").split())):
        raise mc.BadInput("Give the priority group a name.")
    limits.enforce(len(name), NAME_CHARACTERS, "characters in the name")
    if mc.fold(name) in {mc.fold(each.name) for each in dataset.priorities.all()}:
        raise mc.BadInput(f'There is already a priority group called "{name}". Choose another name.')
    priority = dataset.priorities.create(user=user, name=name)
    arrange(user, priority, sources, priority.version)
    return priority


@transaction.atomic
def arrange(user: User | None, priority: Priority, sources: Sequence[Audience], based_on: int) -> None:
    """Makes these its levels. One that stays keeps its audience, and so its syncs."""
    _check(priority, sources)
    if not Priority.objects.filter(pk=priority.pk, version=based_on).update(version=based_on + 1):
        raise mc.BadInput(f'"{priority}" was changed meanwhile. Look at its order now, and try again.')
    priority.version = based_on + 1
    kept = {each.source: each.audience for each in priority.levels.select_related("source", "audience")}
    priority.levels.all().delete()  # while they are levels, their audiences cannot be changed
    for source in kept.keys() - set(sources):
        saving.delete(kept[source], user)
    for position, source in enumerate(sources):
        audience = kept.get(source) or _new_audience(priority, source)
        saved = saving.save(audience, definition(source, sources[:position]), user)
        priority.levels.create(position=position, source=source, audience=saved)
    audit.record(
        user, "arranged priorities", priority, dataset=priority.dataset.name, order=list(map(str, sources))
    )


@transaction.atomic
def delete(user: User | None, priority: Priority) -> None:
    arrange(user, priority, [], priority.version)
    priority.delete()


def definition(source: Audience, above: Sequence[Audience]) -> mc.Query:
    """It leaves out all of those above, held back or not, so no holdout falls through."""
    return source.reference - mc.Or(tuple(each.reference for each in above)) if above else source.reference


def _new_audience(priority: Priority, source: Audience) -> Audience:
    name = f"{priority}: {source}"[: mc.limits.NAME_CHARACTERS]
    description = f"A level of the priority group “{priority}”, which sets its definition."
    return Audience(dataset=priority.dataset, name=name, description=description, tags=["Priorities"])


def _check(priority: Priority, sources: Sequence[Audience]) -> None:
    limits.enforce(len(sources), limits.PRIORITY_LEVELS, "levels in a priority group")
    if len(set(sources)) < len(sources):
        raise mc.BadInput("An audience can be in a priority group only once.")
    catalog, own = AudienceCatalog(priority.dataset), {each.audience for each in priority.levels.all()}
    for source in sources:
        if own & catalog.reached_from(source.reference):
            raise mc.BadInput(f'"{source}" is made from this group, so it cannot be one of its levels.')


def refuse_edit(audience: Audience) -> None:
    if level := Level.objects.filter(audience=audience).first():
        above = [each.source for each in level.priority.levels.filter(position__lt=level.position)]
        if audience.query != definition(level.source, above):
            raise mc.BadInput(
                f'The priority group "{level.priority}" sets who is in "{audience}". '
                f'Change its order, or edit "{level.source}".'
            )


@dataclass(frozen=True)
class Standing:
    level: Level
    matches: int
    losses: list[tuple[Audience, int]]  # to each level above that takes any
    can_go: int

    @property
    def lost(self) -> int:
        return sum(count for _, count in self.losses)

    @property
    def gets(self) -> int:
        return self.matches - self.lost


def standings(snapshot: mc.Snapshot, priority: Priority) -> list[Standing]:
    """From one count."""
    if not (levels := list(priority.levels.select_related("source__dataset", "audience__dataset"))):
        return []
    catalog = AudienceCatalog(priority.dataset)
    gate = gate_for(snapshot, catalog, mc.Or(tuple(each.audience.reference for each in levels)))
    gate.check(snapshot)
    matching = [catalog.expand(each.source.reference) for each in levels]
    getting = [mc.And((people, *(~each for each in matching[:at]))) for at, people in enumerate(matching)]
    asked = [
        [people, gate.admit(getting[at]), *(mc.And((people, above)) for above in getting[:at])]
        for at, people in enumerate(matching)
    ]
    counts = iter(snapshot.count_many([query for queries in asked for query in queries]))

    def standing(at: int) -> Standing:
        matches, can_go, *lost = (next(counts) for _ in asked[at])
        losses = [(above.source, count) for above, count in zip(levels, lost, strict=False) if count]
        return Standing(levels[at], matches, losses, can_go)

    return list(map(standing, range(len(levels))))
