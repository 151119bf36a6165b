"""Sends batches, and keeps the ledger and the accounts in step with them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

import polars as pl
import xxhash

from meeseeks_core.destinations.services.base import Batch, Destination, Receipt
from meeseeks_core.destinations.services.http import retrying
from meeseeks_core.destinations.syncing.changes import Look, Wanted, with_ids
from meeseeks_core.destinations.syncing.ledger import GONE, HELD, MOVING, UNSURE, Ledger, address_hash
from meeseeks_core.spec import Spec

UNNAMED = "The service found the entry invalid, and did not say whose it was."
NO_ADDRESS = "Has no address that the service can use."
OTHER_REASONS = "Other reasons."
_MOST_REASONS = 20

Turn = Callable[[], AbstractContextManager[object]]


@dataclass
class Report:
    added: int = 0
    updated: int = 0  # sent again, with no removal
    removed: int = 0
    delayed: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # by reason

    def reject(self, reason: str, count: int = 1) -> None:
        if count:
            is_listed = reason in self.rejected or len(self.rejected) < _MOST_REASONS
            self.rejected[reason if is_listed else OTHER_REASONS] += count


@dataclass
class Sender:
    destination: Destination
    ledger: Ledger
    look: Look
    on_added: Callable[[str, pl.Series], None] = lambda batch_id, ids: None
    turn: Turn = nullcontext
    report: Report = field(default_factory=Report)

    def remove(self, places: pl.Series, moving: pl.Series, spec: Spec) -> Iterator[int]:
        """The ledger's rows at these places, of which some will be added again. Yields each batch's size."""
        going, kept = self.ledger.at(places), self._kept_addresses(places)
        self.ledger.record(going.with_columns(digest=None))
        for people in going.collect_batches(chunk_size=self.destination.batch_size):
            unshared = pl.col("addresses").list.filter(~pl.element().hash().is_in(kept.implode()))
            self._remove(people.with_columns(unshared), spec)
            stays = pl.col("place").is_in(moving.implode()) & (pl.col("state") != UNSURE)
            state = pl.when(stays).then(pl.lit(MOVING)).otherwise(pl.lit(GONE))
            self.ledger.record(people.with_columns(state=state, addresses=[], digest=None))
            self.ledger.end_batch()
            self.report.removed += people.filter(state=HELD).height
            yield people.height

    def _kept_addresses(self, places: pl.Series) -> pl.Series:
        """Hashes of those that someone who stays has too. To remove one would remove that person."""
        if not self.destination.addressing.by_address:
            return pl.Series(dtype=pl.UInt64)
        hashes = pl.col("addresses").explode().hash()
        going = self.ledger.at(places).select(hashes).collect(engine="streaming").to_series()
        staying = self.ledger.scan().filter(~pl.col("place").is_in(places.implode()), state=HELD)
        shared = staying.select(hashes).filter(pl.col("addresses").is_in(going.implode()))
        return shared.collect(engine="streaming").to_series()

    def _remove(self, people: pl.DataFrame, spec: Spec) -> None:
        in_doubt = people["digest"].has_nulls()
        if self.destination.addressing.by_address:
            people = people.filter(pl.col("addresses").list.len() > 0)

        def attempt() -> Receipt:
            return self.destination.remove(self.batch("remove", people.select("id"), people, spec, in_doubt))

        while people.height and not (receipt := retrying(attempt)).applied:
            self.count_rejected(receipt)  # it cannot have taken an address that it finds malformed
            people = people.filter(~pl.col("id").is_in(list(receipt.rejected)))

    def batch(
        self, verb: str, rows: pl.DataFrame, entries: pl.DataFrame, spec: Spec, in_doubt: bool
    ) -> Batch:
        content = xxhash.xxh3_128_hexdigest((verb + entries.select("id", "content").write_json()).encode())
        return Batch(self.ledger.batch_id(content), rows, entries["addresses"].to_list(), spec, in_doubt)

    def count_rejected(self, receipt: Receipt) -> None:
        for reason in receipt.rejected.values():
            self.report.reject(reason)
        self.report.reject(UNNAMED, receipt.unnamed)


class Adding:
    """One batch of adds. Each attempt asks afresh who may go, since an opt-out can come between two."""

    def __init__(self, sender: Sender, people: pl.DataFrame) -> None:
        """`people` has their IDs and, from `as_before`, what the ledger has of them."""
        self._sender, self._people = sender, people
        self.is_overtaken = False  # whether someone changed in a way that needs a removal first
        self.settled = people["id"].clear()  # the rejected and the delayed

    def send(self) -> None:
        while not retrying(self._attempt_in_turn):
            pass

    def _attempt_in_turn(self) -> bool:
        with self._sender.turn():
            return self._attempt()

    def _attempt(self) -> bool:
        sender = self._sender
        with sender.look() as wanted:
            rows, entries = wanted.entries(sender.destination.addressing, with_ids(self._people["id"]))
            entries, spec = self._undelayed(self._sendable(entries), wanted), wanted.view.spec
        is_same = (pl.col("content") == pl.col("old_content")) & pl.col("is_sure")
        same, due = entries.filter(is_same), entries.filter(~is_same.fill_null(False))
        if same.height:
            sender.ledger.record(same)
        return due.is_empty() or self._deliver(
            rows.filter(pl.col("id").is_in(due["id"].implode())), due, spec
        )

    def _sendable(self, entries: pl.DataFrame) -> pl.DataFrame:
        """To write down a new address before the old one is removed would lose the old one."""
        known = entries.join(self._people, on="id", maintain_order="left")
        is_steady = pl.col("old_addresses").is_null() | pl.col("old_addresses").eq_missing(address_hash())
        steady = known.filter(is_steady).with_columns(pl.col("state").fill_null(UNSURE))
        self.is_overtaken |= steady["old_content"].count() < self._people["old_content"].count()
        if not self._sender.destination.addressing.by_address:
            return steady
        has_none = pl.col("addresses").list.len() == 0
        self._reject(Receipt(dict.fromkeys(steady.filter(has_none)["id"], NO_ADDRESS)))
        return steady.filter(~has_none)

    def _undelayed(self, entries: pl.DataFrame, wanted: Wanted) -> pl.DataFrame:
        if wanted.delayed is None:
            return entries
        waiting = list(wanted.view.ids(with_ids(entries.filter(state=UNSURE)["id"]) & wanted.delayed))
        self._sender.report.delayed += len(waiting)
        self._settle(waiting)
        return entries.filter(~pl.col("id").is_in(waiting))

    def _deliver(self, rows: pl.DataFrame, due: pl.DataFrame, spec: Spec) -> bool:
        sender = self._sender
        batch = sender.batch("add", rows, due, spec, in_doubt=not due["is_sure"].all())
        unsure = due.with_columns(digest=None)
        sender.ledger.record(unsure)
        self._people = self._people.update(as_before(unsure.lazy()).collect(), on="id")
        receipt = sender.destination.add(batch)
        self._reject(receipt)
        if receipt.applied:
            self._acknowledge(batch, due.filter(~pl.col("id").is_in(list(receipt.rejected))))
        return receipt.applied

    def _reject(self, receipt: Receipt) -> None:
        """The rejected stay in the ledger: the next run offers them again, or removes them to be sure."""
        self._sender.count_rejected(receipt)
        self._settle(list(receipt.rejected))

    def _settle(self, ids: list[str]) -> None:
        self.settled.append(pl.Series(ids, dtype=pl.String))
        self._people = self._people.filter(~pl.col("id").is_in(ids))

    def _acknowledge(self, batch: Batch, taken: pl.DataFrame) -> None:
        sender, new = self._sender, taken.filter(pl.col("state") != HELD)["id"]
        if len(new):
            sender.on_added(batch.id, new)
        sender.ledger.record(taken.with_columns(state=pl.lit(HELD)))
        sender.ledger.end_batch()
        sender.report.added += len(new)
        sender.report.updated += taken.height - len(new)


def as_before(entries: pl.LazyFrame) -> pl.LazyFrame:
    """What `Adding` needs of a ledger's rows, in few bytes."""
    return entries.select(
        "id",
        "state",
        old_content="content",
        old_addresses=address_hash(),
        is_sure=pl.col("digest").is_not_null(),
    )
