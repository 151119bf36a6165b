"""Callers' profiles, as dicts or tables, read into the stored form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.errors import BadInput, UnknownField
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Context, Problems, quoted
from meeseeks_core.index import ragged
from meeseeks_core.reading.translation import Translation
from meeseeks_core.spec import ID, Field, Spec

Profiles = Iterable[Any] | pl.DataFrame

_TABLE_ROWS = 1 << 17
_DICTS = 1 << 15


@dataclass(frozen=True)
class WriteBatch:
    cells: pl.DataFrame  # named by permanent IDs
    given: dict[str, NDArray[np.bool_]]  # for each column, the rows that set it
    whole: bool = False  # whether each row replaces a whole profile

    def __getitem__(self, rows: slice | NDArray[np.int64]) -> WriteBatch:
        return WriteBatch(
            self.cells[rows], {name: mask[rows] for name, mask in self.given.items()}, self.whole
        )

    def without_blanks(self) -> WriteBatch:
        given = {name: mask & ragged.present(self.cells[name]) for name, mask in self.given.items()}
        return WriteBatch(self.cells, given, self.whole)


def chunks(profiles: Profiles) -> Iterator[pl.DataFrame | list[Any]]:
    if isinstance(profiles, pl.LazyFrame):
        profiles = profiles.collect()
    if hasattr(profiles, "itertuples"):
        profiles = _from_pandas(profiles)
    if hasattr(profiles, "__arrow_c_stream__"):
        yield from _table(profiles).iter_slices(_TABLE_ROWS)
    elif isinstance(profiles, Iterable) and not isinstance(profiles, Mapping | str | bytes):
        remaining = iter(profiles)
        while chunk := list(islice(remaining, _DICTS)):
            yield chunk
    else:
        raise BadInput("Profiles are a list of dicts, or a table.")


def one_column(entries: Any) -> Any:
    """Entries that can be iterated. Iterating a table would give its headings, or its columns."""
    if hasattr(entries, "columns"):
        names = list(getattr(entries, "column_names", entries.columns))
        if len(names) != 1:
            raise BadInput('Give one column of the table, such as table["id"], not all of it.')
        entries = entries[names[0]]
    return entries.to_pylist() if hasattr(entries, "to_pylist") else entries


def _table(profiles: Any) -> pl.DataFrame:
    try:
        return profiles if isinstance(profiles, pl.DataFrame) else pl.DataFrame(profiles)
    except (ValueError, TypeError, OverflowError, pl.exceptions.PolarsError) as error:
        raise BadInput(f"The table cannot be read: {error}") from error


def _from_pandas(frame: Any) -> Any:
    """Arrow gives a column of Python objects one type: it would refuse events, and cut times to days."""
    if frame.index.name == ID.name and ID.name not in frame:
        frame = frame.reset_index()
    objects = (column.dropna() for _, column in frame.items() if column.dtype == object)
    if all(type(cell) is str for column in objects for cell in column):
        return frame
    names = list(frame.columns)
    return (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))


class BatchReader:
    """Reads one chunk, and notes why each bad row is bad."""

    def __init__(self, spec: Spec, today: date, translation: Translation) -> None:
        self.problems: Problems = {}
        self._unknown: UnknownField | None = None
        self._spec = spec
        self._today = today
        self._translation = translation

    def read(self, chunk: pl.DataFrame | Sequence[Any]) -> WriteBatch:
        if isinstance(chunk, pl.DataFrame):
            columns = self._table_columns(chunk)
            given = {field.id: np.ones(len(chunk), bool) for field in columns}
        else:
            columns, given = self._dict_columns(chunk)
        cells = {field.id: self._stored(field, column) for field, column in columns.items()}
        cells[ID.id] = self._translation.inward(cells[ID.id])
        return WriteBatch(pl.DataFrame(cells), given)

    def first_error(self, batch: WriteBatch, start: int) -> BadInput:
        row = min(self.problems)
        person = batch.cells[ID.id][row]
        where = f"Profile {start + row + 1:,}" + (f" ({quoted(person)})" if person else "")
        return self._unknown or BadInput(f"{where} cannot be stored. {self.problems[row]}")

    def _table_columns(self, table: pl.DataFrame) -> dict[Field, pl.Series]:
        columns = {self._spec.field(column.name): column for column in table}
        if len(columns) < table.width:
            raise BadInput("Two of the table's columns are the same field.")
        if ID not in columns:
            raise BadInput('The table has no column "id".')
        return columns

    def _dict_columns(
        self, profiles: Sequence[Any]
    ) -> tuple[dict[Field, pl.Series], dict[str, NDArray[np.bool_]]]:
        by_name: dict[Any, dict[int, Any]] = {ID.name: {}}
        for row, profile in enumerate(profiles):
            if type(profile) is not dict and not isinstance(profile, Mapping):
                self.problems[row] = f"A profile is a dict, not {type(profile).__name__}."
                continue
            for name, value in profile.items():
                by_name.setdefault(name, {})[row] = value
        columns, given = {}, {}
        for field, values in self._by_field(by_name).items():
            cells = list(map(values.get, range(len(profiles))))
            columns[field], problems = kind_of(field).collect(cells, self._context(field))
            self._note(field, problems)
            given[field.id] = np.zeros(len(profiles), bool)
            given[field.id][list(values)] = True
        return columns, given

    def _by_field(self, by_name: dict[Any, dict[int, Any]]) -> dict[Field, dict[int, Any]]:
        by_field: dict[Field, dict[int, Any]] = {}
        for name, values in by_name.items():
            try:
                field = name if isinstance(name, Field) else self._spec.field(name)
            except UnknownField as error:
                self._unknown = error
                self.problems |= dict.fromkeys(values, str(error))
            else:
                by_field[field] = by_field[field] | values if field in by_field else values
        return by_field

    def _stored(self, field: Field, column: pl.Series) -> pl.Series:
        cells, problems = kind_of(field).read(column, self._context(field))
        self._note(field, problems)
        return cells

    def _note(self, field: Field, problems: Problems) -> None:
        about = "The ID" if field is ID else f'The field "{field.name}"'
        self.problems = {row: f"{about}: {problem}" for row, problem in problems.items()} | self.problems

    def _context(self, field: Field) -> Context:
        return Context(field, self._spec, self._today)
