"""A feed's keys. Each message is in exactly one of them, or applied, whenever its consumer dies.

Messages are sorted into two lanes, each of which keeps their order. List changes have one of their own,
since they need no lease and so need not wait for an import.
"""

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from meeseeks_core.feed.queue_server import QueueServer

FORMAT = 1
BATCH_MESSAGES = 50_000
BATCH_BYTES = 32 << 20
LEASE_SECONDS = 3.0  # it only spares a second consumer the work: exactly once does not depend on it
PAGE = 1_000

WAITING = "meeseeks:feed:"  # and a dataset's name
OWN = f"meeseeks:feed-{FORMAT}:"  # and a dataset's ID
WATCHED = f"{OWN}watched"


class Lane(StrEnum):
    """Each is the prefix of the lane's keys, and of its entries in the state."""

    PROFILES = ""
    LISTS = "list-"


_KEYS = (
    "dead",
    "seen",
    "state",
    "lease",
    *(lane + key for lane in Lane for key in ("queue", "held", "staged")),
)

# Every script has the same keys, and runs on a full server too, since that is how it gets emptied.
# ARGV begins with the lane and the caller's time.
#   waiting: what producers push   dead: the dead letters
#   seen: when the count of all profile messages so far was first seen at each height
#   queue: the lane's sorted messages   held: its batch that is being applied
#   staged: for each attempt at the held batch, the dead letters that it would leave
#   in the state, empty_at: a time after which every profile message that is not yet held was pushed
_PRELUDE = """#!lua flags=allow-oom
local watched, waiting, dead, seen, state, lease = unpack(KEYS)
local profiles = {queue = KEYS[7], held = KEYS[8], staged = KEYS[9], batch = 'batch', done = 'done'}
local lists = {queue = KEYS[10], held = KEYS[11], staged = KEYS[12], batch = 'list-batch', done = 'list-done'}
local lane = table.remove(ARGV, 1) == '' and profiles or lists
local asked = table.remove(ARGV, 1)
local now = redis.call('TIME'); now = now[1] + now[2] / 1e6
local function unfinished(of) return redis.call('LLEN', of.queue) + redis.call('LLEN', of.held) end
local function done(of) return tonumber(redis.call('HGET', state, of.done) or 0) end
local function backlog()
  local ahead = redis.call('LLEN', waiting) + unfinished(profiles)
  local count, height = ahead + unfinished(lists), ahead + done(profiles)
  if count == 0 then
    redis.call('DEL', seen)
  elseif redis.call('ZCOUNT', seen, height, '+inf') == 0 then
    redis.call('ZADD', seen, height, now)
  end
  return count
end
local function take(from, room, bytes, keep)
  repeat
    local messages = redis.call('LPOP', from, math.min(room, 100))
    if not messages then break end
    keep(messages)
    room = room - #messages
    for _, message in ipairs(messages) do bytes = bytes - #message end
  until room <= 0 or bytes <= 0
end
local function was_empty_at(at)
  if tonumber(at) > tonumber(redis.call('HGET', state, 'empty_at') or 0) then
    redis.call('HSET', state, 'empty_at', at)
  end
end
"""

# ARGV: the most messages, the most bytes. Returns how many it sorted.
_SORT = r"""
local function changes_a_list(message)
  local may_be_escaped = string.find(message, '\\u00', 1, true) and string.find(message, '\\u00[5-7]')
  if not (may_be_escaped or string.find(message, '_list', 1, true)) then return false end
  local is_json, record = pcall(cjson.decode, message)
  local op = is_json and type(record) == 'table' and record.op
  return op == 'add_to_list' or op == 'remove_from_list'
end
-- A batch that was held before there were lanes may have list changes, which later ones must not overtake.
if redis.call('EXISTS', profiles.held) > redis.call('HEXISTS', state, 'pushed_after') then return 0 end
local before = redis.call('LLEN', waiting)
take(waiting, tonumber(ARGV[1]), tonumber(ARGV[2]), function(messages)
  local sorted = {[profiles.queue] = {}, [lists.queue] = {}}
  for _, message in ipairs(messages) do
    table.insert(sorted[changes_a_list(message) and lists.queue or profiles.queue], message)
  end
  for queue, some in pairs(sorted) do
    if #some > 0 then redis.call('RPUSH', queue, unpack(some)) end
  end
end)
return before - redis.call('LLEN', waiting)
"""

