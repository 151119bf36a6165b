"""Finding the rows of a plan's leaves: in the result cache, in the indexes, or by working them out."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from hashlib import blake2b
from itertools import chain
from typing import Any

from meeseeks_core.execute import lists, ranking, sequences
from meeseeks_core.execute.layout import Layout
from meeseeks_core.index import programs, rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import EVERYONE, Materialized, Selection, any_of
from meeseeks_core.planner.plans import Following, Given, Listed, Logged, Match, Plan, Union
from meeseeks_core.query.tree import InSplit, Query
from meeseeks_core.spec import ID
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.part_cache import Indexes, Loader
from meeseeks_core.storage.tasks import Task, together

Leaves = dict[int, Query]  # by their number in the plan


def takes_work(node: Query | Union) -> bool:
    """Whether it is a leaf whose rows are worth remembering. Equal ones have the same rows for ever."""
    if isinstance(node, Match):
        return not node.matcher.is_stored()
    return isinstance(node, InSplit | Following | Logged) or (
        isinstance(node, Listed) and len(node.pieces) > 1
    )


def _is_worth_its_room(leaf: Query, layout: Layout) -> bool:
    """In a very large dataset, one histogram's ranges would fill the cache."""
    return takes_work(leaf) and (layout.is_roomy or not (isinstance(leaf, Match) and leaf.matcher.is_quick()))


def select(plan: Plan, version: Version, layout: Layout, *, cache_results: bool) -> Task[list[Selection]]:
    """The rows of each output, dead ones too."""
    leaves = {number: node for number, node in enumerate(plan.nodes) if not isinstance(node, tuple)}
    remembered = {
        number: leaves.pop(number)
        for number in list(leaves)
        if cache_results and _is_worth_its_room(leaves[number], layout)
    }
    if remembered:
        rows, recalled = yield from together(
            [_find(leaves, version, layout), _recall(remembered, version, layout)]
        )
        rows |= recalled
    else:
        rows = yield from _find(leaves, version, layout)
    for number, node in enumerate(plan.nodes):
        if isinstance(node, tuple):
            rows[number] = any_of([rows[each] if each >= 0 else ~rows[~each] for each in node])
    return [rows[each] if each >= 0 else ~rows[~each] for each in plan.outputs]


def _find(leaves: Leaves, version: Version, layout: Layout) -> Task[dict[int, Selection]]:
    """The matchers of one type on one field are given their column together, so they can share reads."""
    batches: dict[object, list[int]] = defaultdict(list)
    for number, leaf in leaves.items():
        batches[(leaf.field_id, type(leaf.matcher)) if isinstance(leaf, Match) else number].append(number)
    found = yield from together(
        [_find_batch([leaves[number] for number in batch], version, layout) for batch in batches.values()]
    )
    return dict(zip(chain(*batches.values()), chain(*found), strict=True))


def _find_batch(leaves: Sequence[Any], version: Version, layout: Layout) -> Task[list[Selection]]:
    leaf = leaves[0]
    if isinstance(leaf, Match | Listed):
        column = yield from layout.column(version.manifest.spec.field(leaf.field_id))
        if isinstance(leaf, Match):
            return (yield from leaf.matcher.select_each([each.matcher for each in leaves], column))
        return [(yield from lists.members(version.bundles_of(leaf.pieces), column))]
    if isinstance(leaf, Logged):
        records, ids = list(map(version.bundles_of, leaf.records)), (yield from layout.column(ID))
        return [(yield from lists.on_several(records, leaf.times, ids, layout.extent))]
    if isinstance(leaf, InSplit):
        return [Materialized((yield from together(ranking.in_split(part, leaf) for part in layout.parts)))]
    if isinstance(leaf, Following):
        return [(yield from sequences.select(leaf, version.manifest.spec, layout))]
    if isinstance(leaf, Given):
        return [Materialized([leaf.rows[each.part.token] for each in layout.parts])]
    return [EVERYONE]


def _recall(leaves: Leaves, version: Version, layout: Layout) -> Task[dict[int, Selection]]:
    by_digest = {blake2b(repr(leaf).encode(), digest_size=16).digest(): leaf for leaf in leaves.values()}
    loader = Loader(partial(_work_out, by_digest, version, layout), rowsets.size_in_bytes, Materialized)
    return dict(zip(leaves, (yield from layout.results.load(list(by_digest), loader)), strict=True))


def _work_out(
    leaves: dict[bytes, Query], version: Version, layout: Layout, parts: Indexes, digests: list[bytes]
) -> Task[Sequence[Sequence[RowSet]]]:
    if not parts:
        return [()] * len(digests)
    some = layout.only(parts)
    rows = yield from _find({number: leaves[digest] for number, digest in enumerate(digests)}, version, some)
    return [programs.materialize(rows[number], some.extent).compact() for number in range(len(digests))]
