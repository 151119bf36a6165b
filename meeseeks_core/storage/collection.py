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
from meeseeks_core.storage.checksums import unseal
from meeseeks_core.storage.heartbeat import INTERVAL, Heartbeat
from meeseeks_core.storage.manifest import Place
from meeseeks_core.storage.roster import outdated
from meeseeks_core.storage.server import WRITE_TIMEOUT, Command, Replies
from meeseeks_core.storage.shards import Shards
from meeseeks_core.storage.tasks import Request

GRACE_SECONDS = 5.0  # how long a retired bundle stays for the reads that have not pinned it
HOLD_SECONDS = 30.0  # how long a registration or a pin lasts unless renewed

NOW = "local time = redis.call('TIME'); local now = time[1] * 1000 + math.floor(time[2] / 1000)"

# KEYS: pending, the shard. ARGV: the hold in ms, the writer's roster version and commit, the places.
# Returns how many uploads each place's shard is known to have taken, or nothing if either is out of step.
_REGISTER = f"""#!lua flags=allow-oom
{NOW}
if redis.call('HGET', KEYS[2], 'roster_version') ~= ARGV[2] then return end
if (tonumber(redis.call('HGET', KEYS[2], 'commit')) or 0) < tonumber(ARGV[3]) then return end
local uploads = {{}}
for i = 4, #ARGV do
  redis.call('ZADD', KEYS[1], now + ARGV[1], ARGV[i])
  uploads[i - 3] = tonumber(redis.call('HGET', KEYS[2], 'uploads:' .. string.match(ARGV[i], '^%x+'))) or 0
end
return uploads
"""

# KEYS: the shard. ARGV: how many uploads it is known to have taken.
# Returns its new count, or nothing if it has come back from an older copy.
_COUNT_UPLOAD = """#!lua flags=allow-oom
if (tonumber(redis.call('HGET', KEYS[1], 'uploads')) or 0) < tonumber(ARGV[1]) then return end
return redis.call('HINCRBY', KEYS[1], 'uploads', 1)
"""

# KEYS: a sorted set. ARGV: how long to hold in ms, 1 to add or 0 only to renew, the members.
_HOLD = f"""#!lua flags=allow-oom
{NOW}
for i = 3, #ARGV do
  if ARGV[2] == '1' or redis.call('ZSCORE', KEYS[1], ARGV[i]) then
    redis.call('ZADD', KEYS[1], now + ARGV[1], ARGV[i])
  end
end
"""

# KEYS: pending, retired, pins, doomed, the shard.
# ARGV: the grace period in ms, the newest commit seen, 1 to disregard the pins.
# A retired bundle is commit:dataset:shard:token, and a pin is commit:dataset:reader.
# Returns how many bundles must wait longer, and those to delete now.
_DOOM = f"""#!lua flags=allow-oom
{NOW}
if (tonumber(redis.call('HGET', KEYS[5], 'commit')) or 0) < tonumber(ARGV[2]) then return {{0, {{}}}} end
redis.call('ZREMRANGEBYSCORE', KEYS[3], '-inf', now)
local pinned = {{}}
for _, pin in ipairs(ARGV[3] == '1' and {{}} or redis.call('ZRANGE', KEYS[3], 0, -1)) do
  local commit, dataset = string.match(pin, '^(%d+):([^:]*)')
  if commit then pinned[dataset] = math.min(pinned[dataset] or math.huge, tonumber(commit)) end
end
for _, place in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now)) do
  redis.call('ZREM', KEYS[1], place)
  redis.call('SADD', KEYS[4], place)
end
for _, entry in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', now - ARGV[1])) do
  local commit, dataset = string.match(entry, '^(%d+):([^:]*)')
  if tonumber(commit) <= (pinned[dataset] or math.huge) then
    redis.call('ZREM', KEYS[2], entry)
    redis.call('SADD', KEYS[4], string.match(entry, '[^:]*:[^:]*$'))
  end
end
return {{redis.call('ZCARD', KEYS[2]), redis.call('SMEMBERS', KEYS[4])}}
"""

