"""Bitmaps that are made a part at a time, so that each step finds the last one's still in the CPU's cache.

Roaring holds over a sixteenth of the rows as plain bits, and fewer as a list. Bits meet bits, and a list is
looked up in bits, many times faster than two lists are merged or bits become a list. So a set that is too
large for a list, yet too small to stay bits, is made as the rows that it lacks.

The shares here come from measurements. They decide how an answer is reached, never what it is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import repeat
from operator import and_, attrgetter, iand, ior, isub, or_, sub
from typing import NamedTuple

from pyroaring import BitMap

LISTED = 1 / 16
SHORT = 1 / 128  # a list that costs less to go through than the bits do
_SAFELY_BITS = 1 / 12  # with room for a wrong estimate
_FEW_OPERANDS = 8

Operator = Callable[[BitMap, BitMap], BitMap]
_IN_PLACE: dict[Operator, Operator] = {and_: iand, or_: ior, sub: isub}


class Flow(NamedTuple):
    bitmaps: Iterable[BitMap]  # one for each part, to be taken once
    inverted: bool  # whether they mark the rows that are left out
    marked: float  # about what share of the rows they mark
    is_own: bool = True  # whether nothing else has them, so that they may be changed

    def flipped(self, sizes: Sequence[int]) -> Flow:
        return Flow(map(BitMap.flip, self.bitmaps, repeat(0), sizes), not self.inverted, 1 - self.marked)


def is_best_inverted(share: float) -> bool:
    """For a set that could as easily be made either way."""
    return SHORT / 4 < share < _SAFELY_BITS


def meet(flows: Sequence[Flow], share: float, sizes: Sequence[int]) -> Flow:
    """The rows in all of two or more, which are about this share of the rows."""
    flows = sorted(flows, key=_own_then_largest, reverse=True)
    wanted = [each for each in flows if not each.inverted]
    unwanted = [each for each in flows if each.inverted]
    if share < _SAFELY_BITS and wanted:
        unwanted = [*(each.flipped(sizes) for each in _met_while_bits(wanted)), *unwanted]
        wanted = []
    if not wanted:
        is_short = (1 - share) * len(flows) < SHORT and len(flows) <= _FEW_OPERANDS
        if is_short or share < 1 - _SAFELY_BITS:
            return Flow(_union(unwanted, is_short), True, 1 - share)
        wanted = [unwanted.pop(0).flipped(sizes)]
    rows = _fold(and_, wanted[0], wanted[1:])
    if len(unwanted) > _FEW_OPERANDS and sum(each.marked for each in unwanted) > _SAFELY_BITS:
        unwanted = [Flow(_union(unwanted, is_short=False), True, 1 - share)]
    return Flow(_fold(sub, rows, unwanted).bitmaps, False, share)


def overlap(one: Flow, other: Flow, total: int) -> int:
    """How many rows are in both."""
    if one.inverted and other.inverted:
        return total - sum(map(BitMap.union_cardinality, one.bitmaps, other.bitmaps))
    if one.inverted:
        one, other = other, one
    count = BitMap.difference_cardinality if other.inverted else BitMap.intersection_cardinality
    return sum(map(count, one.bitmaps, other.bitmaps))


def _met_while_bits(wanted: Sequence[Flow]) -> Iterator[Flow]:
    """Fewer flows with the same rows in common."""
    first, *others = wanted
    together: list[Flow] = []
    share = first.marked
    for each in others:
        if share * each.marked < _SAFELY_BITS:
            yield _fold(and_, first, together)._replace(marked=share)
            first, together, share = each, [], each.marked
        else:
            together.append(each)
            share *= each.marked
    yield _fold(and_, first, together)._replace(marked=share)


def _union(flows: Sequence[Flow], is_short: bool) -> Iterable[BitMap]:
    first = flows[0]
    if is_short or (len(flows) <= _FEW_OPERANDS and first.marked > LISTED):
        return _fold(or_, first, flows[1:]).bitmaps
    return map(BitMap.union, *map(_bitmaps_of, flows))  # it makes bits, and counts them only at the end


def _fold(operator: Operator, first: Flow, others: Sequence[Flow]) -> Flow:
    if not others:
        return first
    rows, rest = first.bitmaps, list(map(_bitmaps_of, others))
    if not first.is_own:
        rows = map(operator, rows, rest.pop(0))
    if rest:
        rows = map(reduce, repeat(_IN_PLACE[operator]), zip(rows, *rest, strict=True))
    return Flow(rows, first.inverted, first.marked)


def _own_then_largest(flow: Flow) -> tuple[bool, float]:
    return flow.is_own and flow.marked > LISTED, flow.marked


_bitmaps_of = attrgetter("bitmaps")
