"""Reading one part's people."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from meeseeks_core.fields import kind_of
from meeseeks_core.fields.computed import BoundField, stored_as
from meeseeks_core.fields.events import joining
from meeseeks_core.index import fingerprints, roaring, rowsets
from meeseeks_core.index.fingerprints import Fingerprints
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Bundle, Section
from meeseeks_core.storage.manifest import Part, Patch
from meeseeks_core.storage.tasks import Task, together

DEAD = "dead"
_NO_ROWS = np.empty(0, np.int64)


class PartReader:
    def __init__(self, part: Part, bundles: Mapping[str, Bundle], dead: RowSet | None = None) -> None:
        """`bundles` are by token. `dead` is for rows that a writer has killed and not yet stored."""
        self.part = part
        self._base = bundles[part.base]
        self._patches = {each.field: bundles[each.token] for each in part.patches if not each.is_run}
        self._joined = {field: bundles[token] for field, (_, token) in part.joined_places().items()}
        self._bundles = bundles
        self._dead = dead or (bundles[part.dead] if part.dead else rowsets.NOBODY)

    def section(self, field: Field) -> Task[Section | None]:
        """`None` when nobody here has the field set."""
        return self._with_runs(field) if field.id in self._joined else self._whole_column(field)

    def _with_runs(self, field: Field) -> Task[Section | None]:
        tasks = [self._whole_column(field), *map(self.run, self.part.runs(field.id))]
        runs = list(filter(None, (yield from together(tasks))))
        return joining.join(self._joined[field.id], runs) if len(runs) > 1 else next(iter(runs), None)

    def run(self, patch: Patch) -> Task[Section | None]:
        section = yield from self._bundles[patch.token].section(patch.field)
        return section if section.metadata else None

    def _whole_column(self, field: Field) -> Task[Section | None]:
        if field.formula or (field.serial > self.part.fields_added and field.id not in self._patches):
            return None
        section = yield from self._patches.get(field.id, self._base).section(field.id)
        return section if section.metadata else None

    def ids(self) -> Task[Section]:
        return self._base.section(ID.id)

    def dead(self) -> Task[RowSet]:
        if isinstance(self._dead, RowSet):
            return self._dead
        # It has no metadata, so the round trip for that is saved.
        return (yield from roaring.read(Section(self._dead, DEAD, self.part.rows, {}), "rows"))

    def live(self) -> Task[RowSet]:
        return rowsets.complement((yield from self.dead()), self.part.rows)

    def find(self, field: Field, wanted: Fingerprints) -> Task[tuple[Positions, Positions]]:
        """The live rows that have these keys, ascending, each with the place of the key that it has."""
        section = yield from self.section(field)
        if section is None or not len(wanted):
            return _NO_ROWS, _NO_ROWS
        places, rows = yield from fingerprints.find(section, wanted)
        order = np.argsort(rows)
        if len(rows) and (dead := (yield from self.dead())):
            order = order[~dead.holds(rows[order])]
        return rows[order], places[order]

    def take(self, field: Field, rows: Positions) -> Task[pl.Series]:
        kind = kind_of(field)
        section = (yield from self.section(stored_as(field))) if len(rows) else None
        if isinstance(field, BoundField):
            return (yield from field.measure.cells(section, np.ascontiguousarray(rows, np.uint32))).alias(
                field.id
            )
        if section is None:
            return pl.Series(field.id, dtype=kind.dtype).clear(len(rows))
        return (yield from kind.take(section, rows)).alias(field.id)

    def frame(self, fields: Sequence[Field], rows: Positions) -> Task[pl.DataFrame]:
        """These rows, which ascend, in their stored form. Columns are named by permanent IDs."""
        return pl.DataFrame((yield from together(self.take(field, rows) for field in fields)))
