"""One run of a sync: removals, then adds, in rounds short enough that a new opt-out never waits long."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from meeseeks_core.destinations.services.base import Destination
from meeseeks_core.destinations.syncing.changes import Changes, Look, Wanted, find_changes, with_ids
from meeseeks_core.destinations.syncing.ledger import HELD, Ledger
from meeseeks_core.destinations.syncing.sending import Adding, Sender, address_hash, as_before, batches
from meeseeks_core.errors import BadInput
from meeseeks_core.fields.identity import IDENTITY

ROUND_SECONDS = 60
_LOOKED_UP_AT_ONCE = 50_000


class TooManyRemovals(BadInput):
    """More often a broken import or a slip in the audience than a wish."""


class Run:
    """The caller holds the ledger's lock. `report` is right however the run ends."""

    def __init__(
        self,
        destination: Destination,
        ledger: Ledger,
        look: Look,
        *,
        on_added: Callable[[str, pl.Series], None] = lambda batch_id, ids: None,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self._sender = Sender(destination, ledger, look, on_added)
        self._ledger, self._look, self._addressing = ledger, look, destination.addressing
        self._progress, self._done, self._total = progress, 0, 0
        self._settled = pl.Series("id", dtype=pl.String)  # the rejected and the delayed, tried once a run
        self.report = self._sender.report

    def send_all(self, *, force: bool = False) -> None:
        """Unless forced, it removes only the barred and erased if over half the people would leave."""
        with self._using_ledger():
            while not self._add(self._remove(everyone=True, force=force)):
                self._ledger.compact()

    def remove_barred(self) -> None:
        """And the erased. It adds nobody, and removes nobody who has merely left the audience."""
        with self._using_ledger():
            self._remove(everyone=False)

    @contextmanager
    def _using_ledger(self) -> Iterator[None]:
        self._ledger.open()
        try:
            yield
        finally:
            self._ledger.compact()

    def _remove(self, *, everyone: bool, force: bool = False) -> pl.Series:
        """Returns the IDs of those to add."""
        erasures, refusal = self._ledger.erasures(), None  # read first, so that the snapshot lacks them
        with self._look() as wanted:
            changes = find_changes(wanted, self._addressing, self._ledger)
            stale, erased = changes.stale, pl.concat([pl.Series("key", dtype=pl.String), *erasures.values()])
            if not everyone or (not force and self._refusal(stale)):
                is_urgent = self._are_urgent(stale, wanted, erased)
                refusal = self._refusal(stale.filter(~is_urgent)) if everyone else None
                stale = stale.filter(is_urgent) if refusal or not everyone else stale
            moving, spec = self._moving(stale.filter(~pl.col("leaving")), wanted), wanted.view.spec
        going = pl.concat([stale.filter("leaving")["place"], moving])
        fresh = self._unsettled(changes, moving)
        self._total = self._done + len(going) + len(fresh)
        if len(going):
            for size in self._sender.remove(going, moving, spec):
                self._advance(size)
            self._ledger.compact()
        for note in erasures:
            note.unlink()
        if refusal:
            raise refusal
        return fresh

    def _refusal(self, stale: pl.DataFrame) -> TooManyRemovals | None:
        if not (leaving := stale.filter("leaving", state=HELD).height):
            return None
        held = self._ledger.scan().filter(state=HELD).select(pl.len()).collect().item()
        message = f"It would remove {leaving:,} of the {held:,} people there, which is over half."
        return TooManyRemovals(message) if 2 * leaving > held else None

    def _are_urgent(self, stale: pl.DataFrame, wanted: Wanted, erased: pl.Series) -> pl.Series:
        """By ID, or by the address that was sent, which may not be the person's any more."""
        if stale.is_empty():
            return pl.Series(dtype=pl.Boolean)
        view, plain = wanted.view, erased
        is_urgent = IDENTITY.keys(stale["id"], view.spec).is_in(erased.implode())
        if wanted.barred is not None:
            barred = pl.concat(rows["id"] for rows in view.rows(wanted.barred))
            is_urgent |= stale["id"].is_in(barred.implode())
        if is_urgent.all():
            return is_urgent
        if wanted.opted_out is not None:
            plain = pl.concat([plain, view.barred_addresses(wanted.opted_out, self._addressing.format)])
        theirs = self._ledger.at(stale["place"]).select("place", "addresses").explode("addresses")
        found = theirs.filter(pl.col("addresses").is_in(self._addressing.recognise(plain).implode()))
        return is_urgent | stale["place"].is_in(found.collect(engine="streaming")["place"].implode())

    def _moving(self, changed: pl.DataFrame, wanted: Wanted) -> pl.Series:
        """The places of those whose addresses are no longer the ones that were sent."""
        found = [changed["place"].clear()]
        if changed.height:
            before = self._ledger.at(changed["place"]).select("place", "id", old=address_hash()).drop_nulls()
            for people in batches(before, _LOOKED_UP_AT_ONCE):
                _, now = wanted.entries(self._addressing, with_ids(people["id"]))
                found.append(
                    people.join(now, on="id").filter(address_hash().ne_missing(pl.col("old")))["place"]
                )
        return pl.concat(found)

    def _unsettled(self, changes: Changes, moving: pl.Series) -> pl.Series:
        moved = changes.stale.filter(pl.col("place").is_in(moving.implode()))["id"]
        self._settled = self._settled.filter(~self._settled.is_in(moved.implode()))
        return changes.fresh.filter(~changes.fresh.is_in(self._settled.implode()))

    def _add(self, fresh: pl.Series) -> bool:
        """Returns whether the run is over."""
        if fresh.is_empty():
            return True
        known = as_before(self._ledger.scan().filter(pl.col("id").is_in(fresh.implode())))
        people = fresh.to_frame().join(known.collect(engine="streaming"), "id", "left", maintain_order="left")
        ends, size = time.monotonic() + ROUND_SECONDS, self._sender.destination.batch_size
        for batch in people.iter_slices(size):
            (adding := Adding(self._sender, batch)).send()
            self._settled.append(adding.settled)
            self._advance(batch.height)
            if adding.is_overtaken or time.monotonic() > ends:
                return False
        return True

    def _advance(self, people: int) -> None:
        self._done += people
        self._progress(self._done, self._total)
