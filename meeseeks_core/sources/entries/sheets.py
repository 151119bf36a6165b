"""A list's file as sheets of text. A first row is a header only when it plainly is one."""

import re
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import polars as pl

from meeseeks_core import limits
from meeseeks_core.sources.entries import spotting
from meeseeks_core.sources.entries.people import EntryChoice, People
from meeseeks_core.sources.guessing.header import shape_of
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.options import EVERY_FILE, EmptyFile, Options, Question
from meeseeks_core.sources.readers.input_file import InputFile
from meeseeks_core.sources.readers.opening import open_table
from meeseeks_core.sources.readers.table import RowBatch, Table, as_text

File = str | PathLike[str] | bytes  # not a stream, as it is opened several times

ROWS_TRIED = 1_000
_LONGEST_LINE = 100_000
_NOT_LINES = re.compile(rb"PK\x03\x04|PAR1|%PDF|\x89PNG|\xff\xd8|\xd0\xcf|\s*\[?\s*\{")


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str | None
    rows: RowBatch
    has_header: bool
    notes: list[str]

    @property
    def columns(self) -> list[str]:
        """Those that are not empty."""
        return [name for name, cells in self.rows.cells.items() if cells.count()]

    def named(self, names: list[str]) -> list[str]:
        wanted = {" ".join(name.split()).casefold() for name in names}
        return [name for name in self.rows.cells if name.casefold() in wanted]

    def sample(self, column: str) -> pl.Series:
        cells = self.rows.cells[column].drop_nulls()
        return cells.gather_every(len(cells) // ROWS_TRIED + 1)

    def label(self, column: str) -> str:
        return f"{column} ({self.sample(column)[0][:30]})"


def read_sheets(
    file: File, options: Options, wanted: EntryChoice, people: People, names: list[str | None]
) -> list[Sheet]:
    file, sheets = _with_short_lines(file, options), []
    for name in names:
        try:
            sheets.append(_read(file, replace(options, sheet=name), wanted, people))
        except EmptyFile:
            continue
    return [sheet for sheet in sheets if len(sheet.rows)]


def _with_short_lines(file: File, options: Options) -> File:
    """Thousands of entries on one line are too many for a table's columns, and too long for one cell."""
    text = InputFile(file if isinstance(file, bytes) else Path(file), options)
    if _NOT_LINES.match(text.head) or not any(map(_is_too_long, text.head.splitlines())):
        return file
    whole = b"".join(text.blocks())
    if b"@" in whole:
        return re.sub(rb"(@[^\s,;@]+)[\s,;]+", rb"\1\n", whole)
    return re.sub(rb"[,;\t]" if re.search(rb"[,;\t]", whole) else rb" +", b"\n", whole)


def _is_too_long(line: bytes) -> bool:
    return len(line) > _LONGEST_LINE or sum(map(line.count, b",;\t")) >= limits.FIELDS


def sheet_names(file: File, options: Options, chosen: list[str]) -> list[str | None]:
    """A zip's files must be chosen: mail tools zip the subscribed together with the unsubscribed."""
    try:
        return [*open_table(_with_short_lines(file, options), replace(options, header=False)).sheets] or [
            None
        ]
    except EmptyFile:
        return []
    except Question as question:
        if question.option != "sheet":
            raise
        offered = {name: name for name in question.choices if name != EVERY_FILE}
        if EVERY_FILE not in question.choices:
            return sheet_names(file, replace(options, sheet=next(iter(offered))), chosen)
    if offered.keys().isdisjoint(chosen):
        raise Question("columns", "The zip archive has several files. Which ones hold the entries?", offered)
    return [name for name in offered if name in chosen]


def _read(file: File, options: Options, wanted: EntryChoice, people: People) -> Sheet:
    headed = open_table(file, replace(options, header=True))
    under = _sheet(headed, options.sheet, has_header=True)
    if not headed.from_spreadsheet:
        return under
    bare = open_table(file, replace(options, header=False))
    top = next(bare.batches(), None)
    if top is None or (_is_header(under, wanted, people) and not _has_entries_above(top, under, people)):
        return under
    if bare.delimiter == "|" and _pipes_are_in_ids(top, people):
        bare = open_table(file, replace(options, header=False, delimiter=","))
    return _sheet(bare, options.sheet, has_header=False)


def _sheet(table: Table, name: str | None, *, has_header: bool) -> Sheet:
    batches = list(table.batches())

    def joined(pieces: list[pl.Series], dtype: type[pl.DataType] = pl.String) -> pl.Series:
        return pl.concat([pl.Series(dtype=dtype), *pieces])

    rows = RowBatch(
        joined([each.lines for each in batches], pl.Int64),
        {column: joined([as_text(each.cells[column]) for each in batches]) for column in table.columns},
        joined([each.faults for each in batches]),
    )
    return Sheet(name, rows, has_header, table.notes)


def _is_header(sheet: Sheet, wanted: EntryChoice, people: People) -> bool:
    names = list(sheet.rows.cells)
    if _are_entries(pl.Series(names), people).any():
        return False
    told = [name for name in sheet.named([*wanted.columns, wanted.field or ""]) if not _is_unnamed(name)]
    if told or any(says(name, "bare id", "person id") for name in names):
        return True
    if sheet.columns and shape_of(names[0]) == shape_of(sheet.sample(sheet.columns[0])[0]) != names[0]:
        return False  # as u1 is above u2
    heads_addresses = (spotting.have_addresses(sheet.sample(name)).all() for name in sheet.columns)
    has_heading = any(says(name) and not re.search(r"\d\d", name) for name in names)
    return has_heading or (len(names) > 1 and any(heads_addresses) and not re.search(r"\d\d", "".join(names)))


def _is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"Column \d+", name))


def _are_entries(cells: pl.Series, people: People) -> pl.Series:
    """Someone may have the ID "email", from a header that was once imported as a row."""
    is_heading = pl.Series([says(cell) for cell in cells], dtype=pl.Boolean)
    is_id = people.know(cells, "id") & ~is_heading
    return spotting.have_addresses(cells) | spotting.are_phones(cells) | is_id


def _has_entries_above(top: RowBatch, under: Sheet, people: People) -> bool:
    """What was taken for a title. One such as "Exported by ann@example.com" is no entry."""
    above = top.filter(top.lines < under.rows.lines[0]) if len(under.rows) else top
    cells = pl.concat(map(as_text, above.cells.values())).drop_nulls()
    return _are_entries(cells.filter(~cells.str.contains(r"^[^\W\d]+:? [^<]*$")), people).any()


def _pipes_are_in_ids(top: RowBatch, people: People) -> bool:
    lines = pl.select(pl.concat_str(top.cells.values(), separator="|")).to_series()
    return people.know(lines.head(ROWS_TRIED), "id").any()
