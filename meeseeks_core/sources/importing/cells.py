"""Turns a batch's cells into those that the engine takes, and rejects the rows that cannot be read."""

from collections.abc import Mapping

import polars as pl

from meeseeks_core.common.scalars import LARGEST_EXACT
from meeseeks_core.errors import BadInput
from meeseeks_core.fields.base import without
from meeseeks_core.index.texts import may_start_with
from meeseeks_core.sources.guessing import dates, numbers, zones
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.guessing.sample import JSON_VALUES, PYTHON_VALUES, ROUNDED
from meeseeks_core.sources.planning.identity import without_bad_ids
from meeseeks_core.sources.planning.inference import SchemaInference
from meeseeks_core.sources.planning.plan import EventColumns, FieldMapping, ImportPlan
from meeseeks_core.sources.readers.table import RowBatch, as_text, quoted
from meeseeks_core.spec import Spec

_PARTS: dict[str, pl.DataType] = {
    "value": pl.String(),
    "time": pl.String(),
    "amount": pl.Float64(),
    "key": pl.String(),
}


class RowConverter:
    def __init__(self, inference: SchemaInference, plan: ImportPlan) -> None:
        self._inference, self._filter, self._plan = inference, inference.filter, plan

    def read(self, batch: RowBatch, first_number: int, spec: Spec) -> tuple[RowBatch, dict[str, pl.Series]]:
        """The rows that pass the filter, each with its fault if it has one, and their cells by field."""
        numbers = pl.int_range(first_number, first_number + len(batch), eager=True)
        if self._filter:
            batch, kept = self.filtered(batch)
            batch, numbers = batch.filter(kept), numbers.filter(kept)
        self._inference.guests.ask(batch)
        heading = self._plan.identity.column
        converter = CellConverter(without_bad_ids(batch, heading) if heading else batch, self._plan.styles)
        ids = converter.batch.cells[heading] if heading else numbers.cast(pl.String)
        cells = {"id": ids.str.strip_suffix(".0") if self._plan.drops_point_zero else ids}
        cells |= {each.name: converter.field(each, spec) for each in self._plan.columns}
        cells |= {
            each.name: converter.event(each, self._inference.orders.shared) for each in self._plan.events
        }
        return converter.batch, cells

    def are_refunded(self, batch: RowBatch) -> pl.Series:
        assert self._inference.refunded
        return self._inference.refunded.keeps(CellConverter(batch, self._plan.styles).read)

    def filtered(self, batch: RowBatch) -> tuple[RowBatch, pl.Series]:
        """With the faults that the filter met, and which rows it does not skip."""
        assert self._filter
        filtering = CellConverter(batch, self._plan.styles)
        kept = self._filter.keeps(filtering.read)
        return filtering.batch, kept | filtering.batch.faults.is_not_null()


