"""Writers take turns, in the order in which they came. The first in a dataset's line holds its lease.

A place in line lapses if its writer dies or stalls. The write then fails: it never joins again at the back,
where it would land on top of later ones.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

from meeseeks_core.errors import ShardUnavailable, StorageError, WriteFailed
from meeseeks_core.storage import keys, options
from meeseeks_core.storage.collection import NOW
from meeseeks_core.storage.heartbeat import Heartbeat
from meeseeks_core.storage.server import WRITE_TIMEOUT, Command, Replies, Server
from meeseeks_core.storage.shards import Shards

LEASE_SECONDS = 10.0
WAIT_SECONDS = 1800.0
FRESH_SECONDS = 0.5  # a write that is quicker than this does not look at the shards again
LOST_ITS_TURN = "The write stalled for so long that it lost its turn. Nothing was changed."
_TURNS_OF_PATIENCE = 5  # a line that moves is worth a longer wait than one write that does not end

_held: set[tuple[int, Shards, str]] = set()  # by thread, store and dataset

# For each script, KEYS: the line, its claims, the shard. ARGV: the writer, a claim's length in ms.
_CLAIM = """redis.call('HSET', KEYS[2], ARGV[1], string.format('%d', now + ARGV[2]))
redis.call('PEXPIRE', KEYS[1], ARGV[2]); redis.call('PEXPIRE', KEYS[2], ARGV[2])"""

# Also ARGV: 1 to join the line, the dataset.
# Returns how many are ahead, the ms that the first has had and, to the first, the dataset's `Stored`.
# Returns nothing to a writer that is not in line.
_ADVANCE = f"""#!lua flags=allow-oom
{NOW}
local first = redis.call('LINDEX', KEYS[1], 0)
while first and (tonumber(redis.call('HGET', KEYS[2], first)) or 0) < now do
  redis.call('LPOP', KEYS[1])
  redis.call('HDEL', KEYS[2], first, 'since')
  first = redis.call('LINDEX', KEYS[1], 0)
end
local ahead = redis.call('LPOS', KEYS[1], ARGV[1])
if not ahead then
  if ARGV[3] ~= '1' then return end
  ahead = redis.call('RPUSH', KEYS[1], ARGV[1]) - 1
  {_CLAIM}
end
redis.call('HSETNX', KEYS[2], 'since', string.format('%d', now))
local name = ARGV[4]
local stored = ahead == 0 and redis.call('HMGET', KEYS[3], 'head:' .. name, 'commit', 'manifest:' .. name)
return {{ahead, now - redis.call('HGET', KEYS[2], 'since'), stored}}
"""

_RENEW = f"""#!lua flags=allow-oom
{NOW}
if redis.call('HEXISTS', KEYS[2], ARGV[1]) == 1 then {_CLAIM} end
"""

_LEAVE = """#!lua flags=allow-oom
if redis.call('LINDEX', KEYS[1], 0) == ARGV[1] then redis.call('HDEL', KEYS[2], 'since') end
redis.call('LREM', KEYS[1], 0, ARGV[1])
redis.call('HDEL', KEYS[2], ARGV[1])
"""


class Stored(NamedTuple):
    """What the home holds of a dataset, and its count of commits at that moment."""

    head: bytes | None
    commit: int
    manifest: bytes | None

    @classmethod
    def of(cls, head: bytes | None, commit: bytes | None, manifest: bytes | None) -> Self:
        return cls(head, int(commit or 0), manifest)


class Busy(WriteFailed):
    """Other writers kept the dataset for longer than the caller would wait."""


class Lease:
    def __init__(self, shards: Shards, heartbeat: Heartbeat, name: str, wait: float = WAIT_SECONDS) -> None:
        self.name = name
        self.key = keys.line(name)
        self.holder = secrets.token_hex(8)
        self.stored: Stored | None = None  # as the holder last saw it
        self.awaited: list[Replies] = []  # read as it ends, in the same round trip
        self._began = time.monotonic()
        self._shards = shards
        self._heartbeat = heartbeat
        self._wait = wait
        self._claim = (threading.get_ident(), shards, name)

    def __enter__(self) -> Self:
        if self._claim in _held:
            raise Busy(f'A write to "{self.name}" cannot begin inside another, which it would wait for.')
        home = self._shards.home
        _held.add(self._claim)
        self._heartbeat.add(self.renew)
        try:
            self._wait_for_turn(home)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        _held.discard(self._claim)
        self._heartbeat.remove(self.renew)
        with suppress(StorageError):  # it lapses by itself
            for replies in [self._shards.home.send([self._command(_LEAVE)]), *self.awaited]:
                list(replies)

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() - self._began < FRESH_SECONDS

    def renew(self) -> None:
        # With the shorter timeout: waiting out one lost reply must not cost the lease.
        self._shards.home.call(*self._command(_RENEW))

    def _wait_for_turn(self, home: Server) -> None:
        wanted, began, place, pause = options.current.get(), time.monotonic(), 0, 0.0
        longest = min(self._wait, wanted.patience * _TURNS_OF_PATIENCE)
        for ahead, first_ms, stored in self._positions(home):
            if not ahead:
                self.stored = Stored.of(*stored)
                return
            if (waited := time.monotonic() - began) >= longest or first_ms > wanted.patience * 1000:
                raise Busy(f'Another write to "{self.name}" is still running. Try again when it has ended.')
            wanted.on_wait(waited)
            place, pause = ahead, min(pause * 1.3 if ahead == place else 0.001 * ahead, 0.03)
            time.sleep(pause)

    def _positions(self, home: Server) -> Iterator[Any]:
        advance, joined = self._command(_ADVANCE), None
        with suppress(ShardUnavailable):  # the look says why, or finds where it has moved
            joined = home.send([(*advance, 1, self.name)], WRITE_TIMEOUT)
        self._shards.look()
        if joined is None or home is not self._shards.home:
            joined = self._shards.home.send([(*advance, 1, self.name)], WRITE_TIMEOUT)
        yield next(joined)
        while position := self._shards.home.call(*advance, 0, self.name, timeout=WRITE_TIMEOUT):
            yield position
        raise WriteFailed(LOST_ITS_TURN)

    def _command(self, script: str) -> Command:
        used = self.key, keys.claims(self.name), keys.SHARD
        return ("EVAL", script, len(used), *used, self.holder, int(LEASE_SECONDS * 1000))
