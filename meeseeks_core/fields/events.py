"""A set of (value, time), each with an optional amount."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from meeseeks_core.common.scalars import is_missing
from meeseeks_core.fields import event_storage, moments
from meeseeks_core.fields.base import Context, Matcher, Problems, Writes, cell_text, read_texts, text_series
from meeseeks_core.fields.event_matching import Happened
from meeseeks_core.fields.number import read_numbers
from meeseeks_core.fields.ordered import InIntervals, Ordered
from meeseeks_core.fields.term import TermKind
from meeseeks_core.index import ragged, terms
from meeseeks_core.query.tree import Condition
from meeseeks_core.spec import Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task

_PARTS = ("value", "time", "amount")
_SHAPE = "Events are a list, each (value, time) or (value, time, amount)."


class Events(TermKind, Ordered):
    name = "events"
    description = "things that happened, each with a time"
    several = timed = True
    options = ("retention_days",)
    ops = frozenset({"in", "all", "contains", "starts", "set"})
    dtype = pl.List(pl.Struct({"value": pl.String, "time": pl.Int64, "amount": pl.Float64}))
    settings = ("time_zone",)
    index = "last"

    def collect(self, cells: Sequence[Any], context: Context) -> tuple[pl.Series, Problems]:
        problems: Problems = {}
        items: list[str | None] = []
        lengths = []
        for row, cell in enumerate(cells):
            events = _events_in(cell)
            if events is None:
                problems[row] = _SHAPE
            items += [cell_text(part, row, problems) for event in events or () for part in event]
            lengths.append(len(events or ()))
        frame = pl.DataFrame({name: text_series(items[place::3]) for place, name in enumerate(_PARTS)})
        return _nest(
            frame, ragged.owners(np.array(lengths, np.int64)), len(cells), _is_given(cells)
        ), problems

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        if not _holds_events(cells.dtype):
            cells, problems = self.collect(cells.to_list(), context)
            stored, more = self.read(cells, context)
            return stored, more | problems
        events, rows = _flatten(cells)
        values, bad_values = read_texts(events["value"])
        times, bad_times = moments.read(events["time"], context.spec.zone)
        amounts, bad_amounts = read_numbers(events.get_column("amount", default=values.clear(len(values))))
        incomplete = dict.fromkeys(
            (values.is_null() | times.is_null()).arg_true(), "An event needs a value and a time."
        )
        problems = {
            int(rows[i]): why for i, why in (incomplete | bad_values | bad_times | bad_amounts).items()
        }
        to_the_second = times // moments.SECOND * moments.SECOND + times % 2
        events = pl.DataFrame({"value": values, "time": to_the_second, "amount": amounts})
        return _nest(events, rows, len(cells), cells.is_not_null()), problems

    def merge(self, cells: pl.Series, writes: Writes) -> pl.Series:
        """Writes add up, back to the last that cleared the field. A later write replaces an equal event."""
        cleared = writes.last(writes.whole | (writes.given & cells.is_null().to_numpy()))
        events, write = _flatten(cells)
        key = terms.Coded.of(events["value"], write).item_keys
        events = events.with_columns(write=write, key=key, row=writes.person[write].astype(np.uint32))
        latest = pl.col("write").max().over("row", "key", pl.col("time") // moments.SECOND)
        events = events.filter(write >= cleared[writes.person[write]]).filter(pl.col("write") == latest)
        events = events.sort("row", maintain_order=True)
        return _nest(events.select(_PARTS), events["row"].to_numpy(), writes.people)

    def prepare(self, cells: pl.Series, context: Context) -> pl.Series:
        events, rows = _flatten(cells)
        kept = events["time"] >= oldest_kept(context)
        return _nest(events.filter(kept), rows[kept.to_numpy()], len(cells))

    def reread(self, cells: pl.Series, before: Spec, context: Context) -> pl.Series:
        events, rows = _flatten(cells)
        times = moments.move_days(events["time"], before.zone, context.spec.zone)
        return _nest(events.with_columns(time=times), rows, len(cells))

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        event_storage.write(draft, *_flatten(cells))

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        codes, lengths, times, amounts = yield from event_storage.take(section, rows)
        values = yield from terms.spell(section, codes)
        events = pl.DataFrame({"value": values, "time": times, "amount": pl.Series(amounts).fill_nan(None)})
        return ragged.nest(events.to_struct(), lengths)

    def show(self, cells: pl.Series, context: Context, sections: Sequence[Section]) -> pl.Series:
        events, rows = _flatten(cells)
        times = moments.show(events["time"], context.spec.zone, sections)
        return _nest(events.with_columns(time=times), rows, len(cells))

    def to_python(self, cells: pl.Series, context: Context) -> list[Any]:
        def event(value: str, time: int, amount: float | None) -> tuple[Any, ...]:
            return (value, moments.to_python(time, context.spec.zone), *(() if amount is None else (amount,)))

        return [cell and [event(**each) for each in cell] for cell in cells.to_list()]

    def matcher(self, condition: Condition, context: Context) -> Matcher:
        if condition.moment and condition.test.op != "set":
            self.require(condition.test.op, moments.OPS, context)
            return InIntervals(condition.moment, moments.intervals(condition.test, context))
        self.require(condition.test.op, self.ops, context)
        if condition.window or condition.times or condition.total:
            return Happened.of(condition, context)
        return super().matcher(Condition(condition.field, condition.test), context)

    def point(self, value: float, context: Context) -> date:
        return moments.day_of(int(value), context.spec.zone)


def oldest_kept(context: Context) -> int:
    days = context.field.retention_days
    return moments.start_of(context.today, context.spec.zone, later_by=1 - days) if days else -moments.END


def is_one_event(cell: object) -> bool:
    return isinstance(cell, tuple) and len(cell) in (2, 3) and not isinstance(cell[0], list | tuple | dict)


def _events_in(cell: object) -> list[Sequence[Any]] | None:
    """Each as a value, a time and an amount; `None` if the cell has another shape."""
    if is_missing(cell):
        return []
    if is_one_event(cell):
        cell = [cell]
    if not isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return None
    events: list[Sequence[Any]] = []
    for event in cell:
        if isinstance(event, Mapping) and event.keys() <= set(_PARTS):
            events.append([event.get(part) for part in _PARTS])
        elif isinstance(event, list | tuple) and len(event) in (2, 3):
            events.append((*event, None)[:3])
        else:
            return None
    return events


def _is_given(cells: Sequence[Any]) -> pl.Series:
    return pl.Series([not is_missing(cell) for cell in cells], dtype=pl.Boolean)


def _holds_events(dtype: pl.DataType) -> bool:
    if not (isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct)):
        return False
    return {"value", "time"} <= {field.name for field in dtype.inner.fields} <= set(_PARTS)


def _flatten(cells: pl.Series) -> tuple[pl.DataFrame, np.typing.NDArray[np.uint32]]:
    events, rows = ragged.flatten(cells)
    return events.struct.unnest(), rows


def _nest(events: pl.DataFrame, rows: Positions, size: int, given: pl.Series | None = None) -> pl.Series:
    """An update with no events adds nothing, while null clears: `given` keeps the two apart."""
    lengths = np.bincount(rows, minlength=size)
    return ragged.nest(events.to_struct(), lengths, None if given is None else given.to_numpy())
