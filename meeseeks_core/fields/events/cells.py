"""A person's events as callers give them, and as a cell: a list of lines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core import limits
from meeseeks_core.common.folding import fold
from meeseeks_core.common.scalars import is_missing
from meeseeks_core.fields import moments
from meeseeks_core.fields.base import Context, Problems, cell_text, quoted, read_texts, text_series, where
from meeseeks_core.fields.number import read_numbers
from meeseeks_core.index import ragged
from meeseeks_core.spec import EVENT_PARTS, Field
from meeseeks_core.storage.arrays import Positions

_SHAPE = "Events are a list, each a dict, (value, time) or (value, time, amount)."


def schema(field: Field) -> dict[str, pl.DataType]:
    own = {each.name: pl.Float64() if each.kind == "number" else pl.String() for each in field.properties}
    return {"value": pl.String(), "time": pl.Int64(), "amount": pl.Float64(), "key": pl.String(), **own}


def flatten(cells: pl.Series) -> tuple[pl.DataFrame, NDArray[np.uint32]]:
    lines, rows = ragged.flatten(cells)
    return lines.struct.unnest(), rows


def nest(lines: pl.DataFrame, rows: Positions, size: int, given: pl.Series | None = None) -> pl.Series:
    """An update with no events adds nothing, while null clears: `given` keeps the two apart."""
    lengths = np.bincount(rows, minlength=size)
    return ragged.nest(lines.to_struct(), lengths, None if given is None else given.to_numpy())


def one_after_another(each: Sequence[tuple[pl.DataFrame, Positions]], size: int) -> pl.Series:
    """Cells from several sets of lines, each with their rows."""
    if len(each) == 1:
        return nest(*each[0], size)
    rows = np.concatenate([rows for _, rows in each])
    return nest(pl.concat([lines for lines, _ in each])[rows.argsort(stable=True)], rows, size)


def complete(lines: pl.DataFrame, field: Field) -> pl.DataFrame:
    """With each of the field's columns, and no other."""
    return pl.DataFrame(
        lines[name] if name in lines.columns else pl.Series(name, dtype=dtype).clear(len(lines))
        for name, dtype in schema(field).items()
    )


def is_one_event(cell: object) -> bool:
    if isinstance(cell, tuple):
        return len(cell) in (2, 3) and not isinstance(cell[0], list | tuple | dict)
    return isinstance(cell, Mapping)


def holds_lines(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct)


def collect(cells: Sequence[Any], field: Field) -> tuple[pl.Series, Problems]:
    problems: Problems = {}
    parts: dict[Any, dict[int, str | None]] = {"time": {}}  # by their names as given, and then by line
    rows: list[int] = []
    for row, cell in enumerate(cells):
        events = _events_in(cell)
        if events is None:
            problems[row] = _SHAPE
        for event in events or ():
            for name, part in event:
                parts.setdefault(name, {})[len(rows)] = cell_text(part, row, problems)
            rows.append(row)
    columns: dict[str, dict[int, str | None]] = {}
    for given, texts in parts.items():
        if name := _part_named(str(given), field):
            columns.setdefault(name, {}).update(texts)
        else:
            problems |= {rows[line]: _unknown(str(given), field) for line in texts}
    lines = {name: text_series(list(map(texts.get, range(len(rows))))) for name, texts in columns.items()}
    is_given = pl.Series([not is_missing(cell) for cell in cells], dtype=pl.Boolean)
    return nest(pl.DataFrame(lines), np.array(rows, np.int64), len(cells), is_given), problems


def read(cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
    (given, rows), field = flatten(cells), context.field
    columns, problems = dict[str, pl.Series](), dict[int, str]()
    for column in given:
        if name := _part_named(column.name, field):
            columns[name], more = _read_part(column, name, context)
        else:
            more = dict.fromkeys(where(column.is_not_null()), _unknown(column.name, field))
        problems = more | problems
    lines = complete(pl.DataFrame({"time": pl.Series(dtype=pl.Int64).clear(len(rows))} | columns), field)
    problems = dict.fromkeys(where(lines["time"].is_null()), "An event needs a time.") | problems
    stored = nest(lines, rows, len(cells), cells.is_not_null())
    return stored, {int(rows[line]): why for line, why in problems.items()}


def to_python(line: dict[str, Any], context: Context) -> tuple[Any, ...] | dict[str, Any]:
    line["time"] = moments.to_python(line["time"], context.spec.zone)
    event = {name: part for name, part in line.items() if part is not None}
    return tuple(event.values()) if "value" in event and event.keys() <= set(EVENT_PARTS[:3]) else event


def _read_part(column: pl.Series, name: str, context: Context) -> tuple[pl.Series, Problems]:
    if name == "time":
        times, problems = moments.read(column, context.spec.zone)
        return times // moments.SECOND * moments.SECOND + times % 2, problems
    if name == "key":
        keys, problems = read_texts(column, limits.ID_BYTES)
        return keys.str.strip_chars(), problems
    return read_numbers(column) if schema(context.field)[name] == pl.Float64 else read_texts(column)


def _part_named(name: str, field: Field) -> str | None:
    found = field.find_property(name)
    return found.name if found else fold(name) if fold(name) in EVENT_PARTS else None


def _unknown(name: str, field: Field) -> str:
    return f"An event has no {quoted(name)}. It has: {', '.join(schema(field))}."


def _events_in(cell: object) -> list[Any] | None:
    """Each as pairs of a part's name and the part; `None` if the cell has another shape."""
    if is_missing(cell):
        return []
    if is_one_event(cell):
        cell = [cell]
    if not isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return None
    events: list[Any] = []
    for event in cell:
        if isinstance(event, list | tuple) and len(event) in (2, 3):
            events.append(zip(EVENT_PARTS, event, strict=False))
        elif isinstance(event, Mapping):
            events.append(event.items())
        else:
            return None
    return events
