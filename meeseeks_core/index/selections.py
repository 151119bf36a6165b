"""Set algebra over several parts at once. A selection is only a formula, which `programs` works out."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from math import inf

from meeseeks_core.index.rowsets import NOBODY, RowSet
from meeseeks_core.kernels import OPERANDS


class Selection:
    """Some rows of each part."""

    __slots__ = ()

    def __invert__(self) -> Selection:
        return Complement(self)


class Sets(Selection):
    """The union of `count` sets in each part, from a table of their addresses (see `kernels.codes`)."""

    __slots__ = ("_memory", "address", "count", "reach")

    def __init__(self, address: int, count: int, reach: float, memory: object) -> None:
        """`reach` is that of the sets, or infinite if rows do not ascend. `memory` keeps them all alive."""
        self.address, self.count, self.reach, self._memory = address, count, reach, memory

    @staticmethod
    def of(by_part: Sequence[Sequence[RowSet]], *, ascend: bool = True) -> Sets:
        """From any number of sets for each part."""
        sets = list(chain.from_iterable(zip_longest(*by_part, fillvalue=NOBODY)))
        if not sets:
            return NOBODY_AT_ALL
        table = table_of(sets)
        reach = _reach(sets) if ascend else inf
        return Sets(table.buffer_info()[0], len(sets) // len(by_part), reach, (table, sets))


class Materialized(Sets):
    """One set for each part."""

    __slots__ = ("sets", "size", "table")

    def __init__(self, sets: Sequence[RowSet]) -> None:
        self.sets, self.size, self.table = sets, sum(map(len, sets)), table_of(sets)
        super().__init__(self.table.buffer_info()[0], 1, _reach(sets), None)


class Union(Selection):
    __slots__ = ("operands",)

    def __init__(self, operands: Sequence[Selection]) -> None:
        self.operands = operands


class Complement(Selection):
    __slots__ = ("inside",)

    def __init__(self, inside: Selection) -> None:
        self.inside = inside

    def __invert__(self) -> Selection:
        return self.inside


NOBODY_AT_ALL = Sets(0, 0, 0, None)
EVERYONE = ~NOBODY_AT_ALL


def any_of(selections: Sequence[Selection]) -> Selection:
    operands: list[Selection] = []
    spare = OPERANDS - len(selections)
    for each in selections:
        if type(each) is Union and len(each.operands) - 1 <= spare:  # one instruction then does for both
            operands += each.operands
            spare -= len(each.operands) - 1
        elif each is not NOBODY_AT_ALL:
            operands.append(each)
    return Union(operands) if len(operands) > 1 else operands[0] if operands else NOBODY_AT_ALL


def all_of(selections: Iterable[Selection]) -> Selection:
    return ~any_of([~each for each in selections])


def table_of(sets: Iterable[RowSet]) -> array[int]:
    return array("q", [number for each in sets for number in each.pair])


def _reach(sets: Sequence[RowSet]) -> int:
    return sum([each.reach for each in sets])
