"""Hands a file's rows to a transaction by one plan, and accounts for every row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from meeseeks_core.common.folding import fold
from meeseeks_core.errors import BadInput
from meeseeks_core.fields.email import email_keys
from meeseeks_core.fields.events.cells import flatten, holds_lines
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.sources.guessing.sample import EMAIL
from meeseeks_core.sources.importing.cautions import Cautions
from meeseeks_core.sources.importing.cells import RowConverter, order_keys
from meeseeks_core.sources.importing.repeats import Reading
from meeseeks_core.sources.importing.report import ImportReport, Rejections
from meeseeks_core.sources.importing.revising import Effects, Revision
from meeseeks_core.sources.importing.screening import Screen
from meeseeks_core.sources.importing.skipping import SkippedOrders
from meeseeks_core.sources.importing.spilling import SpillFiles
from meeseeks_core.sources.options import Question
from meeseeks_core.sources.planning import identity
from meeseeks_core.sources.planning.inference import SchemaInference
from meeseeks_core.sources.planning.plan import EventColumns, ImportPlan
from meeseeks_core.sources.readers.table import RowBatch, as_text, quoted
from meeseeks_core.spec import EVENT_PARTS, ID, Field
from meeseeks_core.writing.batches import WriteBatch

if TYPE_CHECKING:
    from meeseeks_core.spec import IdKind
    from meeseeks_core.storage.arrays import Positions
    from meeseeks_core.writing.merging import Tally
    from meeseeks_core.writing.transaction import Revise, Transaction


class Load:
    def __init__(
        self,
        tx: Transaction,
        inference: SchemaInference,
        plan: ImportPlan,
        rejections: Rejections,
        screen: Screen | None,
    ) -> None:
        self._screen = screen
        self._tx, self._inference, self._plan, self._rejections = tx, inference, plan, rejections
        self._options, self._reader = inference.options, RowConverter(inference, plan)
        self._people_before = tx.before.count()
        self._read = self._skipped = 0
        self._cautions = Cautions(plan, inference)
        self._rejected_ids: list[str] = []
        self._newcomers: list[pl.DataFrame] = []
        self._effects = Effects()
        self._prepare_dataset()
        self._revisions = {each: self._revision(each) for each in plan.events}
        may_cancel = inference.filter and self._options.filtered != "keep" and self._people_before
        keyed = [each for each in plan.events if each.key and may_cancel and not each.is_new]
        self._skipped_orders = {each: SkippedOrders(inference.expected_rows) for each in keyed}

    def close(self) -> None:
        for each in self._skipped_orders.values():
            each.close()

    def write(self, batches: Iterator[RowBatch]) -> None:
        if self._plan.events:
            self._write_events(batches)
        else:
            for batch, rows in map(self._filtered, batches):
                self._write_profiles(batch, rows)

    def finish(self, dry_run: bool) -> ImportReport:
        tally = self._tx.tally()
        accepted = self._read - self._skipped - len(self._rejections)
        self._ask_about(tally, accepted)
        removed = self._remove_absent_people() if self._options.replace and accepted else 0
        for events, skipped in self._skipped_orders.items():
            for people in skipped.by_person():
                self._revisions[events].remove_orders(people)
        only_cancels = self._options.filtered and self._skipped and not len(self._rejections)
        if not (
            accepted
            or only_cancels
            or self._effects.orders_removed
            or (self._screen and self._screen.excuses(len(self._rejections)))
        ):
            raise self._nothing_imported()
        return ImportReport(
            read=self._read,
            created=tally.created,
            updated=tally.updated,
            merged=accepted - tally.created - tally.updated,
            skipped=self._skipped,
            rejected=len(self._rejections),
            removed=removed,
            rejections=self._rejections,
            id_column=self._plan.identity.column,
            columns=self._plan.fields,
            notes=self._inference.notes(),
            warnings=tuple(self._warnings(tally)),
            dry_run=dry_run,
            consents=self._inference.consents(),
            **asdict(self._effects),
        )

    def _prepare_dataset(self) -> None:
        options, who = self._options, self._plan.identity
        keyed_by_email = who.column and identity.hold_addresses(self._inference.first.cells[who.column])
        keyed_by_email = keyed_by_email and options.guests != "email"  # the other IDs may differ only in case
        usual: IdKind | None = "email" if keyed_by_email and not self._people_before else None
        self._tx.configure(
            id_kind=options.id_kind or usual, time_zone=options.time_zone, country=options.country
        )
        self._tx.add_fields({each.name: each.definition for each in self._plan.fields if each.definition})
        for events in self._plan.events:
            self._tx.add_fields(
                {events.name: {"properties": {each.name: each.kind for each in events.properties}}}
            )

    def _revision(self, events: EventColumns) -> Revision:
        others = repr((events.value, sorted(each.heading for each in events.properties)))
        reading = Reading(events.time, self._plan.styles[events.time, "date"], events.key, others)
        return Revision(self._tx, self._tx.spec.field(events.name), reading, self._options, self._effects)

    def _add_properties_of(self, name: str, cells: pl.Series) -> None:
        """A column of whole events, as an export has, shows its properties itself."""
        field = self._tx.spec.field(name)
        found = {
            each.name: "number" if each.dtype.is_numeric() else "category"
            for each in flatten(cells)[0]
            if each.count() and fold(each.name) not in EVENT_PARTS and not field.find_property(each.name)
        }
        if found:
            self._tx.add_fields({name: {"properties": found}})

    def _note_orders(self, batch: RowBatch) -> None:
        ids = as_text(batch.cells[self._plan.identity.column or ""])
        ids = ids.str.strip_suffix(".0") if self._plan.drops_point_zero else ids
        if field := self._plan.identity.match_on:
            ids = self._owners(field, ids).select(pl.when(pl.col("len") == 1).then("id")).to_series()
        people = pl.DataFrame({"id": ids, "key": IDENTITY.keys(ids, self._tx.spec)})
        for events, skipped in self._skipped_orders.items():
            skipped.note(people, order_keys(batch.cells[events.key or ""]), self._reader.filtered(batch)[1])

    def _filtered(self, batch: RowBatch) -> tuple[RowBatch, pl.DataFrame]:
        """The rows that are not skipped, and the same rows as the engine takes them."""
        size, spec = len(batch), self._tx.spec
        if self._skipped_orders and self._plan.identity.column:
            self._note_orders(batch)
        batch, cells = self._reader.read(batch, first_number=self._read + 1, spec=spec)
        if self._screen and not (kept := self._screen.keeps(self._tx, self._plan, batch, cells)).all():
            batch, cells = batch.filter(kept), {name: each.filter(kept) for name, each in cells.items()}
        self._cautions.observe(batch, cells)
        for column in self._plan.columns:
            if column.traits.timed and holds_lines(cells[column.name].dtype):
                self._add_properties_of(column.name, cells[column.name])
        self._read, self._skipped = self._read + size, self._skipped + size - len(batch)
        rows = pl.DataFrame({spec.field(name).id: column for name, column in cells.items()})
        match_on = self._plan.identity.match_on
        return self._matched(batch, rows, match_on) if match_on else (batch, rows)

    def _owners(self, field: str, given: pl.Series) -> pl.DataFrame:
        """For each email or phone, the `id` of someone who has it, and as `len` how many do."""
        matches = self._tx.before.match(field, given.fill_null("")).cast({"index": pl.UInt32})
        people = matches.group_by("index").agg(pl.first("id"), pl.len())
        return (
            given.to_frame()
            .with_row_index()
            .select("index")
            .join(people, "index", "left", maintain_order="left")
        )

    def _with_newcomers(
        self, found: pl.DataFrame, field: Field, given: pl.Series, batch: RowBatch
    ) -> pl.DataFrame:
        """An address that nobody has becomes a person's ID."""
        if field.kind != "email" and self._tx.spec.id_kind != "email":
            raise BadInput(f'People can be created from an email address, and "{field.name}" is not one.')
        is_new = (found["len"].is_null() & given.str.contains(EMAIL)).fill_null(False)
        ids = email_keys(given).zip_with(is_new, found["id"])
        if field is not ID:
            self._newcomers.append(
                pl.DataFrame({"id": ids, field.id: given}).filter(is_new & batch.faults.is_null())
            )
        return found.with_columns(id=ids, len=found["len"].set(is_new, 1))

    def _matched(self, batch: RowBatch, rows: pl.DataFrame, field: str) -> tuple[RowBatch, pl.DataFrame]:
        given = rows["id"]
        found = self._owners(field, given)
        if self._options.unmatched == "create":
            found = self._with_newcomers(found, self._tx.spec.field(field), given, batch)
        batch = batch.faulting(found["len"].is_null(), f"Nobody has the {field} " + quoted(given) + ".")
        batch = batch.faulting(found["len"] > 1, f"Several people have the {field} " + quoted(given) + ".")
        return batch, rows.with_columns(found["id"])

    def _write_profiles(self, batch: RowBatch, rows: pl.DataFrame) -> None:
        sound = _sound(batch, rows)
        if refused := self._hand_over(sound, self._sparing_phones(batch, sound)):
            by_line = dict(zip(batch.sound.lines.gather(list(refused)), refused.values(), strict=True))
            reasons = batch.lines.replace_strict(by_line, default=None, return_dtype=pl.String)
            batch = batch.faulting(reasons.is_not_null(), reasons)
        self._reject_faulty(batch, rows["id"])

    def _sparing_phones(self, batch: RowBatch, sound: pl.DataFrame) -> Revise | None:
        """A number that a spreadsheet has rounded is unknown, not blank, so the stored one stays."""
        phones = {
            self._tx.spec.field(each.name).id: each.heading
            for each in self._plan.columns
            if each.kind == "phone"
        }
        lost = {
            id: sound[id].is_null() & batch.sound.cells[heading].is_not_null()
            for id, heading in phones.items()
        }
        masks = {id: each.to_numpy() for id, each in lost.items() if each.any()}

        def revise(stored: WriteBatch, rows: Positions) -> Iterator[WriteBatch]:
            given = {id: stored.given[id] & ~mask[rows] for id, mask in masks.items()}
            yield replace(stored, given=stored.given | given)

        return revise if masks else None

    def _hand_over(self, rows: pl.DataFrame, revise: Revise | None = None) -> dict[int, str]:
        keep_blanks = self._options.blanks == "keep"
        return (
            dict(self._tx.update(rows, keep_blanks=keep_blanks, skip_bad=True, revise=revise))
            if len(rows)
            else {}
        )

    def _write_events(self, batches: Iterator[RowBatch]) -> None:
        """Repeats add their amounts only within one cell, so each person must be handed over as one row."""
        with SpillFiles(self._inference.expected_rows) as spills:
            for batch, rows in map(self._filtered, batches):
                self._reject_faulty(batch, rows["id"])
                rows = _sound(batch, rows.with_columns(line=batch.lines))
                if self._inference.refunded:
                    rows = pl.concat(
                        [rows, self._refunds(rows.filter(self._reader.are_refunded(batch.sound)))]
                    )
                spills.add(rows.with_columns(key=IDENTITY.keys(rows["id"], self._tx.spec)))
            for revision in self._revisions.values():
                revision.begin()
            for spill in spills:
                self._write_people(spill.group_by("key").agg(pl.first("id"), pl.exclude("id")).drop("key"))
        if self._newcomers:  # someone may have the ID already, and another address by now
            people = pl.concat(self._newcomers).unique("id", keep="first")
            taken = self._tx.before.match("id", people["id"])["index"].to_list()
            self._hand_over(people.with_row_index().filter(~pl.col("index").is_in(taken)).drop("index"))

    def _refunds(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The same lines, with their amounts taken back."""
        events = [pl.col(self._tx.spec.field(each.name).id).struct for each in self._plan.events]
        paid = rows.filter(pl.all_horizontal(each.field("amount") > 0 for each in events))
        return paid.with_columns(each.with_fields(-pl.field("amount")) for each in events)

    def _revised(self, batch: WriteBatch, _: object) -> Iterator[WriteBatch]:
        for revision in self._revisions.values() if self._people_before else ():
            *before, batch = revision.revise(batch, self._inference.table.columns)
            yield from before
        yield batch

    def _write_people(self, people: pl.DataFrame) -> None:
        if refused := self._hand_over(people.drop("line"), self._revised):
            reasons = pl.Series(list(refused.values()))
            rows = people[list(refused)].select("id", "line", reason=reasons).explode("line")
            ids, blank = rows["id"], rows["id"].clear(len(rows))  # their other cells are gone by now
            cells = {
                each: ids if each == self._plan.identity.column else blank
                for each in self._inference.table.columns
            }
            self._reject_faulty(RowBatch(rows["line"], cells, rows["reason"]), ids)

    def _reject_faulty(self, batch: RowBatch, ids: pl.Series) -> None:
        if not batch.faults.count():
            return
        self._rejections.add(batch.faulty)
        if self._options.replace:
            self._rejected_ids += ids.filter(batch.faults.is_not_null()).drop_nulls().to_list()

    def _remove_absent_people(self) -> int:
        """Someone whose row was rejected is not absent from the file."""
        if self._rejected_ids:
            self._hand_over(self._tx.before.match("id", pl.Series(self._rejected_ids)).select("id"))
        removed, most = self._tx.delete_others(), self._options.remove_at_most
        if most is not None and removed > most:
            raise BadInput(f"This would remove {removed:,} people, which is more than the {most:,} agreed.")
        return removed

    def _ask_about(self, tally: Tally, accepted: int) -> None:
        if self._plan.identity.guessed_from_uniqueness and tally.merged:
            raise identity.id_question(self._inference.table, self._inference.spec)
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
        is_routine = self._screen and not self._screen.is_first  # new rows are often all new people
        if self._people_before and tally.created and not (tally.updated or is_routine):
            yield (
                f"The file matches nobody among the {self._people_before:,} already in the dataset. "
                "Check that it uses the same IDs."
            )
        if self._options.number_rows and tally.updated:
            yield f"Rows are numbered from 1, so they overwrite {tally.updated:,} already there."
        yield from self._cautions


def _sound(batch: RowBatch, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(batch.faults.is_null()) if batch.faults.count() else rows
