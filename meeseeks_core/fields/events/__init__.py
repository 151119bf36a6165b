"""Things that happened: each has a time, and may have a value, an amount, a key and properties."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from meeseeks_core.fields import moments
from meeseeks_core.fields.base import Context, Matcher, Problems, Writes, without
from meeseeks_core.fields.events import cells as forms
from meeseeks_core.fields.events import matching, orders, replacing, storage
from meeseeks_core.fields.events.cells import complete, flatten, nest
from meeseeks_core.fields.ordered import Ordered
from meeseeks_core.fields.term import TermKind
from meeseeks_core.index import ragged
from meeseeks_core.query.tree import Condition
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task, together

_PLAIN = Field("", "", "events")


class Events(TermKind, Ordered):
    name = "events"
    description = "things that happened, each with a time"
    several = timed = True
    options = ("retention_days", "properties", "refunds")
    ops = frozenset({"in", "all", "contains", "starts", "set"})
    settings = ("time_zone",)
    index = "last"

    def __init__(self, field: Field = _PLAIN) -> None:
        self._field = field

    def of(self, field: Field) -> Events:
        return Events(field)

    @property
    def dtype(self) -> pl.DataType:  # type: ignore[override]
        return pl.List(pl.Struct(forms.schema(self._field)))

    def collect(self, cells: Sequence[Any], context: Context) -> tuple[pl.Series, Problems]:
        return forms.collect(cells, self._field)

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        cells, problems = (
            (cells, {}) if forms.holds_lines(cells.dtype) else self.collect(cells.to_list(), context)
        )
        stored, more = forms.read(cells, context)
        return stored, more | problems

    def merge(self, cells: pl.Series, writes: Writes) -> pl.Series:
        """Writes add up, back to the last that cleared the field, less the lines that later ones replace."""
        cleared = writes.last(writes.whole | (writes.given & cells.is_null().to_numpy()))
        lines, write = flatten(cells)
        lines, person = complete(lines, self._field), writes.person[write]
        kept = (write >= cleared[person]) & replacing.survivors(lines, person, write, self._field.refunds)
        order = np.flatnonzero(kept)[person[kept].argsort(stable=True)]
        return nest(lines[order], person[order], writes.people)

    def prepare(self, cells: pl.Series, context: Context) -> pl.Series:
        """An order expires as a whole."""
        if not context.field.retention_days:
            return without(cells, cells.list.len() == 0)
        lines, rows = flatten(cells)
        if (lines["time"] < oldest_kept(context)).any():
            kept = orders.times_of(lines, rows, self._field.refunds) >= oldest_kept(context)
            lines, rows = lines.filter(pl.Series(kept)), rows[kept]
        return nest(lines, rows, len(cells))

    def reread(self, cells: pl.Series, before: Spec, context: Context) -> pl.Series:
        lines, rows = flatten(cells)
        times = moments.move_days(lines["time"], before.zone, context.spec.zone)
        return nest(lines.with_columns(time=times), rows, len(cells))

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        lines, rows = flatten(cells)
        storage.write(draft, complete(lines, self._field), rows, self._field)

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        taken = yield from together(storage.take(run, rows, self._field) for run in section.runs)
        if len(taken) == 1:
            return ragged.nest(taken[0][0].to_struct(), taken[0][1])
        return forms.one_after_another([(lines, ragged.owners(own)) for lines, own in taken], len(rows))

    def show(self, cells: pl.Series, context: Context, sections: Sequence[Section]) -> pl.Series:
        lines, rows = flatten(cells)
        lines = lines.with_columns(time=moments.show(lines["time"], context.spec.zone, sections))
        return nest(lines if any(map(storage.has_keys, sections)) else lines.drop("key"), rows, len(cells))

    def to_python(self, cells: pl.Series, context: Context) -> list[Any]:
        return [cell and [forms.to_python(line, context) for line in cell] for cell in cells.to_list()]

    def matcher(self, condition: Condition, context: Context) -> Matcher:
        if condition.moment and condition.test.op != "set":
            self.require(condition.test.op, moments.OPS, context)
            return matching.FirstOrLast(condition.moment, moments.intervals(condition.test, context))
        self.require(condition.test.op, self.ops, context)
        if condition.is_qualified:
            return matching.matcher(condition, context)
        return super().matcher(Condition(condition.field, condition.test), context)

    def point(self, value: float, context: Context) -> date:
        return moments.day_of(int(value), context.spec.zone)


def oldest_kept(context: Context) -> int:
    days = context.field.retention_days
    return moments.start_of(context.today, context.spec.zone, later_by=1 - days) if days else -moments.END
