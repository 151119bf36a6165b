"""A person's ID, which every part stores as it would a field."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from meeseeks_core import limits
from meeseeks_core.common.folding import trimmed, visible
from meeseeks_core.common.scalars import LARGEST_EXACT
from meeseeks_core.fields.base import Context, Problems, read_texts, where, without
from meeseeks_core.fields.email import Email
from meeseeks_core.index import roaring, rowsets, texts
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.spec import Spec
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task

_ROUNDED = "It is a float too large to have kept its digits. Give it as text."
_LARGEST_EXACT_32 = 2**24


class Identity(Email):
    """An ID is valid when it is an email address."""

    name = "id"

    def keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        return super().keys(entries, spec) if spec.id_kind == "email" else trimmed(entries)

    def list_keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        return self.keys(entries, spec)

    def stored_keys(self, cells: pl.Series, spec: Spec) -> pl.Series:
        return super().stored_keys(cells, spec) if spec.id_kind == "email" else cells

    def clean(self, texts: pl.Series, spec: Spec) -> pl.Series:
        return trimmed(visible(texts) if spec.id_kind == "email" else texts)

    def plain_addresses(self, section: Section, spec: Spec) -> Task[tuple[RowSet, RowSet]]:
        if spec.id_kind == "email":
            return (yield from super().plain_addresses(section, spec))
        return rowsets.NOBODY, (yield from roaring.read(section, "valid"))

    def collect(self, cells: Sequence[Any], context: Context) -> tuple[pl.Series, Problems]:
        ids, problems = super().collect(cells, context)
        rounded = (
            row for row, cell in enumerate(cells) if isinstance(cell, float) and abs(cell) >= LARGEST_EXACT
        )
        return ids, problems | dict.fromkeys(rounded, _ROUNDED)

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        ids, problems = read_texts(cells, limits.ID_BYTES)
        if cells.dtype.is_float():
            exact = _LARGEST_EXACT_32 if cells.dtype == pl.Float32 else LARGEST_EXACT
            problems |= dict.fromkeys(where(cells.abs() >= exact), _ROUNDED)
        ids = self.clean(ids, context.spec)
        ids = without(ids, ids.str.len_bytes() == 0)
        return ids, dict.fromkeys(where(ids.is_null()), "It is missing.") | problems

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        hashed = self.write_keys(draft, cells, self.stored_keys(cells, context.spec))
        draft.add_array("hash", hashed["hash"].to_numpy())

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        return texts.take(section, "text", rows, keep=True)

    def hashes(self, section: Section) -> Array:
        """Of each row's ID. Samples and splits depend on nothing else."""
        return Array(section, "hash", keep=True)


IDENTITY = Identity()
