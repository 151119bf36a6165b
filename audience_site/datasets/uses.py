"""What depends on a field, a list or an audience. Each app says what it has in its `holdings.py`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeAlias

import meeseeks_core as mc
from audience_site.datasets.models import Dataset
from audience_site.platform.registry import Registry

USES_NAMED = 5


class InUse(mc.BadInput):
    """Something cannot be removed while something else depends on it."""


@dataclass(frozen=True)
class Use:
    """Something that holds a query, with permanent IDs, and so depends on all that the query names."""

    kind: str
    name: str
    url: str
    query: mc.Query
    remedy: str = "Take it out there first."

    @cached_property
    def references(self) -> set[mc.Reference]:
        return set(self.query.references())

    def __str__(self) -> str:
        return f'the {self.kind} "{self.name}"'


class SavedQuery(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def reference(self) -> mc.Query: ...


Usable: TypeAlias = mc.Field | mc.ListInfo | SavedQuery
Source = Callable[[Dataset], Iterable[Use]]

USES = Registry[Source]("holdings")
PINNED_USES = Registry[Source]("holdings")  # expanded, and no change of a setting may alter their people
RUNNING_USES = Registry[Source]("holdings")  # only its owner or an admin changes an audience that these reach


def all_uses(dataset: Dataset) -> list[Use]:
    return [use for source in USES for use in source(dataset)]


def users_of(dataset: Dataset, thing: Usable, among: Iterable[Use] | None = None) -> list[Use]:
    """What names `thing` directly. Pass `all_uses` as `among` when asking about many things."""
    uses = all_uses(dataset) if among is None else among
    wanted = _references_to(thing)
    return [use for use in uses if not wanted.isdisjoint(use.references)]


def _references_to(thing: Usable) -> set[mc.Reference]:
    if isinstance(thing, mc.Field | mc.ListInfo):
        return {mc.Reference("field" if isinstance(thing, mc.Field) else "list", thing.id)}
    return set(thing.reference.references())


def refuse_if_used(dataset: Dataset, thing: Usable) -> None:
    if users := users_of(dataset, thing):
        more = len(users) - USES_NAMED
        named = ", ".join(map(str, users[:USES_NAMED])) + (f" and {more:,} more" if more > 0 else "")
        remedies = " ".join(dict.fromkeys(use.remedy for use in users))
        raise InUse(f'"{thing.name}" cannot be deleted, because it is used by {named}. {remedies}')
