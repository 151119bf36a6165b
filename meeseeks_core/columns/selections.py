"""Set algebra over several parts at once, worked out only when an answer is asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress
from math import prod
from operator import and_, attrgetter, sub

from pyroaring import BitMap

from meeseeks_core.columns import flows
from meeseeks_core.columns.flows import LISTED, SHORT, Flow

_LOPSIDED = 64  # Roaring searches a list this many times longer than the other, and does not merge them
_WIDEST_LOOKUP = 16


class Extent:
    """How many rows each part has."""

    def __init__(self, sizes: Iterable[int]) -> None:
        self.sizes = tuple(sizes)
        self.total = sum(self.sizes)

    def everyone(self) -> Held:
        return Held(self, [BitMap()] * len(self.sizes), inverted=True)


class Selection(ABC):
    """Some rows of each part. Unless it is held, it is worked out again for each use."""

    __slots__ = ("breadth", "extent", "share")
    extent: Extent
    share: float  # of all rows, estimated as if conditions were independent
    breadth: int  # how many held sets it is made of

    def __invert__(self) -> Selection:
        return _Outside(self)

    @abstractmethod
    def flow(self) -> Flow: ...

    def marked(self) -> float:
        """About what share of the rows its bitmaps would mark."""
        return self.share

    def held(self) -> Held:
        flow = self.flow()
        return Held(self.extent, list(flow.bitmaps), flow.inverted)

    def among(self, listed: Held) -> Held:
        """Those of a few rows that are selected."""
        flow = self._beside(listed.share)
        return Held(self.extent, list(map(sub if flow.inverted else and_, listed.bitmaps, flow.bitmaps)))

    def count(self, scope: Selection | None = None) -> int:
        if scope is None:
            return self.held().size
        other = scope.flow()
        return flows.overlap(self._beside(other.marked), other, self.extent.total)

    def _beside(self, marked: float) -> Flow:
        """As bits, if it would otherwise be merged with a list of this share of the rows."""
        flow = self.flow()
        return flow.flipped(self.extent.sizes) if _would_merge(flow.marked, marked) else flow

    def _suits_lookups(self, listed: Held) -> bool:
        """Whether looking these rows up in each set that it is made of costs less than working it out."""
        return self.breadth <= _WIDEST_LOOKUP and listed.share * self.breadth < SHORT / 2


class Held(Selection):
    """A bitmap for each part: of the selected rows or, if inverted, of the others."""

    __slots__ = ("_flow", "bitmaps", "inverted", "size")

    def __init__(
        self, extent: Extent, bitmaps: Sequence[BitMap], inverted: bool = False, marked: int | None = None
    ) -> None:
        marked = sum(map(len, bitmaps)) if marked is None else marked
        total = extent.total or 1
        self.extent, self.bitmaps, self.inverted, self.breadth = extent, bitmaps, inverted, 1
        self.size = extent.total - marked if inverted else marked
        self.share = self.size / total
        self._flow = Flow(bitmaps, inverted, marked / total, False)

    @staticmethod
    def joined(extent: Extent, pieces: Sequence[tuple[BitMap, bool]]) -> Held:
        """From each part's bitmap and whether it is inverted. The way that most rows are held prevails."""
        bitmaps, flags = zip(*pieces, strict=True) if pieces else ((), ())
        inverted = 2 * sum(compress(extent.sizes, flags)) > extent.total
        if (not inverted) in flags:
            sized = zip(pieces, extent.sizes, strict=True)
            bitmaps = tuple(rows if flag == inverted else rows.flip(0, size) for (rows, flag), size in sized)
        return Held(extent, bitmaps, inverted)

    def pieces(self) -> list[tuple[BitMap, bool]]:
        return [(rows, self.inverted) for rows in self.bitmaps]

    def __invert__(self) -> Held:
        marked = self.extent.total - self.size if self.inverted else self.size
        return Held(self.extent, self.bitmaps, not self.inverted, marked)

    def flow(self) -> Flow:
        return self._flow

    def marked(self) -> float:
        return self._flow.marked

    def held(self) -> Held:
        return self

    def flipped(self) -> Held:
        """The same rows, held the other way."""
        return Held(self.extent, list(self._flow.flipped(self.extent.sizes).bitmaps), not self.inverted)


