"""Writers take turns. A lease lapses if its holder dies or stalls, and the swap then refuses the write."""

import secrets
import threading
import time
from contextlib import suppress
from typing import Self

from meeseeks_core.errors import StorageError, WriteFailed
from meeseeks_core.storage import keys
from meeseeks_core.storage.heartbeat import Heartbeat
from meeseeks_core.storage.shards import Shards

LEASE_SECONDS = 10.0
WAIT_SECONDS = 1800.0

_held: set[tuple[int, Shards, str]] = set()  # by thread, store and dataset

# KEYS: the lease, who is next in line. ARGV: the claimant, the lease's length in ms.
# The place in line stops a busy writer from taking the lease again for ever.
_ACQUIRE = """#!lua flags=allow-oom
local holder, next = redis.call('GET', KEYS[1]), redis.call('GET', KEYS[2])
if holder == ARGV[1] then return 1 end
if next and next ~= ARGV[1] then return 0 end
if holder then
  if redis.call('PTTL', KEYS[2]) < 250 then redis.call('SET', KEYS[2], ARGV[1], 'PX', 500) end
  return 0
end
redis.call('DEL', KEYS[2])
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""

# KEYS: the lease. ARGV: the holder, its new length in ms (0 ends it).
_EXTEND = """#!lua flags=allow-oom
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
"""


class Busy(WriteFailed):
    """Another writer kept the lease for longer than the caller would wait."""


class Lease:
    def __init__(self, shards: Shards, heartbeat: Heartbeat, name: str, wait: float = WAIT_SECONDS) -> None:
        self.name = name
        self.key = keys.lease(name)
        self.holder = secrets.token_hex(8)
        self._shards = shards
        self._heartbeat = heartbeat
        self._wait = wait
        self._claim = (threading.get_ident(), shards, name)

    def __enter__(self) -> Self:
        self._shards.look()
        deadline, pause = time.monotonic() + self._wait, 0.001
        line = [self.key, keys.next_in_line(self.name)]
        while not self._shards.home.run(_ACQUIRE, line, self.holder, int(LEASE_SECONDS * 1000)):
            if self._claim in _held:
                raise Busy(f'A write to "{self.name}" cannot begin inside another, which it would wait for.')
            if time.monotonic() >= deadline:
                raise Busy(f'Another write to "{self.name}" is still running. Try again when it has ended.')
            time.sleep(pause)
            pause = min(pause * 1.5, 0.02)
        _held.add(self._claim)
        self._heartbeat.add(self.renew)
        return self

    def __exit__(self, *_: object) -> None:
        _held.discard(self._claim)
        self._heartbeat.remove(self.renew)
        with suppress(StorageError):  # it lapses by itself
            self._shards.home.call("EVAL", _EXTEND, 1, self.key, self.holder, 0)

    def renew(self) -> bool:
        # With the shorter timeout: waiting out one lost reply must not cost the lease.
        length = int(LEASE_SECONDS * 1000)
        return bool(self._shards.home.call("EVAL", _EXTEND, 1, self.key, self.holder, length))
