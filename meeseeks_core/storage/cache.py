"""One cache for a process. What it holds never changes, so nothing is ever invalidated."""

import threading
from collections.abc import Hashable, Iterable
from operator import itemgetter
from typing import Any

from cachetools import LRUCache

from meeseeks_core.storage.tasks import T

DEFAULT_BYTES = 512 << 20
_ENTRY_BYTES = 750  # what a key, an entry and a bitmap's own allocations were measured to add
_ABSENT = (None, 0)


class Cache:
    def __init__(self, size: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(size, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._entries.get(key, _ABSENT)[0]

    def get_many(self, keys: Iterable[Hashable]) -> list[Any]:
        with self._lock:
            get = self._entries.get
            return [get(key, _ABSENT)[0] for key in keys]

    def put(self, key: Hashable, value: T, size: int) -> T:
        if size + _ENTRY_BYTES <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = (value, size + _ENTRY_BYTES)
        return value

    def has_room_for(self, size: int) -> bool:
        """Whether something of this size for each of many parts would leave room for other things."""
        return size * 32 <= self._entries.maxsize

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
