"""What every file format is read into: named columns, a batch of rows at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from meeseeks_core.destinations.spreadsheet import as_json
from meeseeks_core.fields.base import without
from meeseeks_core.index.texts import may_start_with
from meeseeks_core.sources.options import UnknownColumn
from meeseeks_core.sources.readers.input_file import InputFile

BATCH_ROWS = 100_000

MARK_INITIALS = "'="
_KEPT_AS_TEXT = r'^="([0-9]+)"$'
_SPREADSHEET_MARK = r"^'([-+=@\d])"


@dataclass(frozen=True)
class RowBatch:
    """A column is trimmed text, or a typed format's numbers, days, times or lists. Null is missing."""

    lines: pl.Series
    cells: dict[str, pl.Series]
    faults: pl.Series  # why each row is rejected; null while it is not
    origin: str = ""  # which file, of several
    later: pl.Series | None = None  # which rows are not the first line of their order

    @classmethod
    def of(
        cls, lines: pl.Series, cells: dict[str, pl.Series], faults: dict[int, str] | None = None
    ) -> RowBatch:
        reasons = pl.repeat(None, len(lines), dtype=pl.String, eager=True)
        if faults:
            reasons = lines.replace_strict(faults, default=None, return_dtype=pl.String)
        # Polars would take a name like "*" or "^a$" for a pattern.
        return cls(lines.cast(pl.Int64), {name: column.alias("") for name, column in cells.items()}, reasons)

    def __len__(self) -> int:
        return len(self.lines)

    def filter(self, keep: pl.Series) -> RowBatch:
        if keep.all():
            return self
        cells = {name: column.filter(keep) for name, column in self.cells.items()}
        later = None if self.later is None else self.later.filter(keep)
        return RowBatch(self.lines.filter(keep), cells, self.faults.filter(keep), self.origin, later)

    def faulting(self, bad: pl.Series, reason: str | pl.Series) -> RowBatch:
        """Rejects more rows. A row keeps its first reason."""
        if not bad.any():
            return self
        reasons = pl.select(pl.coalesce(self.faults, pl.when(bad).then(pl.lit(reason)))).to_series()
        return replace(self, faults=reasons)

    def with_cells(self, cells: dict[str, pl.Series]) -> RowBatch:
        return replace(self, cells=self.cells | cells)

    @property
    def sound(self) -> RowBatch:
        return self.filter(self.faults.is_null())

    @property
    def faulty(self) -> RowBatch:
        return self.filter(self.faults.is_not_null())


class Table(ABC):
    form: str
    columns: list[str]
    delimiter: str | None = None
    sheets: Sequence[str] = ()
    from_spreadsheet = False

    def __init__(self, file: InputFile) -> None:
        self.file, self.options = file, file.options
        self.notes: list[str] = []

    @abstractmethod
    def _read(self) -> Iterator[RowBatch]:
        """Every row, from the start, with its cells cleaned."""

    def typed_batches(self) -> Iterator[RowBatch]:
        return filter(None, map(_without_empty_rows, self._read()))

    def batches(self) -> Iterator[RowBatch]:
        """For those who look for text: numbers and dates are spelled out."""
        for batch in self.typed_batches():
            typed = {name: cells for name, cells in batch.cells.items() if cells.dtype != pl.List}
            yield batch.with_cells({name: as_text(cells) for name, cells in typed.items()})

    @property
    def size(self) -> int:
        return self.file.size

    @property
    def done(self) -> int:
        """How much of `size` the latest pass has read."""
        return self.file.done

    def column(self, name: str) -> str:
        """The heading as the file spells it."""
        wanted = " ".join(str(name).split()).casefold()
        for heading in self.columns:
            if heading.casefold() == wanted:
                return heading
        raise UnknownColumn(str(name), self.columns)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _cells(self, columns: Iterable[pl.Series]) -> dict[str, pl.Series]:
        return dict(zip(self.columns, map(self._cleaned_column, columns), strict=True))

    def _cleaned_column(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.String:
            return self._cleaned(cells.str.strip_chars())
        if self.options.missing and cells.dtype != pl.List:
            return without(cells, as_text(cells).is_in(self.options.missing))
        return cells

    def _cleaned(self, trimmed: pl.Series) -> pl.Series:
        if self.from_spreadsheet and may_start_with(trimmed, MARK_INITIALS):
            trimmed = self._unmarked(trimmed)
        missing = trimmed.is_in(self.options.missing_markers)
        return trimmed.set(missing, None) if missing.any() else trimmed

    def _unmarked(self, column: pl.Series) -> pl.Series:
        if column.str.contains(_SPREADSHEET_MARK).any():
            self.note("Dropped the apostrophe that a spreadsheet puts before a digit, +, -, = or @.")
        return column.str.replace(_KEPT_AS_TEXT, "$1").str.replace(_SPREADSHEET_MARK, "$1")


def _without_empty_rows(batch: RowBatch) -> RowBatch:
    if any(not column.has_nulls() for column in batch.cells.values()):
        return batch
    filled = [column.is_not_null() for column in (batch.faults, *batch.cells.values())]
    return batch.filter(pl.select(pl.any_horizontal(filled)).to_series())


def quoted(cells: pl.Series) -> pl.Series:
    """Cells as a reason for rejection shows them."""
    return '"' + as_text(cells).str.slice(0, 60) + '"'


def as_text(cells: pl.Series) -> pl.Series:
    """With lists as their JSON."""
    if cells.dtype == pl.List:
        return as_json(cells)
    return cells.cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells.cast(pl.String)
