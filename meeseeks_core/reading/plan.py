"""Queries as one graph that is ready to run: names looked up, values read, and equal clauses shared."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from hashlib import blake2b

import numpy as np
from pyroaring import BitMap

from meeseeks_core.columns import bitmaps
from meeseeks_core.errors import QueryError, UnknownAudience
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Context, Matcher
from meeseeks_core.query import tree
from meeseeks_core.reading import lists, ranking
from meeseeks_core.reading.parts import PartReader
from meeseeks_core.spec import Field
from meeseeks_core.storage.bundles import Bundle
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.tasks import Task


@dataclass(eq=False)
class Leaf:
    meaning: Hashable  # leaves with one meaning find the same rows in a part, for ever
    match: Callable[[PartReader], Task[BitMap]]

    @cached_property
    def digest(self) -> bytes:
        return blake2b(repr(self.meaning).encode(), digest_size=16).digest()


@dataclass(eq=False)
class Meet:
    """Those in every `wanted` and in no `unwanted`. With neither, it is everyone."""

    wanted: tuple[Node, ...] = ()
    unwanted: tuple[Node, ...] = ()


@dataclass(eq=False)
class Join:
    choices: tuple[Node, ...]


Node = Leaf | Meet | Join


class Plan:
    def __init__(self, version: Version, today: date) -> None:
        self.leaves: dict[Hashable, Leaf] = {}
        self._version = version
        self._today = today
        self._conditions: dict[tree.Query, Leaf] = {}
        self._groups: dict[tuple[type, tuple[Node, ...]], Node] = {}

    def add(self, query: tree.Query) -> Node:
        active = query.active()
        if active is None:
            raise QueryError("Every clause is switched off. Switch one on.")
        return self._node(active)

    def _node(self, query: tree.Query) -> Node:
        if isinstance(query, tree.Group | tree.Not | tree.Everyone):
            return self._group(type(query), tuple(map(self._node, query.children)))
        leaf = self._conditions.get(query)
        if leaf is None:
            leaf = self._leaf(query)
            self._conditions[query] = leaf = self.leaves.setdefault(leaf.meaning, leaf)
        return leaf

    def _group(self, kind: type, nodes: tuple[Node, ...]) -> Node:
        if len(nodes) == 1 and kind is not tree.Not:
            return nodes[0]
        if (kind, nodes) not in self._groups:
            # The builder asks what is left after each clause: each answer builds on the one before.
            before = self._groups.get((kind, nodes[:-1]))
            self._groups[kind, nodes] = _combine(kind, (before, nodes[-1]) if before else nodes)
        return self._groups[kind, nodes]

    def _leaf(self, query: tree.Query) -> Leaf:
        manifest = self._version.manifest
        match query:
            case tree.Condition():
                field = manifest.spec.field(query.field)
                matcher = kind_of(field).matcher(query, Context(field, manifest.spec, self._today))
                return Leaf((field.id, matcher), partial(_in_field, field, matcher))
            case tree.InList():
                stored = manifest.list(query.name)
                pieces = [self._version.bundles[piece.token] for piece in stored.pieces]
                return Leaf(stored.pieces, partial(_in_list, manifest.spec.field(stored.match_on), pieces))
            case tree.InSplit():
                return Leaf(query, partial(_in_split, query))
        assert isinstance(query, tree.InAudience)
        raise UnknownAudience(query.name)


def _combine(kind: type, nodes: tuple[Node, ...]) -> Node:
    if kind is tree.Or:
        return Join(nodes)
    if kind is tree.Not:
        return Meet(unwanted=nodes)
    negations = [node for node in nodes if isinstance(node, Meet) and not node.wanted]
    wanted = tuple(node for node in nodes if not isinstance(node, Meet) or node.wanted)
    return Meet(wanted, tuple(each for negation in negations for each in negation.unwanted))


def _in_field(field: Field, matcher: Matcher, part: PartReader) -> Task[BitMap]:
    section = yield from part.section(field)
    if section is None:
        return bitmaps.first(part.part.rows) if matcher.matches_unset() else bitmaps.NOBODY
    return (yield from matcher.match(section))


def _in_list(field: Field, pieces: list[Bundle], part: PartReader) -> Task[BitMap]:
    section = yield from part.section(field)
    return (yield from lists.members(pieces, section)) if section else bitmaps.NOBODY


def _in_split(split: tree.InSplit, part: PartReader) -> Task[BitMap]:
    ranks = yield from ranking.rank(part, np.arange(part.part.rows), split.seed, "split")
    return bitmaps.from_mask(
        (ranks >= int(split.start * ranking.RANKS)) & (ranks < int(split.end * ranking.RANKS))
    )
