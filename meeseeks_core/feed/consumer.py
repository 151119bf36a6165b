"""Applying a feed's batches, each exactly once."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event

from meeseeks_core.common.background import in_background
from meeseeks_core.database import Database
from meeseeks_core.errors import MeeseeksError, StorageError, UnknownDataset
from meeseeks_core.feed.batch import FeedBatch, Forbidden, Rules
from meeseeks_core.feed.ledger import FeedLedger, Lane
from meeseeks_core.feed.messages import Update
from meeseeks_core.maintenance.erased import Erased
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.storage.heartbeat import Heartbeat
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.writing.draft import Draft
from meeseeks_core.writing.transaction import Transaction

MARKS = {Lane.PROFILES: "feed", Lane.LISTS: "feed lists"}
OVERTAKING_SECONDS = 0.4  # how often list changes are looked for while a batch of profiles is written

log = logging.getLogger(__name__)


class _Overtaken(Exception):
    """Another consumer has finished the batch. Raised to abandon the write."""


class Consumer:
    def __init__(self, db: Database, ledger: FeedLedger, forbidden: Forbidden, rules: Rules) -> None:
        self._db = db
        self._ledger = ledger
        self._forbidden = forbidden
        self._rules = rules
        self._name = secrets.token_hex(8)
        self._heartbeat = Heartbeat()

    def apply(self) -> int | None:
        """Returns how many messages it applied, or None if another consumer runs."""
        self._sort()
        batch_id = self._ledger.claim(Lane.PROFILES, self._name)
        if batch_id is None:
            return None
        with self._keeping_the_lease():
            count = self._apply_list_changes()  # first, so that nobody arrives ahead of their opt-out
            if batch_id:
                with in_background(self._let_list_changes_overtake):
                    count += self._apply(Lane.PROFILES, batch_id)
        return count

    def resign(self) -> None:
        self._ledger.release(self._name)

    def report(self, error: Exception) -> None:
        foreseen = isinstance(error, MeeseeksError)
        log.warning("The feed of %s must wait: %s", self._db.name, error, exc_info=not foreseen)
        with suppress(StorageError):
            self._ledger.report(str(error) if foreseen else "Something went wrong. The log has the details.")

    def _sort(self) -> None:
        # After a rename, the messages under this name are for whichever dataset has it next.
        with self._db.snapshot() as view:
            self._require_same_dataset(view.dataset_id)
        self._ledger.sort()

    def _apply_list_changes(self) -> int:
        (first, goal), count = self._ledger.progress(Lane.LISTS), 0
        while first + count < goal and (batch_id := self._ledger.claim(Lane.LISTS, self._name)):
            count += self._apply(Lane.LISTS, batch_id)
        return count

    def _let_list_changes_overtake(self, over: Event) -> None:
        while not over.wait(OVERTAKING_SECONDS):
            try:
                self._sort()
                self._apply_list_changes()
            except Exception as error:
                self.report(error)

    @contextmanager
    def _keeping_the_lease(self) -> Iterator[None]:
        renew = partial(self._ledger.renew, self._name)
        self._heartbeat.add(renew)
        try:
            yield
        finally:
            self._heartbeat.remove(renew)

    def _apply(self, lane: Lane, batch_id: str) -> int:
        batch = FeedBatch(self._ledger.held(lane))
        with suppress(_Overtaken):
            try:
                attempt = self._write(lane, batch_id, batch)
            except (StorageError, UnknownDataset, _Overtaken):
                raise
            except Exception:
                if not batch.refuse_culprits(partial(self._transaction, lane, dry_run=True)):
                    raise
                attempt = self._write(lane, batch_id, batch)
            self._ledger.finish(lane, batch_id, attempt)
            return len(batch.messages)
        return 0

    def _write(self, lane: Lane, batch_id: str, batch: FeedBatch) -> str:
        """Commits the batch unless that has been done. Returns the attempt that did it."""
        with self._transaction(lane) as tx:
            self._require_same_dataset(tx.before.dataset_id)
            last_batch, _, last_attempt = tx.before.marks.get(MARKS[lane], "").partition(":")
            if last_batch == batch_id:
                return last_attempt
            if lane is Lane.PROFILES:
                erased = partial(Erased.read, self._db.handle.catalog, tx.before.dataset_id)
                batch.drop_updates_of(erased(self._ledger.pushed_after()), tx.spec)
                batch.screen_tracked(tx.before, erased, self._rules, self._postpone)
            attempt = secrets.token_hex(4)
            # The mark cannot change between here and the commit, so no later batch can have been applied.
            if not self._ledger.stage(lane, batch_id, attempt, batch.write(tx, self._forbidden)):
                raise _Overtaken
            tx.mark(MARKS[lane], f"{batch_id}:{attempt}")
        return attempt

    def _postpone(self, update: Update) -> None:
        """It only sets a value, so no harm is done if a crash makes this happen twice."""
        self._ledger.push(update.encode())

    @contextmanager
    def _transaction(self, lane: Lane, *, dry_run: bool = False) -> Iterator[Transaction]:
        if lane is Lane.PROFILES:
            with self._db.transaction(dry_run=dry_run) as tx:
                yield tx
            return
        handle = self._db.handle
        with Draft(handle, lease=None) as draft, Snapshot(handle, draft.before.version) as before:
            draft.steps.append(partial(self._require_same_mark, draft.before.manifest))
            yield Transaction(draft, before, None)
            if not dry_run:
                draft.commit()
        handle.catalog.collector.keep_collecting()

    def _require_same_mark(self, before: Manifest, now: Manifest) -> Manifest:
        """Does for list changes what the lease does for profiles."""
        self._require_same_dataset(now.id)
        if now.marks.get(MARKS[Lane.LISTS]) != before.marks.get(MARKS[Lane.LISTS]):
            raise _Overtaken
        return now

    def _require_same_dataset(self, dataset_id: str) -> None:
        if dataset_id != self._ledger.dataset_id:
            raise UnknownDataset(self._db.name)
