"""Set algebra over several parts at once, worked out only when an answer is asked for.

Roaring holds over a sixteenth of the rows as plain bits, and fewer as a list. Bits meet bits, and a list is
looked up in bits, many times faster than two lists are merged or bits become a list. So a set that is too
large for a list, yet too small to stay bits, is held as the rows that it lacks.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import repeat
from math import prod
from operator import and_, attrgetter, iand, isub, or_, sub

from pyroaring import BitMap

# Shares of all rows, from measurements. They decide how an answer is reached, never what it is.
_LISTED = 1 / 16
_SAFELY_BITS = 1 / 12  # with room for a wrong estimate
_SHORT = 1 / 128  # a list that costs less to go through than the bits do
_LOPSIDED = 64  # Roaring searches a list this many times longer than the other, and does not merge them
_WIDEST_LOOKUP = 32
_TINY = 2000


class Extent:
    """How many rows each part has."""

    def __init__(self, sizes: Iterable[int]) -> None:
        self.sizes = tuple(sizes)
        self.total = sum(self.sizes)
        self.short = self.total * _SHORT

    def everyone(self) -> Held:
        return Held(self, [BitMap()] * len(self.sizes), inverted=True)


class Selection(ABC):
    """Some rows of each part."""

    __slots__ = ("breadth", "extent", "share")
    extent: Extent
    share: float  # of all rows; an estimate until it is held
    breadth: int  # how many held sets it is made of

    @abstractmethod
    def __invert__(self) -> Selection: ...

    @abstractmethod
    def held(self) -> Held: ...

    @abstractmethod
    def among(self, listed: Held) -> Held:
        """Those of a list's rows that are selected."""

    @abstractmethod
    def count(self, scope: Held | None = None) -> int: ...


class Held(Selection):
    """A bitmap for each part: of the selected rows or, if inverted, of the others."""

    __slots__ = ("bitmaps", "inverted", "marked", "size")

    def __init__(
        self, extent: Extent, bitmaps: Sequence[BitMap], inverted: bool = False, marked: int | None = None
    ) -> None:
        self.extent, self.bitmaps, self.inverted, self.breadth = extent, bitmaps, inverted, 1
        self.marked = sum(map(len, bitmaps)) if marked is None else marked
        self.size = extent.total - self.marked if inverted else self.marked
        self.share = self.size / (extent.total or 1)

    @staticmethod
    def joined(extent: Extent, pieces: Sequence[tuple[BitMap, bool]]) -> Held:
        """From each part's bitmap and whether it is inverted. The way that most rows are held prevails."""
        flags = [flag for _, flag in pieces]
        inverted = (
            2 * sum(size for size, flag in zip(extent.sizes, flags, strict=True) if flag) > extent.total
        )
        sized = zip(pieces, extent.sizes, strict=True)
        bitmaps = [rows if flag == inverted else rows.flip(0, size) for (rows, flag), size in sized]
        return Held(extent, bitmaps, inverted)

    def pieces(self) -> list[tuple[BitMap, bool]]:
        return [(rows, self.inverted) for rows in self.bitmaps]

    def __invert__(self) -> Held:
        return Held(self.extent, self.bitmaps, not self.inverted, self.marked)

    def held(self) -> Held:
        return self

    def rows(self) -> Sequence[BitMap]:
        return self.flipped().bitmaps if self.inverted else self.bitmaps

    def flipped(self) -> Held:
        """The same rows, held the other way."""
        bitmaps = list(map(BitMap.flip, self.bitmaps, repeat(0), self.extent.sizes))
        return Held(self.extent, bitmaps, not self.inverted, self.extent.total - self.marked)

    def for_lookups(self, rows: float) -> Held:
        """Itself, or as bits if that repays the cost when a list of this many rows is looked up in it."""
        few, many = sorted((rows, self.marked))
        merges = self._is_list and few * _LOPSIDED > many and few + many > self.extent.short / 2
        return self.flipped() if merges else self

    def for_lookups_of(self, many: Iterable[Selection]) -> Held:
        """For counting each of them inside it."""
        lists = sum(each.share for each in many if each.share < _LISTED) * self.extent.total
        return (
            self.for_lookups(min(lists, self.marked * 8)) if self.marked * _TINY > self.extent.total else self
        )

    def among(self, listed: Held) -> Held:
        own = self.for_lookups(listed.marked)
        return Held(self.extent, list(map(sub if own.inverted else and_, listed.bitmaps, own.bitmaps)))

    def count(self, scope: Held | None = None) -> int:
        if scope is None:
            return self.size
        one, other = (self, scope) if self.marked < scope.marked else (scope, self)
        if other._is_list:
            one = one.for_lookups(other.marked)
        both: int = sum(map(BitMap.intersection_cardinality, one.bitmaps, other.bitmaps))
        marked_inside = one.marked - both if other.inverted else both
        return other.size - marked_inside if one.inverted else marked_inside

    @property
    def _is_list(self) -> bool:
        return self.marked < self.extent.total * _LISTED


