"""How the start of a file would be read, for a person to check before the import."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.sources.importing.cells import RowConverter, negative_amounts
from meeseeks_core.sources.options import Options
from meeseeks_core.sources.planning.inference import SchemaInference
from meeseeks_core.sources.planning.plan import FieldMapping
from meeseeks_core.sources.planning.presets import Preset, recognise
from meeseeks_core.sources.readers.opening import File, open_table
from meeseeks_core.sources.readers.table import RowBatch, Table, as_text
from meeseeks_core.spec import Spec

SHOWN_ROWS = 8


@dataclass(frozen=True)
class PreviewRow:
    line: int
    cells: list[str | None]  # numbers and dates as they were understood
    fault: str | None
    skipped: bool


@dataclass
class Preview:
    """As much as could be worked out. `problems` holds the questions and errors that stop the import."""

    form: str = ""
    looks_like: Preset | None = None
    headings: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)
    id_column: str | None = None
    columns: dict[str, FieldMapping] = field(default_factory=dict)  # by heading
    rows: list[PreviewRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    negatives: dict[str, int] = field(default_factory=dict)  # by heading, among the first rows kept
    problems: list[BadInput] = field(default_factory=list)


def preview(file: File, spec: Spec, **given: Any) -> Preview:
    seen = Preview()
    try:
        table = open_table(file, options := Options.of(given))
        seen.form, seen.headings, seen.sheets = table.form, table.columns, list(table.sheets)
        seen.looks_like = recognise(table)
        try:
            _fill(seen, table, spec)
        except BadInput as problem:
            # The rows are still worth showing: they are what a person answers the question from.
            seen.problems.append(problem)
            table.options = options.without_meanings()
            _fill(seen, table, spec)
    except BadInput as problem:
        seen.problems = seen.problems or [problem]
    return seen


def _fill(seen: Preview, table: Table, spec: Spec) -> None:
    inference = SchemaInference(table, spec)
    plan, first = inference.plan(), inference.first
    seen.headings = list(first.cells)
    kept, rows = RowConverter(inference, plan).read(first, 1, spec)
    understood = {each.heading: rows[each.name] for each in plan.columns if each.kind in ("number", "date")}
    seen.id_column, seen.notes = plan.identity.column, list(inference.notes())
    seen.columns = {each.heading: each for each in plan.columns}
    seen.rows = _first_rows(first, kept, {} if plan.questions else understood)
    seen.problems += plan.questions
    for events in plan.events:
        if negative := negative_amounts(rows[events.name]):
            seen.negatives[" × ".join(events.amount)] = negative


def _first_rows(batch: RowBatch, kept: RowBatch, understood: dict[str, pl.Series]) -> list[PreviewRow]:
    places = {line: place for place, line in enumerate(kept.lines.head(SHOWN_ROWS))}
    written = {heading: as_text(cells.head(SHOWN_ROWS)) for heading, cells in batch.cells.items()}
    rows = []
    for index, line in enumerate(batch.lines.head(SHOWN_ROWS)):
        place = places.get(line)
        read = (
            {}
            if place is None
            else {heading: as_text(cells[place : place + 1])[0] for heading, cells in understood.items()}
        )
        cells = [read.get(heading) or column[index] for heading, column in written.items()]
        rows.append(PreviewRow(line, cells, None if place is None else kept.faults[place], place is None))
    return rows
