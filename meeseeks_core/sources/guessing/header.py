"""Finding the row of column names among the first rows of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from meeseeks_core import limits
from meeseeks_core.errors import BadInput
from meeseeks_core.sources.guessing import headings
from meeseeks_core.sources.options import EmptyFile, Options, Question

HEAD_ROWS = 60
_TITLE_ROWS = 3

_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/()TZ+-]*|\S+@\S+\.\w+")
_CODE = re.compile(r"\S*\d{3}\S*")


@dataclass(frozen=True)
class TextRow:
    line: int
    cells: Sequence[str]
    height: int = 1  # a quoted cell can hold line breaks

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def has_values(self) -> bool:
        return any(_VALUE.fullmatch(cell) for cell in self.filled)

    @property
    def has_address(self) -> bool:
        return any("@" in cell and _VALUE.fullmatch(cell) for cell in self.filled)

    @property
    def has_id_heading(self) -> bool:
        return any(headings.says(cell, "bare id", "person id") for cell in self.filled)

    @property
    def has_known_heading(self) -> bool:
        return any(headings.says(cell) for cell in self.filled if not _VALUE.fullmatch(cell))


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_data_line: int
    notes: list[str]


def find_header(rows: Sequence[TextRow], options: Options) -> Header:
    rows = [row for row in rows if row.filled]
    if not rows:
        raise EmptyFile
    row = _top_row(rows, options)
    skipped = [each.line for each in rows if each.line < row.line]
    notes = [f"Ignored the title above line {row.line}."] if skipped else []
    width = max(len(row.cells), _usual_width([each for each in rows if each.line >= row.line]))
    if _is_header(row, [each for each in rows if each.line > row.line], options):
        return Header(column_names(options.column_names or row.cells, width), row.line + row.height, notes)
    return Header(column_names(options.column_names, width), row.line, notes)


def column_names(cells: Sequence[str], width: int) -> list[str]:
    """A name for each column, distinct in any letter case."""
    limits.enforce(width, limits.FIELDS, "columns")
    if len(cells) > width:
        raise BadInput(f"{len(cells)} column names were given, but the file has {width} columns.")
    names: dict[str, str] = {}
    for position, cell in enumerate([*cells, *[""] * (width - len(cells))]):
        name = stem = re.sub(r"^'(?=[-+=@\d])", "", " ".join(cell.split())) or unnamed(position)
        copy = 1
        while name.casefold() in names:
            copy += 1
            name = f"{stem} {copy}"
        names[name.casefold()] = name
    return list(names.values())


def unnamed(position: int) -> str:
    return f"Column {position + 1}"


def _top_row(rows: Sequence[TextRow], options: Options) -> TextRow:
    if options.header_line:
        return _row_at(rows, options.header_line)
    return rows[0] if options.header is False else _below_title(rows, _first_table_row(rows))


def _row_at(rows: Sequence[TextRow], line: int) -> TextRow:
    for row in rows:
        if row.line == line:
            return row
    raise BadInput(f"Line {line} cannot be the header: it is empty, or not among the first {HEAD_ROWS}.")


def _first_table_row(rows: Sequence[TextRow]) -> TextRow:
    """Titles, export details and group names above a table fill fewer cells than its header does."""
    counts = sorted(len(row.filled) for row in rows)
    full = counts[len(counts) * 3 // 4]
    index = next(i for i, row in enumerate(rows) if _span(row) > 0.7 * full and len(row.filled) > full / 2)
    row, above = rows[index], rows[index - 1]
    adjacent = index > 0 and above.line + above.height == row.line
    if adjacent and not row.has_known_heading and _could_be_short_header(above, row):
        return above
    return row


def _below_title(rows: Sequence[TextRow], first: TextRow) -> TextRow:
    """Above a narrow table, a title fills as many cells as the header, which only its words tell apart."""
    if first.has_id_heading:
        return first
    top = [row for row in rows if row.line >= first.line][: _TITLE_ROWS + 2]
    for row, below in pairwise(top):
        if _heads_ids(row, below):
            return row
        if not _could_be_title(row, is_first=row is first):
            break
    return first


def _could_be_title(row: TextRow, *, is_first: bool) -> bool:
    """It starts with several words, or at the very top with one. A code, a number or an address is data."""
    start = row.filled[0]
    is_prose = (" " in start and not _VALUE.fullmatch(start)) or (is_first and start.isalpha())
    return is_prose and not row.has_address


def _heads_ids(row: TextRow, below: TextRow) -> bool:
    heads_addresses = any(
        headings.says(cell, "email") and "@" in under and "@" not in cell
        for cell, under in zip(row.cells, below.cells, strict=False)
    )
    return heads_addresses or (not row.has_values and headings.says(row.filled[0], "bare id", "person id"))


def _span(row: TextRow) -> int:
    """An index column has no heading."""
    return len(row.filled) + (not row.cells[0].strip())


def _could_be_short_header(row: TextRow, below: TextRow) -> bool:
    return not row.has_values and (row.has_known_heading or (below.has_values and len(row.filled) > 1))


def _usual_width(rows: Sequence[TextRow]) -> int:
    return sorted(len(row.cells) for row in rows)[(len(rows) - 1) // 2]


def _is_header(row: TextRow, below: Sequence[TextRow], options: Options) -> bool:
    if options.header is not None:
        return options.header
    if options.column_names:
        return options.header_line is not None
    if options.header_line or row.has_id_heading or not _looks_like_data(row, below):
        return True
    shown = ", ".join(row.filled[:4])[:80]
    raise Question(
        "header",
        f"Line {row.line} ({shown}) looks like data, not like column names. Does the file have a header?",
        {False: "No, every row is data", True: "Yes, those are the column names"},
        "Set header=False (with column_names to name the columns) or header=True.",
    )


def _looks_like_data(row: TextRow, below: Sequence[TextRow]) -> bool:
    """A known heading outweighs a value, but not an address, nor a start such as u1 above u2."""
    first = row.filled[0]
    in_series = any(shape_of(each.filled[0]) == shape_of(first) != first for each in below[:1])
    has_values = row.has_values or bool(_CODE.fullmatch(first))
    return in_series or row.has_address or (has_values and not row.has_known_heading)


def shape_of(cell: str) -> str:
    return re.sub(r"\d+", "#", cell)
