"""How two or three audiences or lists overlap: the regions of a Venn diagram."""

from dataclasses import dataclass
from itertools import combinations

import meeseeks_core as mc
from audience_site.audiences.resolve import AudienceCatalog

LETTERS = "ABC"
SHADES = 4

# Of a drawing 400 wide: each circle's centre, then where its letter goes.
CIRCLES = {
    2: ((145, 130, 45, 45), (255, 130, 355, 45)),
    3: ((148, 128, 45, 50), (252, 128, 355, 50), (200, 218, 308, 305)),
}
RADIUS = 112
LABELS: dict[int, dict[tuple[int, ...], tuple[int, int]]] = {
    2: {(0,): (88, 130), (1,): (312, 130), (0, 1): (200, 130)},
    3: {
        (0,): (92, 105),
        (1,): (308, 105),
        (2,): (200, 278),
        (0, 1): (200, 80),
        (0, 2): (129, 202),
        (1, 2): (271, 202),
        (0, 1, 2): (200, 158),
    },
}


@dataclass(frozen=True)
class Side:
    """An audience or a list."""

    key: str
    name: str
    url: str
    reference: mc.Query


@dataclass(frozen=True)
class Circle:
    side: Side
    letter: str
    size: int
    x: int
    y: int
    letter_x: int
    letter_y: int


@dataclass(frozen=True)
class Region:
    inside: tuple[Circle, ...]
    clause: mc.Query
    count: int
    shade: int
    x: int
    y: int

    @property
    def label(self) -> str:
        letters = [circle.letter for circle in self.inside]
        if not any(isinstance(each, mc.Not) for each in self.clause.children):
            return "In both" if len(letters) == 2 else "In all three"
        return f"Only in {' and '.join(letters)}"


@dataclass(frozen=True)
class Overlap:
    circles: list[Circle]
    regions: list[Region]  # the fewer circles a region is in, the earlier: the order to paint them in
    radius: int = RADIUS

    @property
    def height(self) -> int:
        return max(circle.y for circle in self.circles) + RADIUS + 16

    @property
    def union(self) -> int:
        return sum(region.count for region in self.regions)

    @property
    def union_clause(self) -> mc.Query:
        return any_of([circle.side for circle in self.circles])


def any_of(sides: list[Side]) -> mc.Query:
    return mc.Or(tuple(each.reference for each in sides))


def overlap(snapshot: mc.Snapshot, catalog: AudienceCatalog, sides: list[Side]) -> Overlap:
    places = range(len(sides))
    groups = [group for size in places for group in combinations(places, size + 1)]
    clauses = [_exactly(sides, group) for group in groups]
    counts = dict(zip(groups, snapshot.count_many([catalog.expand(each) for each in clauses]), strict=True))
    sizes = [sum(count for group, count in counts.items() if place in group) for place in places]
    circles = [Circle(sides[n], LETTERS[n], sizes[n], *CIRCLES[len(places)][n]) for n in places]
    most = max(counts.values()) or 1
    regions = [
        Region(
            tuple(circles[n] for n in group),
            clause,
            count,
            -(-SHADES * count // most),
            *LABELS[len(places)][group],
        )
        for (group, count), clause in zip(counts.items(), clauses, strict=True)
    ]
    return Overlap(circles, regions)


def _exactly(sides: list[Side], group: tuple[int, ...]) -> mc.Query:
    others = [~each.reference for place, each in enumerate(sides) if place not in group]
    return mc.And((*(sides[place].reference for place in group), *others))
