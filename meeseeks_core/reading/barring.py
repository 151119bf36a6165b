"""The clauses that decide who may go out. Each looks across all parts, and answers with every part's rows."""

from __future__ import annotations

import polars as pl

from meeseeks_core.fields import dialling, key_kind_of
from meeseeks_core.fields.base import text_series
from meeseeks_core.fields.email import SPELLINGS, email_addresses
from meeseeks_core.fields.key import Spelling
from meeseeks_core.index import rowsets
from meeseeks_core.planner.context import RowsByPart
from meeseeks_core.query.tree import And, InList, Not, Or, Query, SharesAddress
from meeseeks_core.reading import addresses, anywhere
from meeseeks_core.reading.view import View


def rows_of(view: View, clause: InList | SharesAddress) -> RowsByPart:
    """They may include dead rows."""
    if isinstance(clause, InList):
        return _listed(view, clause, None)
    if not view.handle.cache_results:
        return _sharing(view, clause)
    key = ("sharing", repr(clause), view.meaning(clause.clause), view.handle.translation)
    return view.cache.remembered(key, lambda: _sharing(view, clause), _weigh)


def barred_addresses(view: View, clause: SharesAddress) -> pl.Series:
    """The emails of its people and lists, as its format spells them, and each reading of their phones."""
    spelling, fields = SPELLINGS.get(clause.format), addresses.key_fields(view.spec)
    found = [text_series([])]
    for part, members in view.members(clause.clause):
        frame = view.run(part.frame(fields, members.rows()))
        found += [key_kind_of(each).addresses(frame[each.id], view.spec, spelling) for each in fields]
    numbers = dialling.numbers_in(pl.concat(found).str.strip_prefix("?"))
    found.append(dialling.abroad(numbers.filter("plus"))["key"])
    for listed in _covered_lists(clause.clause):
        for entries, current in anywhere.pieces(view, listed, spelling):
            texts = entries.texts.filter(current)
            numbers = dialling.numbers_in(texts)
            found += [email_addresses(texts, spelling), dialling.abroad(numbers)["key"]]
            found += [dialling.at_home(numbers, view.spec.country)["key"]] if view.spec.country else []
    return pl.concat(found).drop_nulls().unique()


def _covered_lists(clause: Query) -> list[InList]:
    """The `anywhere` lists that it covers outright. Their entries are barred even if no profile has them."""
    match clause.active():
        case InList(anywhere=True) as listed:
            return [listed]
        case Or(clauses) | And((_,) as clauses):
            return [listed for each in clauses for listed in _covered_lists(each)]
        case Not(Not(inner)):
            return _covered_lists(inner)
    return []


def _listed(view: View, clause: InList, spelling: Spelling) -> RowsByPart:
    stored = view.manifest.list(clause.name)
    key = (
        "listed",
        stored.pieces,
        clause.anywhere,
        spelling,
        view.spec,
        *(each.part.token for each in view.parts),
    )
    return view.cache.remembered(key, lambda: anywhere.members(view, clause, spelling), _weigh)


def _sharing(view: View, clause: SharesAddress) -> RowsByPart:
    spelling = SPELLINGS.get(clause.format)
    people = {part.part.token: rows for part, rows in view.members(clause.clause)}
    found = [people, addresses.sharing(view, spelling, people)]
    found += [_listed(view, each, spelling) for each in _covered_lists(clause.clause)]
    sizes = {each.part.token: each.part.rows for each in view.parts}
    return {
        token: rowsets.union([each[token] for each in found if token in each], sizes[token])
        for token in sizes
    }


def _weigh(rows: RowsByPart) -> int:
    return sum(map(rowsets.size_in_bytes, rows.values()))
