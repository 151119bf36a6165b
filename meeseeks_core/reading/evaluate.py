"""Running a plan on some parts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pyroaring import BitMap

from meeseeks_core.columns import pieces
from meeseeks_core.columns.pieces import Piece
from meeseeks_core.columns.selections import Held, Scope, Selection, all_of
from meeseeks_core.reading.layout import Layout
from meeseeks_core.reading.plan import Leaf, Node, Plan, select
from meeseeks_core.storage.shelf import Places, Recipe
from meeseeks_core.storage.tasks import Task, together


class Evaluation:
    """The rows of each of a plan's nodes. One that is used only once is worked out when it is asked for."""

    def __init__(self, rows: dict[Node, Selection], live: Held | None) -> None:
        self._rows = rows  # dead ones too
        self._live = live

    def members(self, node: Node) -> Held:
        return all_of([self._rows[node], self._live] if self._live else [self._rows[node]]).held()

    def count(self, node: Node) -> int:
        return self._rows[node].count(self._live)

    def count_each(self, nodes: Sequence[Node], within: Node) -> list[int]:
        scope, selections = self.members(within), [self._rows[node] for node in nodes]
        if scope.share == 1:
            return [each.count() for each in selections]
        return list(map(Scope(scope).count, selections))

    def holds(self, nodes: Sequence[Node], row: int) -> list[bool]:
        """For a row of its only part."""
        selections = [self._rows[node] for node in nodes]
        return [bool(each.among(Held(each.extent, [BitMap([row])])).size) for each in selections]


def evaluate(plan: Plan, layout: Layout, *, cache_results: bool) -> Task[Evaluation]:
    leaves = plan.leaves.values()
    remembered = [leaf for leaf in leaves if not leaf.is_stored] if cache_results else []
    direct = [leaf for leaf in leaves if leaf.is_stored] if cache_results else leaves
    tasks: list[Task[Any]] = [layout.live(), _recall(remembered, layout), select(direct, layout)]
    live, recalled, rows = yield from together(tasks)
    rows.update(zip(remembered, recalled, strict=True))
    for leaf in direct:
        if leaf.uses > 1:
            rows[leaf] = rows[leaf].held()
    for group in plan.groups.values():  # inner ones first, so that a chain of shared ones needs no deep stack
        combined = group.combine([rows[node] for node in group.nodes])
        rows[group] = combined.held() if group.uses > 1 else combined
    return Evaluation(rows, live)


def _recall(leaves: Sequence[Leaf], layout: Layout) -> Task[list[Held]]:
    if not leaves:
        return []
    by_digest = {leaf.digest: leaf for leaf in leaves}
    recipe = Recipe(
        partial(_work_out, by_digest, layout), pieces.size_in_bytes, partial(Held.joined, layout.extent)
    )
    return (yield from layout.shelf.load(list(by_digest), recipe))


def _work_out(
    leaves: dict[bytes, Leaf], layout: Layout, places: Places, digests: list[bytes]
) -> Task[Sequence[Sequence[Piece]]]:
    if not places:
        return [()] * len(digests)
    rows = yield from select([leaves[digest] for digest in digests], layout.only(places))
    return [_compact(rows[leaves[digest]]).pieces() for digest in digests]


def _compact(selection: Selection) -> Held:
    """An intersection keeps room for all of an operand's rows, which the cache would not count."""
    held = selection.held()
    if held is not selection:  # so nothing else has its bitmaps
        for rows in held.bitmaps:
            rows.shrink_to_fit()
    return held
