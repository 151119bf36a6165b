"""What a file's events do to those that are stored: the counts, the questions, and acting on the answers."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.fields.events.cells import flatten, nest
from meeseeks_core.fields.events.replacing import identities, survivors
from meeseeks_core.sources.importing import repeats
from meeseeks_core.sources.importing.repeats import Reading, Side
from meeseeks_core.sources.options import Options, Question
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.writing import reshaping
from meeseeks_core.writing.batches import WriteBatch
from meeseeks_core.writing.transaction import Transaction

_READINGS_KEPT = 20


@dataclass
class Effects:
    orders_replaced: int = 0
    orders_removed: int = 0
    events_removed: int = 0


class Revision:
    """For one events field."""

    def __init__(
        self, tx: Transaction, field: Field, reading: Reading, options: Options, effects: Effects
    ) -> None:
        self._tx, self._field, self._reading = tx, field, reading
        self._options, self._effects = options, effects
        self._mark = f"events-read-1:{field.id}"
        self._earlier = [Reading(*each) for each in json.loads(tx.before.marks.get(self._mark, "[]"))]
        zones = {*reshaping.former_zones(tx.before.marks), tx.before.spec.time_zone}
        self._former_zones = sorted(zones - {tx.spec.time_zone})

    def begin(self) -> None:
        """Makes room for the file if it replaces stored events, and notes how it was read."""
        if days := self._options.replaced_days:
            self._effects.events_removed += self._tx.remove_events(self._field.id, *days)
        earlier = [] if self._options.replace_events == "all" else self._earlier
        readings = list(dict.fromkeys([self._reading, *earlier]))[:_READINGS_KEPT]
        self._tx.mark(self._mark, json.dumps(readings))

    def revise(self, batch: WriteBatch, headings: list[str]) -> list[WriteBatch]:
        """The batch, after any that first take stored events away."""
        ids, field = batch.cells[ID.id], self._field
        old = Side(*flatten(self._tx.stored(field, ids)))
        if not len(old.rows):
            return [batch]
        new = Side(*flatten(batch.cells[field.id]))
        write = np.repeat([0, 1], [len(old.rows), len(new.rows)])
        lines, people = pl.concat([old.lines, new.lines]), np.append(old.rows, new.rows)
        stands = survivors(lines, people, write, field.refunds)[: len(old.rows)]
        self._effects.orders_replaced += _count_orders(old, ~stands)
        if (amounts := self._with_days_settled(old, new)) is not None:
            cells = nest(new.lines.with_columns(amount=amounts), new.rows, len(ids)).alias(field.id)
            batch = replace(batch, cells=batch.cells.with_columns(cells))
        goes = self._read_again(old, new, stands, headings)
        self._effects.events_removed += int(goes.sum())
        return [*self._without(ids, old, goes), batch]

    def remove_orders(self, people: pl.DataFrame) -> None:
        """Those that a row filter skipped: each person's `id`, with a list of `keys`."""
        self._tx.update(people.select(ID.id), skip_bad=True, revise=partial(self._less, people["keys"]))

    def _less(self, keys: pl.Series, batch: WriteBatch, places: Positions) -> Iterator[WriteBatch]:
        ids = batch.cells[ID.id]
        old = Side(*flatten(self._tx.stored(self._field, ids)))
        skipped = keys[places].to_frame("key").with_row_index("row").explode("key")
        goes = repeats.are_among(old.lines.select("key", row=old.rows), skipped)
        if (orders := _count_orders(old, goes)) and self._options.filtered is None:
            raise Question(
                "filtered",
                f"The row filter skips every row of {_some(orders, 'stored order')}, as it would a cancelled "
                "order, or one outside a range of dates. Remove or keep such orders?",
                {"remove": "Remove them: they were cancelled", "keep": "Keep them as they are"},
            )
        self._effects.orders_removed += orders
        return self._without(ids, old, goes)

    def _with_days_settled(self, old: Side, new: Side) -> pl.Series | None:
        """The new lines' amounts, if stored ones of the same days are to be added to them."""
        is_day = new.lines["key"].is_null() & (new.lines["time"] % 2 == 1)
        if self._options.same_day == "replace" or not is_day.any():
            return None
        stored = _by_identity(old, old.lines["key"].is_null())
        met = _by_identity(new, is_day).join(stored, stored.columns[:-2], nulls_equal=True, suffix=" stored")
        if self._options.same_day == "add":
            met = met.drop_nulls("amount stored")
            sums = new.lines["amount"][met["line"]].fill_null(0) + met["amount stored"]
            return new.lines["amount"].clone().scatter(met["line"], sums.round(9))
        if differing := int((met["amount"].fill_null(0) != met["amount stored"]).sum()):
            raise Question(
                "same_day",
                f"The file has days but no times, and would overwrite {_some(differing, 'stored event')} of "
                "the same person, value and day with another amount. Do the file's amounts add or replace?",
                {"add": "Add them: these are further orders", "replace": "Replace: these are corrections"},
            )
        return None

    def _read_again(
        self, old: Side, new: Side, stands: NDArray[np.bool_], headings: list[str]
    ) -> NDArray[np.bool_]:
        """The stored lines that the file brings again in another guise, so that they would be doubled."""
        answer = self._options.replace_events
        if answer not in (None, "alike"):
            return np.zeros(len(stands), bool)
        shifted = repeats.shifted(old, new, self._former_zones, self._tx.spec.time_zone) & stands
        alike = shifted | repeats.remapped(old, new, self._earlier, self._reading, headings) & stands
        if answer:
            return alike
        shifted &= repeats.are_most_stored(shifted, old, new)
        unsure = alike & ~shifted
        if repeats.are_most_stored(unsure, old, new) or 2 * unsure.sum() > len(new.rows):
            raise Question(
                "replace_events",
                f'The file seems to hold {_some(int(unsure.sum()), "event")} that "{self._field.name}" '
                "already has, read from other columns or in another time zone. They would count twice.",
                {
                    "alike": "Replace those events with the file's",
                    "all": "Replace all of the field's events with the file's",
                    "none": "Keep both: they are different events",
                },
            )
        return shifted

    def _without(self, ids: pl.Series, old: Side, goes: NDArray[np.bool_]) -> Iterator[WriteBatch]:
        """Clears the field for those who lose a line, and gives them their other lines back."""
        if len(losers := np.unique(old.rows[goes])):
            rest = nest(old.lines.filter(~goes), old.rows[~goes], len(ids))[losers]
            given = dict.fromkeys([ID.id, self._field.id], np.ones(len(losers), bool))
            for cells in (rest.clear(len(losers)), rest):
                yield WriteBatch(pl.DataFrame({ID.id: ids[losers], self._field.id: cells}), given)


def _by_identity(side: Side, chosen: pl.Series) -> pl.DataFrame:
    """What tells events apart, and then the first `line` and the whole `amount` of each."""
    same = identities(side.lines).with_columns(key=side.rows)
    same.columns = [f"part {number}" for number in range(same.width)]
    lines = same.with_columns(side.lines["amount"]).with_row_index("line").filter(chosen)
    amount = pl.when(pl.count("amount") > 0).then(pl.sum("amount").round(6))
    return lines.group_by(same.columns).agg(pl.min("line"), amount=amount)


def _count_orders(side: Side, chosen: NDArray[np.bool_]) -> int:
    return side.lines.select("key", row=side.rows).filter(chosen).drop_nulls().n_unique()


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
