"""One text value."""

import numpy as np
import polars as pl

from meeseeks_core.fields.base import Context, Matcher
from meeseeks_core.fields.term import Choice, TermKind
from meeseeks_core.index import ragged, terms
from meeseeks_core.query.tree import Condition
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task

_YES = "yes y true t 1 ja oui si sí sì sim wahr vrai verdadero verdadeiro vero waar"
_NO = "no n false f 0 nein nee non não nao falsch faux falso onwaar"
YES, NO = _YES.split(), _NO.split()


class Category(TermKind):
    name = "category"
    description = "one value, such as a plan"
    roles = ("first_name", "last_name", "postcode", "country")
    ops = frozenset({"in", "contains", "starts", "set"})
    options = ("yes_no",)

    def test(self, condition: Condition, context: Context) -> Matcher:
        choice = Choice.of(condition)
        if not (context.field.yes_no and choice.op == "in"):
            return choice
        same = [key for spellings in (YES, NO) if set(spellings) & set(choice.keys) for key in spellings]
        return Choice("in", tuple(sorted({*choice.keys, *same})))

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
