"""A feed's keys. Each message is in exactly one of them, or applied, whenever its consumer dies."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from meeseeks_core.queue_server import QueueServer

FORMAT = 1
BATCH_MESSAGES = 50_000
BATCH_BYTES = 32 << 20
LEASE_SECONDS = 3.0  # it only spares a second consumer the work: exactly once does not depend on it
PAGE = 1_000

_OWN_KEYS = ("held", "dead", "staged", "seen", "state", "lease")

# Every script has the same keys, and runs on a full server too, since that is how it gets emptied.
#   waiting: what producers push   held: the batch being applied   dead: the dead letters
#   staged: for each attempt at the held batch, the dead letters that it would leave
#   seen: when the count of all messages so far was first seen at each height
_PRELUDE = """#!lua flags=allow-oom
local waiting, held, dead, staged, seen, state, lease = unpack(KEYS)
local now = redis.call('TIME'); now = now[1] + now[2] / 1e6
local function backlog()
  local count = redis.call('LLEN', waiting) + redis.call('LLEN', held)
  local height = count + (redis.call('HGET', state, 'done') or 0)
  if count == 0 then
    redis.call('DEL', seen)
  elseif redis.call('ZCOUNT', seen, height, '+inf') == 0 then
    redis.call('ZADD', seen, height, now)
  end
  return count
end
"""

# ARGV: the consumer, its lease in ms, a new batch's ID, the most messages, the most bytes.
# Returns nothing if another consumer has the lease, or else the held batch's ID, if any.
_CLAIM = """
if (redis.call('GET', lease) or ARGV[1]) ~= ARGV[1] then return end
redis.call('SET', lease, ARGV[1], 'PX', ARGV[2])
if backlog() == 0 then return '' end
if redis.call('EXISTS', held) == 0 then
  local room, bytes = tonumber(ARGV[4]), tonumber(ARGV[5])
  repeat
    local messages = redis.call('LPOP', waiting, math.min(room, 100))
    if not messages then break end
    redis.call('RPUSH', held, unpack(messages))
    room = room - #messages
    for _, message in ipairs(messages) do bytes = bytes - #message end
  until room <= 0 or bytes <= 0
  redis.call('HSET', state, 'batch', ARGV[3])
end
return redis.call('HGET', state, 'batch')
"""

# ARGV: the batch, the attempt, its dead letters, one a line. Returns whether the batch is still held.
_STAGE = """
if redis.call('HGET', state, 'batch') ~= ARGV[1] then return 0 end
redis.call('HSET', staged, ARGV[2], ARGV[3])
return 1
"""

# ARGV: the batch, the attempt that was committed.
_FINISH = """
if redis.call('HGET', state, 'batch') ~= ARGV[1] then return end
for letter in string.gmatch(redis.call('HGET', staged, ARGV[2]) or '', '[^\\n]+') do
  redis.call('RPUSH', dead, letter)
end
redis.call('ZREMRANGEBYSCORE', seen, '-inf', redis.call('HINCRBY', state, 'done', redis.call('LLEN', held)))
redis.call('HDEL', state, 'batch', 'problem')
redis.call('UNLINK', held, staged)
"""

_STATUS = """
local count = backlog()
local since = redis.call('ZRANGE', seen, 0, 0)[1] or now
local done, problem = unpack(redis.call('HMGET', state, 'done', 'problem'))
local letters, leased = redis.call('LLEN', dead), redis.call('EXISTS', lease)
return {count, tostring(now - since), done or 0, letters, leased, problem}
"""

# ARGV: how many at most.
_RETRY = """
local letters = redis.call('LRANGE', dead, 0, ARGV[1] - 1)
for i, letter in ipairs(letters) do letters[i] = cjson.decode(letter).message end
if #letters > 0 then redis.call('RPUSH', waiting, unpack(letters)) end
redis.call('LTRIM', dead, #letters, -1)
return #letters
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


def waiting_key(dataset: str) -> str:
    return f"meeseeks:feed:{dataset}"


class Ledger:
    """Producers know a dataset by its name. The other keys go by its ID, and so survive a rename."""

    def __init__(self, server: QueueServer, dataset: str, dataset_id: str) -> None:
        self.dataset_id = dataset_id
        self._server = server
        own = [f"meeseeks:feed-{FORMAT}:{dataset_id}:{key}" for key in _OWN_KEYS]
        self._keys = [waiting_key(dataset), *own]
        self._held, self._dead, _, _, self._state, _ = own

    def claim(self, consumer: str) -> str | None:
        """The batch that is held, or else a new one. Empty when nothing waits; None for a standby."""
        lease = int(LEASE_SECONDS * 1000)
        batch = self._run(_CLAIM, consumer, lease, secrets.token_hex(8), BATCH_MESSAGES, BATCH_BYTES)
        return None if batch is None else str(batch.decode())

    def held(self) -> list[bytes]:
        return list(self._server.call("LRANGE", self._held, 0, -1))

    def stage(self, batch: str, attempt: str, letters: Sequence[bytes]) -> bool:
        return bool(self._run(_STAGE, batch, attempt, b"\n".join(letters)))

    def finish(self, batch: str, attempt: str) -> None:
        self._run(_FINISH, batch, attempt)

    def renew(self, consumer: str) -> None:
        self._run(_EXTEND, consumer, int(LEASE_SECONDS * 1000))

    def release(self, consumer: str) -> None:
        self._run(_EXTEND, consumer, 0)

    def report(self, problem: str) -> None:
        self._server.call("HSET", self._state, "problem", problem)

    def status(self) -> FeedStatus:
        backlog, delay, done, dead, leased, problem = self._run(_STATUS)
        problem = problem.decode() if problem and backlog else None
        return FeedStatus(backlog, max(float(delay), 0), int(done), dead, bool(leased), problem)

    def letters(self, start: int, end: int) -> list[bytes]:
        return list(self._server.call("LRANGE", self._dead, start, end))

    def remove_letter(self, letter: bytes) -> int:
        return int(self._server.call("LREM", self._dead, 0, letter))

    def retry_letters(self) -> int:
        # Counted first, or letters that fail again would go round for ever.
        count = self._server.call("LLEN", self._dead)
        return sum(self._run(_RETRY, min(PAGE, count - start)) for start in range(0, count, PAGE))

    def discard_letters(self) -> int:
        return int(
            self._run("local count = redis.call('LLEN', dead); redis.call('UNLINK', dead); return count")
        )

    def forget(self) -> None:
        self._server.call("UNLINK", *self._keys[1:])

    def _run(self, script: str, *arguments: str | bytes | int) -> Any:
        return self._server.call("EVAL", _PRELUDE + script, len(self._keys), *self._keys, *arguments)
