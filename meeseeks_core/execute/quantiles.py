"""How an ordered field's values are spread. The two ends are exact; the rest come from each part's sketch."""

from collections.abc import Sequence

import numpy as np

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.index import ranges, roaring, rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.spec import Field
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, together

Sketch = tuple[list[float], int]  # its points, and how many people it stands for


def quantiles(
    parts: Sequence[PartReader], field: Field, index: str, shares: Sequence[float]
) -> Task[list[float]]:
    by_part = yield from together(_sketches(part, field, index) for part in parts)
    sketches = [each for own in by_part for each in own if each]
    if not sketches:
        return []
    points = np.concatenate([points for points, _ in sketches])
    weights = np.repeat([people for _, people in sketches], len(ranges.SKETCH))
    return list(np.quantile(points, shares, weights=weights, method="inverted_cdf").tolist())


def _sketches(part: PartReader, field: Field, index: str) -> Task[list[Sketch | None]]:
    """One for each run. A person's value is that in the last run which has them."""
    if (section := (yield from part.section(field))) is None:
        return []
    dead, *people = yield from together([part.dead(), *(roaring.read(run, "set") for run in section.runs)])
    return (
        yield from together(
            _sketch(run, index, people[number], rowsets.union([dead, *people[number + 1 :]], run.rows))
            for number, run in enumerate(section.runs)
        )
    )


def _sketch(section: Section, index: str, people: RowSet, dead: RowSet) -> Task[Sketch | None]:
    if not (points := section.metadata[ranges.BinsKey(index)]["sketch"]):
        return None
    if not dead:
        return points, len(people)
    if not (live := len(people) - int(people.holds(dead.rows()).sum())):
        return None
    ends = (ranges.extreme(section, index, dead, greatest=end) for end in (False, True))
    least, greatest = yield from together(ends)
    return [least, *np.clip(points[1:-1], least, greatest).tolist(), greatest], live
