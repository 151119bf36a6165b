"""What is checked of updates from the tracking API, when they are applied and the profiles are at hand."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import polars as pl

from meeseeks_core.feed.messages import Update
from meeseeks_core.fields import key_kind_of, kind_of
from meeseeks_core.maintenance.erased import Erased, key_texts
from meeseeks_core.query.derived import InRank
from meeseeks_core.query.objects import field as field_named
from meeseeks_core.query.tree import Or, Query
from meeseeks_core.reading.addresses import key_fields
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.spec import ID, Field


@dataclass(frozen=True)
class Limits:
    """What a sender who is not trusted may not change: for each field, whose value must stay as it is."""

    people: Snapshot
    guarded: Mapping[Field, list[Query]]
    closed: set[Field]  # for everyone, newcomers too

    @classmethod
    def of(cls, people: Snapshot, rules: Query | None) -> "Limits":
        guarded: dict[Field, list[Query]] = {
            each: [field_named(each.id).is_set()] for each in _addresses(people)
        }
        for rule in _alternatives(rules):
            for field in _fields_behind(rule, people):
                guarded.setdefault(field, []).append(rule)
        guarded.pop(ID, None)
        return cls(people, guarded, ranked_fields(rules, people))

    def enforce(self, updates: Sequence[Update], postpone: Callable[[Update], None]) -> None:
        """Takes out what may not be set.

        Only stored profiles can be judged, so what follows a change that bears on it waits for a later batch.
        """
        named = {name: self.people.spec.find(name) for name in {n for each in updates for n in each.profile}}
        fields = {name: field for name, field in named.items() if field and field in self.guarded}
        updates = [each for each in updates if fields.keys() & each.profile.keys()]
        covered = {name: self._covered(field, name, updates) for name, field in fields.items()}
        related = {name: self._related(field) for name, field in fields.items()}
        changes: defaultdict[str, dict[str, Any]] = defaultdict(dict)  # by person, then by field
        for person, update in zip(self._keys(each.profile["id"] for each in updates), updates, strict=True):
            profile, earlier = update.profile, dict(changes[person])
            for name in fields.keys() & profile.keys():
                field, value = fields[name], profile[name]
                if not update.is_trusted and field in self.closed:
                    del profile[name]
                    continue
                if not update.is_trusted and related[name] & earlier.keys():
                    del profile[name]
                    if field.id not in earlier or earlier[field.id] != value:
                        postpone(Update({"id": profile["id"], name: value}, update.tracked))
                elif not update.is_trusted and person in covered[name]:
                    del profile[name]
                    continue
                changes[person][field.id] = value

    def _related(self, field: Field) -> set[str]:
        """The fields that share a rule with it. Events never wait, since waiting twice could double them."""
        own = set(map(id, self.guarded[field]))
        sharing = {each.id for each, rules in self.guarded.items() if own.intersection(map(id, rules))}
        return set() if kind_of(field).timed else sharing

    def _covered(self, field: Field, name: str, updates: Sequence[Update]) -> set[str]:
        if not (
            ids := {each.profile["id"] for each in updates if name in each.profile and not each.is_trusted}
        ):
            return set()
        query = field_named("id").any_of(*ids) & Or(tuple(self.guarded[field]))
        return set(self._keys(id for rows in self.people.rows(query, []) for id in rows["id"]))

    def _keys(self, ids: Iterable[str]) -> list[str]:
        return key_kind_of(ID).list_keys(pl.Series(list(ids), dtype=pl.String), self.people.spec).to_list()


def of_the_erased(updates: Mapping[int, Update], erased: Erased, people: Snapshot) -> list[int]:
    """The places of those that are an erased person's old data."""
    if not erased:
        return []
    times = pl.Series([each.tracked and each.tracked.time for each in updates.values()], dtype=pl.Float64)
    texts = key_texts([each.profile for each in updates.values()], people.spec)
    return list(compress(updates, erased.bars(people, people.spec, texts, times)))


def ranked_fields(rules: Query | None, people: Snapshot) -> set[Field]:
    """Those behind the rules' ranks. A change to anyone's can push someone else out of one."""
    ranks = [] if rules is None else [each for each in rules.walk() if isinstance(each, InRank)]
    return {field for rank in ranks for field in _fields_behind(rank, people)} - {ID}


def _addresses(people: Snapshot) -> list[Field]:
    return [each for each in key_fields(people.spec) if each is not ID]


def _fields_behind(rule: Query, people: Snapshot) -> set[Field]:
    """A list may match on any address, and a phone is read in its owner's country."""
    spec = people.spec
    fields = {
        field
        for to, name in people.references(rule)
        for field in ([spec.field(name)] if to == "field" else _addresses(people))
    }
    if spec.country_field and any("country" in kind_of(each).settings for each in fields):
        fields.add(spec.country_field)
    return fields


def _alternatives(rules: Query | None) -> Iterator[Query]:
    """So that being under one rule keeps nobody from coming under another."""
    if isinstance(rules, Or):
        for each in rules.children:
            yield from _alternatives(each)
    elif rules is not None:
        yield rules