# KEYS and ARGV: those of the command. A full shard must still record a deletion, or it could not be freed.
_HSET_EVEN_IF_FULL = """#!lua flags=allow-oom
return redis.call('HSET', KEYS[1], unpack(ARGV))
"""

# KEYS and ARGV: those of the command. One overwritten key must not stop all collection.
_HGET_IF_A_HASH = """#!lua flags=no-writes
if redis.call('TYPE', KEYS[1]).ok == 'hash' then return redis.call('HGET', KEYS[1], ARGV[1]) end
"""


def _hold(shards: Shards, key: str, members: Iterable[str], *, seconds: float, add: bool) -> None:
    shards.home.call("EVAL", _HOLD, 1, key, int(seconds * 1000), int(add), *members)


class Uploads:
    """One write's new bundles. Those that no manifest comes to name are deleted."""

    def __init__(self, shards: Shards, heartbeat: Heartbeat) -> None:
        self._shards = shards
        self._heartbeat = heartbeat
        self._registered: list[str] = []
        self._known_uploads: dict[str, int] = {}

    def __enter__(self) -> Self:
        self._heartbeat.add(self._renew)
        return self

    def __exit__(self, *_: object) -> None:
        self._heartbeat.remove(self._renew)
        unnamed = self._shards.uploads  # a swap takes its own out
        self._registered = [member for member in self._registered if unnamed.pop(member, None) is not None]
        with suppress(StorageError):  # they lapse by themselves
            self._hold_for(0)

    def add(self, draft: BundleDraft, shard: str | None = None) -> Place:
        """Puts a bundle on this shard, or on the emptiest."""
        [(shard, token)] = self._register([shard], None) if shard else self._register([], draft)
        server = self._shards.server(shard)
        batch: list[Command] = []
        size = 0
        for command, command_size in draft.commands(token):
            if size >= UPLOAD_BYTES:
                list(server.send(batch, WRITE_TIMEOUT))
                batch, size = [], 0
            batch.append(command)
            size += command_size
        self._finish([(shard, token)], [(shard, command) for command in batch])
        return shard, token

    def add_small(self, beside: Sequence[tuple[str, BundleDraft]], part: BundleDraft | None) -> list[Place]:
        """Puts bundles of a few blobs on the given shards, even on full ones, and then one more on any."""
        if not (beside or part):
            return []
        places = self._register([shard for shard, _ in beside], part, guess=self._shards.last_emptiest)
        requests: list[Request] = [
            (shard, ("EVAL", _HSET_EVEN_IF_FULL, 1, *command[1:]))
            for (shard, token), (_, draft) in zip(places, beside, strict=False)
            for command, _ in draft.commands(token)
        ]
        if part:
            shard, token = places[-1]
            requests += [(shard, command) for command, _ in part.commands(token)]
        self._finish(places, requests)
        return places

    def _register(self, chosen: Sequence[str], unplaced: BundleDraft | None, guess: str = "") -> list[Place]:
        """A new token on each chosen shard, and one for `unplaced` on the emptiest or on a `guess` with room.

        They are safe from the collector while this write lasts. A guess saves a round trip.
        """
        shards = self._shards
        while True:
            known = shards.membership.roster.version, shards.newest_commit
            target = [guess or shards.with_room(unplaced.size)[0]] if unplaced else []
            places = [(shard, secrets.token_hex(10)) for shard in (*chosen, *target)]
            replies = self._send_registration(places, *known)
            roomy = shards.with_room(unplaced.size) if unplaced and guess else target
            shards.last_emptiest = roomy[0] if roomy else shards.last_emptiest
            if (counts := next(replies)) and set(target) <= set(roomy):
                for (shard, _), count in zip(places, counts, strict=True):
                    self._known_uploads[shard] = max(count, self._known_uploads.get(shard, 0))
                return places
            guess = ""
            shards.look()  # a long write learns here that a shard has begun to drain

    def _send_registration(self, places: Sequence[Place], roster: int, commit: int) -> Replies:
        members = list(map(":".join, places))
        self._registered += members
        self._shards.uploads.update(dict.fromkeys(members, 0))
        arguments: Command = (int(HOLD_SECONDS * 1000), roster, commit, *members)
        command: Command = ("EVAL", _REGISTER, 2, keys.PENDING, keys.SHARD, *arguments)
        return self._shards.home.send([command], WRITE_TIMEOUT)

    def _finish(self, places: Sequence[Place], requests: list[Request]) -> None:
        """Sends an upload's last commands. Counting it lets a later write notice a shard that has lost it."""
        known = {shard: self._known_uploads[shard] for shard, _ in places}
        counting = [(shard, ("EVAL", _COUNT_UPLOAD, 1, keys.SHARD, count)) for shard, count in known.items()]
        counts = self._shards.exchange([*requests, *counting], WRITE_TIMEOUT)[len(requests) :]
        for shard, count in zip(known, counts, strict=True):
            if count is None:
                raise outdated(self._shards.server(shard))
            self._known_uploads[shard] = count
        self._shards.uploads.update({":".join(place): self._known_uploads[place[0]] for place in places})

    def _renew(self) -> None:
        self._hold_for(HOLD_SECONDS)

    def _hold_for(self, seconds: float) -> None:
        if self._registered:
            _hold(self._shards, keys.PENDING, self._registered, seconds=seconds, add=False)


