"""The entries of a list, from a file or from pasted text. A lost entry could be an opt-out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from meeseeks_core import limits
from meeseeks_core.errors import BadInput
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.sources.entries.choosing import ColumnChoice, Unclear, choose, holds_entries
from meeseeks_core.sources.entries.people import EntryChoice, People
from meeseeks_core.sources.entries.sheets import File, Sheet, read_sheets, sheet_names
from meeseeks_core.sources.entries.taking import Taken, take
from meeseeks_core.sources.options import Options, Question, UnknownColumn
from meeseeks_core.sources.readers.input_file import spooled


@dataclass(frozen=True)
class Entries:
    values: pl.Series
    columns: list[str]  # the headings that they were under
    blank: int  # rows with no entry
    rejected: list[tuple[int, str]]
    notes: list[str]


def read_entries(
    file: File,
    *,
    columns: Sequence[str] = (),
    match_on: str | None = None,
    anywhere: bool = False,
    people: Snapshot | None = None,
    max_bytes: int = limits.FILE_BYTES,
) -> Entries:
    """Reads every sheet. The list matches on the field `match_on`, or `anywhere`, or is yet to be told.

    `people` settles what the file leaves open, such as whether a column holds this dataset's IDs.
    """
    options = Options(max_bytes=max_bytes)
    if not isinstance(file, bytes) and Path(file).is_fifo():  # it can be read only once
        with Path(file).open("rb") as pipe:
            file = bytes(spooled(pipe, options))
    known = People(people)
    wanted = EntryChoice(list(columns), match_on, None if anywhere else known.kind_of(match_on), anywhere)
    try:
        return _read(file, options, wanted, known)
    except Question as question:
        if question.option != "encoding":
            raise
        # Names in another column may be in any code page. Entries in ASCII read the same in all of them.
        entries = _read(file, replace(options, encoding="latin-1"), wanted, known)
        if entries.values.str.contains(r"[^ -~]").any():
            raise BadInput("The list's encoding is unclear. Save it as UTF-8.") from None
        return entries


def _read(file: File, options: Options, wanted: EntryChoice, people: People) -> Entries:
    names = sheet_names(file, options, wanted.columns)
    sheets = read_sheets(file, options, wanted, people, names)
    headings = {name for sheet in sheets for name in sheet.columns}
    wanted = replace(
        wanted, columns=[each for each in wanted.columns if each in headings or each not in names]
    )
    choices = _choices(sheets, wanted, people)
    taken = [take(sheet, choice, wanted, people) for sheet, choice in choices.items()]
    notes = [note for each in taken for note in each.notes]
    if len(sheets) > 1:
        notes += [_sheet_note(sheet, dict(zip(choices, taken, strict=True)).get(sheet)) for sheet in sheets]
    return Entries(
        pl.concat([pl.Series(dtype=pl.String), *(each.values for each in taken)]),
        list(dict.fromkeys(name for each in taken for name in each.columns)),
        sum(each.blank for each in taken),
        [
            (line, f'Sheet "{sheet.name}": {reason}' if len(sheets) > 1 else reason)
            for sheet, each in zip(choices, taken, strict=True)
            for line, reason in each.rejected
        ],
        list(dict.fromkeys(notes)),
    )


def _choices(sheets: list[Sheet], wanted: EntryChoice, people: People) -> dict[Sheet, ColumnChoice]:
    """Asks once for all the sheets. The answer leaves out any unclear sheet that it does not mention."""
    headings = [name for sheet in sheets for name in sheet.columns]
    for name in wanted.columns:
        if headings and not any(sheet.named([name]) for sheet in sheets):
            raise UnknownColumn(name, headings)
    if len(sheets) > 1:
        sheets = [each for each in sheets if holds_entries(each, wanted, people)] or sheets
    choices, problems = {}, []
    for sheet in sheets:
        try:
            choices[sheet] = choose(sheet, wanted, people)
        except Unclear as problem:
            problems.append(str(problem))
    if problems and not wanted.columns:
        labels = {name: sheet.label(name) for sheet in sheets for name in sheet.columns}
        raise Question("columns", f"{problems[0]} Which columns hold the entries?", labels)
    return choices


def _sheet_note(sheet: Sheet, taken: Taken | None) -> str:
    if taken is None:
        return f'Left out the sheet "{sheet.name}", as no column of entries was found in it.'
    return f'Entries on the sheet "{sheet.name}": {len(taken.values):,}.'
