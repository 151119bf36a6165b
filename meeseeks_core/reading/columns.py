"""Reading a stored field, a computed one and a formula alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from meeseeks_core.common.folding import fold_all
from meeseeks_core.execute import values
from meeseeks_core.fields import key_kind_of, kind_of
from meeseeks_core.fields.category import NO, YES
from meeseeks_core.fields.computed import BoundField
from meeseeks_core.index import programs
from meeseeks_core.index.programs import Members
from meeseeks_core.index.selections import all_of
from meeseeks_core.query.derived import Computed, Formula, as_events
from meeseeks_core.query.parsing import FORMULA_START
from meeseeks_core.query.tree import Test
from meeseeks_core.reading.view import View
from meeseeks_core.spec import ID, Field

FieldLike: TypeAlias = str | Formula  # a field's name or permanent ID, a formula, or a formula's text


def field_for(view: View, given: FieldLike) -> Field:
    """A formula is a computed field named by its text."""
    if isinstance(given, Formula) or (not view.spec.find(str(given)) and FORMULA_START.match(str(given))):
        formula = given if isinstance(given, Formula) else Formula.parse(given)
        return _bound(view, Field(str(given), str(given), "computed", formula=str(formula)))
    field = view.spec.field(given)
    return field if field.formula is None else _bound(view, field)


def _bound(view: View, field: Field) -> BoundField:
    match: Any
    [match] = view.plan([Computed(view.spec.formula_of(field), Test("set"))]).nodes
    events, measure = view.spec.field(match.field_id), match.matcher.measure
    field = replace(field, result=measure.result, personal=field.personal or events.personal)
    return BoundField(**vars(field), events=events, measure=measure)


def comparable(view: View, field: Field, cells: pl.Series) -> pl.Series:
    """Single values in the stored form, made equal wherever a condition takes them to be."""
    if kind_of(field).finds_people:
        return key_kind_of(field).stored_keys(cells, view.spec)
    if cells.dtype != pl.String:
        return cells
    folded = fold_all(cells)
    return folded.replace(dict.fromkeys(YES, "yes") | dict.fromkeys(NO, "no")) if field.yes_no else folded


def quantiles(view: View, field: Field, shares: Sequence[float]) -> list[float]:
    """Exact, for a field that has no sketch."""
    known = view.run(values.of(field, view.layout))
    people = programs.materialize(all_of([view.select(None), view.run(known.present())]), view.layout.extent)
    places = [min(max(math.ceil(share * people.size) - 1, 0), people.size - 1) for share in shares]
    return [view.run(known.at(people, place)) for place in places] if people.size else []


def first_by(view: View, people: Members, field: Field, descending: bool, count: int) -> pl.DataFrame:
    """The `part` and `row` of the first `count`. No value comes last, and ties stay as they are stored."""
    if kind_of(field).timed:
        field = field_for(view, Formula("last", as_events(field.id)))

    def first(frame: pl.DataFrame) -> pl.DataFrame:
        ordered = frame.lazy().sort(
            "key", "part", "row", descending=[descending, False, False], nulls_last=True
        )
        return ordered.head(count).collect()

    def of_part(index: int) -> pl.DataFrame:
        rows = people.sets[index].rows()
        keys = _sort_keys(view, field, view.run(view.parts[index].take(field, rows)))
        return first(pl.DataFrame({"key": keys, "part": np.full(len(rows), index, np.uint32), "row": rows}))

    return first(pl.concat(map(of_part, range(len(view.parts))))).drop("key")


def _sort_keys(view: View, field: Field, cells: pl.Series) -> pl.Series:
    if field is ID:
        return view.handle.translation.outward(cells)
    texts = cells.list.join(" ") if cells.dtype == pl.List else cells
    return fold_all(texts) if texts.dtype == pl.String else texts
