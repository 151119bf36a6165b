"""What became of a dataset's tracked messages, and the names in them that its spec lacks. No values."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

from audience_site.datasets.models import Dataset
from audience_site.platform.engine import jobs_redis

Outcome = Literal["accepted", "anonymous", "unsupported", "malformed"]
MOST_UNKNOWN = 200  # anyone who reads a web page's key can invent more

# KEYS: the counts. ARGV: the most names, then each name and its count.
_ADD = """
for i = 2, #ARGV, 2 do
  if redis.call('HLEN', KEYS[1]) < tonumber(ARGV[1]) or redis.call('HEXISTS', KEYS[1], ARGV[i]) == 1 then
    redis.call('HINCRBY', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
"""


class Unknown(NamedTuple):
    of: str  # "trait" or "property"
    kind: str  # that its value suggests
    name: str


@dataclass(frozen=True)
class Counts:
    dataset: Dataset

    def add(
        self, outcomes: Counter[Outcome], unknown: Counter[Unknown], key: str, messages: list[bytes]
    ) -> None:
        """Pushes the messages on the list `key` too, so that the disk is waited for once."""
        with jobs_redis().pipeline() as together:
            if messages:
                together.rpush(key, *messages)
            for outcome, count in outcomes.items():
                together.hincrby(self._key("outcomes"), outcome, count)
            if pairs := [part for each, count in unknown.items() for part in (":".join(each), count)]:
                together.eval(_ADD, 1, self._key("unknown"), MOST_UNKNOWN, *pairs)
            together.execute()

    def outcomes(self) -> dict[str, int]:
        return self._read("outcomes")

    def unknown(self) -> Counter[Unknown]:
        return Counter({Unknown(*name.split(":", 2)): count for name, count in self._read("unknown").items()})

    def forget(self, *unknown: Unknown) -> None:
        if unknown:
            jobs_redis().hdel(self._key("unknown"), *map(":".join, unknown))

    def clear(self) -> None:
        jobs_redis().delete(self._key("outcomes"), self._key("unknown"))

    def _read(self, part: str) -> dict[str, int]:
        stored = cast(dict[bytes, bytes], jobs_redis().hgetall(self._key(part)))
        return {name.decode(): int(count) for name, count in stored.items()}

    def _key(self, part: str) -> str:
        return f"meeseeks:tracking-1:{self.dataset.key}:{part}"