class Pin:
    """Keeps one version of one dataset for a reader. A short read ends before it has cost a write."""

    def __init__(self, shards: Shards, heartbeat: Heartbeat, commit: int, dataset_id: str) -> None:
        self._shards = shards
        self._heartbeat = heartbeat
        self._version = f"{commit}:{dataset_id}"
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
            self._member = self._member or f"{self._version}:{secrets.token_hex(8)}"
            _hold(self._shards, keys.PINS, [self._member], seconds=HOLD_SECONDS, add=True)


class Collector:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._timer: threading.Timer | None = None
        self._has_run = False

    def collect(self, *, despite_pins: bool = False) -> int:
        """Deletes the bundles that nothing can still need. Returns how many must wait longer."""
        self._shards.look()
        used = [keys.PENDING, keys.RETIRED, keys.PINS, keys.DOOMED, keys.SHARD]
        grace, seen = int(GRACE_SECONDS * 1000), self._shards.newest_commit
        waiting, doomed = self._shards.home.run(_DOOM, used, grace, seen, int(despite_pins))
        # Those in use first: a drained shard may be off.
        first = [each for each in doomed if each.decode().partition(":")[0] in self._shards.membership.in_use]
        for members in filter(None, (first, set(doomed).difference(first))):
            self.delete([member.decode().split(":") for member in members])
            self._shards.home.call("SREM", keys.DOOMED, *members, timeout=WRITE_TIMEOUT)
        return int(waiting)

    def delete(self, places: Sequence[Place]) -> None:
        places = [(shard, token) for shard, token in places if shard in self._shards.membership.servers]
        listed = self._shards.exchange(
            [(shard, ("EVAL", _HGET_IF_A_HASH, 1, keys.blobs(token), ARRAY_NAMES)) for shard, token in places]
        )
        requests: list[Request] = []
        for (shard, token), sealed in zip(places, listed, strict=True):
            arrays = [keys.array(token, name) for name in orjson.loads(unseal(sealed or b"") or b"[]")]
            # One key a command, which a cluster runs even while their slot migrates.
            requests += [(shard, ("UNLINK", key)) for key in (*arrays, keys.blobs(token))]
        self._shards.exchange(requests, WRITE_TIMEOUT)

    def keep_collecting(self) -> None:
        """Collects now, and again in the background for as long as something is waiting."""
        self._has_run = True
        with suppress(StorageError):  # the next write tries again
            if self.collect():
                self.collect_soon()

    def collect_soon(self) -> None:
        """In the background, but for the first time: the process may be about to end."""
        if not self._has_run:
            self.keep_collecting()
        elif not (self._timer and self._timer.is_alive()):
            self._timer = threading.Timer(GRACE_SECONDS + 0.1, self._resume)
            self._timer.daemon = True
            self._timer.start()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _resume(self) -> None:
        self._timer = None
        self.keep_collecting()
