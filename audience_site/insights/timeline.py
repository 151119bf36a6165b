"""One person's events of every field, latest first, with lines grouped under their order."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import polars as pl

import meeseeks_core as mc
from audience_site.platform.cells import cell_text

LINES_SHOWN = 50


@dataclass(frozen=True)
class Line:
    value: str
    details: list[tuple[str, str]]
    amount: float | None
    is_refund: bool
    time: date | None  # unless it is its order's


@dataclass(frozen=True)
class Entry:
    field: mc.Field
    time: date
    key: str | None
    total: float | None
    details: list[tuple[str, str]]  # those that all its lines share, if it has several
    lines: list[Line]
    more: int  # lines that are not shown


class Timeline:
    """A sequence for a paginator. Only the entries of the page become Python objects."""

    def __init__(self, cells: dict[mc.Field, pl.Series]) -> None:
        self.fields = [field for field, events in cells.items() if len(events)]
        self.lines = [_lines(cells[field]) for field in self.fields]
        entries = [_entries(lines).with_columns(field=place) for place, lines in enumerate(self.lines)]
        self.entries = (
            pl.concat(entries).sort("time", "field", pl.col("rows").list.first(), descending=True)
            if entries
            else pl.DataFrame()
        )

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, page: slice) -> list[Entry]:
        return [self._entry(*row) for row in self.entries[page].rows()]

    def _entry(self, time: str, rows: list[int], total: float | None, place: int) -> Entry:
        field, lines = self.fields[place], self.lines[place][rows[:LINES_SHOWN]].to_dicts()
        shown = [_line(field, each, time) for each in lines]
        more = len(rows) - len(shown)
        shared = _shared(shown) if len(shown) > 1 and not more else []
        shown = [
            replace(line, details=[each for each in line.details if each not in shared]) for line in shown
        ]
        return Entry(field, _moment(time), lines[0]["key"], total, shared, shown, more)


def _shared(lines: list[Line]) -> list[tuple[str, str]]:
    return [detail for detail in lines[0].details if all(detail in line.details for line in lines)]


def _lines(events: pl.Series) -> pl.DataFrame:
    """Days, instants, and the text that holds a mix of them all become local times that sort as text."""
    lines = events.struct.unnest()
    return lines.with_columns(
        pl.col("time").cast(pl.String).str.slice(0, 19).str.replace("T", " "),
        key=lines.get_column("key", default=pl.Series(dtype=pl.String).clear(len(lines))),
    ).sort("time", maintain_order=True)


def _entries(lines: pl.DataFrame) -> pl.DataFrame:
    """Lines with no key are one entry if they share a second, which is how they count."""
    time, amount = pl.col("time"), pl.col("amount")
    return (
        lines.select("key", "time", "amount")
        .with_row_index("rows")
        .group_by("key", second=pl.when(pl.col("key").is_null()).then(time))
        .agg(time.first(), "rows", pl.when(amount.count() > 0).then(amount.sum()).alias("total"))
        .drop("key", "second")
    )


def _line(field: mc.Field, line: dict[str, Any], order_time: str) -> Line:
    details = [
        (each.name, cell_text(line[each.name])) for each in field.properties if line[each.name] is not None
    ]
    is_refund = field.refunds and (line["amount"] or 0) < 0
    time = None if line["time"] == order_time else _moment(line["time"])
    return Line(line["value"] or "", details, line["amount"], is_refund, time)


def _moment(text: str) -> date:
    return datetime.fromisoformat(text) if " " in text else date.fromisoformat(text)
