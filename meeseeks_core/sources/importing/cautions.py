"""Warnings about rows that were accepted, but may not mean what their reader expects."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.planning.inference import SchemaInference
from meeseeks_core.sources.planning.plan import EventColumns, ImportPlan
from meeseeks_core.sources.readers.table import RowBatch, as_text

_NEGATIVE = "They are refunds, which lower totals but are not purchases, unless the field is set otherwise."
_ROUNDED = "They were not stored. Format the column as text and export it again."


class Cautions:
    def __init__(self, plan: ImportPlan, inference: SchemaInference) -> None:
        self._plan = plan
        self._rows: Counter[tuple[str, str]] = Counter()  # by what is odd about them, and what follows
        has_amounts = any(each.amount for each in plan.events)
        self._currencies: dict[str, set[str]] = {
            heading: set() for heading in inference.first.cells if has_amounts and says(heading, "currency")
        }

    def observe(self, batch: RowBatch, converted: dict[str, pl.Series]) -> None:
        is_sound = batch.faults.is_null()
        for rows, what, consequence in self._oddities(batch, converted):
            self._rows[what, consequence] += int((rows & is_sound).sum())
        for heading, seen in self._currencies.items():
            seen |= set(as_text(batch.cells[heading]).drop_nulls().unique().str.to_uppercase())

    def __iter__(self) -> Iterator[str]:
        yield from (
            f"{what}: {count:,}. {consequence}" for (what, consequence), count in (+self._rows).items()
        )
        mixed = (heading for heading, seen in self._currencies.items() if len(seen) > 1)
        yield from (f'"{heading}" names several currencies. No amount was converted.' for heading in mixed)

    def _oddities(
        self, batch: RowBatch, converted: dict[str, pl.Series]
    ) -> Iterator[tuple[pl.Series, str, str]]:
        for events in self._plan.events:
            yield from _odd_events(batch, events, converted[events.name].struct["amount"])
        for phones in (each for each in self._plan.columns if each.kind == "phone"):
            dropped = converted[phones.name].is_null() & batch.cells[phones.heading].is_not_null()
            what = f'Phone numbers in "{phones.heading}" that a spreadsheet has rounded, as in 4.47701E+11'
            yield dropped, what, _ROUNDED


def _odd_events(
    batch: RowBatch, events: EventColumns, amounts: pl.Series
) -> Iterator[tuple[pl.Series, str, str]]:
    yield amounts < 0, "Rows with a negative amount", _NEGATIVE
    if events.value:
        unnamed = batch.cells[events.value].is_null()
        yield unnamed, f'Rows with no "{events.value}"', "Their value is not set."
    for heading in events.amount:
        yield batch.cells[heading].is_null(), f'Rows with no "{heading}"', "They add nothing to totals."