# ARGV: the consumer, its lease in ms, a new batch's ID, the most messages, the most bytes.
# Returns nothing if another consumer has the lease, or else the held batch's ID, if any.
_CLAIM = """
if (redis.call('GET', lease) or ARGV[1]) ~= ARGV[1] then return end
redis.call('SET', lease, ARGV[1], 'PX', ARGV[2])
backlog()
if redis.call('EXISTS', lane.held) == 0 and redis.call('EXISTS', lane.queue) == 1 then
  take(lane.queue, tonumber(ARGV[4]), tonumber(ARGV[5]), function(messages)
    redis.call('RPUSH', lane.held, unpack(messages))
  end)
  redis.call('HSET', state, lane.batch, ARGV[3])
  if lane == profiles then
    redis.call('HSET', state, 'pushed_after', redis.call('HGET', state, 'empty_at') or 0)
  end
end
if redis.call('EXISTS', waiting, profiles.queue) == 0 then was_empty_at(asked) end
return redis.call('HGET', state, lane.batch) or ''
"""

# ARGV: the batch, the attempt, its dead letters, one a line. Returns whether the batch is still held.
_STAGE = """
if redis.call('HGET', state, lane.batch) ~= ARGV[1] then return 0 end
redis.call('HSET', lane.staged, ARGV[2], ARGV[3])
return 1
"""

# ARGV: the batch, the attempt that was committed.
_FINISH = """
if redis.call('HGET', state, lane.batch) ~= ARGV[1] then return end
for letter in string.gmatch(redis.call('HGET', lane.staged, ARGV[2]) or '', '[^\\n]+') do
  redis.call('RPUSH', dead, letter)
end
redis.call('HINCRBY', state, lane.done, redis.call('LLEN', lane.held))
redis.call('ZREMRANGEBYSCORE', seen, '-inf', done(profiles))
redis.call('HDEL', state, lane.batch, 'problem')
redis.call('UNLINK', lane.held, lane.staged)
"""

_PROGRESS = """
if redis.call('EXISTS', waiting, profiles.queue) == 0 then was_empty_at(asked) end
return {done(lane), done(lane) + unfinished(lane)}
"""

_STATUS = """
local count = backlog()
local since = redis.call('ZRANGE', seen, 0, 0)[1] or now
local letters, consumers = redis.call('LLEN', dead), redis.call('EXISTS', lease, watched)
local problem = redis.call('HGET', state, 'problem')
return {count, tostring(now - since), done(profiles) + done(lists), letters, consumers, problem}
"""

# ARGV: a letter, how many to take out at most from the oldest to it (0: it alone), whether to retry them.
# Returns how many it took out.
_CLEAR = """
local place, is_alone = redis.call('LPOS', dead, ARGV[1], 'RANK', -1), ARGV[2] == '0'
if not place then return 0 end
local letters = is_alone and {ARGV[1]} or redis.call('LRANGE', dead, 0, math.min(place, ARGV[2] - 1))
if ARGV[3] == '1' then
  for _, letter in ipairs(letters) do redis.call('RPUSH', waiting, cjson.decode(letter).message) end
end
if is_alone then redis.call('LREM', dead, -1, ARGV[1]) else redis.call('LTRIM', dead, #letters, -1) end
return #letters
"""

# ARGV: a letter, what it becomes.
_REWRITE = """
local place = redis.call('LPOS', dead, ARGV[1])
if place then redis.call('LSET', dead, place, ARGV[2]) end
"""

# ARGV: the consumer, its lease's new length in ms (0 ends it).
_EXTEND = "if redis.call('GET', lease) == ARGV[1] then redis.call('PEXPIRE', lease, ARGV[2]) end"


