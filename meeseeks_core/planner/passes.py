"""Passes from tree to tree. Their examples are for a dataset with the fields `plan` and `age`."""

from collections.abc import Callable
from dataclasses import replace

from meeseeks_core.errors import QueryError, UnknownAudience
from meeseeks_core.fields import computed, kind_of
from meeseeks_core.planner import logs, sequences
from meeseeks_core.planner.context import Planning
from meeseeks_core.planner.plans import Given, Listed, Match
from meeseeks_core.query.derived import Computed, InRank, InSequence
from meeseeks_core.query.recorded import InLog, Moved
from meeseeks_core.query.tree import Condition, Group, InAudience, InList, Not, Query, SharesAddress, Test
from meeseeks_core.spec import ID
from meeseeks_core.storage.manifest import Manifest


def drop_switched_off(query: Query, planning: Planning) -> Query:
    """
    >>> print(drop_switched_off(parse("plan = gold") & Off(parse("age > 30")), planning))
    plan = gold
    """
    active = query.active()
    if active is None:
        raise QueryError("Every clause is switched off. Switch one on.")
    return active


def resolve_across_parts(query: Query, planning: Planning) -> Query:
    """A clause that compares people with each other becomes its rows, so that each part can go on alone.

    >>> resolve_across_parts(~InList("opted out", anywhere=True), planning)
    Not(clause=Given(clause=InList(name='opted out', anywhere=True)))
    """

    def resolve(leaf: Query) -> Query:
        return Given(leaf, planning.rows_across(leaf)) if _is_across_parts(leaf, planning.manifest) else leaf

    return with_leaves(query, resolve)


def spell_out_computed(query: Query, planning: Planning) -> Query:
    """A condition on a computed field becomes one on its formula, so that later passes see its events.

    >>> print(spell_out_computed(parse("spend > 80"), planning))
    total(orders) > 80
    """
    spec = planning.manifest.spec

    def spell_out(leaf: Query) -> Query:
        if not isinstance(leaf, Condition) or (field := spec.field(leaf.field)).formula is None:
            return leaf
        kind_of(field).matcher(leaf, planning.context(field))  # so that an error names the field
        return Computed(spec.formula_of(field), leaf.test)

    return with_leaves(query, spell_out) if spec.computed_fields else query


def bind(query: Query, planning: Planning) -> Query:
    """Looks up fields and lists, and has each field's kind read the values that it is tested for.

    >>> bind(parse("Plan in (Silver, GOLD)"), planning)
    Match(field_id='#1', matcher=Choice(op='in', keys=('gold', 'silver')))
    """

    def bind_once(leaf: Query) -> Query:
        if id(leaf) not in planning.bound:
            planning.bound[id(leaf)] = leaf, _bound(leaf, planning)
        return planning.bound[id(leaf)][1]

    return with_leaves(query, bind_once)


def with_leaves(query: Query, change: Callable[[Query], Query]) -> Query:
    """Anything but AND, OR and NOT is a leaf here."""
    if isinstance(query, Group):
        return type(query)(tuple([with_leaves(each, change) for each in query.clauses]))
    return Not(with_leaves(query.clause, change)) if isinstance(query, Not) else change(query)


def _is_across_parts(leaf: Query, manifest: Manifest) -> bool:
    if not isinstance(leaf, InList):
        return isinstance(leaf, SharesAddress | InRank)
    spec = manifest.spec  # a phone on a list is read in the country of each person whom it might be
    return leaf.anywhere or bool(
        spec.country_field and spec.field(manifest.list(leaf.name).match_on).kind == "phone"
    )


def _bound(leaf: Query, planning: Planning) -> Query:
    if isinstance(leaf, Condition):
        field = planning.manifest.spec.field(leaf.field)
        if planning.stored_id and field is ID and leaf.test.op == "in":
            leaf = replace(leaf, test=Test("in", tuple(map(planning.stored_id, leaf.test.values))))
        return Match(field.id, kind_of(field).matcher(leaf, planning.context(field)))
    if isinstance(leaf, InList):
        stored = planning.manifest.list(leaf.name)
        return Listed(stored.match_on, stored.pieces)
    if isinstance(leaf, InAudience | Moved):
        raise UnknownAudience(leaf.references()[0].name)
    if isinstance(leaf, InLog):
        return logs.bind(leaf, planning)
    if isinstance(leaf, Computed):
        events = planning.manifest.spec.field(leaf.formula.events.field)
        return Match(events.id, computed.matcher(leaf.formula, leaf.test, planning.context(events)))
    return sequences.bind(leaf, planning) if isinstance(leaf, InSequence) else leaf
