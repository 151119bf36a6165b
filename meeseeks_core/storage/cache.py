"""One cache for a process. What it holds never changes, so nothing is ever invalidated."""

import threading
from collections.abc import Callable, Hashable, Iterable
from operator import itemgetter
from typing import Any

from cachetools import LRUCache

from meeseeks_core.common import memory
from meeseeks_core.storage.tasks import T

_Entries = LRUCache[Hashable, tuple[Any, int]]

DEFAULT_BYTES = 512 << 20
_ENTRY_BYTES = 750  # what a key and an entry were measured to add
_DROPPED_BYTES = 16 << 20


class Cache:
    def __init__(self, size: int) -> None:
        self._entries: _Entries = LRUCache(size, getsizeof=itemgetter(1))
        self._costly: _Entries = LRUCache(size // 2, getsizeof=itemgetter(1))
        self._lock = threading.Lock()
        self.size = size
        self._dropped = 0.0
        self.heavy_work = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            entry = self._costly.get(key) or self._entries.get(key)
        return entry[0] if entry else None

    def get_many(self, keys: Iterable[Hashable]) -> list[Any]:
        if not self._entries.currsize:
            return [None for _ in keys]
        values = []
        with self._lock:
            for key in keys:
                try:  # twice as fast as the library's `get`
                    values.append(self._entries[key][0])
                except KeyError:
                    values.append(None)
        return values

    def put(self, key: Hashable, value: T, size: int) -> T:
        self._put(self._entries, key, value, size + _ENTRY_BYTES)
        return value

    def remembered(self, key: Hashable, make: Callable[[], T], weigh: Callable[[T], int]) -> T:
        known: T | None = self.get(key)
        return self.put(key, made := make(), weigh(made)) if known is None else known

    def put_costly(self, key: Hashable, value: object, size: int) -> None:
        """For what takes long to make again, and only `get` finds. Up to half of the cache is kept for it."""
        size += _ENTRY_BYTES
        self._put(self._costly if size <= self._costly.maxsize else self._entries, key, value, size)

    def has_room_for(self, size: int) -> bool:
        """Whether something of this size for each of many parts would leave room for other things."""
        return size * 32 <= self.size

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._costly.clear()

    def return_memory(self) -> None:
        """What is freed leaves holes too small for arrays, and glibc would keep them for ever."""
        self._dropped = 0
        memory.return_freed()

    def _put(self, among: _Entries, key: Hashable, value: object, size: int) -> None:
        if size > self.size:
            return
        with self._lock:
            self._entries.pop(key, None)  # an entry that grew drops nothing
            self._costly.pop(key, None)
            expected = self._used + size
            among[key] = (value, size)
            while self._used > self.size:  # never the new entry
                (self._entries if len(self._entries) > (among is self._entries) else self._costly).popitem()
            self._dropped += expected - self._used
        if self._dropped > _DROPPED_BYTES:
            self.return_memory()

    @property
    def _used(self) -> float:
        return self._entries.currsize + self._costly.currsize
