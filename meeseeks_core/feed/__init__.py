"""A Redis list of JSON changes, applied to a dataset in order and exactly once.

A batch moves to a holding list, is applied as one write, and is then dropped. The write records the
batch's ID, so a batch that is still held after a crash is recognised and not applied again.
"""

import logging
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event
from typing import Self

from meeseeks_core.arguments import require
from meeseeks_core.database import Database
from meeseeks_core.errors import MeeseeksError, StorageError, UnknownDataset
from meeseeks_core.feed.batch import Batch, Forbidden
from meeseeks_core.feed.ledger import PAGE, FeedStatus, Ledger, waiting_key
from meeseeks_core.feed.messages import DeadLetter, mentions
from meeseeks_core.queue_server import QueueServer
from meeseeks_core.storage.heartbeat import Heartbeat

__all__ = ["DeadLetter", "Feed", "FeedStatus"]

MARK = "feed"
IDLE_SECONDS = 1.0
# Each write gives readers something new to fetch, so a steady trickle is gathered for this long.
GATHER_SECONDS = 0.4

log = logging.getLogger(__name__)


class _Overtaken(Exception):
    """Another consumer has finished the batch. Raised to abandon the write."""


class Feed:
    """The feed of `db` on the Redis server at `url`.

    `forbidden` gives the list changes to refuse, such as `("remove_from_list", list_id)`.
    """

    def __init__(self, db: Database, url: str, forbidden: Forbidden = set) -> None:
        require(Database, db=db)
        self.key = waiting_key(db.name)
        self._db = db
        self._server = QueueServer(url)
        self._forbidden = forbidden
        self._consumer = secrets.token_hex(8)
        self._heartbeat = Heartbeat()
        with db.snapshot() as view:
            self._ledger = Ledger(self._server, db.name, view.dataset_id)

    def run(self, stop: Event) -> None:
        """Applies messages as they come until `stop` is set, and outlasts servers that are down."""
        while not stop.is_set():
            try:
                stop.wait(self._take_a_turn())
            except UnknownDataset:
                raise
            except Exception as error:
                self._report(error)
                stop.wait(IDLE_SECONDS)

    def apply_batch(self) -> int:
        """Applies the next batch, and returns its size: 0 if nothing waits or another consumer runs."""
        batch_id = self._claim()
        return self._apply(batch_id) if batch_id else 0

    def status(self) -> FeedStatus:
        return self._ledger.status()

    def dead_letters(self, most: int = 100) -> list[DeadLetter]:
        """The newest first."""
        letters = self._ledger.letters(-most, -1) if most > 0 else []
        return [DeadLetter.decode(letter) for letter in reversed(letters)]

    def retry_dead_letters(self) -> int:
        """Pushes their messages on the feed again, behind those that wait."""
        return self._ledger.retry_letters()

    def discard_dead_letters(self) -> int:
        return self._ledger.discard_letters()

    def purge_dead_letters(self, traces: Iterable[str]) -> int:
        """Discards those that mention any of these texts, such as a person's ID, email and phone."""
        is_theirs = mentions(traces)
        pages = (self._ledger.letters(at, at + PAGE - 1) for at in range(0, self.status().dead_letters, PAGE))
        theirs = {letter for page in pages for letter in page if is_theirs(DeadLetter.decode(letter))}
        return sum(map(self._ledger.remove_letter, theirs))

    @staticmethod
    def forget(url: str, dataset_id: str) -> None:
        """Deletes the dead letters and the counts of a dataset that has been dropped."""
        server = QueueServer(url)
        try:
            Ledger(server, "", dataset_id).forget()
        finally:
            server.close()

    def close(self) -> None:
        with suppress(StorageError):  # the lease lapses by itself
            self._ledger.release(self._consumer)
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _take_a_turn(self) -> float:
        """Returns how long to pause."""
        began = time.monotonic()
        batch_id = self._claim()
        if batch_id is None:
            return GATHER_SECONDS
        if batch_id:
            self._apply(batch_id)
            return began + GATHER_SECONDS - time.monotonic()
        # Moving the first message to where it already is waits for it without taking it.
        self._server.call("BLMOVE", self.key, self.key, "LEFT", "LEFT", IDLE_SECONDS)
        return 0

    def _claim(self) -> str | None:
        # After a rename, the messages under this name are for whichever dataset has it next.
        with self._db.snapshot() as view:
            if view.dataset_id != self._ledger.dataset_id:
                raise UnknownDataset(self._db.name)
        return self._ledger.claim(self._consumer)

    def _apply(self, batch_id: str) -> int:
        batch = Batch(self._ledger.held())
        with self._keeping_the_lease(), suppress(_Overtaken):
            try:
                attempt = self._write(batch_id, batch)
            except (StorageError, UnknownDataset, _Overtaken):
                raise
            except Exception:
                if not batch.refuse_culprits(self._db):
                    raise
                attempt = self._write(batch_id, batch)
            self._ledger.finish(batch_id, attempt)
            return len(batch.messages)
        return 0

    @contextmanager
    def _keeping_the_lease(self) -> Iterator[None]:
        renew = partial(self._ledger.renew, self._consumer)
        self._heartbeat.add(renew)
        try:
            yield
        finally:
            self._heartbeat.remove(renew)

    def _write(self, batch_id: str, batch: Batch) -> str:
        """Commits the batch unless that has been done. Returns the attempt that did it."""
        with self._db.transaction() as tx:
            if tx.is_new or tx.before.dataset_id != self._ledger.dataset_id:
                raise UnknownDataset(self._db.name)
            last_batch, _, last_attempt = tx.before.marks.get(MARK, "").partition(":")
            if last_batch == batch_id:
                return last_attempt
            attempt = secrets.token_hex(4)
            # Asked while we hold the dataset's write lease, so no later batch can have been applied.
            if not self._ledger.stage(batch_id, attempt, batch.write(tx, self._forbidden)):
                raise _Overtaken
            tx.mark(MARK, f"{batch_id}:{attempt}")
        return attempt

    def _report(self, error: Exception) -> None:
        foreseen = isinstance(error, MeeseeksError)
        log.warning("The feed of %s must wait: %s", self._db.name, error, exc_info=not foreseen)
        with suppress(StorageError):
            self._ledger.report(str(error) if foreseen else "Something went wrong. The log has the details.")
