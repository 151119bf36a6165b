"""Adding later events to a part as a run, beside those that it has."""

import numpy as np
import polars as pl

from meeseeks_core.fields import kind_of
from meeseeks_core.fields.events.cells import flatten, one_after_another
from meeseeks_core.spec import Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.manifest import Patch
from meeseeks_core.storage.tasks import together
from meeseeks_core.writing.building import size_of_run
from meeseeks_core.writing.draft import Draft

# With fewer of a part's people, moving them costs less than readers would pay to join the runs again.
LEAST_SHARE = 1 / 512
GROWTH = 1.5  # each run is over this many times as heavy as the next, so they are few


def append(draft: Draft, base: str, field: Field, rows: Positions, cells: pl.Series) -> bool:
    """Takes cells from `orders.additions`. Returns False, with nothing changed, if it does not pay."""
    reader, weight = draft.part(base), size_of_run(cells)
    part, runs = reader.part, reader.part.runs(field.id)
    if len(rows) < part.rows * LEAST_SHARE or weight + sum(each.weight for each in runs) > part.weight:
        return False
    merged, everyone = _to_merge(runs, weight), np.arange(part.rows)
    sections = filter(None, draft.before.run(together(map(reader.run, merged))))
    earlier = draft.before.run(together(kind_of(field).take(each, everyone) for each in sections))
    lines, places = flatten(cells)
    draft.add_run(
        base, field, one_after_another([*map(flatten, earlier), (lines, rows[places])], part.rows), merged
    )
    return True


def _to_merge(runs: list[Patch], weight: int) -> list[Patch]:
    kept = len(runs)
    while kept and runs[kept - 1].weight <= GROWTH * weight:
        kept -= 1
        weight += runs[kept].weight
    return runs[kept:]
