"""Telling which of many feeds have work, in one round trip, so that an idle one needs no consumer."""

import time
from collections.abc import Mapping
from itertools import chain

from meeseeks_core.feed.ledger import LEASE_SECONDS, OWN, WAITING, WATCHED, FeedLedger
from meeseeks_core.feed.queue_server import QueueServer

# ARGV: how long being watched lasts in ms, then each dataset's name and ID. Returns the busy ones' IDs.
_BUSY = f"""#!lua flags=allow-oom
if redis.call('PTTL', KEYS[1]) < ARGV[1] * 2 / 3 then redis.call('SET', KEYS[1], 1, 'PX', ARGV[1]) end
local busy = {{}}
for i = 2, #ARGV, 2 do
  local own = '{OWN}' .. ARGV[i + 1] .. ':'
  local lanes = {{own .. 'queue', own .. 'held', own .. 'list-queue', own .. 'list-held'}}
  if redis.call('EXISTS', '{WAITING}' .. ARGV[i], unpack(lanes)) > 0 then table.insert(busy, ARGV[i + 1]) end
end
return busy
"""


class FeedWatcher:
    """The feeds on this server count as having a consumer while it is being asked."""

    def __init__(self, url: str) -> None:
        self._server = QueueServer(url)
        self._idle: set[tuple[str, str]] = set()
        self._looked = 0.0

    def busy(self, datasets: Mapping[str, str]) -> dict[str, str]:
        """Those of `Store.datasets()` that have a backlog."""
        now, lasts = time.time(), int(LEASE_SECONDS * 1000)
        found = set(self._server.call("EVAL", _BUSY, 1, WATCHED, lasts, *chain(*datasets.items())))
        busy = {name: key for name, key in datasets.items() if key.encode() in found}
        for name, key in busy.items() & self._idle:
            FeedLedger(self._server, name, key).was_empty_at(self._looked)
        self._idle, self._looked = datasets.items() - busy.items(), now
        return busy

    def close(self) -> None:
        self._server.close()
