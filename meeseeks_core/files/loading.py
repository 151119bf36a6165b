"""Hands a file's rows to a transaction by one plan, and accounts for every row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.files import identity
from meeseeks_core.files.cells import Reader
from meeseeks_core.files.grouping import Piles
from meeseeks_core.files.options import Question
from meeseeks_core.files.plan import Plan
from meeseeks_core.files.report import ImportReport, Rejections
from meeseeks_core.files.survey import Survey
from meeseeks_core.files.table import Batch, quoted

if TYPE_CHECKING:
    from meeseeks_core.writing.transaction import Tally, Transaction


class Load:
    def __init__(self, tx: Transaction, survey: Survey, plan: Plan, rejections: Rejections) -> None:
        self._tx, self._survey, self._plan, self._rejections = tx, survey, plan, rejections
        self._options, self._reader = survey.options, Reader(survey, plan)
        self._people_before = tx.before.count()
        self._read = self._skipped = self._negative = 0
        self._rejected_ids: list[pl.Series] = []
        self._prepare_dataset()

    def write(self, batches: Iterator[Batch]) -> None:
        if self._plan.events:
            self._write_events(batches)
        else:
            for batch, rows in map(self._accepted, batches):
                self._update(rows, batch)

    def finish(self, dry_run: bool) -> ImportReport:
        tally = self._tx.tally()
        accepted = self._read - self._skipped - len(self._rejections)
        if not accepted:
            raise self._nothing_imported()
        self._ask_about(tally, accepted)
        return ImportReport(
            read=self._read,
            created=tally.created,
            updated=tally.updated,
            merged=accepted - tally.created - tally.updated,
            skipped=self._skipped,
            rejected=len(self._rejections),
            removed=self._remove_absent_people() if self._options.replace else 0,
            rejections=self._rejections,
            id_column=self._plan.identity.column,
            columns=self._plan.fields,
            notes=self._survey.notes(),
            warnings=tuple(self._warnings(tally)),
            dry_run=dry_run,
        )

    def _prepare_dataset(self) -> None:
        options, who = self._options, self._plan.identity
        keyed_by_email = who.column and identity.hold_addresses(self._survey.first.cells[who.column])
        usual = "email" if keyed_by_email and not self._people_before else None
        self._tx.configure(
            id_kind=options.id_kind or usual, time_zone=options.time_zone, country=options.country
        )
        self._tx.add_fields({each.name: each.definition for each in self._plan.fields if each.is_new})

    def _accepted(self, batch: Batch) -> tuple[Batch, pl.DataFrame]:
        """The rows that are neither skipped nor rejected, and the same rows as the engine takes them."""
        size = len(batch)
        batch, rows = self._reader.read(batch, first_number=self._read + 1, spec=self._tx.spec)
        self._read, self._skipped = self._read + size, self._skipped + size - len(batch)
        if self._plan.identity.match_on:
            batch, rows = self._matched(batch, rows, self._plan.identity.match_on)
        sound = batch.faults.is_null()
        if not sound.all():
            self._reject(batch.faulty, rows["id"].filter(~sound))
            batch, rows = batch.sound, rows.filter(sound)
        return batch, rows

    def _matched(self, batch: Batch, rows: pl.DataFrame, field: str) -> tuple[Batch, pl.DataFrame]:
        given = rows["id"]
        matches = (
            self._tx.before.match(field, given.fill_null("")).group_by("index").agg(pl.first("id"), pl.len())
        )
        found = pl.DataFrame({"index": pl.int_range(len(given), dtype=matches["index"].dtype, eager=True)})
        found = found.join(matches, "index", "left", maintain_order="left")
        batch = batch.faulting(found["len"].is_null(), f"Nobody has the {field} " + quoted(given) + ".")
        batch = batch.faulting(found["len"] > 1, f"Several people have the {field} " + quoted(given) + ".")
        return batch, rows.with_columns(found["id"])

    def _update(self, rows: pl.DataFrame, batch: Batch) -> None:
        if refused := self._hand_over(rows):
            bad = pl.int_range(len(rows), eager=True).replace_strict(
                refused, default=None, return_dtype=pl.String
            )
            self._reject(replace(batch, faults=bad).faulty, rows["id"].filter(bad.is_not_null()))

    def _hand_over(self, rows: pl.DataFrame) -> dict[int, str]:
        keep_blanks = self._options.blanks == "keep"
        return dict(self._tx.update(rows, keep_blanks=keep_blanks, skip_bad=True)) if len(rows) else {}

    def _write_events(self, batches: Iterator[Batch]) -> None:
        """Repeats add their amounts only within one cell, so each person must be handed over as one row."""
        key = pl.col("id").str.to_lowercase() if self._tx.spec.id_kind == "email" else pl.col("id")
        with Piles(self._survey.expected_rows) as piles:
            for batch, rows in map(self._accepted, batches):
                events = rows.drop("id").iter_columns()
                self._negative += sum(int((each.struct["amount"] < 0).sum()) for each in events)
                piles.add(pl.select(id=rows["id"], line=batch.lines, row=rows.drop("id").to_struct()), key)
            for pile in piles:
                self._update_events(pile.group_by(key.alias("key")).agg(pl.first("id"), "line", "row"))

    def _update_events(self, people: pl.DataFrame) -> None:
        lists = {
            each.name: pl.col("row").list.eval(pl.element().struct[n])
            for n, each in enumerate(self._plan.events)
        }
        if refused := self._hand_over(people.select("id", **lists)):
            rows = (
                people[list(refused)]
                .select("id", "line", reason=pl.Series(list(refused.values())))
                .explode("line")
            )
            cells = dict.fromkeys(self._survey.table.columns, rows["id"].clear(len(rows)))
            cells |= {self._plan.identity.column: rows["id"]} if self._plan.identity.column else {}
            self._reject(Batch(rows["line"], cells, rows["reason"]), rows["id"])

    def _reject(self, batch: Batch, ids: pl.Series) -> None:
        self._rejections.add(batch)
        if self._options.replace:
            self._rejected_ids.append(pl.Series(ids.drop_nulls().to_list(), dtype=pl.String))

    def _remove_absent_people(self) -> int:
        """Someone whose row was rejected is not absent from the file."""
        if self._rejected_ids:
            self._hand_over(self._tx.before.match("id", pl.concat(self._rejected_ids)).select("id"))
        removed, most = self._tx.delete_others(), self._options.remove_at_most
        if most is not None and removed > most:
            raise BadInput(f"This would remove {removed:,} people, which is more than the {most:,} agreed.")
        return removed

    def _ask_about(self, tally: Tally, accepted: int) -> None:
        if self._plan.identity.guessed_from_uniqueness and tally.merged:
            raise identity.id_question(self._survey.table, self._survey.spec)
        if self._plan.events:
            return
        if tally.conflicting * 10 > accepted and not self._options.last_row_wins:
            raise Question(
                "last_row_wins",
                f"{tally.conflicting:,} of {accepted:,} rows repeat an ID with different values, "
                "as order lines do.",
                {True: "Keep only the last row of each person"},
                "Set events=... to import each row as an event, or last_row_wins=True.",
            )
        if tally.blanked and self._options.blanks is None:
            cells = (
                "1 blank cell meets a stored value"
                if tally.blanked == 1
                else f"{tally.blanked:,} blank cells meet stored values"
            )
            choices = {"keep": "Keep the stored values", "clear": "Clear the stored values"}
            raise Question("blanks", f"{cells}. Keep or clear what is stored?", choices)

    def _nothing_imported(self) -> BadInput:
        reasons = chain(
            [f"The row filter skipped {self._skipped:,} of {self._read:,}."] if self._skipped else [],
            (f"Line {line:,}: {reason}" for line, reason in self._rejections[:3]),
        )
        return BadInput(f"The file has no row that can be imported. {' '.join(reasons)}")

    def _warnings(self, tally: Tally) -> Iterator[str]:
        if self._people_before and not tally.updated:
            yield (
                f"The file matches nobody among the {self._people_before:,} already in the dataset. "
                "Check that it uses the same IDs."
            )
        if self._negative:
            yield (
                f"Rows with a negative amount: {self._negative:,}. If they are returns, "
                "a row filter keeps them from counting as purchases."
            )
