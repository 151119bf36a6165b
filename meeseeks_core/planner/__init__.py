"""From queries to a plan: ordered passes over the tree, and then equal clauses are shared."""

from collections.abc import Iterable

from meeseeks_core.planner.context import Planning
from meeseeks_core.planner.passes import bind, drop_switched_off, resolve_across_parts, spell_out_computed
from meeseeks_core.planner.plans import Plan, share
from meeseeks_core.planner.retention import keep_to_retention
from meeseeks_core.query.tree import Query

PASSES = (drop_switched_off, resolve_across_parts, spell_out_computed, keep_to_retention, bind)


def plan(queries: Iterable[Query], planning: Planning) -> Plan:
    """The queries are well-formed. Each is an output of the plan."""
    trees = list(queries)
    for each_pass in PASSES:
        trees = [each_pass(tree, planning) for tree in trees]
    return share(trees)
