"""One text value."""

import numpy as np
import polars as pl

from meeseeks_core.fields.base import Context
from meeseeks_core.fields.term import TermKind
from meeseeks_core.index import ragged, terms
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task


class Category(TermKind):
    name = "category"
    description = "one value, such as a plan"
    roles = ("first_name", "last_name", "postcode", "country")
    ops = frozenset({"in", "contains", "starts", "set"})

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        rows = np.flatnonzero(ragged.present(cells)).astype(np.uint32)
        coded = terms.Coded.of(cells[rows] if cells.has_nulls() else cells, rows)
        terms.write_postings(draft, coded)
        terms.write_items(draft, coded, one_each=True)

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        codes, present = yield from terms.take_codes(section, rows)
        values = yield from terms.spell(section, codes)
        if len(values) == len(rows):
            return values
        places = np.where(present, np.cumsum(present, dtype=np.int64) - 1, len(values))
        return values.append(values.clear(1))[places]
