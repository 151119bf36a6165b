"""What an import that nobody watches must check for itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.fields import moments
from meeseeks_core.maintenance.erased import Erased
from meeseeks_core.reading.addresses import key_fields
from meeseeks_core.sources.readers.table import RowBatch, as_text

if TYPE_CHECKING:
    from meeseeks_core.reading.snapshot import Snapshot
    from meeseeks_core.reading.view import Handle
    from meeseeks_core.sources.importing.report import ImportReport
    from meeseeks_core.sources.planning.plan import ImportPlan
    from meeseeks_core.spec import Spec
    from meeseeks_core.writing.transaction import Transaction

FEW_ROWS = 20  # new rows that are all bad are a sign of trouble only if there are more than this


class Readable(Protocol):
    handle: Handle

    def snapshot(self) -> Snapshot: ...


@dataclass
class Screen:
    db: Readable
    time_column: str | None = None
    may_remove_many: bool = False
    is_first: bool = True
    before_commit: Callable[[Transaction, ImportReport], None] = lambda tx, report: None

    def keeps(
        self, tx: Transaction, plan: ImportPlan, batch: RowBatch, cells: Mapping[str, pl.Series]
    ) -> pl.Series:
        """Which rows are not an erased person's old data. `cells` are by the names of fields."""
        if tx.is_new or not self._erased:
            return pl.repeat(True, len(batch), eager=True)
        named = {plan.identity.match_on or "id": cells["id"]}
        named |= {name: each for name, each in cells.items() if name != "id" and not each.dtype.is_nested()}
        times = cells[plan.events[0].name].struct["time"] if plan.events else self._times(batch.cells)
        keys = {name: as_text(each) for name, each in named.items()}
        return ~self._erased.bars(tx.before, tx.spec, keys, _seconds(times, tx.spec))

    def entries(self, entries: pl.Series) -> pl.Series:
        """Those of a list's that are no erased person's, or are someone's now: it could be their opt-out."""
        if not self._erased:
            return entries
        with self.db.snapshot() as snapshot:
            fields = key_fields(snapshot.spec)
            bars = (self._erased.bars(snapshot, snapshot.spec, {each.id: entries}, None) for each in fields)
            is_old = pl.select(pl.any_horizontal(bars)).to_series()
            suspects = is_old.arg_true()
            for each in fields:
                present = snapshot.match(each.id, entries.gather(suspects))["index"]
                is_old = is_old.scatter(suspects.gather(present).unique().sort(), False)
        return entries.filter(~is_old)

    def excuses(self, rejected: int) -> bool:
        """Whether an import that accepts no row is still sound."""
        return not rejected or (rejected <= FEW_ROWS and not self.is_first)

    def approve(self, tx: Transaction, report: ImportReport) -> None:
        if report.removed * 5 > (people := tx.before.count()) and not self.may_remove_many:
            raise BadInput(
                f"This would remove {report.removed:,} of {people:,} people, which is over a fifth, "
                "so nothing was changed. If that is right, force a run."
            )
        self.before_commit(tx, report)

    @cached_property
    def _erased(self) -> Erased:
        """Read under the lease, so an erasure that it misses waits for this import, and then undoes it."""
        with self.db.snapshot() as snapshot:
            return Erased.read(self.db.handle.catalog, snapshot.dataset_id)

    def _times(self, cells: Mapping[str, pl.Series]) -> pl.Series | None:
        wanted = (self.time_column or "").casefold()
        return next((each for heading, each in cells.items() if heading.casefold() == wanted), None)


def _seconds(times: pl.Series | None, spec: Spec) -> pl.Series | None:
    """A serial number is no time, even if it has the digits of one."""
    if times is None or not (times.dtype.is_temporal() or times.dtype == pl.String):
        return None
    if times.dtype == pl.String:
        times = times.set(~times.str.contains(r"^\d{4}-\d\d-\d\d").fill_null(False), None)
    return moments.read(times, spec.zone)[0] / moments.SECOND