class _Meet(Selection):
    """The rows that are in all of its operands."""

    __slots__ = ("_held", "_operands")

    def __init__(self, operands: Sequence[Selection]) -> None:
        self._operands = sorted(operands, key=_share_of)
        self._held: Held | None = None
        self.extent = operands[0].extent
        self.share = prod(map(_share_of, operands))
        self.breadth = sum(map(_breadth_of, operands))

    def __invert__(self) -> Selection:
        return _Outside(self)

    def held(self) -> Held:
        if self._held is None:
            smallest, *others = self._operands
            rows = smallest.held()
            if rows._is_list and not rows.inverted:
                for other in others:
                    rows = other.among(rows)
            else:
                rows = _meet_of_bits([rows, *map(_held_of, others)])
            self._held, self.share = rows, rows.share
        return self._held

    def among(self, listed: Held) -> Held:
        if self._held or not self.suits_lookups(listed):
            return self.held().among(listed)
        for operand in self._operands:
            listed = operand.among(listed)
        return listed

    def suits_lookups(self, listed: Held) -> bool:
        """Whether looking these rows up in each operand costs less than working the whole set out."""
        return self.breadth <= _WIDEST_LOOKUP and listed.marked * self.breadth < self.extent.short / 2

    def count(self, scope: Held | None = None) -> int:
        if self._held:
            return self._held.count(scope)
        whole = _Meet([*self._operands, scope]) if scope else self
        smallest, *others = whole._operands
        if smallest.share < _SHORT:
            return whole.held().size
        return all_of(others).held().count(smallest.held())  # the last step only counts


class _Outside(Selection):
    __slots__ = ("_meet",)

    def __init__(self, meet: _Meet) -> None:
        self._meet, self.extent, self.share, self.breadth = meet, meet.extent, 1 - meet.share, meet.breadth

    def __invert__(self) -> Selection:
        return self._meet

    def held(self) -> Held:
        return ~self._meet.held()

    def among(self, listed: Held) -> Held:
        inside = self._meet.among(listed) if self._meet.suits_lookups(listed) else self._meet.held()
        return (~inside).among(listed)

    def count(self, scope: Held | None = None) -> int:
        return (scope.size if scope else self.extent.total) - self._meet.count(scope)


_share_of = attrgetter("share")
_breadth_of = attrgetter("breadth")


def _held_of(selection: Selection) -> Held:
    return selection.held()


def all_of(selections: Sequence[Selection]) -> Selection:
    """There must be at least one."""
    return _Meet(selections) if len(selections) > 1 else selections[0]


def none_of(selections: Sequence[Selection]) -> Selection:
    return all_of([~each for each in selections])


def any_of(selections: Sequence[Selection]) -> Selection:
    return ~none_of(selections) if len(selections) > 1 else selections[0]


def is_best_inverted(size: int, rows: int) -> bool:
    """For a set that could as easily be made either way."""
    return rows * _SHORT / 4 < size < rows * _SAFELY_BITS


def _meet_of_bits(operands: list[Held]) -> Held:
    extent, share = operands[0].extent, prod(map(_share_of, operands))
    if share < _SAFELY_BITS:
        operands = [each if each.inverted else each.flipped() for each in operands]
    wanted = [each.bitmaps for each in operands if not each.inverted]
    unwanted = [each.bitmaps for each in operands if each.inverted]
    if not wanted:
        if share < 1 - _SAFELY_BITS:
            return Held(extent, list(map(BitMap.union, *unwanted)), inverted=True)
        if (1 - share) * len(unwanted) < _SHORT and len(unwanted) <= _WIDEST_LOOKUP:
            return Held(extent, list(map(reduce, repeat(or_), zip(*unwanted, strict=True))), inverted=True)
        wanted = [operands[0].flipped().bitmaps]
        del unwanted[0]
    return Held(extent, [_sift(each, len(wanted)) for each in zip(*wanted, *unwanted, strict=True)])


def _sift(bitmaps: Sequence[BitMap], wanted: int) -> BitMap:
    """The rows in each of the first `wanted` bitmaps, and in none of the rest."""
    rows = bitmaps[0] & bitmaps[1] if wanted > 1 else bitmaps[0] - bitmaps[1]
    return reduce(isub, bitmaps[max(wanted, 2) :], reduce(iand, bitmaps[2:wanted], rows))
