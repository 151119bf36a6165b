"""One cache for a process. What it holds never changes, so nothing is ever invalidated."""

import ctypes
import threading
from collections.abc import Hashable, Iterable
from operator import itemgetter
from typing import Any

from cachetools import LRUCache

from meeseeks_core.storage.tasks import T

DEFAULT_BYTES = 512 << 20
_ENTRY_BYTES = 750  # what a key and an entry were measured to add
_DROPPED_BYTES = 16 << 20
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)  # only glibc has it


class Cache:
    def __init__(self, size: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(size, getsizeof=itemgetter(1))
        self._lock = threading.Lock()
        self.size = size
        self._dropped = 0.0
        self.heavy_work = threading.Lock()

    def get(self, key: Hashable) -> Any:
        return self.get_many([key])[0]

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
        if (size := size + _ENTRY_BYTES) <= self.size:
            with self._lock:
                self._entries.pop(key, None)  # an entry that grew drops nothing
                expected = self._entries.currsize + size
                self._entries[key] = (value, size)
                self._dropped += expected - self._entries.currsize
            if self._dropped > _DROPPED_BYTES:
                self._return_memory()
        return value

    def has_room_for(self, size: int) -> bool:
        """Whether something of this size for each of many parts would leave room for other things."""
        return size * 32 <= self.size

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def _return_memory(self) -> None:
        """Dropped bitmaps leave holes too small for arrays, and glibc would keep them for ever."""
        self._dropped = 0
        _trim_heap(0)
