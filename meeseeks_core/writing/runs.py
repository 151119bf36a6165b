"""Adding later events to a part as a run, beside those that it has."""

import numpy as np
import polars as pl

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.events import storage
from meeseeks_core.fields.events.cells import flatten, one_after_another
from meeseeks_core.spec import Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.manifest import Patch
from meeseeks_core.storage.tasks import Task, together
from meeseeks_core.writing.building import size_of_run
from meeseeks_core.writing.draft import Draft

# With fewer of a part's people, moving them costs less than readers would pay to join the runs again.
LEAST_SHARE = 1 / 512
GROWTH = 1.5  # each run is over this many times as heavy as the next, so they are few


class Arrivals:
    """The lines that a write brings to a field whose cells it clears for nobody."""

    def __init__(self, field: Field, cells: pl.Series, person: Positions) -> None:
        self.field, (self._lines, write) = field, flatten(cells)
        self._person, self._people = person[write], int(person.max()) + 1

    def only_add(self, part: PartReader, rows: Positions, people: Positions) -> Task[bool]:
        """Whether it is plain, without reading their histories, that these people only get later orders."""
        places = np.full(self._people, -1)
        places[people] = np.arange(len(people))
        owners = places[self._person]
        theirs = self._lines.select("time", "key").filter(owners >= 0), owners[owners >= 0]
        section = yield from part.section(self.field)
        runs = section.runs if section else ()
        return all((yield from together(storage.ends_before(run, rows, *theirs) for run in runs)))


def append(draft: Draft, base: str, field: Field, rows: Positions, cells: pl.Series) -> bool:
    """The cells hold later orders. Returns False, with nothing changed, if it does not pay."""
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
