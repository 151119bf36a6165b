"""How an ordered field's values are spread. The two ends are exact; the rest come from each part's sketch."""

from collections.abc import Sequence

import numpy as np

from meeseeks_core.columns import bitmaps, ranges
from meeseeks_core.reading.parts import PartReader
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
    if section is None:
        return None
    points = section.facts[index]["sketch"]
    people, dead = yield from together([bitmaps.read(section, "set"), part.dead()])
    if not dead:
        return points, len(people)
    people = people - dead
    ends = yield from together(ranges.extreme(section, index, people, greatest=end) for end in (False, True))
    return ([ends[0], *np.clip(points[1:-1], *ends).tolist(), ends[1]], len(people)) if people else None
