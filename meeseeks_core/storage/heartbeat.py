"""One background thread that renews a process's leases, registrations and pins."""

import logging
import os
import threading
import time
from collections.abc import Callable

from meeseeks_core.errors import StorageError

INTERVAL = 1.0

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self) -> None:
        self._renewals: set[Callable[[], object]] = set()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        self._process = os.getpid()

    def add(self, renew: Callable[[], object]) -> None:
        if self._process != os.getpid():  # a forked child must not keep its parent's leases alive
            self._renewals, self._thread, self._lock = set(), None, threading.Lock()
            self._process = os.getpid()
        with self._lock:
            self._renewals.add(renew)
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._beat, name="meeseeks-heartbeat", daemon=True)
                self._thread.start()

    def remove(self, renew: Callable[[], object]) -> None:
        self._renewals.discard(renew)

    def _beat(self) -> None:
        while True:
            time.sleep(INTERVAL)
            with self._lock:
                renewals = self._renewals.copy()
                if not renewals:
                    self._thread = None
                    return
            for renew in renewals:
                try:
                    renew()
                except StorageError as error:  # its owner finds out when it next needs the shard
                    log.debug("Could not renew: %s", error)
