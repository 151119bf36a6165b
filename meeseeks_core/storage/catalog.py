"""Reading and swapping the datasets' manifests on the home shard."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import orjson
import xxhash

from meeseeks_core.errors import (
    DataDamaged,
    OutcomeUnknown,
    ShardUnavailable,
    StorageError,
    UnknownDataset,
    WriteFailed,
)
from meeseeks_core.storage import keys, options
from meeseeks_core.storage.bundles import Bundle
from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.cache_folder import CacheFolder
from meeseeks_core.storage.collection import NOW, Collector, Pin, Uploads
from meeseeks_core.storage.heartbeat import Heartbeat
from meeseeks_core.storage.lease import LOST_ITS_TURN, WAIT_SECONDS, Lease, Stored
from meeseeks_core.storage.manifest import Manifest, Piece, Place
from meeseeks_core.storage.server import Command, Server
from meeseeks_core.storage.shards import Shards

RESEND_SECONDS = 5.0  # how long a swap whose reply was lost is sent again
_REMEMBER_SECONDS = 3600
_SMALL_PART_BYTES = 256 << 10

# KEYS: the shard, this write, pending, retired, receipts, then the leases.
# ARGV: a JSON object (home, seen, holders, added with their counts of uploads, retired, receipt),
# then each dataset's name, old head, new head and manifest.
# Returns the commit's number, or why nothing was changed.
_SWAP = f"""#!lua flags=allow-oom
{NOW}
local write = cjson.decode(ARGV[1])
if redis.call('HGET', KEYS[1], 'id') ~= write.home then return 'stranger' end
if (tonumber(redis.call('HGET', KEYS[1], 'commit')) or 0) < write.seen then return 'stranger' end
local earlier = redis.call('GET', KEYS[2])
if earlier then
  redis.call('EXPIRE', KEYS[2], {_REMEMBER_SECONDS}) -- a write, so that a WAIT after it covers the first too
  return tonumber(earlier)
end
for i, holder in ipairs(write.holders) do
  if redis.call('LINDEX', KEYS[5 + i], 0) ~= holder then return 'lapsed' end
end
for i = 2, #ARGV, 4 do
  if (redis.call('HGET', KEYS[1], 'head:' .. ARGV[i]) or '') ~= ARGV[i + 1] then return 'conflict' end
end
for place in pairs(write.added) do
  if not redis.call('ZSCORE', KEYS[3], place) then return 'lapsed' end
end
local commit = redis.call('HINCRBY', KEYS[1], 'commit', 1)
for i = 2, #ARGV, 4 do
  local head, manifest = 'head:' .. ARGV[i], 'manifest:' .. ARGV[i]
  if ARGV[i + 2] == '' then redis.call('HDEL', KEYS[1], head, manifest)
  else redis.call('HSET', KEYS[1], head, ARGV[i + 2], manifest, ARGV[i + 3]) end
end
for _, place in ipairs(write.retired) do
  redis.call('ZADD', KEYS[4], now, string.format('%d:%s', commit, place))
end
for place, count in pairs(write.added) do
  redis.call('ZREM', KEYS[3], place)
  local entry = 'uploads:' .. string.match(place, '^%x+')
  local known = tonumber(redis.call('HGET', KEYS[1], entry)) or 0
  if known < count then redis.call('HSET', KEYS[1], entry, count) end