class Scope:
    """Rows that are asked much about, so that it pays to hold them both ways."""

    def __init__(self, held: Held) -> None:
        self.size, self.share, self._held = held.size, held.share, held

    def rows(self) -> Sequence[BitMap]:
        return (self._flipped if self._held.inverted else self._held).bitmaps

    def others(self) -> Sequence[BitMap]:
        return (self._held if self._held.inverted else self._flipped).bitmaps

    def count(self, selection: Selection) -> int:
        """How many of its rows are selected."""
        own, marked = self._held.marked(), selection.marked()
        is_quicker_as_list = marked > LISTED and 1 - own < SHORT / 2
        return selection.count(
            self._flipped if is_quicker_as_list or _would_merge(own, marked) else self._held
        )

    @cached_property
    def _flipped(self) -> Held:
        return self._held.flipped()


class _Meet(Selection):
    """The rows that are in all of its operands."""

    __slots__ = ("_operands",)

    def __init__(self, operands: Sequence[Selection]) -> None:
        self._operands = sorted(operands, key=_share_of)
        self.extent = operands[0].extent
        self.share = prod(map(_share_of, operands))
        self.breadth = sum(map(_breadth_of, operands))

    def flow(self) -> Flow:
        smallest, *others = self._operands
        first = smallest.flow()
        if first.inverted or first.marked > LISTED:
            return flows.meet([first, *(each.flow() for each in others)], self.share, self.extent.sizes)
        return _sift(Held(self.extent, list(first.bitmaps)), others).flow()

    def among(self, listed: Held) -> Held:
        return _sift(listed, self._operands) if self._suits_lookups(listed) else super().among(listed)

    def count(self, scope: Selection | None = None) -> int:
        smallest, *others = sorted([*self._operands, scope], key=_share_of) if scope else self._operands
        if smallest.share * len(others) < SHORT / 2 and len(others) <= _WIDEST_LOOKUP:
            smallest = smallest.held()
            if not smallest.inverted:
                return others[-1].count(_sift(smallest, others[:-1]))
        return Selection.count(all_of(others), smallest)  # the last step only counts


class _Outside(Selection):
    __slots__ = ("_inside",)

    def __init__(self, inside: Selection) -> None:
        self._inside = inside
        self.extent, self.share, self.breadth = inside.extent, 1 - inside.share, inside.breadth

    def __invert__(self) -> Selection:
        return self._inside

    def flow(self) -> Flow:
        bitmaps, inverted, marked, is_own = self._inside.flow()
        return Flow(bitmaps, not inverted, marked, is_own)

    def among(self, listed: Held) -> Held:
        if self._suits_lookups(listed):
            return (~self._inside.among(listed)).among(listed)
        return super().among(listed)

    def count(self, scope: Selection | None = None) -> int:
        return (scope.count() if scope else self.extent.total) - self._inside.count(scope)


def all_of(selections: Sequence[Selection]) -> Selection:
    """There must be at least one."""
    return _Meet(selections) if len(selections) > 1 else selections[0]


def none_of(selections: Sequence[Selection]) -> Selection:
    return all_of([~each for each in selections])


def any_of(selections: Sequence[Selection]) -> Selection:
    return ~none_of(selections) if len(selections) > 1 else selections[0]


def _sift(listed: Held, selections: Iterable[Selection]) -> Held:
    for each in selections:
        listed = each.among(listed)
    return listed


def _would_merge(one: float, other: float) -> bool:
    """Whether lists of these shares of the rows are long enough, and alike enough, to meet slowly."""
    are_lists = one < LISTED and other < LISTED
    return are_lists and one + other > SHORT / 2 and max(one, other) < _LOPSIDED * min(one, other)


_share_of = attrgetter("share")
_breadth_of = attrgetter("breadth")
