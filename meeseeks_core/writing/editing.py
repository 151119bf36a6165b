"""A large update writes what it changes: new columns for a part, or new rows for the people who changed."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of
from meeseeks_core.index import ragged
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.manifest import Part
from meeseeks_core.storage.tasks import Task
from meeseeks_core.writing import building
from meeseeks_core.writing.building import weigh
from meeseeks_core.writing.compaction import DEAD_SHARE, PATCHED_SHARE
from meeseeks_core.writing.draft import Draft

LEAST_ROWS = 256  # fewer people of a part are simply moved, in fewer round trips


class Editor:
    """Holds changed columns back, so that a write of many batches stores each once."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._columns: dict[str, dict[Field, pl.Series]] = {}  # by the base of their part

    def frame(self, part: PartReader, fields: Sequence[Field], rows: Positions) -> Task[pl.DataFrame]:
        """These rows as they are now."""
        held = self._columns.get(part.part.base, {})
        stored = yield from part.frame([each for each in fields if each not in held], rows)
        return pl.DataFrame([held[each][rows] if each in held else stored[each.id] for each in fields])

    def update(
        self, part: PartReader, rows: Positions, old: pl.DataFrame, new: pl.DataFrame
    ) -> tuple[Positions, pl.DataFrame]:
        """`old` and `new` are some of their columns. Returns the rows that must move, and all their cells."""
        spec = self._draft.spec
        differs = {spec.field(each.name): each.ne_missing(old[each.name]).to_numpy() for each in new}
        moves = np.any([mask & _must_move(new[each.id], each, spec) for each, mask in differs.items()], 0)
        stays = np.any(list(differs.values()), 0) & ~moves
        edited = new.select(field.id for field, mask in differs.items() if mask[stays].any())
        if stays.any() and not self._patch(part, rows[stays], edited.filter(stays)):
            moves |= stays
        others = [each for each in spec.stored_fields if each not in differs]
        rest = self._draft.before.run(self.frame(part, others, rows[moves]))
        return rows[moves], pl.DataFrame([*new.filter(moves), *rest])

    def store_if_heavy(self) -> None:
        held = (column for columns in self._columns.values() for column in columns.values())
        if sum(weigh(column.to_frame()) for column in held) > building.PART_WEIGHT:
            self.store()

    def store(self) -> None:
        while self._columns:
            self._draft.patch(*self._columns.popitem())

    def _patch(self, part: PartReader, rows: Positions, cells: pl.DataFrame) -> bool:
        """Returns False, with nothing changed, if it is better to move these people."""
        if not _is_cheaper(part.part, cells):
            return False
        fields, order = list(map(self._draft.spec.field, cells.columns)), np.arange(part.part.rows)
        old = self._draft.before.run(self.frame(part, fields, order))
        order[rows] = len(old) + np.arange(len(rows))
        new = pl.concat([old, cells])[order]
        if weigh(new) > building.PART_WEIGHT:
            return False
        self._columns.setdefault(part.part.base, {}).update(zip(fields, new, strict=True))
        return True


def _is_cheaper(part: Part, cells: pl.DataFrame) -> bool:
    """A row that moves also brings nearer the day on which its whole part is rewritten."""
    columns = building.size_of(cells) / len(cells) * part.rows
    return columns <= part.weight * min(len(cells) / part.rows / DEAD_SHARE, PATCHED_SHARE)


def _must_move(cells: pl.Series, field: Field, spec: Spec) -> NDArray[np.bool_]:
    """Whether a change to each of these cells needs a new row.

    A row keeps its addresses, so lists' matches stay true and erasure finds the earlier ones. And a personal
    value that is cleared must not linger under a patch.
    """
    decides_addresses = kind_of(field).finds_people or field == spec.country_field
    return ~ragged.present(cells) & field.personal | decides_addresses
