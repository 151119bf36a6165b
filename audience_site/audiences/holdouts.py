"""The people whom an experiment holds back. They follow an audience into whatever is made from it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import meeseeks_core as mc
from audience_site.audiences import resolve
from audience_site.audiences.models import Audience, Split
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.models import Dataset
from audience_site.platform.registry import Registry

RELATED = Registry[Callable[[set[Audience]], Iterable[Audience]]]("holdings")  # whose holdouts these keep too
LEARNED = Registry[Callable[[Dataset], dict[str, Audience]]]("holdings")  # by the ID of a field made from it


@dataclass(frozen=True)
class Holdout:
    people: mc.Query  # ready to count
    key: str  # permanent
    split: Split | None = None  # or it is the global one

    @property
    def name(self) -> str:
        return f"{self.split.audience}: {self.split}" if self.split else "Global holdout"

    def is_called(self, name: str) -> bool:
        short = (self.split.name, self.split.audience.name) if self.split else ("global",)
        return mc.fold(name) in map(mc.fold, (self.key, self.name, *short))


class WhichHoldout(mc.BadInput):
    def __init__(self, problem: str, choices: Sequence[Holdout]) -> None:
        names = ", ".join(f'"{each.name}"' for each in choices)
        super().__init__(f"{problem} Name those to include: {names}." if choices else problem)
        self.choices = choices


def named(holdouts: Sequence[Holdout], name: str) -> list[Holdout]:
    """An audience's name stands for all its splits."""
    found = [each for each in holdouts if each.is_called(name)]
    if len({each.split and each.split.audience for each in found}) != 1:
        raise WhichHoldout(
            f'{"Several holdouts are" if found else "No holdout here is"} called "{name}".', holdouts
        )
    return found


def the_holdout(holdouts: Sequence[Holdout], own: Audience | None, split: Split | None) -> Sequence[Holdout]:
    """That of the split that is exported, else the audience's newest, else the only one. It may be none."""
    if split:
        return [each for each in holdouts if each.split == split]
    of_splits = [each for each in holdouts if each.split]
    of_own = [each for each in of_splits if each.split and each.split.audience == own]
    if len(meant := of_own[:1] or of_splits or holdouts) > 1:
        raise WhichHoldout("The holdouts of several splits apply.", holdouts)
    return meant


def held_back(
    snapshot: mc.Snapshot,
    catalog: AudienceCatalog,
    query: mc.Query,
    own: Audience | None,
    sparing_seed: int | None = None,
) -> list[Holdout]:
    """The holdouts of every audience that `query` is made from, each audience's newest first.

    `own` is the audience that it is a draft of: its share is held back of whoever the draft takes in.
    """
    if not (splitting := with_holdouts(catalog.dataset)):
        return []
    sources = sources_of(catalog, query)
    involved = sources | {own} if own else sources
    if related := tuple(each.reference for source in RELATED for each in source(involved)):
        sources |= sources_of(catalog, mc.Or(related))

    def people(audience: Audience, split: Split) -> mc.Query:
        share = mc.Or(tuple(split.held_shares))
        return share if audience == own else _subjects(snapshot, catalog, audience, split.list_ids) & share

    return [
        Holdout(people(audience, split), split.permanent_id, split)
        for audience in splitting
        if audience == own or audience in sources
        for split in audience.splits.all()
        if split.held_shares and split.seed != sparing_seed
    ]


def note_frozen(catalog: AudienceCatalog, query: mc.Query, list_id: str) -> None:
    """`query` has permanent IDs. The note of a list that is never committed does no harm."""
    containing = _containing(catalog, query)
    for audience in sources_of(catalog, query):
        audience.frozen.create(list_id=list_id, is_record=audience in containing)


def with_holdouts(dataset: Dataset) -> list[Audience]:
    audiences = dataset.audiences.exclude(splits=None).prefetch_related("splits")
    return [each for each in audiences if any(split.held_shares for split in each.splits.all())]


def records_of(audience: Audience) -> list[str]:
    """The IDs of the lists that were frozen from within it. Some may have been deleted."""
    return list(audience.frozen.filter(is_record=True).values_list("list_id", flat=True))


def records_a_holdout(dataset: Dataset, list_id: str) -> bool:
    """Whether taking someone off the list could release them, once they have left the audience."""
    return any(list_id in records_of(each) for each in with_holdouts(dataset))


def sources_of(catalog: AudienceCatalog, query: mc.Query) -> set[Audience]:
    """The audiences in it, and those that its lists were frozen from or its scores learned from."""
    # One that has been deleted since no longer leads to those that were inside it.
    roots = _with_seeds(catalog, mc.Or((query, *(mc.InAudience(name) for name in catalog.versions))))
    lists = {clause.name for clause in catalog.walk(roots, active=True) if isinstance(clause, mc.InList)}
    frozen_from = catalog.dataset.audiences.filter(frozen__list_id__in=lists)
    return catalog.reached_from(roots, active=True) | set(frozen_from)


def _with_seeds(catalog: AudienceCatalog, query: mc.Query) -> mc.Query:
    unmet = {field: seed for source in LEARNED for field, seed in source(catalog.dataset).items()}
    while unmet:
        tested = {each.field for each in catalog.walk(query, active=True) if isinstance(each, mc.Condition)}
        if not (met := tested & unmet.keys()):
            break
        query = mc.Or((query, *(unmet.pop(field).reference for field in sorted(met))))
    return query


def _containing(catalog: AudienceCatalog, query: mc.Query) -> set[Audience]:
    """The audiences that all of its people are in, or were recorded as in."""

    @cache
    def around(clause: mc.Query | None) -> set[Audience]:
        match clause:
            case mc.InAudience(name):
                audience = catalog.find(name)
                return {audience} | around(audience.query.active())
            case mc.InList(name):
                return set(catalog.dataset.audiences.filter(frozen__list_id=name, frozen__is_record=True))
            case mc.InRank(among=among):
                return around(among)
            case mc.And(clauses):
                return set.union(*map(around, clauses))
            case mc.Or(clauses):
                return set.intersection(*map(around, clauses))
        return set()

    return around(query.active())


def _subjects(
    snapshot: mc.Snapshot, catalog: AudienceCatalog, audience: Audience, kept: list[str]
) -> mc.Query:
    """Who is in the experiment: the audience today, and whoever a list, log or earlier export has in it."""
    records = {*kept, *records_of(audience)}
    logs = [each.log for each in audience.splits.all()]
    logs += [mc.log_of(what, audience.permanent_id) for what in ("members", "left")]
    subjects = [resolve.expand(catalog.dataset, audience.reference), *map(mc.InLog, logs)]
    if catalog.version_of(audience) != audience.version:
        with suppress(mc.QueryError):  # nothing more can be exported with that version either
            snapshot.validate(earlier := catalog.expand(audience.reference))
            subjects.append(earlier)
    return mc.Or((*subjects, *(mc.InList(each.id) for each in snapshot.lists if each.id in records)))
