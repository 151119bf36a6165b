"""Changes to all of an events field: removing a range of days, and giving it other properties."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import polars as pl

from meeseeks_core.common.scalars import as_text
from meeseeks_core.errors import BadInput
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of, moments
from meeseeks_core.fields.base import Problems, text_series
from meeseeks_core.fields.events import orders
from meeseeks_core.fields.events.cells import complete, flatten, nest
from meeseeks_core.fields.number import read_numbers
from meeseeks_core.spec import Field
from meeseeks_core.writing.draft import Draft


def remove(draft: Draft, field: Field, first: date, last: date) -> int:
    """Removes the orders of these days, and returns how many lines they had."""
    if not kind_of(field).timed:
        raise BadInput(f'"{field.name}" is of the kind {field.kind}, so it has no events to remove.')
    if not type(first) is type(last) is date:
        raise BadInput("Events are removed by whole days. Give the first and the last as dates.")
    if first > last:
        raise BadInput(f"The first day, {first}, is after the last, {last}.")
    start, end = moments.start_of(first, draft.spec.zone), moments.start_of(last, draft.spec.zone, later_by=1)
    view, removed = draft.before, 0
    for part, cells in _columns(draft, field):
        lines, rows = flatten(cells)
        times = orders.times_of(lines, rows, field.refunds)
        if (goes := (start <= times) & (times < end)).any():
            removed += int((~view.run(part.dead()).holds(rows[goes])).sum())
            draft.patch(part.part.base, {field: nest(lines.filter(~goes), rows[~goes], part.part.rows)})
    return removed


def rebuild(draft: Draft, field: Field) -> None:
    for part, cells in _columns(draft, field):
        draft.patch(part.part.base, {field: cells})


def _columns(draft: Draft, field: Field) -> Iterator[tuple[PartReader, pl.Series]]:
    for part in draft.parts():
        if draft.before.run(part.section(field)):
            yield part, draft.before.run(part.take(field, np.arange(part.part.rows)))


def needs_rebuilding(old: Field, new: Field) -> bool:
    return old.refunds != new.refunds or not set(old.properties) <= set(new.properties)


def converted(cells: pl.Series, old: Field, new: Field) -> tuple[pl.Series, Problems]:
    """With the new field's properties. A value that is no number is left out, and its line's row named."""
    (lines, rows), problems = flatten(cells), Problems()
    for each in set(new.properties) - set(old.properties):
        if not old.find_property(each.name):
            continue
        if each.kind == "number":
            column, more = read_numbers(lines[each.name])
            problems |= {int(rows[line]): f'The property "{each.name}": {why}' for line, why in more.items()}
        else:
            column = text_series([None if cell is None else as_text(cell) for cell in lines[each.name]])
        lines = lines.with_columns(column.alias(each.name))
    return nest(complete(lines, new), rows, len(cells)), problems