class CellConverter:
    """`batch` gains a fault for each cell that was read and did not fit."""

    def __init__(self, batch: RowBatch, styles: Mapping[tuple[str, str], str]) -> None:
        self.batch, self._styles = batch, styles

    def read(self, heading: str, kind: str) -> pl.Series:
        cells = self.batch.cells[heading]
        if cells.dtype == pl.List:
            raise BadInput(f'The column "{heading}" holds lists, so it can only be tags or events.')
        if kind == "number":
            return self._numbers(heading, cells)
        if kind == "date":
            return self._dates(heading, cells)
        return _phones(as_text(cells)) if kind == "phone" else as_text(cells)

    def field(self, column: FieldMapping, spec: Spec) -> pl.Series:
        cells = self.batch.cells[column.heading]
        if not column.traits.several:
            return self.read(column.heading, column.kind)
        if cells.dtype == pl.List:
            return cells
        cells = as_text(cells)
        if column.traits.timed:
            return self._checked(column.heading, _events(cells), "a JSON list of events")
        stored = spec.find(column.name)
        return _tags(cells, column.separator, stored.separator if stored else None)

    def event(self, columns: EventColumns, shared: set[str]) -> pl.Series:
        """`shared` are the columns that every line of an order repeats."""
        time = self.read(columns.time, "date")
        self.batch = self.batch.faulting(time.is_null(), f'"{columns.time}" is empty.')
        value = self.read(columns.value, "text") if columns.value else pl.lit(columns.name)
        parts = [self.read(each.heading, each.kind).alias(each.name) for each in columns.properties]
        if columns.key:
            parts.append(order_keys(self.batch.cells[columns.key]).alias("key"))
        amount = pl.lit(1.0 if columns.amount else None, pl.Float64)
        for heading in columns.amount:
            amount *= pl.lit(self.read(heading, "number").cast(pl.Float64))
        if self.batch.later is not None and shared.issuperset(columns.amount):
            amount = pl.when(~self.batch.later).then(amount)
        return pl.select(pl.struct(*parts, value=value, time=time, amount=amount)).to_series()

    def _numbers(self, heading: str, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric():
            return _as_floats(cells)
        plain = numbers.plain(as_text(cells), self._styles[heading, "number"])
        return self._checked(heading, plain, "a number")

    def _dates(self, heading: str, cells: pl.Series) -> pl.Series:
        zone = zones.of_heading(heading)
        is_local = isinstance(cells.dtype, pl.Datetime) and not cells.dtype.time_zone
        if cells.dtype.is_temporal() and not (zone and is_local):
            return cells
        if is_local and zone == zones.UTC:
            return cells.dt.replace_time_zone("UTC")
        cells = as_text(cells)
        spelled = _iso(cells, self._styles[heading, "date"])
        spelled = dates.in_the_past(spelled, cells) if says(heading, "birth") else spelled
        return self._checked(
            heading, zones.place(spelled, zone) if zone else spelled, "a date", dates.NO_DATE
        )

    def _checked(self, heading: str, converted: pl.Series, noun: str, blank: str = "^$") -> pl.Series:
        cells = self.batch.cells[heading]
        if converted.null_count() > cells.null_count():
            reason = quoted(cells) + f' in "{heading}" is not {noun}.'
            self.batch = self.batch.faulting(
                converted.is_null() & ~as_text(cells).str.contains(blank), reason
            )
        return converted


def order_keys(cells: pl.Series) -> pl.Series:
    """A spreadsheet may have written 1001 as 1001.0."""
    keys = as_text(cells).str.strip_chars()
    return keys.str.replace(r"^(\d+)\.0$", "$1") if keys.str.ends_with(".0").any() else keys


def negative_amounts(events: pl.Series) -> int:
    return int((events.struct["amount"] < 0).sum())


def _as_floats(cells: pl.Series) -> pl.Series:
    """Unless some might lose digits: the engine then says which."""
    floats = cells.cast(pl.Float64)
    return cells if (floats.abs() >= LARGEST_EXACT).any() else floats


def _phones(cells: pl.Series) -> pl.Series:
    """What is left after a spreadsheet has rounded a number would be a stranger's."""
    if not cells.str.contains_any(["e", "E", ".0"]).any():
        return cells
    return without(cells, cells.str.contains(ROUNDED)).str.replace(r"^(\d+)\.0$", "$1")


def _iso(cells: pl.Series, order: str) -> pl.Series:
    spelled = dates.iso(cells, order)
    return (
        spelled.fill_null(dates.from_numbers(cells)) if spelled.null_count() > cells.null_count() else spelled
    )


def _tags(cells: pl.Series, separator: str | None, engines_separator: str | None) -> pl.Series:
    if not may_start_with(cells, '"['):
        return cells if separator and separator == engines_separator else _split(cells, separator)
    lists = cells.str.replace(r'^(".*")$', "[$1]")  # some email tools quote each tag
    lists = lists.str.replace_all("'", '"').zip_with(
        lists.str.contains(PYTHON_VALUES).fill_null(False), lists
    )
    is_json = lists.str.contains(JSON_VALUES).fill_null(False)
    decoded = lists.set(~is_json, None).str.json_decode(pl.List(pl.String))
    return decoded.zip_with(is_json, _split(cells.set(is_json, None), separator))


def _split(cells: pl.Series, separator: str | None) -> pl.Series:
    return cells.str.split(separator or "|").list.eval(pl.element().str.strip_chars())


def _events(cells: pl.Series) -> pl.Series:
    """Polars fails a whole column for one bad cell, so halving finds which."""
    lists = cells.set(~cells.str.starts_with("[").fill_null(False), None)
    try:
        return lists.str.json_decode(_events_type(lists.str.json_decode(infer_schema_length=None).dtype))
    except pl.exceptions.PolarsError:
        half = len(cells) // 2
    if not half:
        return pl.Series("", [None], pl.List(pl.Struct(_PARTS)))
    halves = [_events(each).to_frame("events") for each in (cells[:half], cells[half:])]
    return pl.concat(halves, how="vertical_relaxed").to_series()


def _events_type(found: pl.DataType) -> pl.DataType:
    """Whatever else the events have is a property."""
    fields = found.inner.fields if isinstance(found, pl.List) and isinstance(found.inner, pl.Struct) else []
    others = {each.name: pl.Float64() if each.dtype.is_numeric() else pl.String() for each in fields}
    return pl.List(pl.Struct(others | _PARTS))
