"""Queries as one graph that is ready to run: names looked up, values read, and equal clauses shared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from hashlib import blake2b
from itertools import chain
from typing import Any

import numpy as np
from pyroaring import BitMap

from meeseeks_core.columns import pieces
from meeseeks_core.columns.pieces import Piece
from meeseeks_core.columns.selections import Held, Selection, all_of, any_of, none_of
from meeseeks_core.errors import QueryError, UnknownAudience
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Context, Matcher
from meeseeks_core.query import tree
from meeseeks_core.reading import lists, ranking
from meeseeks_core.reading.layout import Layout
from meeseeks_core.reading.parts import PartReader
from meeseeks_core.spec import Field
from meeseeks_core.storage.bundles import Bundle
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.tasks import T, Task, done, together

Selector = Callable[[Sequence[Any], Layout], Task[list[Selection]]]
Across = Callable[[tree.InList | tree.SharesAddress], dict[str, BitMap]]  # the rows of every part, by token


@dataclass(eq=False)
class Leaf:
    meaning: Hashable  # leaves with one meaning find the same rows in a part, for ever
    selector: Selector  # it is given the subjects of all of its leaves at once
    subject: object
    is_stored: bool = False
    uses: int = 0

    @cached_property
    def digest(self) -> bytes:
        return blake2b(repr(self.meaning).encode(), digest_size=16).digest()


@dataclass(eq=False)
class Group:
    combine: Combine
    nodes: tuple[Node, ...]
    uses: int = 0


Node = Leaf | Group
Combine = Callable[[Sequence[Selection]], Selection]

_COMBINES: dict[type, Combine] = {tree.And: all_of, tree.Or: any_of, tree.Not: none_of}


class Plan:
    def __init__(self, version: Version, today: date, across: Across) -> None:
        self.leaves: dict[Hashable, Leaf] = {}
        self.groups: dict[tuple[Combine, tuple[Node, ...]], Group] = {}  # each after those inside it
        self._version = version
        self._today = today
        self._across = across
        self._most_groups = 0  # that one query added
        self._selectors: dict[tuple[str, type], Selector] = {}
        self._met: dict[int, tuple[tree.Query, Leaf]] = {}  # by `id`, which is quicker than equality

    def add(self, query: tree.Query) -> Node:
        active = query.active()
        if active is None:
            raise QueryError("Every clause is switched off. Switch one on.")
        known, node = len(self.groups), self._node(active)
        self._most_groups = max(self._most_groups, len(self.groups) - known)
        node.uses += 1
        return node

    def bitmaps(self) -> int:
        """The most that running it on one part must keep, which may be every group of a query."""
        shared = sum(group.uses > 1 for group in self.groups.values())
        return self._most_groups + shared + sum(not leaf.is_stored for leaf in self.leaves.values())

    def _node(self, query: tree.Query) -> Node:
        if combine := _COMBINES.get(type(query)):
            return self._group(combine, tuple(map(self._node, query.children)))
        if id(query) not in self._met:
            leaf = self._leaf(query)
            self._met[id(query)] = query, self.leaves.setdefault(leaf.meaning, leaf)
        return self._met[id(query)][1]

    def _group(self, combine: Combine, nodes: tuple[Node, ...]) -> Node:
        if len(nodes) == 1 and combine is not none_of:
            return nodes[0]
        if (combine, nodes) not in self.groups:
            # The builder asks what is left after each clause: each answer builds on the one before.
            before = self.groups.get((combine, nodes[:-1]))
            self.groups[combine, nodes] = group = Group(combine, (before, nodes[-1]) if before else nodes)
            for node in group.nodes:
                node.uses += 1
        return self.groups[combine, nodes]

    def _leaf(self, query: tree.Query) -> Leaf:
        manifest = self._version.manifest
        match query:
            case tree.Condition():
                field = manifest.spec.field(query.field)
                matcher = kind_of(field).matcher(query, Context(field, manifest.spec, self._today))
                selector = self._selectors.setdefault((field.id, type(matcher)), partial(_in_field, field))
                return Leaf((field.id, matcher), selector, matcher, matcher.is_stored())
            case tree.InList(anywhere=True) | tree.SharesAddress():
                return Leaf(repr(query), partial(_each, _given), self._across(query), is_stored=True)
            case tree.InList():
                stored = manifest.list(query.name)
                if manifest.spec.country_field and manifest.spec.field(stored.match_on).kind == "phone":
                    return Leaf(query, partial(_each, _given), self._across(query), is_stored=True)
                bundles = [self._version.bundles[piece.token] for piece in stored.pieces]
                field = manifest.spec.field(stored.match_on)
                return Leaf(stored.pieces, partial(_each, _in_list), (field, bundles), len(bundles) < 2)
            case tree.InSplit():
                return Leaf(query, partial(_each, _in_split), query)
            case tree.Everyone():
                return Leaf(query, lambda _, layout: done([layout.extent.everyone()]), query, is_stored=True)
        assert isinstance(query, tree.InAudience)
        raise UnknownAudience(query.name)


def select(leaves: Iterable[Leaf], layout: Layout) -> Task[dict[Node, Selection]]:
    batches: dict[Selector, list[Leaf]] = defaultdict(list)
    for leaf in leaves:
        batches[leaf.selector].append(leaf)
    found = yield from together(
        [selector([leaf.subject for leaf in batch], layout) for selector, batch in batches.items()]
    )
    return dict(zip(chain(*batches.values()), chain(*found), strict=True))


def _in_field(field: Field, matchers: Sequence[Matcher], layout: Layout) -> Task[list[Selection]]:
    return (yield from matchers[0].select_each(matchers, (yield from layout.column(field))))


def _each(
    one: Callable[[T, Layout], Task[Selection]], subjects: Sequence[T], layout: Layout
) -> Task[list[Selection]]:
    return together(one(subject, layout) for subject in subjects)


def _in_list(stored: tuple[Field, list[Bundle]], layout: Layout) -> Task[Selection]:
    field, bundles = stored
    return (yield from lists.members(bundles, (yield from layout.column(field))))


def _given(rows: dict[str, BitMap], layout: Layout) -> Task[Selection]:
    return done(Held(layout.extent, [rows[each.part.token] for each in layout.parts]))


def _in_split(split: tree.InSplit, layout: Layout) -> Task[Selection]:
    start, end = int(split.start * ranking.RANKS), int(split.end * ranking.RANKS)

    def in_part(part: PartReader) -> Task[Piece]:
        ranks = yield from ranking.rank(part, np.arange(part.part.rows), split.seed, "split")
        return pieces.of_mask((ranks >= start) & (ranks < end))

    return Held.joined(layout.extent, (yield from together(map(in_part, layout.parts))))
