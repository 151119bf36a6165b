"""A Redis list of JSON changes, applied to a dataset in order and exactly once.

A batch moves to a holding list, is applied as one write, and is then dropped. The write records the
batch's ID, so a batch that is still held after a crash is recognised and not applied again.
"""

import math
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import islice
from threading import Event
from typing import Self

from meeseeks_core.common.arguments import require
from meeseeks_core.database import Database
from meeseeks_core.errors import StorageError, UnknownDataset, WriteFailed
from meeseeks_core.feed import letters
from meeseeks_core.feed.batch import Forbidden, Rules
from meeseeks_core.feed.consumer import Consumer
from meeseeks_core.feed.ledger import WAITING, FeedLedger, FeedStatus, Lane
from meeseeks_core.feed.letters import DeadLetter
from meeseeks_core.feed.queue_server import QueueServer
from meeseeks_core.feed.watching import FeedWatcher
from meeseeks_core.maintenance.traces import Traces

__all__ = ["DeadLetter", "Feed", "FeedStatus", "FeedWatcher"]

IDLE_SECONDS = 1.0
# Each write gives readers something new to fetch, so a steady trickle is gathered for this long.
GATHER_SECONDS = 0.4
STUCK_SECONDS = 30.0  # how long `catch_up` bears with a consumer that keeps failing


class Feed:
    """The feed of `db` on the Redis server at `url`.

    `forbidden` gives the list changes to refuse, such as `("remove_from_list", list_id)`.
    `rules` gives who is never exported, which a web page's messages to the tracking API may not undo.
    A server that may evict messages is refused, unless this is to save those that are already on it.
    """

    def __init__(
        self,
        db: Database,
        url: str,
        forbidden: Forbidden = set,
        *,
        rules: Rules = lambda: None,
        despite_eviction: bool = False,
    ) -> None:
        require(Database, db=db)
        self._db = db
        self._server = QueueServer(url)
        if not despite_eviction:
            self._server.refuse_eviction()
        with db.snapshot() as view:
            self._ledger = FeedLedger(self._server, db.name, view.dataset_id)
        self._consumer = Consumer(db, self._ledger, forbidden, rules)
        self.key = self._ledger.waiting

    def run(self, stop: Event, *, linger: float = math.inf) -> None:
        """Applies messages until `stop` is set or none has come for `linger` seconds. Outlasts an outage."""
        busy_at = time.monotonic()
        while not stop.is_set() and (began := time.monotonic()) < busy_at + linger:
            try:
                if self._take_a_turn():
                    busy_at = time.monotonic()
                    stop.wait(began + GATHER_SECONDS - busy_at)
            except UnknownDataset:
                raise
            except Exception as error:
                self._consumer.report(error)
                stop.wait(IDLE_SECONDS)

    def apply_batch(self) -> int:
        """Applies the waiting list changes and a batch of the rest. Returns how many: 0 for a standby."""
        return self._consumer.apply() or 0

    def catch_up(self) -> None:
        """Returns once all that has been pushed so far is applied, by this consumer or by another."""
        self._finish(Lane.PROFILES)  # first: nothing is sorted past a batch from before there were lanes
        self._ledger.sort()
        for lane in Lane:
            self._finish(lane)

    def status(self) -> FeedStatus:
        return self._ledger.status()

    def dead_letters(self, most: int = 100) -> list[DeadLetter]:
        """The newest first."""
        return list(map(DeadLetter.decode, islice(self._ledger.letters(), max(most, 0))))

    def retry_dead_letters(self, *, only: str | None = None, through: str | None = None) -> int:
        """Pushes their messages again: all, `only` the one with this ID, or the oldest `through` this one."""
        return self._clear(only, through, retry=True)

    def discard_dead_letters(self, *, only: str | None = None, through: str | None = None) -> int:
        return self._clear(only, through, retry=False)

    def purge_dead_letters(self, traces: Traces | Iterable[str]) -> int:
        """Takes a person's ID, email and phone out of them. Returns how many were changed or discarded."""
        person = traces if isinstance(traces, Traces) else Traces.of_any_kind(traces, self._db.spec)
        changes = {old: new for old in self._ledger.letters() if (new := letters.without(person, old)) != old}
        for old, new in changes.items():
            if new is None:
                self._ledger.clear_letter(old, retry=False)
            else:
                self._ledger.rewrite_letter(old, new)
        return len(changes)

    @staticmethod
    def key_of(dataset: str) -> str:
        """The list that producers push to."""
        return WAITING + dataset

    @staticmethod
    def forget(url: str, dataset_id: str) -> None:
        """Deletes the sorted messages, dead letters and counts of a dataset that has been dropped."""
        with closing(QueueServer(url)) as server:
            FeedLedger(server, "", dataset_id).forget()

    def close(self) -> None:
        with suppress(StorageError):  # the lease lapses by itself
            self._consumer.resign()
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _take_a_turn(self) -> bool:
        """Returns whether there was work, if only for another consumer."""
        if self._consumer.apply() != 0:
            return True
        # Moving the first message to where it already is waits for it without taking it.
        self._server.call("BLMOVE", self.key, self.key, "LEFT", "LEFT", IDLE_SECONDS)
        return False

    def _finish(self, lane: Lane) -> None:
        (_, goal), fine_at = self._ledger.progress(lane), time.monotonic()
        while self._ledger.progress(lane)[0] < goal:
            if self.apply_batch() or not (problem := self.status().problem):
                fine_at = time.monotonic()
            elif time.monotonic() > fine_at + STUCK_SECONDS:
                raise WriteFailed(f"The feed's backlog must be applied first, and cannot be. {problem}")
            time.sleep(0.05)

    def _clear(self, only: str | None, through: str | None, *, retry: bool) -> int:
        wanted = only if through is None else through
        found = (each for each in self._ledger.letters() if wanted in (None, letters.id_of(each)))
        if (letter := next(found, None)) is None:
            return 0
        clear = self._ledger.clear_letters if only is None else self._ledger.clear_letter
        return clear(letter, retry=retry)
