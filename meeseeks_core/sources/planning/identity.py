"""Who each row is about: choosing the ID column, and reading it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.fields import kind_of
from meeseeks_core.sources.guessing import dates
from meeseeks_core.sources.guessing.headings import is_headed_for, says
from meeseeks_core.sources.guessing.sample import EMAIL
from meeseeks_core.sources.options import Question
from meeseeks_core.sources.readers.table import RowBatch, Table, as_text, quoted
from meeseeks_core.spec import Spec

POINT_ZERO_NOTE = 'Dropped the ".0" that a spreadsheet put at the end of every ID.'

_GLANCE = 20_000
_MANGLED = r"^[0-9]+(?:[.,][0-9]+)?[eE]\+[0-9]+$"


@dataclass(frozen=True)
class IdChoice:
    column: str | None  # None numbers the rows
    match_on: str | None = None  # the field that the column is looked up in
    guessed_from_uniqueness: bool = False


def choose_identity(table: Table, first: RowBatch, spec: Spec) -> IdChoice:
    options = table.options
    if options.number_rows:
        return IdChoice(None)
    if options.match_on:
        return _matching(table, spec, options.match_on)
    if options.id_column:
        return IdChoice(table.column(options.id_column))
    names = [name for name, cells in first.cells.items() if _could_be_the_id(name, cells, spec)]
    empty = [name for name, cells in first.cells.items() if says(name, "bare id") and not cells.count()]
    if headed := _headed_like_an_id(names, first, spec, bool(options.events)):
        if rivals := _rivals(headed[0], first):
            raise id_question(table, spec, list(dict.fromkeys([*rivals, *headed])))
        if len(headed) == 1:
            for name in empty:
                table.note(f'The column "{name}" is empty, so "{headed[0]}" identifies people.')
            return IdChoice(headed[0])
        names = headed
    unique = [name for name in names if _is_unique(first.sound.cells[name])]
    if len(unique) != 1 or empty or options.events or _is_measure(first.cells[unique[0]]):
        raise id_question(table, spec, headed or unique)
    return IdChoice(unique[0], guessed_from_uniqueness=True)


def id_question(table: Table, spec: Spec, likely: Sequence[str] = ()) -> Question:
    contacts = [field.name for field in spec.fields if kind_of(field).finds_people]
    example = f" (perhaps {' or '.join(map(repr, likely[:4]))})" if likely else ""
    matching = f", match_on={contacts[0]!r} to find people by that field" if contacts else ""
    return Question(
        "id_column",
        "No column is plainly the ID. Which one identifies a person?",
        {name: name for name in [*likely, *table.columns]},
        f"Set id_column{example}{matching}, or number_rows=True if the file has no IDs.",
    )


def without_bad_ids(batch: RowBatch, column: str) -> RowBatch:
    """The IDs are made text."""
    if batch.cells[column].dtype == pl.List:
        raise BadInput(f'The column "{column}" holds lists, so it cannot identify people.')
    ids = as_text(batch.cells[column])
    batch = batch.with_cells({column: ids})
    batch = batch.faulting(ids.is_null(), f'The row has no ID: "{column}" is empty.')
    if ids.str.contains("+", literal=True).any():
        rounded = "A spreadsheet has rounded the ID to " + quoted(ids)
        batch = batch.faulting(
            ids.str.contains(_MANGLED), rounded + ". Format the column as text and export it again."
        )
    return batch.faulting(ids == column, "This row repeats the header.")


def end_in_point_zero(ids: pl.Series) -> bool:
    return ids.str.contains(r"^[-+]?[0-9]+\.0$").all()


def hold_addresses(cells: pl.Series) -> bool:
    sample = as_text(cells.drop_nulls().head(1000))
    return sample.str.contains(EMAIL).sum() > len(sample) / 2


def _matching(table: Table, spec: Spec, name: str) -> IdChoice:
    keyed_by_it = spec.id_kind == "email" and not spec.follow(name) and says(name, "email")
    field = spec.field("id") if keyed_by_it else spec.follow(name) or spec.field(name)
    if not kind_of(field).finds_people:
        raise BadInput(
            f'People can be found by an email or phone field, but "{field.name}" is a {field.kind}.'
        )
    if table.options.id_column:
        return IdChoice(table.column(table.options.id_column), field.name)
    same = [each for each in table.columns if each.casefold() == name.casefold()]
    alike = same or [
        each for each in table.columns if is_headed_for(each, "email" if keyed_by_it else field.kind)
    ]
    if len(alike) != 1:
        problem = f'Which column should be looked up in "{field.name}"?'
        raise Question("id_column", problem, {each: each for each in [*alike, *table.columns]})
    return IdChoice(alike[0], field.name)


def _could_be_the_id(heading: str, cells: pl.Series, spec: Spec) -> bool:
    """Taking a stored field for the ID would add every person a second time."""
    if cells.dtype == pl.List or not cells.count():
        return False
    has_email_field = spec.id_kind == "text" and any(field.kind == "email" for field in spec.fields)
    is_stored = (
        spec.follow(heading) or spec.has_dropped(heading) or (has_email_field and hold_addresses(cells))
    )
    return heading.casefold() == "id" or not is_stored


def _headed_like_an_id(names: list[str], first: RowBatch, spec: Spec, of_events: bool) -> list[str]:
    """The columns that are headed most like an ID. In a file of events, a bare "id" is often the event's."""
    bare, personal = ([name for name in names if says(name, each)] for each in ("bare id", "person id"))
    emails = [name for name in names if says(name, "email") and hold_addresses(first.cells[name])]
    others = [name for name in names if says(name, "id") and not says(name, "thing id")]
    if spec.id_kind == "email":
        return [name for name in bare if hold_addresses(first.cells[name])] or emails or bare or personal
    if of_events:
        return personal or bare + emails or others
    if len(emails) > 1 or (emails and others):
        return (
            bare or personal or [name for name in others + emails if _is_unique(first.cells[name])] or emails
        )
    return bare or personal or emails or others


def _rivals(heading: str, first: RowBatch) -> list[str]:
    """The columns that may be the person, if a bare "id" may be an order's, or is mostly empty."""
    if not says(heading, "bare id"):
        return []
    filled = {name: cells for name, cells in first.cells.items() if cells.count() and name != heading}
    people = [name for name in filled if says(name, "human id")]
    emails = [name for name, cells in filled.items() if says(name, "email") and hold_addresses(cells)]
    ids = first.cells[heading]
    samples = [filled[name].head(_GLANCE).drop_nulls() for name in people + emails]
    repeat = any(each.n_unique() < 0.9 * min(len(each), ids.head(_GLANCE).n_unique()) for each in samples)
    signs = [bool(people), repeat, *(says(name, "transaction") for name in first.cells)]
    is_sparse = any(ids.count() < filled[name].count() / 2 for name in people + emails)
    return people + emails if sum(signs) >= 2 or is_sparse else []


def _is_unique(cells: pl.Series) -> bool:
    return cells.count() > 0.9 * len(cells) and cells.drop_nulls().n_unique() == cells.count()


def _is_measure(cells: pl.Series) -> bool:
    """Amounts and times can all differ by chance."""
    sample = as_text(cells.drop_nulls().head(100))
    fractions = sample.str.contains(r"^-?[0-9]*[.,][0-9]*[1-9][0-9]*$")
    return fractions.any() or not dates.iso(sample, "dmy").has_nulls()