end
if write.receipt then redis.call('HSET', KEYS[5], write.receipt[1], write.receipt[2]) end
redis.call('SET', KEYS[2], commit, 'EX', {_REMEMBER_SECONDS})
return commit
"""

# KEYS: the shard. ARGV: a commit's number.
_STAMP = """#!lua flags=allow-oom
if (tonumber(redis.call('HGET', KEYS[1], 'commit')) or 0) < tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'commit', ARGV[1])
end
"""


@dataclass(frozen=True, eq=False)
class Version:
    """A dataset at one moment. One that does not exist yet has an empty head."""

    head: str
    commit: int
    manifest: Manifest
    bundles: dict[str, Bundle]  # by token

    def bundles_of(self, pieces: Iterable[Piece]) -> list[Bundle]:
        return [self.bundles[piece.token] for piece in pieces]


class Catalog:
    def __init__(self, urls: Sequence[str], cache_bytes: int, cache_folder: Path | None = None) -> None:
        self.shards = Shards(urls)
        self.cache = Cache(cache_bytes)
        self._cache_root = cache_folder
        self._kept_tokens: set[str] | None = None
        self.collector = Collector(self.shards)
        self._heartbeat = Heartbeat()
        self._versions: dict[str, Version] = {}
        self._head_entries: list[str] = []  # as of the last listing
        self._erasures: dict[str, int] = {}  # by dataset ID
        self._bundles: WeakValueDictionary[Place, Bundle] = WeakValueDictionary()

    @property
    def cache_folder(self) -> CacheFolder | None:
        root = self._cache_root
        return CacheFolder(root, self.shards.membership.roster.home) if root else None

    def forget_replaced(self) -> None:
        """Lets go of what the newest manifests no longer name, in this process and in the cache folder."""
        if (tokens := self._newest_tokens()) != self._kept_tokens and (folder := self.cache_folder):
            folder.keep_only(self._newest_tokens)
        self._kept_tokens = tokens

    def lease(self, name: str, wait: float = WAIT_SECONDS) -> Lease:
        return Lease(self.shards, self._heartbeat, name, wait)

    def uploads(self) -> Uploads:
        return Uploads(self.shards, self._heartbeat)

    def pin(self, version: Version) -> Pin:
        return Pin(self.shards, self._heartbeat, version.commit, version.manifest.id)

    @contextmanager
    def pinning(self, versions: Iterable[Version]) -> Iterator[None]:
        with ExitStack() as stack:
            for version in versions:
                stack.callback(self.pin(version).release)
            yield

    def bundle(self, shard: str, token: str) -> Bundle:
        return self._bundles.setdefault((shard, token), Bundle(token, shard, self.shards, self.cache))

    def datasets(self) -> dict[str, str]:
        return {name: head.partition(":")[0] for name, head in self.heads().items()}

    def newest(self) -> dict[str, Version]:
        """Each dataset that can be read. Only those that have changed are read."""
        heads = self.heads()
        for name in self._versions.copy().keys() - heads.keys():
            self._versions.pop(name, None)
        for name, head in heads.items():
            if not ((known := self._versions.get(name)) and known.head == head):
                with suppress(DataDamaged):
                    self.read(name)
        return self._versions.copy()

    def heads(self) -> dict[str, str]:
        """One round trip, unless the names have changed."""
        listing = self.shards.home.send([("HKEYS", keys.SHARD)])
        heads = self.shards.look(*(guessed := self._head_entries))
        names = [name.decode(errors="replace") for name in next(listing)]
        self._head_entries = entries = sorted(name for name in names if name.startswith("head:"))
        if entries != guessed:
            heads = self.shards.look(*entries)
        return {
            entry.removeprefix("head:"): head.decode(errors="replace")
            for entry, head in zip(entries, heads, strict=True)
            if head
        }

    def existing(self, name: str, version: Version | None = None) -> Version:
        """This version, or else the newest, provided that the dataset exists in it."""
        version = version or self.read(name)
        if not version.head:
            raise UnknownDataset(name, self.datasets())
        return version

    def read(self, name: str, lease: Lease | None = None) -> Version:
        """A lease that has just been taken has the manifest, unless this process has since met a newer."""
        known = self._versions.get(name)
        stored = lease.stored if lease and lease.name == name and lease.is_fresh else None
        if known and (stored.head if stored else self.shards.look(f"head:{name}")[0]) == known.head.encode():
            return known
        if stored is None or (known and known.commit >= stored.commit):
            stored = Stored.of(*self.shards.look(f"head:{name}", "commit", f"manifest:{name}"))
        if stored.head is None and stored.manifest is None:
            self._versions.pop(name, None)
            return Version("", stored.commit, Manifest(secrets.token_hex(8)), {})
        return self._adopt(name, *stored)

    def version_of(self, head: str, commit: int, manifest: Manifest) -> Version:
        places = manifest.places().union(*(part.joined_places().values() for part in manifest.parts))
        bundles = {token: self.bundle(shard, token) for shard, token in places}
        for part in manifest.parts if self.cache.size else ():
            bundles[part.base].is_small = part.weight <= _SMALL_PART_BYTES
        return Version(head, commit, manifest, bundles)

    def read_all(self) -> dict[str, Version]:
        """Every dataset, as of one moment."""
        self.shards.look()
        state = state_of(self.shards.home)
        self.shards.look()
        names = sorted(
            {entry.partition(":")[2] for entry in state if entry.startswith(("head:", "manifest:"))}
        )
        commit = int(state.get("commit", 0))
        return {
            name: self._adopt(name, state.get(f"head:{name}"), commit, state.get(f"manifest:{name}"))
            for name in names
        }

    def discard_if_damaged(self, name: str) -> bool:
        """For a dataset that is about to be dropped or replaced. Its keys are left for a sweep."""
        self.shards.look()
        self._versions.pop(name, None)
        try:
            self.read(name)
        except DataDamaged:
            self.shards.home.call("HDEL", keys.SHARD, f"head:{name}", f"manifest:{name}")
            return True
        return False

    def commit(self, name: str, change: Callable[[Version], Manifest], leases: Sequence[Lease] = ()) -> None:
        """Applies `change` to the newest manifest, again if a list changed in the meantime."""
        while True:
            version = self.read(name, *leases[:1])
            manifest = change(version)
            if (version.head and manifest == version.manifest) or self.swap(
                {name: (version, manifest)}, leases
            ):
                return

    def swap(self, changes: Mapping[str, tuple[Version, Manifest | None]], leases: Sequence[Lease]) -> bool:
        """Replaces or removes these manifests, unless one of them has changed since it was read."""
        options.current.get().before_commit()
        write_id = secrets.token_hex(10)
        written = {name: _sealed(name, new, write_id) for name, (_, new) in changes.items() if new}
        for lease in leases:
            lease.stored = None
        reply = self._send_until_answered(self._swap_command(write_id, changes, written, leases))
        if reply == b"conflict":
            return False
        if reply == b"lapsed":
            raise WriteFailed(LOST_ITS_TURN)
        if reply == b"stranger":
            raise OutcomeUnknown(f"The home shard {self.shards.home.address} lost data during the write.")
        self.shards.saw_commit(reply)
        for name, (head, sealed) in written.items():
            for place in self._adopt(name, head, reply, sealed).manifest.places():
                self.shards.uploads.pop(":".join(place), None)
        for lease in leases:
            if lease.name in written:
                lease.stored = Stored(written[lease.name][0], reply, written[lease.name][1])
        self._stamp(reply, *leases[:1])
        return True

    def receipts(self) -> dict[str, str]:
        found = [each.decode(errors="replace") for each in self.shards.home.call("HGETALL", keys.RECEIPTS)]
        return dict(zip(found[::2], found[1::2], strict=True))

    def discard_receipts(self, ids: Sequence[str]) -> None:
        if ids:
            self.shards.home.call("HDEL", keys.RECEIPTS, *ids)

    def close(self) -> None:
        self.collector.stop()
        self.shards.close()
        self.cache.clear()

    def _newest_tokens(self) -> set[str]:
        return {token for version in self.newest().values() for token in version.bundles}

    def _adopt(self, name: str, head: bytes | None, commit: int, sealed: bytes | None) -> Version:
        manifest = Manifest.unseal(sealed, name)
        if not (head and sealed) or head != _head(name, manifest, head[-36:-16], sealed):
            raise DataDamaged(
                f'The description of the dataset "{name}" is damaged. Restore it from a backup.'
            )
        if self._erasures.setdefault(manifest.id, manifest.erasures) != manifest.erasures:
            self._erasures[manifest.id] = manifest.erasures
            self.cache.clear()
        self._versions[name] = version = self.version_of(head.decode(), commit, manifest)
        return version

    def _swap_command(
        self,
        write_id: str,
        changes: Mapping[str, tuple[Version, Manifest | None]],
        written: Mapping[str, tuple[bytes, bytes]],
        leases: Sequence[Lease],
    ) -> Command:
        old = [version.manifest for version, _ in changes.values()]
        before = {":".join(place): manifest.id for manifest in old for place in manifest.places()}
        after = {":".join(place) for _, new in changes.values() if new for place in new.places()}
        write: dict[str, object] = {
            "home": self.shards.membership.roster.home,
            "seen": self.shards.newest_commit,
            "holders": [lease.holder for lease in leases],
            "added": {place: self.shards.uploads.get(place, 0) for place in after - before.keys()},
            "retired": [f"{before[place]}:{place}" for place in before.keys() - after],
        }
        if receipt := options.current.get().receipt:
            write["receipt"] = receipt()
        arguments: list[str | bytes] = [orjson.dumps(write)]
        for name, (version, _) in changes.items():
            arguments += name, version.head, *written.get(name, (b"", b""))
        used = [keys.SHARD, keys.write(write_id), keys.PENDING, keys.RETIRED, keys.RECEIPTS]
        used += (each.key for each in leases)
        return ("EVAL", _SWAP, len(used), *used, *arguments)

    def _send_until_answered(self, swap: Command) -> Any:
        began = time.monotonic()
        while True:
            try:
                reply = self.shards.home.call(*swap)
            except StorageError as error:  # even a refusal may follow an attempt whose reply was lost
                if not isinstance(error, ShardUnavailable) or time.monotonic() - began > RESEND_SECONDS:
                    raise OutcomeUnknown(f"The write may or may not have been applied. {error}") from None
                time.sleep(0.1)
                continue
            if isinstance(reply, bytes) and time.monotonic() - began > _REMEMBER_SECONDS:
                raise OutcomeUnknown("The write stalled for so long that its outcome has been forgotten.")
            return reply

    def _stamp(self, commit: int, lease: Lease | None = None) -> None:
        """Lets readers notice a home that comes back from an older copy."""
        others = list(self.shards.membership.in_use.values())[1:]
        with suppress(StorageError):  # the write stands all the same
            sent = [server.send([("EVAL", _STAMP, 1, keys.SHARD, commit)]) for server in others]
            if lease:
                lease.awaited += sent
            else:
                list(map(list, sent))


def state_of(server: Server) -> dict[str, bytes]:
    reply = server.call("HGETALL", keys.SHARD)
    return {name.decode(errors="replace"): value for name, value in zip(reply[::2], reply[1::2], strict=True)}


def _sealed(name: str, manifest: Manifest, write_id: str) -> tuple[bytes, bytes]:
    """Its head, and its stored form."""
    sealed = manifest.seal()
    return _head(name, manifest, write_id.encode(), sealed), sealed


def _head(name: str, manifest: Manifest, write_id: bytes, sealed: bytes) -> bytes:
    """Changes with every write. It ends in a checksum that ties it to the name and to the manifest's own."""
    checksum = xxhash.xxh3_64_hexdigest(name.encode() + write_id + sealed[-8:])
    return b"%s:%s%s" % (manifest.id.encode(), write_id, checksum.encode())
