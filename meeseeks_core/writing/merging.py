"""One row for each person, from what is stored and the writes that follow it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Writes
from meeseeks_core.index import fingerprints, ragged
from meeseeks_core.index.fingerprints import Fingerprints
from meeseeks_core.spec import ID, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.writing.batches import WriteBatch


@dataclass
class Tally:
    """What became of a transaction's rows. Each row is created, updated or merged."""

    created: int = 0
    updated: int = 0
    merged: int = 0  # rows for a person whom an earlier row of this transaction wrote
    conflicting: int = 0  # merged rows whose values differ from that earlier row's
    blanked: int = 0  # stored values that a null cell cleared


def number_people(hashed: pl.DataFrame) -> tuple[Positions, Fingerprints]:
    """Each row's person, numbered in order of appearance, and the people by those numbers."""
    rows, people = np.arange(len(hashed)), fingerprints.sort(hashed)
    if not people.may_repeat:
        return rows, people
    first = hashed.with_row_index("row").select(pl.col("row").min().over("hash", "check"))["row"].to_numpy()
    person, kept = (np.cumsum(first == rows) - 1)[first], first[people.rows] == people.rows
    return person, Fingerprints(people.hashes[kept], people.checks[kept], person[people.rows[kept]])


def stack(batches: Sequence[WriteBatch]) -> pl.DataFrame:
    return pl.concat([batch.cells for batch in batches], how="diagonal")


def merge(
    batches: Sequence[WriteBatch], person: Positions, is_old: NDArray[np.bool_], spec: Spec, tally: Tally
) -> pl.DataFrame:
    """`person` has an item for each row, and `is_old` says whether it is from before this transaction."""
    cells, people = stack(batches), int(person.max()) + 1
    whole = np.repeat([batch.whole for batch in batches], [len(batch.cells) for batch in batches])
    earlier, later = _repeats(person, np.flatnonzero(~is_old))
    conflicts = np.zeros(len(later), bool)
    merged = {}
    for field in (field for field in spec.stored_fields if field.id in cells.columns):
        column, given = cells[field.id], whole | _given(batches, field.id)
        merged[field.id] = kind_of(field).merge(column, Writes(people, person, given, whole))
        was_set, is_null = ragged.present(column)[is_old], ~ragged.present(merged[field.id])
        tally.blanked += int((was_set & is_null[person[is_old]]).sum())
        if len(later) and field is not ID:
            conflicts |= given[later] & column.gather(later).ne_missing(column.gather(earlier)).to_numpy()
    tally.conflicting += int(conflicts.sum())
    return pl.DataFrame(merged)


def clears(batches: Sequence[WriteBatch], name: str) -> bool:
    """Whether any of their rows clears this field."""
    own = (batch for batch in batches if name in batch.given)
    return any((batch.given[name] & ~ragged.present(batch.cells[name])).any() for batch in own)


def _given(batches: Sequence[WriteBatch], name: str) -> NDArray[np.bool_]:
    return np.concatenate([batch.given.get(name, np.zeros(len(batch.cells), bool)) for batch in batches])


def _repeats(person: Positions, rows: Positions) -> tuple[Positions, Positions]:
    """Each pair of these rows that follow one another for a person."""
    order = rows[np.argsort(person[rows], kind="stable")]
    same = person[order[1:]] == person[order[:-1]]
    return order[:-1][same], order[1:][same]
