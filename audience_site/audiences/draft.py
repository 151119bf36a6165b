"""An audience as the builder holds it: whom to include, and whom to exclude."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import meeseeks_core as mc
from audience_site.audiences.clauses import Clause, Group, Leaf, Rule
from audience_site.audiences.leaves import Rankable, Sequence
from audience_site.audiences.operators import AMONG
from audience_site.audiences.reader import Reader, alternatives
from audience_site.platform import limits

Queries = tuple[mc.Query, ...]


class Blocks(NamedTuple):
    """The top of a query, as the page lays it out."""

    mode: str
    included: Queries
    excluded: Queries

    @staticmethod
    def of(query: mc.Query) -> Blocks:
        match query:
            case mc.Or(clauses=(mc.And(clauses=(mc.Group() as include, *rest)),)):
                mode = "all" if isinstance(include, mc.And) else "any"
                match rest:
                    case []:
                        return Blocks(mode, tuple(include.clauses), ())
                    case [mc.Not(clause=mc.Or(clauses=excluded))]:
                        return Blocks(mode, tuple(include.clauses), tuple(excluded))
        included, excluded = tuple(query.clauses) if isinstance(query, mc.And) else (query,), ()
        match included:
            case [_, *_, mc.Not(clause=mc.Or() | mc.InList() | mc.InAudience() as last)]:
                included, excluded = included[:-1], tuple(alternatives(last))
        if len(included) == 1 and isinstance(included[0], mc.Or):
            return Blocks("any", tuple(included[0].clauses), excluded)
        return Blocks("all", included, excluded)

    def query(self) -> mc.Query:
        """The plainest that opens as these blocks again. A group of one marks any that is spelled out."""
        exclusion = (~mc.Or(self.excluded),) if self.excluded else ()
        if not self.included:
            return exclusion[0] if exclusion else mc.Everyone()
        include = (mc.And if self.mode == "all" else mc.Or)(self.included)
        parts = (*(self.included if self.mode == "all" else [include]), *exclusion)
        plain = parts[0] if len(parts) == 1 and not isinstance(parts[0], mc.And) else mc.And(parts)
        return plain if Blocks.of(plain) == self else mc.Or((mc.And((include, *exclusion)),))


@dataclass
class AudienceDraft:
    include: Group = field(default_factory=lambda: Group("all", key="include"))
    exclude: Group = field(default_factory=lambda: Group("none", key="exclude"))

    def walk(self, skipping_off: bool = False) -> Iterator[Clause]:
        yield from self.include.walk(skipping_off)
        yield from self.exclude.walk(skipping_off)

    def unfinished(self) -> list[Clause]:
        """What is switched off cannot widen the audience, so it may be left unfinished."""
        clauses = self.walk(skipping_off=True)
        return [clause for clause in clauses if clause is not self.exclude and clause.unfinished]

    def query(self) -> mc.Query:
        """Without the unfinished clauses."""
        return Blocks(self.include.mode, self.include.parts(), self.exclude.parts()).query()

    @property
    def includes_nothing(self) -> bool:
        return not self.include.parts()

    def finished_query(self) -> mc.Query:
        if self.include.clauses and self.unfinished():
            raise mc.QueryError("A clause is unfinished. Finish it or remove it first.")
        if self.includes_nothing:
            raise mc.QueryError("Say whom to include first: add a condition, or start from everyone.")
        return mc.as_query(self.query())

    def settle(self) -> None:
        """Call it after any change."""
        for clause in self.walk():
            clause.tidy()
        self._give_keys()
        if any(isinstance(each, Leaf) and each.choice("among") for each in self.walk()):
            _tell_ranks(self.include, ())
            _tell_ranks(self.exclude, _narrowing(self.include))

    def _give_keys(self) -> None:
        """The same edits give the same keys, so edits can be sent again after a reply is dropped."""
        taken = [int(clause.key[1:]) for clause in self.walk() if clause.key[1:].isdecimal()]
        keyless = (clause for clause in self.walk() if not clause.key)
        for number, clause in enumerate(keyless, max(taken, default=0) + 1):
            clause.key = f"c{number}"


def _tell_ranks(group: Group, above: Queries) -> None:
    """Gives each rank the people left by the clauses above it. Those in an ANY group narrow nothing."""
    for clause in group.clauses:
        if isinstance(clause, Rankable) and clause.choice("among"):
            clause.above = mc.And(above) if len(above) > 1 else next(iter(above), None)
        if isinstance(clause, Leaf) and "among" in clause.groups:
            _tell_ranks(clause.groups["among"], ())
        elif isinstance(clause, Group) and not isinstance(clause, Sequence):
            _tell_ranks(clause, above)
        if group.mode != "any":
            above += tuple(each if group.mode == "all" else ~each for each in _in_effect(clause))


def _narrowing(include: Group) -> Queries:
    if include.mode == "any":
        return _in_effect(include)
    return tuple(query for clause in include.clauses for query in _in_effect(clause))


def _in_effect(clause: Clause) -> Queries:
    if (query := clause.kept()) is None:
        return ()
    # Each rank among those above it holds them all again, so a few could double the tree many times.
    clauses = sum(1 for _ in islice(query.walk(), mc.limits.QUERY_CLAUSES + 1))
    limits.enforce(clauses, mc.limits.QUERY_CLAUSES, "clauses, with those that its ranks are among")
    return () if (active := query.active()) is None else (active,)


def draft_of(query: mc.Query, spec: mc.Spec) -> AudienceDraft:
    draft, blocks, reader = AudienceDraft(), Blocks.of(query), Reader(spec)
    draft.include.mode, draft.include.clauses = blocks.mode, reader.clauses(blocks.included)
    draft.exclude.clauses = reader.clauses(blocks.excluded)
    draft.settle()
    for leaf in [each for each in draft.walk() if isinstance(each, Rankable) and _repeats_above(each)]:
        leaf.rules["among"] = Rule(AMONG[1])
    draft.settle()
    return draft


def _repeats_above(leaf: Rankable) -> bool:
    among = leaf.content("among")
    if among is None or leaf.above is None:
        return False
    could_hold_it = len(leaf.above.children) <= len(list(among.walk()))  # or many ranks would take long
    return could_hold_it and _ungrouped(among) == _ungrouped(leaf.above)


def _ungrouped(query: mc.Query) -> mc.Query:
    """Without groups of one, which text does not keep."""
    children = [_ungrouped(child) for child in query.children]
    if isinstance(query, mc.Group) and len(children) == 1:
        return children[0]
    return query.with_children(children)
