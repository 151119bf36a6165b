"""A large update writes what it changes: a part's new columns or later events, or else new rows."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.events import orders
from meeseeks_core.fields.events.cells import flatten, one_after_another
from meeseeks_core.index import ragged
from meeseeks_core.reading.view import Found
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.manifest import Part
from meeseeks_core.storage.tasks import Task, together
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
        held = self._held(part)
        stored = yield from part.frame([each for each in fields if each not in held], rows)
        return pl.DataFrame([held[each][rows] if each in held else stored[each.id] for each in fields])

    def needs(self, found: Found, given: list[Field], arrivals: list[runs.Arrivals]) -> Task[list[Field]]:
        """The fields that `update` must have the old cells of: all but those that only get later events."""
        asked = [each for each in arrivals if each.field not in self._held(found[0])]
        verdicts = yield from together(each.only_add(*found) for each in asked)
        unread = [each.field for each in compress(asked, verdicts)]
        return [field for field in given if field not in unread]

    def update(
        self, part: PartReader, rows: Positions, old: pl.DataFrame, new: pl.DataFrame
    ) -> tuple[Positions, pl.DataFrame]:
        """Returns the rows that must move, and all their cells.

        `old` and `new` are some of their columns. One that only `new` has holds just the later events.
        """
        spec = self._draft.spec
        unread = [spec.field(name) for name in new.columns if name not in old.columns]
        added, differs = self._compare(part, old, new)
        added |= {field: new[field.id] for field in unread}
        moves = np.any([mask & _must_move(new[each.id], each, spec) for each, mask in differs.items()], 0)
        stays = np.any(list(differs.values()), 0) & ~moves
        edited = new.select(field.id for field, mask in differs.items() if mask[stays].any())
        if stays.any() and not self._patch(part, rows[stays], edited.filter(stays)):
            moves |= stays
        for field, cells in added.items():
            grows = (cells.list.len() > 0).fill_null(False).to_numpy() & ~moves
            if grows.any() and not (
                self._append(part, field, rows[grows], cells.filter(grows))
                or self._patch(
                    part, rows[grows], self._whole(part, rows, new.select(field.id), grows, unread)
                )
            ):
                moves |= grows
        others = [each for each in spec.stored_fields if each.id not in new.columns]
        rest = self._draft.before.run(self.frame(part, others, rows[moves]))
        return rows[moves], pl.DataFrame([*self._whole(part, rows, new, moves, unread), *rest])

    def store_if_heavy(self) -> None:
        held = (column for columns in self._columns.values() for column in columns.values())
        if sum(weigh(column.to_frame()) for column in held) > building.PART_WEIGHT:
            self.store()

    def store(self) -> None:
        while self._columns:
            self._draft.patch(*self._columns.popitem())

    def _held(self, part: PartReader) -> dict[Field, pl.Series]:
        return self._columns.get(part.part.base, {})

    def _compare(
        self, part: PartReader, old: pl.DataFrame, new: pl.DataFrame
    ) -> tuple[dict[Field, pl.Series], dict[Field, NDArray[np.bool_]]]:
        """The later events that could go in a run, and whose cells differ in any other way."""
        added, differs = {}, {}
        for field, before in zip(map(self._draft.spec.field, old.columns), old, strict=True):
            if kind_of(field).timed and field not in self._held(part):
                added[field] = orders.additions(before, new[field.id], field.refunds)
                differs[field] = added[field].is_null().to_numpy()
            else:
                differs[field] = new[field.id].ne_missing(before).to_numpy()
        return added, differs

    def _whole(
        self,
        part: PartReader,
        rows: Positions,
        new: pl.DataFrame,
        chosen: NDArray[np.bool_],
        unread: list[Field],
    ) -> pl.DataFrame:
        """The chosen people's new cells, with the histories that were not read."""
        new = new.filter(chosen)
        stored = self._draft.before.run(part.frame([each for each in unread if each.id in new], rows[chosen]))
        joined = (one_after_another([flatten(each), flatten(new[each.name])], len(new)) for each in stored)
        return new.with_columns(**dict(zip(stored.columns, joined, strict=True)))

    def _append(self, part: PartReader, field: Field, rows: Positions, cells: pl.Series) -> bool:
        return field not in self._held(part) and runs.append(self._draft, part.part.base, field, rows, cells)

    def _patch(self, part: PartReader, rows: Positions, cells: pl.DataFrame) -> bool:
        """Returns False, with nothing changed, if it is better to move these people."""
        held = [each.id for each in self._held(part)]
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
