"""One text value."""

import numpy as np
import polars as pl

from meeseeks_core.columns import terms
from meeseeks_core.fields.base import Context
from meeseeks_core.fields.worded import Worded
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task


class Category(Worded):
    name = "category"
    ops = frozenset({"in", "contains", "starts", "set"})

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        coded = terms.Coded.of(cells.drop_nulls(), cells.is_not_null().arg_true().to_numpy())
        terms.write_holders(draft, coded)
        terms.write_items(draft, coded, one_each=True)

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        codes, present = yield from terms.take_codes(section, rows)
        values = yield from terms.spell(section, codes)
        if len(values) == len(rows):
            return values
        places = np.where(present, np.cumsum(present, dtype=np.int64) - 1, len(values))
        return values.extend_constant(None, 1).gather(places)
