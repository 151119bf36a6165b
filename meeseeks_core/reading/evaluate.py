"""Running a plan on a part."""

from collections.abc import Sequence

from pyroaring import BitMap

from meeseeks_core.columns import bitmaps
from meeseeks_core.reading.parts import PartReader
from meeseeks_core.reading.plan import Join, Leaf, Meet, Node
from meeseeks_core.storage.tasks import Task, together


class Evaluation:
    """A part's rows for each node, dead ones included, worked out when first asked for."""

    def __init__(self, part: PartReader, dead: BitMap, leaves: dict[Node, BitMap]) -> None:
        self.part = part
        self._dead = dead
        self._rows = leaves

    def members(self, node: Node) -> BitMap:
        return self.rows(node) - self._dead if self._dead else self.rows(node)

    def count_each(self, nodes: Sequence[Node], within: Node | None) -> list[int]:
        if within is None:
            return list(map(self.count, nodes))
        scope = self.members(within)
        inside = bitmaps.counter(scope, self.part.part.rows)
        return [inside(self._rows[node]) if node in self._rows else self.count(node, scope) for node in nodes]

    def count(self, node: Node, scope: BitMap | None = None) -> int:
        """The last step only counts, which spares building its bitmap. A scope has no dead rows."""
        meet = node if isinstance(node, Meet) and node not in self._rows else Meet((node,))
        wanted, unwanted = list(map(self.rows, meet.wanted)), list(map(self.rows, meet.unwanted))
        if scope is not None:
            wanted.append(scope)
        elif self._dead:
            unwanted.append(self._dead)
        if not wanted:
            return self.part.part.rows - len(bitmaps.union(unwanted))
        if unwanted:
            return self._meet(wanted, unwanted[:-1]).difference_cardinality(unwanted[-1])
        *smaller, largest = sorted(wanted, key=len)
        return bitmaps.intersection(smaller).intersection_cardinality(largest) if smaller else len(largest)

    def rows(self, node: Node) -> BitMap:
        if node not in self._rows:
            if isinstance(node, Join):
                self._rows[node] = bitmaps.union(list(map(self.rows, node.choices)))
            elif isinstance(node, Meet):
                self._rows[node] = self._meet(
                    list(map(self.rows, node.wanted)), list(map(self.rows, node.unwanted))
                )
        return self._rows[node]

    def _meet(self, wanted: Sequence[BitMap], unwanted: Sequence[BitMap]) -> BitMap:
        rows = bitmaps.intersection(wanted) if wanted else bitmaps.first(self.part.part.rows)
        for each in unwanted:
            rows = rows - each
        return rows


def evaluate(part: PartReader, leaves: Sequence[Leaf], *, cache_results: bool) -> Task[Evaluation]:
    cache = part.bundle.cache
    keys = [(part.part.token, leaf.digest) for leaf in leaves] if cache_results else []
    rows = cache.get_many(keys) or [None] * len(leaves)
    absent = [index for index, found in enumerate(rows) if found is None]
    dead, *matched = yield from together([part.dead(), *(leaves[index].match(part) for index in absent)])
    for index, bitmap in zip(absent, matched, strict=True):
        rows[index] = cache.put(keys[index], bitmap, bitmaps.size_in_bytes(bitmap)) if keys else bitmap
    return Evaluation(part, dead, dict(zip(leaves, rows, strict=True)))
