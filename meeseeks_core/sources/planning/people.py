"""Rows that are not about one person: totals, footers, and guests who are all given the same ID."""

from collections import defaultdict
from functools import reduce
from operator import or_

import polars as pl

from meeseeks_core.fields.email import email_keys
from meeseeks_core.sources.options import Question
from meeseeks_core.sources.planning.identity import IdChoice, hold_addresses
from meeseeks_core.sources.readers.table import RowBatch, Table, as_text

_TOTALS = (
    r"(?i)^(?:grand |sub-? ?|sous-|zwischen|gesamt|end|eind)?"
    r"(?:totals?|sum|summe|gesamt(?:ergebnis)?|insgesamt|somme|totaux|suma|soma|somma|totale|totaal|totais|totales)"
    r"(?: g[eé]n[eé]rale?| geral| complessivo)?\s*(?:[:(].*|\s\d.*)?$"
)
_FOOTER_ROWS = 10
_WORDS = ["guest", "anonymous", "unknown", "none", "undefined", "nil", "gast", "invité", "invitado", "ospite"]
_NOBODY = [*(spell(word) for word in _WORDS for spell in (str.lower, str.upper, str.title)), "-", "?", "NA"]
_ZEROS = [*("0" * size for size in range(1, 11)), "0.0", "-1", "-1.0", "00000000-0000-0000-0000-000000000000"]
_GLANCE = 20_000


def without_footers(batch: RowBatch, column: str | None) -> RowBatch:
    """Rejects totals and remarks, whose words stand where an ID would, or else in the first column."""
    labels = batch.cells[column] if column else next(iter(batch.cells.values()))
    if labels.dtype != pl.String:
        return batch
    is_total = labels.str.contains(_TOTALS)
    full_columns = sum(not cells.has_nulls() for cells in batch.cells.values())
    if not is_total.any() and not (column and full_columns <= _sparse(batch)):
        return batch
    is_remark = labels.str.contains(r"\s|:$")
    if not (is_total.any() or is_remark.any()):
        return batch
    near_end = pl.int_range(len(batch), eager=True) >= len(batch) - _FOOTER_ROWS
    if is_total.any():  # someone may be called Sum or Soma
        others = [cells for cells in batch.cells.values() if cells.dtype == pl.String and cells is not labels]
        is_total &= ~_any_holds(others, "@") & (near_end | ~_any_holds(others, r"\p{L}{4}"))
    is_total = is_total.fill_null(False)
    if is_total.sum() > len(batch) / 2:
        return batch
    batch = batch.faulting(is_total, "This is a row of totals, not a person.")
    if not column:
        return batch
    below_total = (is_total & near_end).cum_max() & ~labels.str.contains(r"\d|@")
    remarks = _remarks(batch, labels, is_remark & labels.str.contains(r"^[^@]*\p{L}[^@]*$"), below_total)
    return batch.faulting(remarks, "This is a remark, such as a footer, not a person.")


def _sparse(batch: RowBatch) -> int:
    """The most cells that a remark's row fills."""
    return max(1, len(batch.cells) // 2)


def _any_holds(columns: list[pl.Series], pattern: str) -> pl.Series:
    found = (cells.str.contains(pattern).fill_null(False) for cells in columns)
    return reduce(or_, found, pl.Series([False]))


def _remarks(batch: RowBatch, ids: pl.Series, is_prose: pl.Series, below_total: pl.Series) -> pl.Series:
    """Nearly empty rows, provided that no other ID is like theirs."""
    filled = pl.select(pl.sum_horizontal(cells.is_not_null() for cells in batch.cells.values())).to_series()
    is_sparse = filled <= _sparse(batch)
    odd = ((is_prose | below_total) & is_sparse & batch.faults.is_null()).fill_null(False)
    others = ids.filter(~odd & batch.faults.is_null())
    are_codes = others.str.contains(r"^\S*[\d@]\S*$" if len(batch.cells) == 1 else r"^\S+$").all()
    return odd & (are_codes and len(others) > 0)


class Guests:
    """Shops give everyone who did not sign in one ID, such as 0. It would make them one big spender."""

    def __init__(self, table: Table, first: RowBatch, identity: IdChoice) -> None:
        self._table, self._answer = table, table.options.guests
        self._column = None if identity.match_on else identity.column
        emails = (
            name for name, cells in first.cells.items() if name != self._column and hold_addresses(cells)
        )
        self._emails = next(emails, None)
        self._ids = [*_NOBODY, *_ZEROS, *self._crowded(first)]
        self._seen: defaultdict[str, dict[object, None]] = defaultdict(dict)

    def settled(self, batch: RowBatch) -> RowBatch:
        """With the option `guests` applied."""
        if not self._column or self._answer in (None, "keep"):
            return batch
        ids = as_text(batch.cells[self._column])
        if self._answer == "reject" or not self._emails:
            return batch.faulting(ids.is_in(self._ids), "This is a guest, who has no ID of their own.")
        is_guest = ids.is_in(self._ids).fill_null(True)
        return batch.with_cells({self._column: self._addresses(batch).zip_with(is_guest, ids)})

    def ask(self, batch: RowBatch) -> None:
        """Raises a question once an ID has shown itself to be several people's."""
        if not self._column or self._answer:
            return
        guests = batch.filter(as_text(batch.cells[self._column]).is_in(self._ids).fill_null(False))
        marks = self._addresses(guests) if self._emails else guests.lines
        for id, mark in (
            pl.DataFrame({"id": as_text(guests.cells[self._column]), "mark": marks}).drop_nulls().rows()
        ):
            self._seen[id][mark] = None
        for id, seen in self._seen.items():
            if len(seen) > 1 and (self._emails or id in _NOBODY):
                raise self._question(id, len(seen))
            if len(seen) > 1:
                self._table.note(
                    f"The rows with the ID {id} are one person. If they are guests, filter them out."
                )

    def _crowded(self, first: RowBatch) -> list[str]:
        """Other IDs with more addresses than a person who has changed theirs."""
        if not self._column or not self._emails or self._table.options.last_row_wins:
            return []
        ids = as_text(first.cells[self._column].head(_GLANCE))
        pairs = pl.DataFrame({"id": ids, "address": self._addresses(first, _GLANCE)}).drop_nulls().unique()
        counts = pairs["id"].value_counts()
        return counts.filter(pl.col("count") >= max(3, len(counts) / 100))["id"].to_list()

    def _addresses(self, batch: RowBatch, rows: int | None = None) -> pl.Series:
        return email_keys(as_text(batch.cells[self._emails or ""][:rows]))

    def _question(self, id: str, count: int) -> Question:
        signs = "email addresses" if self._emails else "rows"
        choices = {"email": "Guests: make each one's address their ID"} if self._emails else {}
        choices |= {"reject": "Guests: reject their rows", "keep": "One person"}
        problem = (
            f'The ID "{id[:60]}" has {count:,} or more {signs}. Is it what guests are given, or one person?'
        )
        return Question("guests", problem, choices)
