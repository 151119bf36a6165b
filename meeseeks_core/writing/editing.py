"""A large update writes what it changes: a part's new columns or later events, or else new rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.events import orders
from meeseeks_core.index import ragged
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.manifest import Part
from meeseeks_core.storage.tasks import Task
from meeseeks_core.writing import building, runs
from meeseeks_core.writing.building import weigh
from meeseeks_core.writing.compaction import DEAD_SHARE, PATCHED_SHARE
from meeseeks_core.writing.draft import Draft

LEAST_ROWS = 256  # fewer people of a part are simply moved, in fewer round trips
_LEAST_WEIGHT = 4 << 20  # unless they are as heavy as this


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
        spec, held = self._draft.spec, self._columns.get(part.part.base, {})
        fields = list(map(spec.field, new.columns))
        timed = (each for each in fields if kind_of(each).timed and each not in held)
        added = {each: orders.additions(old[each.id], new[each.id], each.refunds) for each in timed}
        differs = {
            each: (
                added[each].is_null() if each in added else new[each.id].ne_missing(old[each.id])
            ).to_numpy()
            for each in fields
        }
        moves = np.any([mask & _must_move(new[each.id], each, spec) for each, mask in differs.items()], 0)
        stays = np.any(list(differs.values()), 0) & ~moves
        edited = new.select(field.id for field, mask in differs.items() if mask[stays].any())
        if stays.any() and not self._patch(part, rows[stays], edited.filter(stays)):
            moves |= stays
        for field, cells in added.items():
            grows = (cells.list.len() > 0).fill_null(False).to_numpy() & ~moves
            if grows.any() and not (
                self._append(part, field, rows[grows], cells.filter(grows))
                or self._patch(part, rows[grows], new.select(field.id).filter(grows))
            ):
                moves |= grows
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

    def _append(self, part: PartReader, field: Field, rows: Positions, cells: pl.Series) -> bool:
        is_held = field in self._columns.get(part.part.base, {})
        return not is_held and runs.append(self._draft, part.part.base, field, rows, cells)

    def _patch(self, part: PartReader, rows: Positions, cells: pl.DataFrame) -> bool:
        """Returns False, with nothing changed, if it is better to move these people."""
        held = [each.id for each in self._columns.get(part.part.base, {})]
        if not _is_cheaper(part.part, cells.drop(held, strict=False), len(rows)):
            return False
        fields, order = list(map(self._draft.spec.field, cells.columns)), np.arange(part.part.rows)
        old = self._draft.before.run(self.frame(part, fields, order))
        order[rows] = len(old) + np.arange(len(rows))
        new = pl.concat([old, cells])[order]
        if weigh(new) > building.PART_WEIGHT:
            return False
        self._columns.setdefault(part.part.base, {}).update(zip(fields, new, strict=True))
        return True


def is_worth_editing(part: Part, people: int) -> bool:
    return people >= LEAST_ROWS or part.total_weight * people / part.rows >= _LEAST_WEIGHT


def _is_cheaper(part: Part, cells: pl.DataFrame, people: int) -> bool:
    """A row that moves also brings nearer the day on which its whole part is rewritten."""
    columns = building.size_of(cells) / people * part.rows
    return columns <= part.weight * min(people / part.rows / DEAD_SHARE, PATCHED_SHARE)


def _must_move(cells: pl.Series, field: Field, spec: Spec) -> NDArray[np.bool_]:
    """Whether a change to each of these cells needs a new row.

    A row keeps its addresses, so lists' matches stay true and erasure finds the earlier ones. And a personal
    value that is cleared must not linger under a patch.
    """
    decides_addresses = kind_of(field).finds_people or field == spec.country_field
    return ~ragged.present(cells) & field.personal | decides_addresses
