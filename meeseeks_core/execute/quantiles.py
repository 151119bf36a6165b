"""How an ordered field's values are spread. The two ends are exact; the rest come from each part's sketch."""

from collections.abc import Sequence

import numpy as np

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.index import ranges, roaring
from meeseeks_core.spec import Field
from meeseeks_core.storage.tasks import Task, together


def quantiles(
    parts: Sequence[PartReader], field: Field, index: str, shares: Sequence[float]
) -> Task[list[float]]:
    sketches = [each for each in (yield from together(_sketch(part, field, index) for part in parts)) if each]
    if not sketches:
        return []
    points = np.concatenate([points for points, _ in sketches])
    weights = np.repeat([people for _, people in sketches], len(ranges.SKETCH))
    return list(np.quantile(points, shares, weights=weights, method="inverted_cdf").tolist())


def _sketch(part: PartReader, field: Field, index: str) -> Task[tuple[list[float], int] | None]:
    section = yield from part.section(field)
    if section is None or not (points := section.metadata[ranges.BinsKey(index)]["sketch"]):
        return None
    people, dead = yield from together([roaring.read(section, "set"), part.dead()])
    if not dead:
        return points, len(people)
    if not (live := len(people) - int(people.holds(dead.rows()).sum())):
        return None
    ends = (ranges.extreme(section, index, dead, greatest=end) for end in (False, True))
    least, greatest = yield from together(ends)
    return [least, *np.clip(points[1:-1], least, greatest).tolist(), greatest], live
