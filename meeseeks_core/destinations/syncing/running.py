"""One run of a sync: removals, then adds, in rounds short enough that a new opt-out never waits long."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from meeseeks_core.destinations.services.base import Destination
from meeseeks_core.destinations.syncing.changes import Changes, Look, are_urgent, find_changes, readdressed
from meeseeks_core.destinations.syncing.ledger import HELD, Ledger
from meeseeks_core.destinations.syncing.sending import Adding, Sender, Turn, as_before
from meeseeks_core.errors import BadInput
from meeseeks_core.spec import Spec

ROUND_SECONDS = 60
_MANY_BATCHES = 20


class TooManyRemovals(BadInput):
    """More often a broken import or a slip in the audience than a wish."""


@dataclass(frozen=True)
class _Work:
    going: pl.Series  # the places in the ledger of those to remove
    moving: pl.Series  # and of those among them who come back under other addresses
    fresh: pl.Series  # the IDs of those to add
    spec: Spec
    erasures: list[Path]  # the notes that these removals answer
    is_whole: bool  # false if some removals have been put off
    refusal: TooManyRemovals | None


class Run:
    """The caller holds the ledger's lock. `report` is right however the run ends.

    Each attempt to add is made inside `turn`, from asking who may go until `on_added` has returned.
    """

    def __init__(
        self,
        destination: Destination,
        ledger: Ledger,
        look: Look,
        *,
        on_added: Callable[[str, pl.Series], None] = lambda batch_id, ids: None,
        progress: Callable[[int, int], None] = lambda done, total: None,
        turn: Turn = nullcontext,
    ) -> None:
        self._sender = Sender(destination, ledger, look, on_added, turn)
        self._ledger, self._look, self._addressing = ledger, look, destination.addressing
        self._progress, self._done, self._total = progress, 0, 0
        self._settled = pl.Series("id", dtype=pl.String)  # the rejected and the delayed, tried once a run
        self._has_put_off = False  # never two rounds running, or a stream of opt-outs would stop all else
        self.report = self._sender.report

    def send_all(self, *, force: bool = False) -> None:
        """Unless forced, it removes only the barred and erased if over half the people would leave."""
        self._rounds(partial(self._round, force=force))

    def remove_barred(self) -> None:
        """And the erased. It adds nobody, and removes nobody who has merely left the audience."""
        self._rounds(lambda: self._remove(self._find(only_urgent=True)))

    def _rounds(self, is_last_round: Callable[[], bool]) -> None:
        self._ledger.open()
        try:
            while not is_last_round():
                self._ledger.compact()
        finally:
            self._ledger.compact()

    def _round(self, force: bool) -> bool:
        work = self._find(force=force)
        self._has_put_off = not work.is_whole
        if not self._remove(work):
            return False
        if work.refusal:
            raise work.refusal
        return work.is_whole and self._add(work.fresh)

    def _find(self, *, only_urgent: bool = False, force: bool = False) -> _Work:
        """If there is much to remove, those who cannot wait have a round to themselves."""
        erasures, refusal = self._ledger.erasures(), None  # read first, so that the snapshot lacks them
        with self._look() as wanted:
            changes = find_changes(wanted, self._addressing, self._ledger)
            stale, is_risky = changes.stale, not (only_urgent or force) and self._refusal(changes.stale)
            if only_urgent or is_risky or stale.height > _MANY_BATCHES * self._sender.destination.batch_size:
                is_urgent = are_urgent(stale, wanted, self._addressing, self._ledger, erasures.values())
                refusal = self._refusal(stale.filter(~is_urgent)) if is_risky else None
                if only_urgent or refusal or (is_urgent.any() and not self._has_put_off):
                    stale = stale.filter(is_urgent)
            moving = readdressed(stale.filter(~pl.col("leaving")), wanted, self._addressing, self._ledger)
            going, fresh = (
                pl.concat([stale.filter("leaving")["place"], moving]),
                self._unsettled(changes, moving),
            )
            is_whole = stale.height == changes.stale.height
            return _Work(going, moving, fresh, wanted.view.spec, list(erasures), is_whole, refusal)

    def _refusal(self, stale: pl.DataFrame) -> TooManyRemovals | None:
        if not (leaving := stale.filter("leaving", state=HELD).height):
            return None
        held = self._ledger.scan().filter(state=HELD).select(pl.len()).collect().item()
        message = f"It would remove {leaving:,} of the {held:,} people there, which is over half."
        return TooManyRemovals(message) if 2 * leaving > held else None

    def _unsettled(self, changes: Changes, moving: pl.Series) -> pl.Series:
        moved = changes.stale.filter(pl.col("place").is_in(moving.implode()))["id"]
        self._settled = self._settled.filter(~self._settled.is_in(moved.implode()))
        return changes.fresh.filter(~changes.fresh.is_in(self._settled.implode()))

    def _remove(self, work: _Work) -> bool:
        """Returns whether it was all done within the round, as `_add` does."""
        self._total, left = self._done + len(work.going) + len(work.fresh), len(work.going)
        ends = time.monotonic() + ROUND_SECONDS
        for size in self._sender.remove(work.going, work.moving, work.spec) if left else ():
            self._advance(size)
            if (left := left - size) and time.monotonic() > ends:
                return False
        self._ledger.compact()
        for note in work.erasures:
            note.unlink()
        return True

    def _add(self, fresh: pl.Series) -> bool:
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
