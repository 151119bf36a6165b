"""Text values as codes into a dictionary of spellings, with the rows that hold each folded value."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.common.folding import fold_all
from meeseeks_core.index import ragged, roaring, texts
from meeseeks_core.index.inverting import invert
from meeseeks_core.index.postings import POSTINGS
from meeseeks_core.kernels import PURCHASE, RowCodes, address_of
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.metadata import Key, describes_an_array
from meeseeks_core.storage.tasks import Task

REPEATS = Key[bool]("repeats")  # whether a row has one key more than once
MARKS = "marks"  # an array that events have. Only their purchases are a row's values.


@dataclass(frozen=True)
class Coded:
    """A column's items. Those with one key are the same value in different spellings."""

    spellings: pl.Series
    keys: pl.Series
    key_of_spelling: Positions
    codes: Positions  # of each item's spelling
    rows: NDArray[np.uint32]  # of each item, ascending

    @staticmethod
    def of(values: pl.Series, rows: NDArray[np.uint32]) -> Coded:
        return Coded.spelled(*texts.encode(values), rows)

    @staticmethod
    def spelled(spellings: pl.Series, codes: Positions, rows: NDArray[np.uint32]) -> Coded:
        if (folded := fold_all(spellings)).equals(spellings):
            return Coded(spellings, spellings, np.arange(len(spellings), dtype=np.uint32), codes, rows)
        return Coded(spellings, *texts.encode(folded), codes, rows)

    @property
    def item_keys(self) -> Positions:
        return self.codes if len(self.keys) == len(self.spellings) else self.key_of_spelling.take(self.codes)

    def only(self, items: Positions) -> Coded:
        return Coded(self.spellings, self.keys, self.key_of_spelling, self.codes[items], self.rows[items])

    def without_repeats(self) -> Coded:
        """Only the first of a row's items that have one key."""
        pairs = pl.Series(self.rows.astype(np.uint64) << 32 | self.item_keys)
        return self.only(pairs.is_first_distinct().arg_true().to_numpy())


def write_postings(draft: SectionDraft, coded: Coded) -> None:
    rows, counts = invert(coded.item_keys, coded.rows, len(coded.keys))
    draft.metadata[REPEATS] = len(rows) < len(coded.rows)
    POSTINGS.write(draft, coded.keys, counts, rows)
    draft.add_array("counts", narrow(_on_commonest_spelling(coded, counts)))


def _on_commonest_spelling(coded: Coded, counts: Positions) -> Positions:
    if len(coded.keys) == len(coded.spellings):
        return counts
    uses = np.bincount(coded.codes, minlength=len(coded.spellings))
    order = np.argsort(-uses, kind="stable")
    commonest = order[np.unique(coded.key_of_spelling[order], return_index=True)[1]]
    placed = np.zeros(len(coded.spellings), np.int64)
    placed[commonest] = counts
    return placed


def write_items(draft: SectionDraft, coded: Coded, *, one_each: bool) -> None:
    texts.write(draft, "spellings", coded.spellings)
    if one_each:  # then a code for "none" costs less than offsets do
        codes = np.full(draft.rows, len(coded.spellings), np.uint32)
        codes[coded.rows] = coded.codes
        roaring.write(draft, "set", codes < len(coded.spellings))
        draft.add_array("code", narrow(codes))
    else:
        lengths = ragged.lengths_of(coded.rows, draft.rows)
        roaring.write(draft, "set", lengths > 0)
        ragged.write(draft, "ends", lengths)
        draft.add_array("codes", narrow(coded.codes))


def has_one_each(section: Section) -> bool:
    return section.has_array("code")


def count_items(section: Section) -> int:
    return section.rows if has_one_each(section) else Array(section, "codes").length


def take_codes(section: Section, rows: Positions, *, keep: bool = False) -> Task[tuple[Positions, Positions]]:
    """These rows' codes end to end, and how many each row has."""
    if has_one_each(section):
        codes = yield from Array(section, "code", keep=keep).take(rows)
        present = codes < Array(section, "counts").length
        return codes[present], present.view(np.uint8)
    if not section.has_array(MARKS):
        return (yield from ragged.take(section, "codes", "ends", rows, keep=keep))
    (codes, marks), lengths = yield from ragged.take_many(section, ["codes", MARKS], "ends", rows, keep=keep)
    held = (marks & PURCHASE > 0) & (codes < Array(section, "counts").length)
    return (
        (codes, lengths)
        if held.all()
        else (codes[held], ragged.lengths_of(ragged.owners(lengths)[held], len(rows)))
    )


def values_at_hand(section: Section) -> tuple[RowCodes, object] | None:
    """Its codes as the kernels read them, and what keeps those in memory. `None` if some must be fetched."""
    names = ["code" if has_one_each(section) else "codes", "ends", MARKS]
    arrays = {
        name: Array(section, name).cached()
        for name in names
        if describes_an_array(section.metadata.get(Key(name)))
    }
    columns = {name: (address_of(each), each.itemsize) for name, each in arrays.items() if each is not None}
    if len(columns) < len(arrays):
        return None
    codes, offsets, marks = (columns.get(name, (0, 0)) for name in names)
    each = 0 if "ends" in arrays else count_items(section) // section.rows
    return RowCodes(*codes, Array(section, "counts").length, *offsets, each, *marks), arrays


def spell(section: Section, codes: Positions) -> Task[pl.Series]:
    size = Array(section, "counts").length
    if len(codes) < size // 8:
        wanted, codes = np.unique(codes, return_inverse=True)
    else:
        wanted = np.arange(size)
    return (yield from texts.take(section, "spellings", wanted))[codes]


def spellings(section: Section) -> Task[pl.Series]:
    return texts.take(section, "spellings", np.arange(Array(section, "counts").length))


def folded_spellings(section: Section) -> Task[pl.Series]:
    return texts.folded(section, "spellings", Array(section, "counts").length)
