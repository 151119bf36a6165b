"""The entries of a list, from a file or from pasted text."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from meeseeks_core import limits
from meeseeks_core.errors import BadInput
from meeseeks_core.sources.guessing.encodings import is_utf8
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.guessing.sample import ADDRESS, EMAIL, INTERNATIONAL_PHONE, Sample
from meeseeks_core.sources.options import EmptyFile, Options, Question
from meeseeks_core.sources.planning import identity
from meeseeks_core.sources.readers.delimited import Delimited
from meeseeks_core.sources.readers.input_file import InputFile
from meeseeks_core.sources.readers.opening import File, open_table
from meeseeks_core.sources.readers.table import Batch, Table

# A name can hold commas, and can hold @ only in quotes or as its one word.
_RECIPIENT = rf"""(?:"[^"<>\r\n]*"|{ADDRESS}|[^@\s,;<>][^@;<>\r\n]*)? *< *{ADDRESS} *>|{ADDRESS}"""


@dataclass(frozen=True)
class Entries:
    values: pl.Series
    column: str | None  # the heading that they were under, if the file has a header
    columns: list[str]
    blank: int
    rejected: list[tuple[int, str]]
    notes: list[str]
    looks_like: Literal["email", "phone"] | None


def read_entries(
    file: File, *, column: str | None = None, match_on: str | None = None, max_bytes: int = limits.FILE_BYTES
) -> Entries:
    """Reads them by an import's rules. `match_on` names the field that the list will be matched on."""
    options = Options(header=True, max_bytes=max_bytes)
    try:
        return _read(file, column, match_on, options)
    except Question as question:
        if question.option != "encoding":
            raise
        # Names in another column may be in any code page. Entries in ASCII read the same in all of them.
        entries = _read(file, column, match_on, replace(options, encoding="latin-1"))
        if entries.values.str.contains(r"[^ -~]").any():
            raise BadInput("The list's encoding is unclear. Save it as UTF-8.") from None
        return entries


def _read(file: File, column: str | None, match_on: str | None, options: Options) -> Entries:
    try:
        table, has_header = _open(file, match_on, options)
    except EmptyFile:
        return Entries(pl.Series(dtype=pl.String), None, [], 0, [], [], None)
    batches = list(table.batches())
    if not batches:
        return Entries(pl.Series(dtype=pl.String), None, table.columns, 0, [], table.notes, None)
    heading = table.column(column) if column else _choose_column(table, batches[0], match_on)
    filled = [each.filter(each.cells[heading].is_not_null() | each.faults.is_not_null()) for each in batches]
    checked = [identity.without_bad_ids(each, heading) for each in filled]
    values = pl.concat(each.sound.cells[heading] for each in checked)
    if len(values) and identity.end_in_point_zero(values):
        values = values.str.strip_suffix(".0")
        table.note(identity.POINT_ZERO_NOTE)
    rejected = [row for each in checked for row in zip(each.faulty.lines, each.faulty.faults, strict=True)]
    blank = sum(map(len, batches)) - sum(map(len, filled))
    shown = heading if has_header else None
    return Entries(values, shown, table.columns, blank, rejected, table.notes, _looks_like(heading, values))


def _open(file: File, match_on: str | None, options: Options) -> tuple[Table, bool]:
    """A list has a header only when its first row plainly is one: a lost entry could be an opt-out."""
    headed = open_table(file, options)
    if isinstance(headed, Delimited) and (recipients := _recipients(headed.file)) is not None:
        return _one_column(recipients), False
    if not headed.from_spreadsheet or any(_is_heading(name, match_on) for name in headed.columns):
        return headed, True
    table = open_table(file, replace(options, header=False))
    if len(table.columns) > 1 and (cells := _loose_cells(table)) is not None:
        return _one_column(cells), False
    return table, False


def _one_column(cells: pl.Series) -> Table:
    text = cells.to_frame().write_csv(include_header=False).encode()
    return Delimited(InputFile(text, Options(header=False, delimiter=",")))


def _recipients(file: InputFile) -> pl.Series | None:
    """If the text is nothing but addresses as mail programs list them: `Lee, Ann <a@example.com>; ...`."""
    if b"<" not in file.head or not all(map(is_utf8, blocks := list(file.blocks()))):
        return None
    text = pl.Series([block.decode() for block in blocks])
    if text.str.replace_all(_RECIPIENT, "").str.contains(r"[^\s,;]").any():
        return None
    return text.str.extract_all(_RECIPIENT).explode().drop_nulls()


def _is_heading(cell: str, match_on: str | None) -> bool:
    return cell.casefold() == (match_on or "").casefold() or (says(cell) and not re.search(r"@|\d\d", cell))


def _loose_cells(table: Table) -> pl.Series | None:
    """Every cell, if they are not in columns: they make up one line, or they are all addresses."""
    batches = list(table.batches())
    if not batches:
        return None
    cells = pl.concat(column for batch in batches for column in batch.cells.values()).drop_nulls()
    return cells if sum(map(len, batches)) == 1 or cells.str.contains(EMAIL).all() else None


def _choose_column(table: Table, first: Batch, match_on: str | None) -> str:
    names = [
        name for name in table.columns if first.cells[name].dtype == pl.String and first.cells[name].count()
    ]
    emails = [name for name in names if identity.hold_addresses(first.cells[name])]
    by_field = [
        [name for name in names if name.casefold() == (match_on or "").casefold()],
        [name for name in names if says(name, "phone")] if says(match_on or "", "phone") else [],
        emails if says(match_on or "", "email") else [],
    ]
    by_id = [[name for name in names if says(name, each)] for each in ("bare id", "person id")]
    candidates = next(filter(None, by_field if match_on else [*by_id, emails]), names)
    if len(candidates) != 1:
        choices = {name: f"{name} ({first.cells[name].drop_nulls()[0][:30]})" for name in names}
        raise Question("column", "The file has several columns. Which one holds the entries?", choices)
    return candidates[0]


def _looks_like(heading: str, values: pl.Series) -> Literal["email", "phone"] | None:
    sample = Sample(values.head(1000).to_list())
    if sample.share(EMAIL) > 0.5:
        return "email"
    return "phone" if says(heading, "phone") or sample.share(INTERNATIONAL_PHONE) > 0.5 else None
