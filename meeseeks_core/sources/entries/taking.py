"""Taking the entries out of the chosen columns, with every row accounted for."""

from dataclasses import dataclass

import polars as pl

from meeseeks_core.sources.entries import spotting
from meeseeks_core.sources.entries.choosing import ColumnChoice
from meeseeks_core.sources.entries.people import EntryChoice, People
from meeseeks_core.sources.entries.sheets import Sheet
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.planning import identity
from meeseeks_core.sources.readers.table import RowBatch

_FOUND = pl.Schema(
    {"row": pl.UInt32, "entry": pl.String, "sure": pl.Boolean, "column": pl.String, "fault": pl.String}
)


@dataclass(frozen=True)
class Taken:
    values: pl.Series
    columns: list[str]
    blank: int
    rejected: list[tuple[int, str]]
    notes: list[str]


def take(sheet: Sheet, choice: ColumnChoice, wanted: EntryChoice, people: People) -> Taken:
    notes = [*sheet.notes, *choice.notes]

    def under(columns: list[str]) -> pl.DataFrame:
        return pl.concat([_FOUND.to_frame(), *(_in_column(sheet, name, people, notes) for name in columns)])

    found = under(choice.columns)
    if choice.is_loose or not sheet.has_header:
        found = _without_remarks(found, people)
    found = pl.concat(
        [found, _needed(under([c for c in choice.spare if c not in choice.columns]), found, people)]
    )
    if not wanted.columns and wanted.kind in (None, "email"):
        found = pl.concat([found, _strays(sheet, found, wanted)])
    found = _without_shifted(found, sheet, people).sort("row", maintain_order=True)
    sound, rows = found.filter(pl.col("fault").is_null()), sheet.rows
    empty = rows.filter(~pl.int_range(len(rows), eager=True).is_in(found["row"].implode()))
    faulty = found.drop_nulls("fault")
    rejected = [
        *zip(rows.lines.gather(faulty["row"]), faulty["fault"], strict=True),
        *zip(empty.faulty.lines, empty.faulty.faults, strict=True),
    ]
    columns = [name for name in sheet.columns if sheet.has_header and name in sound["column"]]
    return Taken(sound["entry"], columns, len(empty.sound), sorted(rejected), notes)


def _in_column(sheet: Sheet, column: str, people: People, notes: list[str]) -> pl.DataFrame:
    cells = sheet.rows.cells[column]
    if cells.count() and identity.end_in_point_zero(cells):
        cells = cells.str.strip_suffix(".0")
        notes.append(identity.POINT_ZERO_NOTE)
    checked = identity.without_bad_ids(RowBatch.of(sheet.rows.lines, {column: cells}), column)
    rows = pl.DataFrame({"entry": cells, "sure": True, "fault": checked.faults}).with_row_index("row")
    rows = rows.drop_nulls("entry")
    is_whole = checked.faults.is_not_null()
    if says(column, "bare id", "person id"):  # an ID may hold spaces and commas
        is_whole |= ~spotting.have_addresses(cells) & sheet.rows.faults.is_null()
    spotted = spotting.entries(cells.set(is_whole, None), people)
    whole = rows.filter(is_whole.gather(rows["row"]))
    return pl.concat([whole, spotted], how="diagonal").with_columns(column=pl.lit(column)).select(*_FOUND)


def _without_remarks(found: pl.DataFrame, people: People) -> pl.DataFrame:
    """On a line with an address or a phone, other words are a name or a reason, unless they are an ID."""
    is_doubtful = found.select(~pl.col("sure") & pl.col("sure").any().over("row")).to_series()
    return found.filter(~is_doubtful | people.know(found["entry"].set(~is_doubtful, None), "id"))


def _needed(spare: pl.DataFrame, found: pl.DataFrame, people: People) -> pl.DataFrame:
    """Those that are all that a row has, or all that finds its person."""
    if spare.is_empty():
        return spare
    sound = found.filter(pl.col("fault").is_null())
    spare = spare.join(sound.filter(people.know(sound["entry"])), on="row", how="anti")
    return spare.filter(~spare["row"].is_in(sound["row"].implode()) | people.know(spare["entry"]))


def _strays(sheet: Sheet, found: pl.DataFrame, wanted: EntryChoice) -> pl.DataFrame:
    """The addresses in rows whose cells have slipped out of their columns, or for never-export in any row."""
    rows = pl.int_range(len(sheet.rows), dtype=pl.UInt32, eager=True)
    is_empty = ~rows.is_in(found["row"].implode()) & (not sheet.has_header or not wanted.kind)
    rows = rows.filter(is_empty | sheet.rows.faults.is_not_null() | wanted.anywhere)
    strays = [
        pl.DataFrame({"row": rows, "entry": spotting.addresses(sheet.rows.cells[name].gather(rows))})
        .explode("entry")
        .drop_nulls()
        .with_columns(sure=True, column=pl.lit(name), fault=pl.lit(None, pl.String))
        for name in sheet.columns
        if sheet.rows.cells[name].str.contains("@", literal=True).any()
    ]
    return pl.concat([_FOUND.to_frame(), *strays]).join(found, on=["row", "entry"], how="anti")


def _without_shifted(found: pl.DataFrame, sheet: Sheet, people: People) -> pl.DataFrame:
    """In a row of the wrong length, a later column may hold its neighbour's cell."""
    if not sheet.has_header or not sheet.rows.faults.count():
        return found
    is_safe = sheet.rows.faults.gather(found["row"]).is_null() | (found["column"] == sheet.columns[0])
    entries = found["entry"].set(is_safe, None)
    return found.filter(is_safe | spotting.have_addresses(entries) | people.know(entries))
