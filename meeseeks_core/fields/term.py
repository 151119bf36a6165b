"""What category, tags and events share: values that are matched as folded text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.common.folding import contain_any, fold
from meeseeks_core.common.forking import require_polars
from meeseeks_core.fields.base import Context, Kind, Matcher
from meeseeks_core.index import postings, rowsets, terms, vocabulary
from meeseeks_core.index.column import Column
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import NOBODY_AT_ALL, Selection, all_of
from meeseeks_core.query.tree import Condition
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task

_QUICK_KEYS = 16
_FEW_KEYS = 500
_SCANNED_ROWS = 1 << 17
_KEY_COST_ROWS = 1000  # looking up one key takes about as long as scanning this many rows


@dataclass(frozen=True)
class Choice(Matcher):
    """The values that a condition picks: these keys, or those that contain or start with one."""

    op: str
    keys: tuple[str, ...]

    @staticmethod
    def of(condition: Condition) -> "Choice":
        return Choice(condition.test.op, tuple(sorted(set(map(fold, condition.test.values)))))

    def is_stored(self) -> bool:
        return self.op == "in" and len(self.keys) == 1

    def is_quick(self) -> bool:
        return self.op in ("in", "all") and len(self.keys) <= _QUICK_KEYS

    @classmethod
    def select_each(cls, matchers: Sequence[Self], column: Column) -> Task[list[Selection]]:
        chosen: list[Sequence[str] | None] = []
        for each in matchers:
            keys = each.keys if each._are_few() else (yield from each.few_keys(column))
            chosen.append(keys)
        found = yield from postings.find(column, list(chain.from_iterable(filter(None, chosen))))
        selections, end = list[Selection](), 0
        for each, keys in zip(matchers, chosen, strict=True):
            start, end = end, end + len(keys or ())
            if keys is None:
                selections.append(
                    column.holding([one.bundle.run_alone(each._scan(one)) for one in column.sections])
                )
            elif each.op == "all" and keys:
                selections.append(all_of(found.between(key, key + 1) for key in range(start, end)))
            else:
                selections.append(found.between(start, end) if keys else NOBODY_AT_ALL)
        return selections

    def _scan(self, section: Section) -> Task[RowSet]:
        chosen, found = (yield from self.chosen_codes(section)), []
        for rows in np.array_split(np.arange(section.rows), section.rows // _SCANNED_ROWS + 1):
            codes, lengths = yield from terms.take_codes(section, rows, keep=True)
            found.append(
                rowsets.from_rows(np.repeat(rows, lengths).compress(chosen.take(codes)), section.rows)
            )
        return rowsets.union(found, section.rows)

    def _are_few(self) -> bool:
        return self.op == "all" or (self.op == "in" and len(self.keys) <= _FEW_KEYS)

    def few_keys(self, column: Column) -> Task[Sequence[str] | None]:
        """The chosen keys, or `None` if there are so many that scanning the column is quicker."""
        keys: Sequence[str] = self.keys
        if self.op != "in" and column.sections:
            require_polars()
            dictionaries = yield from vocabulary.folded(column.label, column.sections)
            keys = pl.concat([each.filter(self.picks(each)) for each in dictionaries]).unique().to_list()
        items = sum(map(terms.count_items, column.sections))
        return keys if (len(keys) - _FEW_KEYS) * len(column.sections) * _KEY_COST_ROWS <= items else None

    def chosen_codes(self, section: Section) -> Task[NDArray[np.bool_]]:
        return self.picks((yield from terms.folded_spellings(section))).to_numpy()

    def picks(self, folded: pl.Series) -> pl.Series:
        if self.op == "in":
            return folded.is_in(self.keys)
        if self.op == "starts":  # the mark is upper case, so no folded text has it
            return contain_any("A" + folded, ["A" + key for key in self.keys])
        return contain_any(folded, self.keys)


class TermKind(Kind):
    has_choices = True

    def test(self, condition: Condition, context: Context) -> Matcher:
        return Choice.of(condition)
