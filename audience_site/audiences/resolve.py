"""Following the references between audiences."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from django.db.models import Q

import meeseeks_core as mc
from audience_site.audiences.models import PERMANENT_ID, Audience
from audience_site.datasets.models import Dataset
from audience_site.platform import limits

T = TypeVar("T")

ALL_CLAUSES = "clauses, with those of the audiences it uses"
FEW = 5  # audiences to look up one by one. It takes about as long to read a hundred at once.
LEVELS = "levels of groups and audiences inside each other"


@dataclass(frozen=True)
class Expansion:
    query: mc.Query
    clauses: int
    depth: int


class AudienceCatalog:
    """A dataset's audiences, each read as it is needed. `versions` picks earlier definitions of some."""

    def __init__(self, dataset: Dataset, versions: Mapping[str, int] | None = None) -> None:
        self.dataset = dataset
        self.versions = versions or {}
        self._found: dict[str, Audience] = {}
        self._expanded: dict[int, Expansion] = {}
        self._lookups = 0

    @cached_property
    def audiences(self) -> list[Audience]:
        return self._read(self.dataset.audiences.all())

    @property
    def unarchived(self) -> list[Audience]:
        return [each for each in self.audiences if not each.archived]

    def find(self, name: str) -> Audience:
        """By its name in any letter case, or by its permanent ID."""
        key = mc.fold(name)
        if key not in self._found and "\0" not in key:
            lookup = Q(pk=key[1:]) if PERMANENT_ID.fullmatch(key) else Q(folded_name=key)
            self._lookups += 1
            self._read(self.dataset.audiences.filter(Q() if self._lookups == FEW else lookup))
        if key not in self._found:
            raise mc.UnknownAudience(name, self.dataset.audiences.values_list("name", flat=True))
        return self._found[key]

    def _read(self, rows: Iterable[Audience]) -> list[Audience]:
        audiences = list(rows)
        self._found |= {key: each for each in audiences for key in (each.folded_name, each.permanent_id)}
        return audiences

    def version_of(self, audience: Audience) -> int:
        return self.versions.get(audience.permanent_id, audience.version)

    def versions_in(self, query: mc.Query) -> dict[str, int]:
        return {each.permanent_id: self.version_of(each) for each in self.reached_from(query, active=True)}

    def query_of(self, audience: Audience) -> mc.Query:
        number = self.version_of(audience)
        return (audience if number == audience.version else audience.versions.get(number=number)).query

    def walk(self, query: mc.Query, *, active: bool = False) -> Iterator[mc.Query]:
        """Its clauses, and those of each audience that it leads to. `active` skips what is switched off."""
        waiting, seen = [query], set()
        while waiting:
            if isinstance(clause := waiting.pop(), mc.Off) and active:
                continue
            yield clause
            waiting.extend(clause.inside)
            if (audience := self._named_by(clause)) and audience not in seen:
                seen.add(audience)
                waiting.append(self.query_of(audience))

    def reached_from(self, query: mc.Query, *, active: bool = False) -> set[Audience]:
        return set(filter(None, map(self._named_by, self.walk(query, active=active))))

    def _named_by(self, clause: mc.Query) -> Audience | None:
        """An old export, or a draft, may name one that is gone."""
        with suppress(mc.UnknownAudience):
            return self.find(clause.name) if isinstance(clause, mc.InAudience) else None
        return None

    def expand(self, query: mc.Query, inside: Audience | None = None) -> mc.Query:
        """With each audience replaced by its definition. `query` must not lead back to `inside`."""
        if inside is None:
            return self._expand(query, ()).query
        self._expanded.clear()
        return self._expand(query, (inside,)).query

    def _expand(self, query: mc.Query, trail: tuple[Audience, ...], level: int = 0) -> Expansion:
        # Sizes are added up on the way: shared audiences can double a tree at each level, too fast to walk.
        limits.enforce(level, mc.limits.QUERY_DEPTH, LEVELS)
        if isinstance(query, mc.InAudience):
            definition = self._definition(self.find(query.name), trail, level)
            limits.enforce(level + 1 + definition.depth, mc.limits.QUERY_DEPTH, LEVELS)
            return replace(definition, depth=definition.depth + 1)
        if isinstance(query, mc.Moved):
            return Expansion(query.logged_as(self._tracked(query.audience.name).permanent_id), 1, 0)
        parts = [self._expand(child, trail, level + 1) for child in query.children]
        clauses = 1 + sum(part.clauses for part in parts)
        limits.enforce(clauses, mc.limits.QUERY_CLAUSES, ALL_CLAUSES)
        depth = max((part.depth + 1 for part in parts), default=0)
        return Expansion(query.with_children([part.query for part in parts]), clauses, depth)

    def _tracked(self, name: str) -> Audience:
        if not hasattr(audience := self.find(name), "tracking"):
            raise mc.QueryError(
                f'Who enters and leaves "{audience}" is not tracked. Start that on its History tab.'
            )
        return audience

    def _definition(self, audience: Audience, trail: tuple[Audience, ...], level: int) -> Expansion:
        if audience in trail:
            first, *others = (f'"{each}"' for each in (*trail[trail.index(audience) :], audience))
            raise mc.QueryError(f"That would make a loop: {first} uses {', which uses '.join(others)}.")
        if audience.pk not in self._expanded:
            self._expanded[audience.pk] = self._expand(self.query_of(audience), (*trail, audience), level + 1)
        return self._expanded[audience.pk]

    def ask_each(
        self, audiences: Sequence[Audience], ask: Callable[[list[mc.Query]], list[T]]
    ) -> tuple[dict[Audience, T], dict[Audience, str]]:
        """The answer for each that can be counted, and the reason for each that cannot."""
        try:
            return dict(zip(audiences, ask([self.expand(each.query) for each in audiences]), strict=True)), {}
        except mc.UnknownPerson:
            raise
        except mc.BadInput as error:
            if len(audiences) <= 1:
                return {}, dict.fromkeys(audiences, str(error))
        half = len(audiences) // 2
        first, second = self.ask_each(audiences[:half], ask), self.ask_each(audiences[half:], ask)
        return first[0] | second[0], first[1] | second[1]

    def checked(self, snapshot: mc.Snapshot, query: mc.Query, inside: Audience | None = None) -> mc.Query:
        """With permanent IDs, once it is known that it can be counted."""
        snapshot.validate(self.expand(query, inside))
        return self.with_ids(snapshot, query)

    def with_ids(self, snapshot: mc.Snapshot, query: mc.Query) -> mc.Query:
        return snapshot.with_ids(self._relabel(query, lambda audience: audience.permanent_id))

    def with_names(self, snapshot: mc.Snapshot, query: mc.Query) -> mc.Query:
        return snapshot.with_names(self._relabel(query, lambda audience: audience.name))

    def _relabel(self, query: mc.Query, label: Callable[[Audience], str]) -> mc.Query:
        return query.rewrite(
            lambda leaf: (
                mc.InAudience(label(self.find(leaf.name))) if isinstance(leaf, mc.InAudience) else leaf
            )
        )


def find(dataset: Dataset, name: str) -> Audience:
    return AudienceCatalog(dataset).find(name)


def expand(dataset: Dataset, query: mc.Query) -> mc.Query:
    return AudienceCatalog(dataset).expand(query)
