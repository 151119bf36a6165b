"""The clauses that decide who may go out. Each looks across all parts, and answers with every part's rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from meeseeks_core.columns import bitmaps
from meeseeks_core.fields.email import SPELLINGS
from meeseeks_core.fields.keyed import Spelling
from meeseeks_core.query.tree import InList, Not, Off, Query, SharesAddress
from meeseeks_core.reading import addresses, anywhere
from meeseeks_core.reading.addresses import Rows, remembered

if TYPE_CHECKING:
    from meeseeks_core.reading.view import View


def rows_of(view: View, clause: InList | SharesAddress) -> Rows:
    """They may include dead rows."""
    if isinstance(clause, InList):
        return _listed(view, clause, None)
    key = ("sharing", view.manifest.id, view.version.head, view.today, repr(clause), view.source.translation)
    return remembered(view, key, lambda: _sharing(view, clause), _weigh)


def lists_in(clause: Query, *, negated: bool = False) -> Iterator[InList]:
    """The `anywhere` lists whose entries are barred, whether or not a profile has them."""
    if isinstance(clause, InList) and clause.anywhere and not negated:
        yield clause
    for child in () if isinstance(clause, Off) else clause.children:
        yield from lists_in(child, negated=negated != isinstance(clause, Not))


def _listed(view: View, clause: InList, spelling: Spelling) -> Rows:
    stored = view.manifest.list(clause.name)
    key = ("listed", stored.pieces, spelling, view.spec, *(each.part.token for each in view.parts))
    return remembered(view, key, lambda: anywhere.members(view, stored, spelling), _weigh)


def _sharing(view: View, clause: SharesAddress) -> Rows:
    spelling = SPELLINGS.get(clause.format)
    people = {part.part.token: rows for part, rows in view.members(clause.clause)}
    found = [people, addresses.sharing(view, spelling, people)]
    found += [_listed(view, each, spelling) for each in lists_in(clause.clause)]
    return {token: bitmaps.union([each[token] for each in found if token in each]) for token in people}


def _weigh(rows: Rows) -> int:
    return sum(map(bitmaps.size_in_bytes, rows.values()))
