"""Constant reads and writes, in which every count can be judged."""

import threading
from concurrent.futures import ThreadPoolExecutor

import meeseeks_core as mc
from tests.faults.cluster import wait_until

PEOPLE = 1500


def load(store):
    db = store.open("traffic", spec={"kind": "category", "round": "number"})
    db.index_many({"id": f"old{n}", "kind": "old", "round": 0} for n in range(PEOPLE))
    db.save_list("evens", [f"old{n}" for n in range(0, PEOPLE, 2)])
    return db


class Traffic:
    """Each write adds one person, and touches twenty others in parts on many shards."""

    def __init__(self, urls, allowed=()):
        self.acknowledged = self.begun = self.reads = 0
        self._urls, self._allowed = urls, allowed
        self._stop = threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(3)
        work = [(self._write, 1 << 26), (self._read, 1 << 26), (self._read, 0)]
        self._running = [self._pool.submit(self._repeat, *each) for each in work]
        self.go_on()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for each in self._running:
            each.result()

    def go_on(self):
        """Waits for more reads and writes to succeed."""
        writes, reads = self.acknowledged + 2, self.reads + 4
        has_ended = lambda: any(each.done() for each in self._running)  # noqa: E731
        wait_until(lambda: has_ended() or (self.acknowledged >= writes and self.reads >= reads))

    def _repeat(self, step, cache_bytes):
        with mc.connect(self._urls, "traffic", cache_bytes=cache_bytes) as db:
            while not self._stop.wait(0.005):
                try:
                    step(db)
                except self._allowed:
                    continue

    def _write(self, db):
        self.begun = number = self.acknowledged + 1
        touched = [{"id": f"old{n}", "round": number} for n in range(number % 75, PEOPLE, 75)]
        db.update_many([{"id": f"new{number}", "kind": "new", "round": number}, *touched])
        self.acknowledged = number
        db.add_to_list("evens", [f"nobody{number}"])

    def _read(self, db):
        least = self.acknowledged
        with db.snapshot() as view:
            old, new, evens = view.count_many(["kind = old", "kind = new", "list evens"])
            latest = view.count(f"round >= {max(new, 1)}")
        assert (old, evens, latest) == (PEOPLE, PEOPLE // 2, 21 if new else 0)
        assert least <= new <= self.begun
        self.reads += 1
