"""A section's lines as flat arrays for the kernels. They are cached or mapped, so never change one."""

from __future__ import annotations

from array import array

import numpy as np
from numpy.typing import NDArray

from meeseeks_core.fields import moments
from meeseeks_core.fields.events import storage
from meeseeks_core.fields.events.coding import Coding
from meeseeks_core.index import terms, timeline
from meeseeks_core.index.linesets import Span
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.kernels import KernelTable, address_of
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task

_NO_AMOUNT = np.zeros(1)


class Figures(KernelTable):
    """What it takes to count times and add up amounts.

    That is the marks and their width, the amounts' codes and their width, and each code's amount.
    """


class Lines:
    """All of them, by person and then by time. An order's lines lie together."""

    def __init__(self, section: Section) -> None:
        self.section = section
        self.count = Array(section, terms.MARKS).length
        self.origin = section.metadata[storage.ORIGIN]

    def offsets(self) -> Task[NDArray[np.uint32]]:
        """Where each row's lines begin, and where the last row's end."""
        return Array(self.section, "ends").whole()

    def stamps(self) -> Task[Positions]:
        """Twice the seconds from `origin` to each line's order, plus 1 if that is a bare day."""
        return self._read("times")

    def marks(self) -> Task[Positions]:
        """A line counts if `mark & PURCHASE`. Its order begins at `line - (mark >> LEAD_SHIFT)`."""
        return self._read(terms.MARKS)

    def coding(self, name: str) -> Coding | None:
        """Of "value", "amount" or a property as the spec spells it. `None` if no line has it."""
        return storage.coding_of(self.section, name)

    def codes(self, coding: Coding) -> Task[Positions]:
        return self._read(coding.codes)

    def figures(self, *, with_amounts: bool = True) -> Task[Figures]:
        marks = yield from self.marks()
        table = array("q", [address_of(marks), marks.itemsize, 0, 0, address_of(_NO_AMOUNT)])
        if not (with_amounts and (coding := self.coding("amount"))):
            return Figures(table, marks)
        codes, amounts = (yield from self.codes(coding)), (yield from coding.numbers(self.section))
        table[2:] = array("q", [address_of(codes), codes.itemsize, address_of(amounts)])
        return Figures(table, (marks, codes, amounts))

    def seconds_in(self, window: Intervals) -> list[Span]:
        """Counted from `origin`, and cut to the seconds that the lines have."""
        end = self.section.metadata[timeline.LAST_SECOND] + 1
        edges = [min(max(-(-int(edge) // moments.SECOND) - self.origin, 0), end) for edge in window.edges]
        return [span for span in zip(edges[::2], edges[1::2], strict=True) if span[0] < span[1]]

    def places_in(self, window: Intervals) -> Task[list[Span]]:
        """Where its lines are on the timeline."""
        spans = []
        for first, after in self.seconds_in(window):
            start = yield from timeline.place_of(self.section, first, self.count)
            end = yield from timeline.place_of(self.section, after, self.count)
            spans += [(start, end)] * (start < end)
        return spans

    def _read(self, name: str) -> Task[Positions]:
        return Array(self.section, name).whole()


class Slice(Lines):
    """Some that follow one another in time. It has no offsets or stamps, nor codes that have postings."""

    def __init__(self, section: Section, start: int, end: int) -> None:
        self.section, self.span, self.count = section, (start, end), end - start

    def people(self) -> Task[Positions]:
        return self._read(timeline.PEOPLE)

    def _read(self, name: str) -> Task[Positions]:
        return timeline.read_slice(self.section, timeline.PREFIX + name, *self.span)
