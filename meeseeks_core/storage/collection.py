"""A bundle's life: registered, uploaded, named by a manifest, retired, and at last deleted."""

import secrets
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Self

import orjson

from meeseeks_core.errors import StorageError
from meeseeks_core.storage import keys
from meeseeks_core.storage.bundles import ARRAY_NAMES, UPLOAD_BYTES, BundleDraft
from meeseeks_core.storage.heartbeat import INTERVAL, Heartbeat
from meeseeks_core.storage.manifest import Place
from meeseeks_core.storage.sealing import unseal
from meeseeks_core.storage.server import WRITE_TIMEOUT, Command
from meeseeks_core.storage.shards import Shards
from meeseeks_core.storage.tasks import Request

GRACE_SECONDS = 5.0  # how long a retired bundle stays for the reads that have not pinned it
HOLD_SECONDS = 30.0  # how long a registration or a pin lasts unless renewed

NOW = "local time = redis.call('TIME'); local now = time[1] * 1000 + math.floor(time[2] / 1000)"

# KEYS: a sorted set. ARGV: how long to hold in ms, 1 to add or 0 only to renew, the members.
_HOLD = f"""#!lua flags=allow-oom
{NOW}
for i = 3, #ARGV do
  if ARGV[2] == '1' or redis.call('ZSCORE', KEYS[1], ARGV[i]) then
    redis.call('ZADD', KEYS[1], now + ARGV[1], ARGV[i])
  end
end
"""

# KEYS: pending, retired, pins, doomed. ARGV: the grace period in ms.
# Returns how many bundles must wait longer, and those to delete now.
_DOOM = f"""#!lua flags=allow-oom
{NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[3], '-inf', now)
local pinned = math.huge
for _, pin in ipairs(redis.call('ZRANGE', KEYS[3], 0, -1)) do
  pinned = math.min(pinned, tonumber(string.match(pin, '^%d+')))
end
for _, place in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now)) do
  redis.call('ZREM', KEYS[1], place)
  redis.call('SADD', KEYS[4], place)
end
for _, entry in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', now - ARGV[1], 'LIMIT', 0, 5000)) do
  local commit, place = string.match(entry, '^(%d+):(.*)')
  if tonumber(commit) > pinned then break end
  redis.call('ZREM', KEYS[2], entry)
  redis.call('SADD', KEYS[4], place)
end
return {{redis.call('ZCARD', KEYS[2]), redis.call('SMEMBERS', KEYS[4])}}
"""

# KEYS and ARGV: those of the command. A full shard must still record a deletion, or it could not be freed.
_HSET_EVEN_IF_FULL = """#!lua flags=allow-oom
return redis.call('HSET', KEYS[1], unpack(ARGV))
"""


def _hold(shards: Shards, key: str, members: Iterable[str], *, seconds: float, add: bool) -> None:
    shards.home.run(_HOLD, [key], int(seconds * 1000), int(add), *members)


class Uploads:
    """One write's new bundles. Those that no manifest comes to name are deleted."""

    def __init__(self, shards: Shards, heartbeat: Heartbeat) -> None:
        self._shards = shards
        self._heartbeat = heartbeat
        self._registered: list[str] = []

    def __enter__(self) -> Self:
        self._heartbeat.add(self._renew)
        return self

    def __exit__(self, *_: object) -> None:
        self._heartbeat.remove(self._renew)
        with suppress(StorageError):  # they lapse by themselves
            self._renew(seconds=0)

    def register(self, shards: Sequence[str]) -> list[Place]:
        """A new token on each of these shards, safe from the collector while this write lasts."""
        places = [(shard, secrets.token_hex(10)) for shard in shards]
        members = list(map(":".join, places))
        self._registered += members
        _hold(self._shards, keys.PENDING, members, seconds=HOLD_SECONDS, add=True)
        return places

    def add(self, draft: BundleDraft) -> Place:
        [(shard, token)] = self.register([self._shards.emptiest(draft.size)])
        server = self._shards.server(shard)
        batch: list[Command] = []
        size = 0
        for command, command_size in draft.commands(token):
            if size >= UPLOAD_BYTES:
                server.send(batch, WRITE_TIMEOUT)()
                batch, size = [], 0
            batch.append(command)
            size += command_size
        server.send(batch, WRITE_TIMEOUT)()
        return shard, token

    def add_small(self, drafts: Sequence[tuple[str, BundleDraft]]) -> list[Place]:
        """Puts bundles of a few blobs each on the given shards, even on full ones."""
        places = self.register([shard for shard, _ in drafts]) if drafts else []
        requests: list[Request] = [
            (shard, ("EVAL", _HSET_EVEN_IF_FULL, 1, *command[1:]))
            for (shard, token), (_, draft) in zip(places, drafts, strict=True)
            for command, _ in draft.commands(token)
        ]
        self._shards.exchange(requests, WRITE_TIMEOUT)
        return places

    def _renew(self, seconds: float = HOLD_SECONDS) -> None:
        if self._registered:
            _hold(self._shards, keys.PENDING, self._registered, seconds=seconds, add=False)


class Pin:
    """Keeps a commit's bundles for a reader. A short read ends before it has cost a write."""

    def __init__(self, shards: Shards, heartbeat: Heartbeat, commit: int) -> None:
        self._shards = shards
        self._heartbeat = heartbeat
        self._commit = commit
        self._began = time.monotonic()
        self._member: str | None = None
        heartbeat.add(self._renew)

    def release(self) -> None:
        self._heartbeat.remove(self._renew)
        if self._member:
            with suppress(StorageError):  # it lapses by itself
                self._shards.home.call("ZREM", keys.PINS, self._member)

    def _renew(self) -> None:
        if time.monotonic() - self._began > INTERVAL / 2:
            self._member = self._member or f"{self._commit}:{secrets.token_hex(8)}"
            _hold(self._shards, keys.PINS, [self._member], seconds=HOLD_SECONDS, add=True)


class Collector:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._timer: threading.Timer | None = None

    def collect(self) -> int:
        """Deletes the bundles that nothing can still need. Returns how many must wait longer."""
        self._shards.look()
        sets = [keys.PENDING, keys.RETIRED, keys.PINS, keys.DOOMED]
        waiting, doomed = self._shards.home.run(_DOOM, sets, int(GRACE_SECONDS * 1000))
        if doomed:
            self.delete([member.decode().split(":") for member in doomed])
            self._shards.home.call("SREM", keys.DOOMED, *doomed, timeout=WRITE_TIMEOUT)
        return int(waiting)

    def delete(self, places: Sequence[Place]) -> None:
        places = [(shard, token) for shard, token in places if shard in self._shards.membership.servers]
        listed = self._shards.exchange([(shard, ("HGET", keys.blobs(t), ARRAY_NAMES)) for shard, t in places])
        requests: list[Request] = []
        for (shard, token), sealed in zip(places, listed, strict=True):
            arrays = [keys.array(token, name) for name in orjson.loads(unseal(sealed or b"") or b"[]")]
            requests.append((shard, ("UNLINK", keys.blobs(token), *arrays)))
        self._shards.exchange(requests, WRITE_TIMEOUT)

    def keep_collecting(self) -> None:
        """Collects now, and again in the background for as long as something is waiting."""
        with suppress(StorageError):  # the next write tries again
            if self.collect() and not (self._timer and self._timer.is_alive()):
                self._timer = threading.Timer(GRACE_SECONDS + 0.1, self._resume)
                self._timer.daemon = True
                self._timer.start()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _resume(self) -> None:
        self._timer = None
        self.keep_collecting()
