"""One text value, kept for export and not indexed."""

import polars as pl

from meeseeks_core.fields.base import Context, Kind
from meeseeks_core.index import ragged, roaring, texts
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task


class Text(Kind):
    name = "text"
    description = "kept for export, not indexed"
    roles = ("first_name", "last_name", "postcode")
    ops = frozenset({"set"})
    counts_values = False
    personal = True

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        roaring.write(draft, "set", ragged.present(cells))
        texts.write(draft, "text", cells)

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        return texts.take(section, "text", rows)
