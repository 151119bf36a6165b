"""Finding the value at some place in the order of many people, exactly and without sorting them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meeseeks_core.execute.layout import Layout
from meeseeks_core.fields.moments import END
from meeseeks_core.index import programs
from meeseeks_core.index.programs import Members
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.index.selections import Selection, all_of
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.tasks import Task, together

_SAMPLE = 40_000
_STANDARD_ERRORS = 4


class Values(ABC):
    """A number or a moment for each person in some parts."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @abstractmethod
    def take(self, part: int, rows: Positions) -> Task[NDArray[Any]]:
        """Of rows that ascend, and have one."""

    @abstractmethod
    def select(self, intervals: Intervals) -> Task[Selection]: ...

    @abstractmethod
    def present(self) -> Task[Selection]:
        """Those who have one."""

    @abstractmethod
    def ranked(self) -> Selection:
        """Those of them whom a rank may take."""

    def among(self, people: Members, start: float, end: float) -> Task[Members]:
        chosen = yield from self.select(Intervals.of([(start, end)]))
        return programs.materialize(all_of([people, chosen]), self.layout.extent)

    def of(self, rows: Sequence[Positions]) -> Task[NDArray[Any]]:
        """Of these rows of each part."""
        found = yield from together(self.take(part, own) for part, own in enumerate(rows) if len(own))
        return np.concatenate(found) if found else np.empty(0)

    def sample(self, people: Members) -> Task[NDArray[Any]]:
        """Those of some of these people, or of all if they are few, in order."""
        step = people.size // _SAMPLE + 1
        if people.size * 8 < self.layout.extent.total:
            rows: list[Positions] = [each.rows()[::step] for each in people.sets]
        else:  # listing them would take longer than all the rest
            tried = [np.arange(0, size, step) for size in self.layout.extent.sizes]
            rows = [some[each.holds(some)] for some, each in zip(tried, people.sets, strict=True)]
        return np.sort((yield from self.of(rows)))

    def at(self, people: Members, place: int) -> Task[float]:
        """The value at a place among these people, who all have one. The least is at 0.

        A sample gives two values that nearly always lie around it, so only the few between them are read.
        """
        sample = yield from self.sample(people)
        if len(sample) == people.size:
            return sample[place].item()  # type: ignore[no-any-return]
        if len(sample):
            low, high = _around(sample, place / people.size)
            tasks = [self.among(people, -limit(low), after(low)), self.among(people, after(low), high)]
            until_low, between = yield from together(tasks)
            if 0 <= place - until_low.size < between.size:
                return (yield from self._read_at(between, place - until_low.size))
            edge = low if place < until_low.size else high
            below, until = yield from together(
                self.among(people, -limit(edge), end) for end in (edge, after(edge))
            )
            if below.size <= place < until.size:
                return edge
        return (yield from self._read_at(people, place))

    def _read_at(self, people: Members, place: int) -> Task[float]:
        values = yield from self.of([each.rows() for each in people.sets])
        return np.partition(values, place)[place].item()  # type: ignore[no-any-return]


def after(value: float) -> float:
    """The next that can be held. Moments are whole numbers."""
    return value + 1 if isinstance(value, int) else math.nextafter(value, math.inf)


def limit(value: float) -> float:
    """Beyond every value of its sort."""
    return END if isinstance(value, int) else math.inf


def _around(sample: NDArray[Any], share: float) -> tuple[float, float]:
    middle = share * len(sample)
    margin = _STANDARD_ERRORS * math.sqrt(middle * (1 - share)) + _STANDARD_ERRORS
    first, last = int(middle - margin), int(middle + margin)
    end = limit(sample[0].item())
    return sample[first].item() if first > 0 else -end, sample[last].item() if last < len(sample) else end