@dataclass(frozen=True)
class FeedStatus:
    backlog: int  # messages not yet applied
    delay: float  # seconds since the oldest of them was first seen
    processed: int
    dead_letters: int
    consuming: bool  # a consumer has looked in the last few seconds
    problem: str | None  # why the backlog could not be applied, the last time it was tried


class FeedLedger:
    """Producers know a dataset by its name. The other keys go by its ID, and so survive a rename."""

    def __init__(self, server: QueueServer, dataset: str, dataset_id: str) -> None:
        self.dataset_id = dataset_id
        self.waiting = WAITING + dataset
        self._server = server
        self._own = {key: f"{OWN}{dataset_id}:{key}" for key in _KEYS}

    def push(self, message: str) -> None:
        self._server.call("RPUSH", self.waiting, message)

    def sort(self) -> None:
        """Moves all that waits now into the lanes."""
        left = self._server.call("LLEN", self.waiting)
        while left > 0 and (moved := self._run(_SORT, BATCH_MESSAGES, BATCH_BYTES)):
            left -= moved

    def claim(self, lane: Lane, consumer: str) -> str | None:
        """The batch that is held, or else a new one. Empty when nothing waits; None for a standby."""
        lease, new = int(LEASE_SECONDS * 1000), secrets.token_hex(8)
        batch = self._run(_CLAIM, consumer, lease, new, BATCH_MESSAGES, BATCH_BYTES, lane=lane)
        return None if batch is None else str(batch.decode())

    def held(self, lane: Lane) -> list[bytes]:
        return list(self._server.call("LRANGE", self._own[f"{lane}held"], 0, -1))

    def pushed_after(self) -> float:
        """Messages carry no time. This one is earlier than any in the held batch of profile messages."""
        return float(self._server.call("HGET", self._own["state"], "pushed_after") or 0)

    def was_empty_at(self, moment: float) -> None:
        self._run("was_empty_at(ARGV[1])", moment)

    def stage(self, lane: Lane, batch: str, attempt: str, letters: Sequence[bytes]) -> bool:
        return bool(self._run(_STAGE, batch, attempt, b"\n".join(letters), lane=lane))

    def finish(self, lane: Lane, batch: str, attempt: str) -> None:
        self._run(_FINISH, batch, attempt, lane=lane)

    def progress(self, lane: Lane) -> tuple[int, int]:
        """How many of the lane's messages are done, and how many it has had in all."""
        done, total = self._run(_PROGRESS, lane=lane)
        return done, total

    def renew(self, consumer: str) -> None:
        self._run(_EXTEND, consumer, int(LEASE_SECONDS * 1000))

    def release(self, consumer: str) -> None:
        self._run(_EXTEND, consumer, 0)

    def report(self, problem: str) -> None:
        self._server.call("HSET", self._own["state"], "problem", problem)

    def status(self) -> FeedStatus:
        backlog, delay, done, dead, consumers, problem = self._run(_STATUS)
        problem = problem.decode() if problem and backlog else None
        return FeedStatus(backlog, max(float(delay), 0), done, dead, bool(consumers), problem)

    def letters(self) -> Iterator[bytes]:
        """The newest first. One may come twice, if more arrive meanwhile."""
        end = -1
        while page := self._server.call("LRANGE", self._own["dead"], end - PAGE + 1, end):
            yield from reversed(page)
            end -= PAGE

    def clear_letter(self, letter: bytes, *, retry: bool) -> int:
        return int(self._run(_CLEAR, letter, 0, int(retry)))

    def clear_letters(self, last: bytes, *, retry: bool) -> int:
        """From the oldest to this one."""
        return sum(iter(lambda: self._run(_CLEAR, last, PAGE, int(retry)), 0))

    def rewrite_letter(self, letter: bytes, new: bytes) -> None:
        self._run(_REWRITE, letter, new)

    def forget(self) -> None:
        self._server.call("UNLINK", *self._own.values())

    def _run(self, script: str, *arguments: str | bytes | float, lane: Lane = Lane.PROFILES) -> Any:
        keys = [WATCHED, self.waiting, *self._own.values()]
        return self._server.call(
            "EVAL", _PRELUDE + script, len(keys), *keys, lane.value, time.time(), *arguments
        )
